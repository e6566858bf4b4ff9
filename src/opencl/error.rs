//! A driver call that failed.

use cl3::error_codes::error_text;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_the_call_and_the_error() {
        let error = Error { call: "clFinish", code: -5 };
        assert_eq!(error.to_string(), "clFinish returned CL_OUT_OF_RESOURCES (-5)");
    }
}
