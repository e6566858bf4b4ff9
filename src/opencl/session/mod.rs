//! Contexts, programs and device arrays.
