//! The library that cltop loads into a traced program.
