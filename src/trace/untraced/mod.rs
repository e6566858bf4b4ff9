//! Explains why a program, or a part of it, was not traced.

pub mod escaped_children;
pub mod no_platform;
pub mod reasons;
