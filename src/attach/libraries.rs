//! Which of a process's libraries are OpenCL's.

use super::Refusal;
use super::modules::Module;
use super::target::Target;
use crate::wire::attachment::MAX_DRIVERS;
use crate::wire::call::CORE_SLOTS;
use crate::wire::{Call, LAYER_FILE, PRELOAD_FILE};

/// Those of OpenCL 3.0, which is older than every loader that keeps tables.
const LEAST_LOADER_SLOTS: usize = Call::clSetContextDestructorCallback as usize + 1;

/// As `wire::attachment::Control` lists them.
pub struct OpenClLibraries {
    pub drivers: [u64; MAX_DRIVERS],
    pub loaders: [u64; MAX_DRIVERS],
    pub loader_slots: u64,
}

/// They are told by what they export, since loaders are renamed when they are bundled.
///
/// The tracer asks only the drivers for their platforms. To ask a loader that the program has not
/// used yet would load drivers before the program means to.
pub fn find(target: &Target, modules: &[Module]) -> Result<OpenClLibraries, Refusal> {
    let (mut drivers, mut loaders, mut slots) = (Vec::new(), Vec::new(), Vec::new());
    for module in modules.iter().filter(|module| !module.name.contains("cltop-attached-")) {
        let defines = |name| module.symbol(target, name).is_some();
        if [LAYER_FILE, PRELOAD_FILE].iter().any(|file| module.name.starts_with(file)) {
            return Err(Refusal::TracedByRun);
        }
        let Some(look_up) = module.function(target, "clGetExtensionFunctionAddress") else {
            continue;
        };
        // Intel's runtime for CPUs exports what a loader does, and also its own extensions.
        let is_driver = defines("clIcdGetPlatformIDsKHR") || defines("clHostMemAllocINTEL");
        match is_driver || !defines("clEnqueueNDRangeKernel") {
            true => drivers.push(look_up),
            false => {
                loaders.push(look_up);
                slots.push(table_slots(defines));
            }
        }
    }
    let padded = |list: &[u64]| std::array::from_fn(|at| *list.get(at).unwrap_or(&0));
    match (drivers.is_empty(), loaders.is_empty()) {
        (true, true) => Err(Refusal::NoOpenCl),
        (true, false) => Err(Refusal::NoDriver),
        _ => Ok(OpenClLibraries {
            drivers: padded(&drivers),
            loaders: padded(&loaders),
            // Nothing says which loader keeps a table.
            loader_slots: slots.into_iter().min().unwrap_or(LEAST_LOADER_SLOTS) as u64,
        }),
    }
}

/// A loader's table ends with the last function that it exports, whatever the driver's version.
fn table_slots(defines: impl Fn(&'static str) -> bool) -> usize {
    let is_exported =
        |&slot: &usize| Call::from_number(slot as u64).map(Call::name).is_some_and(&defines);
    LEAST_LOADER_SLOTS + (LEAST_LOADER_SLOTS..CORE_SLOTS).take_while(is_exported).count()
}
