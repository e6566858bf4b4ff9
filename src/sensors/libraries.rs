//! Tells from a process's memory map which OpenCL libraries it has loaded.

use crate::model::OpenClUse;

/// Part of a platform's name, and part of the path of its driver.
const CPU_DRIVERS: [(&str, &str); 5] = [
    ("Portable Computing Language", "/libpocl"),
    ("Intel", "/libintelocl.so"),
    ("rusticl", "/libRusticlOpenCL.so"),
    ("Clover", "/libMesaOpenCL.so"),
    ("Oclgrind", "/liboclgrind"),
];
const GPU_DRIVERS: [&str; 7] = [
    "/libnvidia-opencl.so",
    "/libamdocl",
    "/libigdrcl",
    "/libmali",
    "/libMali",
    "/libOpenCL_adreno.so",
    "/libPVROCL.so",
];
/// Without `.so`, since Python wheels bundle it as `libOpenCL-HASH.so`.
const LOADER: &str = "/libOpenCL";
/// Whatever has a context on an NVIDIA card maps one of these.
const NVIDIA_FILES: [&str; 3] = ["/dev/nvidia", "/libcuda.so", "/libnvidia-"];

pub fn cpu_driver(platform_name: &str) -> Option<&'static str> {
    CPU_DRIVERS.iter().find(|(name, _)| platform_name.contains(name)).map(|&(_, library)| library)
}

#[derive(Debug)]
pub struct MappedLibraries {
    pub opencl: OpenClUse,
    /// As [`cpu_driver`] names them.
    pub cpu_drivers: Vec<&'static str>,
    pub has_nvidia: bool,
}

impl MappedLibraries {
    /// `maps` is the text of `/proc/PID/maps`.
    pub fn parse(maps: &str) -> Self {
        let mut paths: Vec<&str> =
            maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
        paths.dedup();
        let paths = paths.join("\n");
        let has = |name: &&str| paths.contains(name);
        let cpu_drivers: Vec<_> = CPU_DRIVERS.iter().map(|it| it.1).filter(has).collect();
        let opencl = if !cpu_drivers.is_empty() || GPU_DRIVERS.iter().any(has) {
            OpenClUse::Driver
        } else if has(&LOADER) {
            OpenClUse::Loader
        } else {
            OpenClUse::Absent
        };
        Self { opencl, cpu_drivers, has_nvidia: NVIDIA_FILES.iter().any(has) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loader_alone_is_told_from_a_driver() {
        let opencl =
            |path| MappedLibraries::parse(&format!("7f-8f r-xp 0 08:01 5 {path}\n")).opencl;
        assert_eq!(opencl("/usr/lib/libcuda.so.1"), OpenClUse::Absent);
        assert_eq!(opencl("[heap]"), OpenClUse::Absent);
        assert_eq!(opencl("/my env/pyopencl/.libs/libOpenCL-1ef0e16e.so.1.0.0"), OpenClUse::Loader);
        assert_eq!(opencl("/opt/rocm/lib/libamdocl64.so.2 (deleted)"), OpenClUse::Driver);
        assert_eq!(opencl("/usr/lib/libpocl.so.2.10.0"), OpenClUse::Driver);
    }
}
