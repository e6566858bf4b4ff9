//! Devices and contexts.

use crate::driver::Driver;
use crate::invocation::Invocation;
use crate::lock::{Lock, lock};
use crate::pending;
use crate::state::Tracer;
use crate::wire::{Call, DeviceSeen, MAX_DEVICES};

const PLATFORM_NAME: usize = 0x0902;
const TYPE: usize = 0x1000;
const GLOBAL_MEM_SIZE: usize = 0x101f;
const TIMER_RESOLUTION: usize = 0x1025;
const NAME: usize = 0x102b;
const EXTENSIONS: usize = 0x1030;
const PLATFORM: usize = 0x1031;
const PARENT_DEVICE: usize = 0x1042;
const UUID: usize = 0x106a;
const PCI_BUS_INFO: usize = 0x410f;
const CONTEXT_DEVICES: usize = 0x1081;
const ALL_TYPES: usize = 0xffff_ffff;
const MAX_NAME_BYTES: usize = 1024;
const MAX_PARTITION_DEPTH: usize = 8;

/// The root devices that the program has used. A device's number is its place here.
#[derive(Default)]
pub struct Devices(Lock<Vec<usize>>);

pub fn number(tracer: &Tracer, driver: Driver, device: usize) -> u32 {
    let position = |known: &[usize], device| known.iter().position(|&other| other == device);
    if let Some(number) = position(&lock(&tracer.devices.0), device) {
        return number as u32;
    }
    let parent = |&child: &usize| {
        driver.value(Call::clGetDeviceInfo, &[child, PARENT_DEVICE]).filter(|&parent| parent != 0)
    };
    let lineage = std::iter::successors(Some(device), parent).take(MAX_PARTITION_DEPTH);
    let root = lineage.last().unwrap_or(device);
    let description = describe(driver, root);

    let mut known = lock(&tracer.devices.0);
    position(&known, root).unwrap_or_else(|| {
        if known.len() < MAX_DEVICES {
            tracer.channel.send(DeviceSeen { device: known.len() as u32, ..description });
            known.push(root);
        } else {
            tracer.note_untraced("devices past the 32nd, which count as that one");
        }
        known.len() - 1
    }) as u32
}

fn describe(driver: Driver, device: usize) -> DeviceSeen {
    let info = Call::clGetDeviceInfo;
    let extensions = driver.text(info, &[device, EXTENSIONS], usize::MAX);
    let has = |name: &str| extensions.split(|&byte| byte == b' ').any(|it| it == name.as_bytes());
    let uuid = has("cl_khr_device_uuid").then(|| driver.value::<[u8; 16]>(info, &[device, UUID]));
    let pci = has("cl_khr_pci_bus_info").then(|| driver.value(info, &[device, PCI_BUS_INFO]));

    let platform = driver.value(info, &[device, PLATFORM]).unwrap_or(0);
    let mut siblings = [0usize; 256];
    let list = [platform, ALL_TYPES, siblings.len(), siblings.as_mut_ptr() as usize, 0];
    driver.call(Call::clGetDeviceIDs, &list);
    DeviceSeen {
        device: 0,
        name: driver.text(info, &[device, NAME], MAX_NAME_BYTES),
        platform_name: platform_name(driver, device),
        kind: driver.value(info, &[device, TYPE]).unwrap_or(0),
        position: siblings.iter().position(|&sibling| sibling == device).map(|at| at as u32),
        uuid: uuid.flatten().map(Vec::from).unwrap_or_default(),
        pci: pci.flatten().map(|address: [u32; 4]| address.map(u64::from)),
        global_memory_bytes: driver.value(info, &[device, GLOBAL_MEM_SIZE]),
    }
}

fn platform_name(driver: Driver, device: usize) -> Vec<u8> {
    let platform = driver.value(Call::clGetDeviceInfo, &[device, PLATFORM]);
    let name = |it| driver.text(Call::clGetPlatformInfo, &[it, PLATFORM_NAME], MAX_NAME_BYTES);
    platform.map(name).unwrap_or_default()
}

/// Against the specification, Oclgrind does, and so did rusticl before it had a timer.
pub fn gives_timestamps_without_profiling(driver: Driver, device: usize) -> bool {
    match platform_name(driver, device).as_slice() {
        b"Oclgrind" => true,
        b"rusticl" => {
            driver.value(Call::clGetDeviceInfo, &[device, TIMER_RESOLUTION]) == Some(0u64)
        }
        _ => false,
    }
}

/// Against the specification, NVIDIA's driver takes a queue's empty property list for none.
pub fn forgets_an_empty_list(driver: Driver, device: usize) -> bool {
    platform_name(driver, device) == b"NVIDIA CUDA"
}

/// The device that a context's memory is booked to, which is its first.
pub fn of_context(tracer: &Tracer, driver: Driver, context: usize) -> u32 {
    tracer
        .contexts
        .with(context, |device| *device)
        .unwrap_or_else(|| first(tracer, driver, context))
}

fn first(tracer: &Tracer, driver: Driver, context: usize) -> u32 {
    let device = driver.first_handle(Call::clGetContextInfo, &[context, CONTEXT_DEVICES]);
    device.map_or(0, |device| number(tracer, driver, device))
}

pub fn create_context(tracer: &Tracer, it: &mut Invocation) {
    if let Some(context) = it.created() {
        tracer.contexts.insert(context, first(tracer, it.driver, context));
    }
}

pub fn release_context(tracer: &Tracer, it: &Invocation) {
    let [context] = it.arguments();
    if tracer.contexts.release(context).is_some() {
        pending::abandon(tracer, context);
    }
}
