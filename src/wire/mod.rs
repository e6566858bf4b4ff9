//! The records and the ring that carry them from a traced program. Compiled into the tracer too.
