//! Compiles PTX with CUDA's driver, and launches its kernel.

use std::ffi::CString;
use std::ptr;

use anyhow::{Result, anyhow};

use super::context::{Buffer, Context};
use super::functions::Handle;
use crate::model::text;

const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const CU_JIT_GENERATE_LINE_INFO: u32 = 13;
const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;

pub struct Module<'a> {
    context: &'a Context,
    raw: Handle,
}

pub struct Function<'a> {
    context: &'a Context,
    raw: Handle,
    shared_bytes: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LaunchShape {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
}

impl<'a> Module<'a> {
    /// With a table of lines, which changes no instruction.
    pub fn build(context: &'a Context, ptx: &str) -> Result<Self> {
        let (ptx, mut log, mut raw) = (CString::new(ptx)?, vec![0_u8; 4096], ptr::null_mut());
        let mut options = [
            CU_JIT_GENERATE_LINE_INFO,
            CU_JIT_ERROR_LOG_BUFFER,
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [1, log.as_mut_ptr().expose_provenance(), log.len()];
        let (count, options, values) =
            (options.len() as u32, options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the PTX is a C string, each option has its value, and the call writes one handle.
        unsafe {
            context.driver.cuModuleLoadDataEx(&raw mut raw, ptx.as_ptr(), count, options, values)
        }
        .map_err(|failure| match text::from_c(&log).lines().next() {
            Some(complaint) => anyhow!("{failure}: {}", text::line(complaint)),
            None => failure.into(),
        })?;
        Ok(Self { context, raw })
    }

    /// Each group of its launches gets `shared_bytes` of dynamic shared memory.
    pub fn function(&self, name: &str, shared_bytes: u32) -> Result<Function<'a>> {
        let (driver, name, mut raw) = (&self.context.driver, CString::new(name)?, ptr::null_mut());
        let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module is loaded, the name is a C string, and the first call writes a handle.
        unsafe {
            driver.cuModuleGetFunction(&raw mut raw, self.raw, name.as_ptr())?;
            driver.cuFuncSetAttribute(raw, limit, shared_bytes.try_into()?)?;
        }
        Ok(Function { context: self.context, raw, shared_bytes })
    }

    pub fn variable(&self, name: &str) -> Result<Buffer<'a>> {
        let (driver, name, mut address) = (&self.context.driver, CString::new(name)?, 0);
        let no_size = ptr::null_mut();
        // SAFETY: the module is loaded, the name is a C string, and the size may be left out.
        unsafe { driver.cuModuleGetGlobal_v2(&raw mut address, no_size, self.raw, name.as_ptr()) }?;
        Ok(Buffer { context: self.context, address })
    }
}

impl Function<'_> {
    /// # Safety
    /// There is an argument for each parameter, and it is at least as large.
    pub unsafe fn launch(&self, shape: LaunchShape, arguments: &[Vec<u8>]) -> Result<()> {
        let LaunchShape { groups: [gx, gy, gz], group_size: [x, y, z] } = shape;
        let pointers: Vec<_> = arguments.iter().map(Vec::as_ptr).collect();
        let (driver, shared) = (&self.context.driver, self.shared_bytes);
        let (list, stream, extra) = (pointers.as_ptr(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the function is loaded, and the caller vouches for the arguments.
        unsafe {
            driver.cuLaunchKernel(self.raw, gx, gy, gz, x, y, z, shared, stream, list, extra)
        }?;
        Ok(())
    }
}
