//! A driver call that failed.

use opencl3::error_codes::{ClError, error_text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{call} returned {} ({code})", self.name())]
pub struct Error {
    pub call: &'static str,
    pub code: i32,
}

impl Error {
    /// Such as `CL_OUT_OF_RESOURCES`.
    pub fn name(&self) -> &'static str {
        error_text(self.code)
    }
}

/// An OpenCL status as cl3 or opencl3 gives it.
pub trait Code {
    fn code(self) -> i32;
}

impl Code for i32 {
    fn code(self) -> i32 {
        self
    }
}

impl Code for ClError {
    fn code(self) -> i32 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_the_call_and_the_error() {
        let error = Error { call: "clFinish", code: -5 };
        assert_eq!(error.to_string(), "clFinish returned CL_OUT_OF_RESOURCES (-5)");
    }
}
