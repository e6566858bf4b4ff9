//! Writes scripts for `tests/drivers/misbehaving.c`, and reads its log.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use opencl_sys::*;

use crate::support::{Sandbox, compile};

#[derive(Clone, Copy)]
pub enum Fault {
    Crash,
    Hang,
    Exit(u8),
    Overrun(usize),
    Print(usize),
    Spawn,
    Conflict,
}

/// An answer belongs to the platform or device that was added last.
#[derive(Default)]
pub struct Script {
    text: String,
    platforms: i32,
    devices: i32,
}

impl Script {
    /// One platform with one GPU.
    pub fn card(name: impl AsRef<[u8]>) -> Self {
        Self::default().platform("Test platform").device(name)
    }

    pub fn platform(mut self, name: &str) -> Self {
        (self.platforms, self.devices) = (self.platforms + 1, 0);
        self.text(CL_PLATFORM_NAME, name)
            .text(CL_PLATFORM_VERSION, "OpenCL 3.0 test")
            .text(CL_PLATFORM_EXTENSIONS, "cl_khr_icd")
            .text(CL_PLATFORM_ICD_SUFFIX_KHR, "TEST")
    }

    pub fn device(mut self, name: impl AsRef<[u8]>) -> Self {
        self.devices += 1;
        self.text(CL_DEVICE_NAME, name)
            .text(CL_DEVICE_VERSION, "OpenCL 3.0 test")
            .text(CL_DEVICE_EXTENSIONS, "cl_khr_pci_bus_info")
            .number(CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU)
            .memory(1 << 30)
            .bytes(CL_DEVICE_MAX_COMPUTE_UNITS, 8_u32.to_ne_bytes())
    }

    pub fn memory(self, bytes: u64) -> Self {
        self.number(CL_DEVICE_GLOBAL_MEM_SIZE, bytes).number(CL_DEVICE_MAX_MEM_ALLOC_SIZE, bytes)
    }

    /// In a PCI domain that no machine has.
    pub fn on_bus(self, bus: u32) -> Self {
        self.bytes(CL_DEVICE_PCI_BUS_INFO_KHR, [0xfff0, bus, 0, 0].map(u32::to_ne_bytes).concat())
    }

    pub fn text(self, query: u32, text: impl AsRef<[u8]>) -> Self {
        self.bytes(query, [text.as_ref(), b"\0"].concat())
    }

    pub fn number(self, query: u32, number: u64) -> Self {
        self.bytes(query, number.to_ne_bytes())
    }

    pub fn bytes(mut self, query: u32, bytes: impl AsRef<[u8]>) -> Self {
        let hex: String = bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let (platform, device) = (self.platforms - 1, self.devices - 1);
        writeln!(self.text, "answer {platform} {device} {query} {hex}").unwrap();
        self
    }

    pub fn in_call(self, call: &str, fault: Fault) -> Self {
        self.fault(call, 0, fault)
    }

    pub fn in_query(self, query: u32, fault: Fault) -> Self {
        self.fault("clGetDeviceInfo", query, fault)
    }

    fn fault(mut self, call: &str, query: u32, fault: Fault) -> Self {
        let (kind, amount) = match fault {
            Fault::Crash => ("crash", 0),
            Fault::Hang => ("hang", 0),
            Fault::Exit(status) => ("exit", status.into()),
            Fault::Overrun(bytes) => ("overrun", bytes),
            Fault::Print(lines) => ("print", lines),
            Fault::Spawn => ("spawn", 0),
            Fault::Conflict => ("conflict", 0),
        };
        writeln!(self.text, "fault {call} {query} {kind} {amount}").unwrap();
        self
    }

    /// Registers a copy of the driver as `NAME.icd`.
    pub fn install(&self, sandbox: &Sandbox, name: &str) -> Log {
        let built = compile::library("drivers/misbehaving.c", "libmisbehaving.so", &["-ldl"]);
        let library = sandbox.write(format!("drivers/{name}.so"), fs::read(built).unwrap());
        sandbox.write(library.with_added_extension("script"), &self.text);
        sandbox.add_icd(&format!("{name}.icd"), &library);
        Log(sandbox.write(library.with_added_extension("log"), ""))
    }

    /// A sandbox with this as its only driver, `test.icd`.
    pub fn alone(&self) -> (Sandbox, Log) {
        let sandbox = Sandbox::with_drivers(&[]);
        let log = self.install(&sandbox, "test");
        (sandbox, log)
    }
}

pub struct Log(PathBuf);

impl Log {
    /// The pid and the detail of each entry for `call`.
    fn entries(&self, call: &str) -> Vec<(u32, String)> {
        let entry = |line: &str| {
            let (pid, detail) = line.split_once(&format!(" {call} "))?;
            Some((pid.parse().ok()?, detail.to_owned()))
        };
        fs::read_to_string(&self.0).unwrap().lines().filter_map(entry).collect()
    }

    /// The processes that made `call`.
    pub fn callers(&self, call: &str) -> Vec<u32> {
        self.entries(call).into_iter().map(|(pid, _)| pid).collect()
    }

    pub fn device_queries(&self) -> Vec<u32> {
        self.entries("clGetDeviceInfo").iter().map(|(_, query)| query.parse().unwrap()).collect()
    }

    /// The devices that a context was asked for, as this driver numbers them.
    pub fn opened(&self) -> Vec<String> {
        self.entries("opened").into_iter().map(|(_, device)| device).collect()
    }
}
