//! A captured launch in a CUDA context: its memory, its arguments and its compiled kernel.

use anyhow::{Result, bail};

use crate::capture::{Allocation, AllocationKind, ArgumentValue, Launch};
use crate::ptx::cuda::{CudaKernel, Handle, Passed};
use crate::worker::cuda::{Array, Buffer, Context, Function, LaunchShape, Module};
use crate::worker::replay::allocations::Allocations;

pub struct CudaLaunch<'a> {
    context: &'a Context,
    function: Function<'a>,
    shape: LaunchShape,
    arguments: Vec<Vec<u8>>,
    /// One for each allocation.
    memory: Vec<Memory<'a>>,
    inputs: &'a Allocations,
}

enum Memory<'a> {
    Buffer(Buffer<'a>),
    Image(Array<'a>),
}

impl<'a> CudaLaunch<'a> {
    /// OpenCL's driver has accepted the arguments for this kernel.
    pub fn new(
        context: &'a Context,
        kernel: &CudaKernel,
        shape: LaunchShape,
        launch: &Launch,
        inputs: &'a Allocations,
    ) -> Result<Self> {
        let module = Module::build(context, &kernel.module.to_string())?;
        let function = module.function(&launch.kernel, kernel.shared_bytes.try_into()?)?;
        for (variable, index) in &kernel.constants {
            if let Some((allocation, range)) = launch.arguments[*index].value.region() {
                let range = range.start as usize..range.end as usize;
                module.variable(variable)?.write(&inputs.initial_bytes(allocation)[range])?;
            }
        }
        let memory = launch.allocations.iter().map(|allocation| Memory::new(context, allocation));
        let memory = memory.collect::<Result<Vec<_>>>()?;
        let arguments = kernel.passed.iter().map(|&passed| argument(passed, launch, &memory));
        let arguments = arguments.collect::<Result<_>>()?;
        let loaded = Self { context, function, shape, arguments, memory, inputs };
        loaded.restore(0..launch.allocations.len())?;
        Ok(loaded)
    }

    /// Restores these allocations, launches, and waits.
    pub fn run(&self, writable: &[usize]) -> Result<()> {
        self.restore(writable.iter().copied())?;
        // SAFETY: the conversion gave an argument for each parameter. It is an address or a handle,
        // or bytes whose number OpenCL's driver has checked.
        unsafe { self.function.launch(self.shape, &self.arguments) }?;
        self.context.finish()
    }

    /// Reads each allocation that has contents after the launch, to where its `before` lies.
    pub fn download(&self, launch: &Launch, output: &mut [u8]) -> Result<()> {
        let mut all =
            self.memory.iter().zip(launch.sections()).filter(|(_, at)| at.after.is_some());
        all.try_for_each(|(memory, at)| match memory {
            Memory::Buffer(buffer) => buffer.read(&mut output[at.before]),
            Memory::Image(array) => array.read(&mut output[at.before]),
        })
    }

    /// From the host: a copy on the device would be a kernel, and be sampled too.
    fn restore(&self, mut indices: impl Iterator<Item = usize>) -> Result<()> {
        indices.try_for_each(|index| match &self.memory[index] {
            Memory::Buffer(buffer) => buffer.write(&self.inputs.initial_bytes(index)),
            Memory::Image(array) => array.write(&self.inputs.initial_bytes(index)),
        })
    }
}

impl<'a> Memory<'a> {
    fn new(context: &'a Context, allocation: &Allocation) -> Result<Self> {
        Ok(match &allocation.kind {
            AllocationKind::Buffer => {
                Self::Buffer(Buffer::new(context, allocation.bytes as usize)?)
            }
            AllocationKind::Image(image) => Self::Image(Array::new(context, image)?),
            AllocationKind::Svm { .. } | AllocationKind::Usm { .. } => {
                bail!("it uses shared virtual memory, whose pointers hold only in OpenCL")
            }
        })
    }
}

fn argument(passed: Passed, launch: &Launch, memory: &[Memory]) -> Result<Vec<u8>> {
    let word = match passed {
        Passed::Argument(index) => match launch.arguments[index].value {
            ArgumentValue::Bytes(ref bytes) => return Ok(bytes.clone()),
            ArgumentValue::Null | ArgumentValue::Local { .. } => 0,
            ArgumentValue::Memory { allocation, offset, .. }
                if let Memory::Buffer(buffer) = &memory[allocation] =>
            {
                buffer.address + offset
            }
            _ => bail!("argument {index} is of a kind that CUDA lacks"),
        },
        Passed::Image(Handle { allocation, sampler }) => match (&memory[allocation], sampler) {
            (Memory::Image(array), Some(sampler)) => array.texture(sampler)?,
            (Memory::Image(array), None) => array.surface()?,
            (Memory::Buffer(_), _) => bail!("a buffer is used as an image"),
        },
    };
    Ok(word.to_ne_bytes().into())
}
