//! Settings and themes.
