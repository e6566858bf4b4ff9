//! The kinds of arithmetic, and how each is compiled for a device.

use crate::worker::bench::error::{Error, Result};
use crate::worker::driver::Limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Fp32,
    Fp64,
    Fp16,
    Int32,
    Int8Dot,
}

#[derive(Debug, Clone, Copy)]
pub struct Variant {
    pub width: usize,
    pub chains: usize,
}

impl Arithmetic {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Fp64 => "fp64",
            Self::Fp16 => "fp16",
            Self::Int32 => "int32",
            Self::Int8Dot => "int8_dot",
        }
    }

    /// What goes before `compute.cl`.
    pub fn preamble(self, limits: &Limits) -> Result<String> {
        let real = |extension, name| match limits.has(extension) {
            true => {
                Ok(format!("#pragma OPENCL EXTENSION {extension} : enable\n#define REAL {name}"))
            }
            false => Err(Error::Unsupported(extension)),
        };
        match self {
            Self::Fp32 => Ok("#define REAL float".into()),
            Self::Fp64 => real("cl_khr_fp64", "double"),
            Self::Fp16 => real("cl_khr_fp16", "half"),
            Self::Int32 => Ok(String::new()),
            Self::Int8Dot if has_dp4a(limits) => Ok("#define DOT ptx".into()),
            Self::Int8Dot if limits.has("cl_khr_integer_dot_product") => {
                Ok("#define DOT khr".into())
            }
            Self::Int8Dot => Err(Error::Unsupported("cl_khr_integer_dot_product")),
        }
    }

    /// Without `-cl-std` the language is OpenCL C 1.x, in which Clang declares no integer dot product.
    pub fn options(self, limits: &Limits) -> &'static str {
        match limits.version {
            _ if self != Self::Int8Dot || has_dp4a(limits) => "",
            (3.., _) => "-cl-std=CL3.0",
            (2, _) => "-cl-std=CL2.0",
            _ => "",
        }
    }

    /// A vector that fills one of the device's registers, and the next size.
    pub fn widths(self, limits: &Limits) -> Vec<usize> {
        let native = match self {
            Self::Int8Dot => return vec![1],
            Self::Fp64 => limits.lanes.div_ceil(2),
            Self::Fp16 => limits.lanes * 2,
            Self::Fp32 | Self::Int32 => limits.lanes,
        };
        if native < 16 { vec![native, 2 * native] } else { vec![8, 16] }
    }

    pub fn operations_per_step(self) -> usize {
        if self == Self::Int8Dot { 8 } else { 2 }
    }

    pub fn kernel_name(self, Variant { width, chains }: Variant) -> String {
        format!("{}_{width}x{chains}", self.name())
    }
}

/// NVIDIA's instruction for the dot product.
fn has_dp4a(limits: &Limits) -> bool {
    limits.compute_capability >= Some((6, 1))
}
