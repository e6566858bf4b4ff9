//! Plain data.
pub mod text;
