//! Programs. Some drivers crash when asked for the kernels of a program that was never built, so
//! only a `Program<Built>` has the method that asks.

use std::ffi::{CStr, CString};
use std::ptr;

use cl3::program::{CL_PROGRAM_BUILD_LOG, get_program_build_data};
use cl3::types::cl_program;

use super::call::checked;
use super::{ClKernel, ClSession, Error, Result};
use crate::model::{Build, clock, text};
use crate::wire::build_log;

/// The most of a build log that is kept.
const LOG_BYTES: usize = 1 << 16;

pub struct Unbuilt {
    source: String,
    options: &'static CStr,
}

/// The state of a program whose build succeeded.
pub struct Built {
    id: u64,
}

pub struct ClProgram<State> {
    handle: Handle,
    state: State,
}

struct Handle {
    session: ClSession,
    raw: cl_program,
}

impl ClProgram<Unbuilt> {
    pub fn new(session: &ClSession, source: String) -> Result<Self> {
        let (mut text, length) = (source.as_ptr().cast(), source.len());
        let raw = create!(clCreateProgramWithSource(session.0.handle, 1, &raw mut text, &length))?;
        let state = Unbuilt { source, options: c"" };
        Ok(Self { handle: Handle { session: session.clone(), raw }, state })
    }

    pub fn with_options(mut self, options: &'static CStr) -> Self {
        self.state.options = options;
        self
    }

    pub fn build(self) -> Result<ClProgram<Built>> {
        let Self { handle, state: Unbuilt { source, options } } = self;
        let (device, start) = (handle.session.0.device, clock::now());
        let outcome =
            call!(clBuildProgram(handle.raw, 1, &device, options.as_ptr(), None, ptr::null_mut()));
        let duration_ns = clock::now() - start;
        let log = handle.log();
        let first_error = log.lines().find(|line| line.contains("error")).map(text::line);
        let id = handle.session.event_log().built(Build {
            succeeded: outcome.is_ok(),
            duration_ns,
            options: options.to_string_lossy().into_owned(),
            log,
            source: Some(source.into()),
            ..Build::default()
        });
        match outcome {
            Ok(()) => Ok(ClProgram { handle, state: Built { id } }),
            Err(error) => Err(first_error.map_or(error.into(), Error::Build)),
        }
    }
}

impl ClProgram<Built> {
    pub fn kernel(&self, name: &str) -> Result<ClKernel> {
        let c_name = CString::new(name).expect("kernel names are identifiers");
        let raw = create!(clCreateKernel(self.handle.raw, c_name.as_ptr()))?;
        Ok(ClKernel::adopt(&self.handle.session, raw, name, self.state.id))
    }
}

impl Handle {
    /// Empty if the driver has none.
    fn log(&self) -> String {
        let whole = checked("clGetProgramBuildInfo", || {
            get_program_build_data(self.raw, self.session.0.device, CL_PROGRAM_BUILD_LOG)
        });
        text::lines(text::from_c(build_log::excerpt(&whole.unwrap_or_default(), LOG_BYTES)).trim())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        release!(clReleaseProgram(self.raw));
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::pocl;
    use super::*;
    use crate::model::ProgramEvent;

    #[test]
    fn a_failed_build_gives_the_compilers_complaint_and_no_program() {
        let (session, events) = pocl();
        let unbuilt =
            ClProgram::new(&session, "kernel void broken() { nonsense; }".into()).unwrap();
        let error = unbuilt.build().err().unwrap().to_string();
        assert!(error.contains("nonsense"), "{error}");
        assert!(matches!(&events()[..], [ProgramEvent::Built(build)] if !build.succeeded));
    }

    #[test]
    fn an_error_is_found_after_more_warnings_than_are_kept() {
        let warnings = format!("#warning {:x<300}\n", "").repeat(1000);
        let source = format!("{warnings}kernel void broken() {{ nonsense; }}");
        let error = ClProgram::new(&pocl().0, source).unwrap().build().err().unwrap().to_string();
        assert!(error.contains("nonsense"), "{error}");
    }
}
