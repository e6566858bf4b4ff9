//! Loads NVIDIA's management library, and finds a card in it.

use std::path::Path;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

pub const LIBRARY: &str = "libnvidia-ml.so.1";

/// The library is never unloaded: initialising it is slow, and it leaves threads running.
pub fn open(library: &Path) -> Result<&'static Nvml, String> {
    match Nvml::builder().lib_path(library.as_os_str()).init() {
        Ok(nvml) => Ok(Box::leak(Box::new(nvml))),
        Err(NvmlError::LibloadingError(_)) => Err(format!("{LIBRARY} could not be loaded")),
        Err(error) => Err(format!("NVML did not start: {error}")),
    }
}

pub fn handle(
    nvml: &'static Nvml,
    uuid: Option<&str>,
    pci: Option<&str>,
) -> Option<Device<'static>> {
    let by_uuid = |hex: &str| {
        let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| hex.get(range));
        let uuid = parts.into_iter().collect::<Option<Vec<_>>>()?.join("-");
        ["GPU", "MIG"].iter().find_map(|kind| nvml.device_by_uuid(format!("{kind}-{uuid}")).ok())
    };
    uuid.and_then(by_uuid).or_else(|| nvml.device_by_pci_bus_id(pci?).ok())
}
