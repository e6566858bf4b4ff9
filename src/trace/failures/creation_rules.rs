//! The values of a refused context, queue or SVM allocation, and the rules that they broke.

use cl3::error_codes::*;

use super::fact_list::{Facts, byte_count};
use super::memory_limits;
use crate::units;
use crate::wire::Call::{self, *};
use crate::wire::Fact::*;
use crate::wire::cl;

const QUEUE_PROPERTIES: u64 = cl::QUEUE_PROPERTIES as u64;
/// Each constant with its name in the headers.
macro_rules! named {
    ($($name:ident)*) => { [$((cl::$name, concat!("CL_", stringify!($name)))),*] };
}
const PROPERTY_NAMES: [(usize, &str); 10] = named! {
    CONTEXT_PLATFORM CONTEXT_INTEROP_USER_SYNC QUEUE_PROPERTIES QUEUE_SIZE QUEUE_PRIORITY_KHR
    QUEUE_THROTTLE_KHR GL_CONTEXT_KHR EGL_DISPLAY_KHR GLX_DISPLAY_KHR CONTEXT_MEMORY_INITIALIZE_KHR
};
/// By bit.
const QUEUE_FLAGS: [&str; 4] = [
    "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE",
    "CL_QUEUE_PROFILING_ENABLE",
    "CL_QUEUE_ON_DEVICE",
    "CL_QUEUE_ON_DEVICE_DEFAULT",
];
const OUT_OF_ORDER: u64 = cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE as u64;
const ON_DEVICE: u64 = cl::QUEUE_ON_DEVICE as u64;
const DEVICE_TYPES: [&str; 5] = [
    "CL_DEVICE_TYPE_DEFAULT",
    "CL_DEVICE_TYPE_CPU",
    "CL_DEVICE_TYPE_GPU",
    "CL_DEVICE_TYPE_ACCELERATOR",
    "CL_DEVICE_TYPE_CUSTOM",
];
const ALL_DEVICE_TYPES: u64 = cl::DEVICE_TYPE_ALL as u64;

/// The values and the reasons. `None` for any other call.
pub fn explain(facts: &Facts, call: Call, status: i32) -> Option<(Vec<String>, Vec<String>)> {
    Some(match call {
        clCreateContext | clCreateContextFromType => context(facts, status),
        clCreateCommandQueue
        | clCreateCommandQueueWithProperties
        | clCreateCommandQueueWithPropertiesKHR => queue(facts, status),
        clSVMAlloc => svm(facts),
        _ => return None,
    })
}

fn holding<const N: usize>(rules: [(bool, &str); N]) -> Vec<String> {
    rules.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned()).collect()
}

fn bits(names: &[&str], value: u64) -> String {
    let known = names.iter().enumerate().filter(|(bit, _)| value >> bit & 1 == 1);
    let mut parts = Vec::from_iter(known.map(|(_, name)| (*name).to_owned()));
    let rest = value >> names.len() << names.len();
    parts.extend((rest > 0 || value == 0).then(|| format!("{rest:#x}")));
    parts.join(" | ")
}

fn properties(facts: &Facts) -> Vec<[u64; 2]> {
    facts.list(Property).as_chunks().0.to_vec()
}

fn property_name(key: u64) -> String {
    let known = PROPERTY_NAMES.iter().find(|(other, _)| *other as u64 == key);
    known.map_or_else(|| format!("property {key:#x}"), |(_, name)| (*name).to_owned())
}

fn property_values(facts: &Facts) -> impl Iterator<Item = String> {
    properties(facts).into_iter().map(|[key, value]| match key {
        QUEUE_PROPERTIES => format!("{} = {}", property_name(key), bits(&QUEUE_FLAGS, value)),
        _ => format!("{} = {value:#x}", property_name(key)),
    })
}

fn repeated_property(facts: &Facts) -> Option<String> {
    let keys = Vec::from_iter(properties(facts).into_iter().map(|[key, _]| key));
    let (_, &key) = keys.iter().enumerate().find(|&(at, key)| keys[..at].contains(key))?;
    Some(format!("{} is given twice", property_name(key)))
}

