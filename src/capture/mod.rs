//! Starts a program with the tracer in it, and turns its records into events.
