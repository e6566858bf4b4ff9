//! Peak arithmetic.

mod expected;

use std::ffi::CStr;

use self::expected::Recurrence;
use super::fixture::{self, STEPS_PER_ROUND};
use super::harness::Harness;
use super::job::{Job, Measurement};
use super::tuning::{self, LaunchSize, TuningSettings};
use super::{Error, Result};
use crate::model::Unit;
use crate::worker::driver::{Argument, Built, ClProgram, DeviceArray, Limits, WORD};

/// Few chains suit a GPU's registers. A CPU needs eight or more to keep its pipelines full.
const CHAINS: [usize; 3] = [4, 8, 12];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Arithmetic {
    Fp32,
    Fp64,
    Fp16,
    Int32,
    Int8Dot,
}

#[derive(Debug, Clone, Copy)]
struct Variant {
    width: usize,
    chains: usize,
}

pub fn jobs<'a>(harness: &'a Harness) -> Vec<Job<'a>> {
    use Arithmetic::{Fp16, Fp32, Fp64, Int8Dot, Int32};
    let job = |arithmetic: Arithmetic| {
        let unit = if matches!(arithmetic, Int32 | Int8Dot) { Unit::Gops } else { Unit::Gflops };
        Job::single(&format!("compute.{}", arithmetic.name()), unit, move || {
            peak(harness, arithmetic)
        })
    };
    [Fp32, Fp64, Fp16, Int32, Int8Dot].map(job).into()
}

impl Arithmetic {
    fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Fp64 => "fp64",
            Self::Fp16 => "fp16",
            Self::Int32 => "int32",
            Self::Int8Dot => "int8_dot",
        }
    }

    /// What goes before `compute.cl`.
    fn preamble(self, limits: &Limits) -> Result<String> {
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
    fn options(self, limits: &Limits) -> &'static CStr {
        match limits.version {
            _ if self != Self::Int8Dot || has_dp4a(limits) => c"",
            (3.., _) => c"-cl-std=CL3.0",
            (2, _) => c"-cl-std=CL2.0",
            _ => c"",
        }
    }

    /// A vector that fills one of the device's registers, and the next size.
    fn widths(self, limits: &Limits) -> Vec<usize> {
        let native = match self {
            Self::Int8Dot => return vec![1],
            Self::Fp64 => limits.lanes.div_ceil(2),
            Self::Fp16 => limits.lanes * 2,
            Self::Fp32 | Self::Int32 => limits.lanes,
        };
        if native < 16 { vec![native, 2 * native] } else { vec![8, 16] }
    }

    fn operations_per_step(self) -> usize {
        if self == Self::Int8Dot { 8 } else { 2 }
    }

    fn kernel_name(self, Variant { width, chains }: Variant) -> String {
        format!("{}_{width}x{chains}", self.name())
    }
}

/// NVIDIA's instruction for the dot product.
fn has_dp4a(limits: &Limits) -> bool {
    limits.compute_capability >= Some((6, 1))
}

fn peak(harness: &Harness, arithmetic: Arithmetic) -> Result<Measurement> {
    let preamble = arithmetic.preamble(harness.limits())?;
    let widths = arithmetic.widths(harness.limits());
    let variants: Vec<_> =
        widths.iter().flat_map(|&width| CHAINS.map(|chains| Variant { width, chains })).collect();
    let mut source = format!("{preamble}\n{}", include_str!("../../../../kernels/compute.cl"));
    for &variant @ Variant { width, chains } in &variants {
        source += &format!("COMPUTE({}, {width}, {chains})\n", arithmetic.kernel_name(variant));
    }
    let options = arithmetic.options(harness.limits());
    let program = fixture::build_with_options(harness.fixture.session(), &source, options)?;
    let words = tuning::items_to_fill(harness) * widths[widths.len() - 1];
    let words = words.min(harness.largest_buffer / WORD);
    let out = DeviceArray::fixed(harness.fixture.session(), "compute results", words)?;
    tuning::best(harness, &variants, |variant, group_size, settings| {
        measure(harness, &program, &out, (arithmetic, variant), group_size, settings)
    })
}

fn measure(
    harness: &Harness,
    program: &ClProgram<Built>,
    out: &DeviceArray,
    (arithmetic, variant): (Arithmetic, Variant),
    group_size: usize,
    settings: TuningSettings,
) -> Result<Measurement> {
    let (fixture, Variant { width, chains }) = (harness.fixture, variant);
    let kernel = program.kernel(&arithmetic.kernel_name(variant))?;
    let recurrence = Recurrence::random(arithmetic);
    let [a, b] = recurrence.arguments();
    let most =
        tuning::range(&kernel, tuning::items_to_fill(harness).min(out.len() / width), group_size);
    let LaunchSize { range, rounds } =
        LaunchSize::calibrate(harness, &kernel, most, settings.launch_time, |rounds| {
            let (out, seeds) = (Argument::Array(out), Argument::Array(&fixture.seeds));
            Ok(kernel.bind(&[out, seeds, a, b, Argument::Uint(rounds)])?)
        })?;

    let checked = fastrand::usize(..range.items() * width);
    fixture.queue.write(out, checked, &[f32::NAN.to_bits()])?;
    let measurement = harness.time_launches(settings.stop_rule, &kernel, range)?;
    let steps = (rounds * STEPS_PER_ROUND) as usize;
    recurrence.check(variant, checked, steps, fixture.word(out, checked)?)?;

    let operations = range.items() * width * chains * steps * arithmetic.operations_per_step();
    let shape = format!("{chains} chains, {width} wide, in groups of {}", range.group_size);
    Ok(measurement.with_amount(operations).with_note(shape))
}
