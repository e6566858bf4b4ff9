//! Announces each driver call to the supervisor.

use std::sync::OnceLock;

use crate::opencl::error::{Code, Error};
use crate::protocol::CallPage;

static PAGE: OnceLock<CallPage> = OnceLock::new();

/// Announces this process's driver calls on `page` from now on.
pub fn announce_on(page: CallPage) {
    PAGE.get_or_init(|| page);
}

/// Makes a driver call that can fail: `checked("clFinish", || finish(queue))`.
pub fn checked<T, E: Code>(
    name: &'static str,
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T, Error> {
    announced(name, call).map_err(|error| Error { call: name, code: error.code() })
}

/// Makes a driver call. The supervisor chooses its deadline by `name`.
pub fn announced<T>(name: &'static str, call: impl FnOnce() -> T) -> T {
    let Some(page) = PAGE.get() else { return call() };
    page.enter(name);
    let result = call();
    page.advance();
    result
}