fn context(facts: &Facts, status: i32) -> (Vec<String>, Vec<String>) {
    let count = facts.one(Count).map(|count| units::plural(count, "device", "devices"));
    let kind = facts.one(DeviceType).map(|kind| match kind {
        ALL_DEVICE_TYPES => "CL_DEVICE_TYPE_ALL".to_owned(),
        _ => bits(&DEVICE_TYPES, kind),
    });
    let values = count.into_iter().chain(kind).chain(property_values(facts)).collect();
    let has_stray_data = facts.one(Callback) == Some(0) && facts.one(CallbackData) > Some(0);
    let names_platform =
        properties(facts).iter().any(|[key, _]| *key == cl::CONTEXT_PLATFORM as u64);
    let reasons = match status {
        CL_INVALID_VALUE => holding([
            (facts.one(Count) == Some(0), "the count of devices must not be 0"),
            (facts.one(Pointer) == Some(0), "the list of devices is null"),
            (has_stray_data, "user data was given without a callback"),
        ]),
        CL_INVALID_PLATFORM if names_platform => vec!["the platform is not a valid one".into()],
        CL_INVALID_PLATFORM => vec!["the properties have no CL_CONTEXT_PLATFORM".into()],
        CL_INVALID_DEVICE => vec!["a device is not valid, or is of another platform".into()],
        CL_INVALID_PROPERTY => Vec::from_iter(repeated_property(facts)),
        _ => Vec::new(),
    };
    (values, reasons)
}

fn queue(facts: &Facts, status: i32) -> (Vec<String>, Vec<String>) {
    let given = facts.one(QueueFlags).filter(|&flags| flags > 0);
    let values = given.map(|flags| bits(&QUEUE_FLAGS, flags));
    let listed = properties(facts).into_iter().find(|[key, _]| *key == QUEUE_PROPERTIES);
    let flags = given.or(listed.map(|[_, flags]| flags)).unwrap_or(0);
    let mut reasons = Vec::new();
    match (status, facts.one(ForeignDevice)) {
        (CL_INVALID_DEVICE, Some(0)) => reasons.push("the device is null".to_owned()),
        (CL_INVALID_DEVICE, Some(device)) => {
            reasons.push(format!("the device, {device:#x}, is not one of the context's"));
        }
        (CL_INVALID_VALUE | CL_INVALID_QUEUE_PROPERTIES | CL_INVALID_PROPERTY, _) => {
            reasons.extend(repeated_property(facts));
            let is_in_order = flags & (ON_DEVICE | OUT_OF_ORDER) == ON_DEVICE;
            reasons.extend(holding([(is_in_order, "a device queue must be out of order")]));
            // Queues on the device have a list of their own.
            let supported = facts.one(SupportedQueueFlags).filter(|_| flags & ON_DEVICE == 0);
            if let Some(lacking @ 1..) = supported.map(|supported| flags & !supported) {
                reasons
                    .push(format!("the device does not support {}", bits(&QUEUE_FLAGS, lacking)));
            }
        }
        _ => {}
    }
    (values.into_iter().chain(property_values(facts)).collect(), reasons)
}

/// The call has no status to narrow the rules down.
fn svm(facts: &Facts) -> (Vec<String>, Vec<String>) {
    let (flags, alignment) = (facts.one(Flags).unwrap_or(0), facts.one(Alignment).unwrap_or(0));
    let mut values = memory_limits::values(facts);
    values.extend((alignment > 0).then(|| format!("alignment {}", byte_count(alignment))));
    let abilities = facts.one(SvmCapabilities);
    let lacks =
        |flag, ability| flags & flag != 0 && abilities.is_some_and(|bits| bits & ability == 0);
    let mut reasons =
        Vec::from_iter(memory_limits::negative(facts).or(memory_limits::allocation_size(facts)));
    reasons.extend(memory_limits::conflicting_access(flags));
    reasons.extend(holding([
        (facts.one(UnknownContext) == Some(0), "the context is null"),
        (abilities == Some(0), "the device has no SVM"),
        (
            lacks(cl::MEM_SVM_FINE_GRAIN_BUFFER, cl::DEVICE_SVM_FINE_GRAIN_BUFFER),
            "the device has no fine-grained SVM",
        ),
        (lacks(cl::MEM_SVM_ATOMICS, cl::DEVICE_SVM_ATOMICS), "the device has no SVM atomics"),
        (
            flags & (cl::MEM_SVM_ATOMICS | cl::MEM_SVM_FINE_GRAIN_BUFFER) == cl::MEM_SVM_ATOMICS,
            "CL_MEM_SVM_ATOMICS needs CL_MEM_SVM_FINE_GRAIN_BUFFER",
        ),
        (alignment > 0 && !alignment.is_power_of_two(), "the alignment must be a power of 2"),
    ]));
    if reasons.is_empty() {
        reasons.extend(memory_limits::memory_in_use(facts));
    }
    (values, reasons)
}
