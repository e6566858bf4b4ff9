//! What a device can do, as far as a worker needs to know.

use cl3::device as cl;
use cl3::types::cl_device_id;

use super::query;
use crate::model::{Device, DeviceType, text};
use crate::opencl::properties::parse_version;

#[derive(Debug, Clone)]
pub struct Limits {
    /// The OpenCL version. Calls from a later one crash or hang some drivers.
    pub version: (u32, u32),
    pub is_cpu: bool,
    pub compute_units: usize,
    pub global_memory: usize,
    pub max_allocation: usize,
    pub cache: usize,
    pub local_memory: usize,
    pub max_group: usize,
    /// The widest and highest 2D image, where there are images.
    pub max_image: Option<[usize; 2]>,
    pub has_out_of_order_queues: bool,
    pub has_svm: bool,
    /// SPIR-V came with OpenCL 2.1, and is optional in 3.0.
    pub takes_spirv: bool,
    /// 32-bit lanes in the device's vector registers.
    pub lanes: usize,
    /// NVIDIA's major and minor number.
    pub compute_capability: Option<(usize, usize)>,
    extensions: String,
}

impl Limits {
    pub fn query(handle: cl_device_id, device: &Device) -> Self {
        let bytes = |query| query::device_info(handle, query).unwrap_or_default().bytes;
        let number = |query| match bytes(query) {
            four if four.len() == 4 => bytemuck::pod_read_unaligned::<u32>(&four) as usize,
            eight if eight.len() == 8 => bytemuck::pod_read_unaligned::<u64>(&eight) as usize,
            _ => 0,
        };
        let version = parse_version(&text::from_c(&bytes(cl::CL_DEVICE_VERSION))).unwrap_or((1, 0));
        let queues = number(cl::CL_DEVICE_QUEUE_ON_HOST_PROPERTIES) as u64;
        let first_dimension = bytes(cl::CL_DEVICE_MAX_WORK_ITEM_SIZES)
            .first_chunk()
            .map_or(usize::MAX, |&size| usize::from_ne_bytes(size));
        let mut limits = Self {
            version,
            is_cpu: device.kind == DeviceType::Cpu,
            compute_units: number(cl::CL_DEVICE_MAX_COMPUTE_UNITS).max(1),
            global_memory: number(cl::CL_DEVICE_GLOBAL_MEM_SIZE),
            max_allocation: number(cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            cache: number(cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
            local_memory: number(cl::CL_DEVICE_LOCAL_MEM_SIZE),
            max_group: number(cl::CL_DEVICE_MAX_WORK_GROUP_SIZE).min(first_dimension).max(1),
            max_image: (number(cl::CL_DEVICE_IMAGE_SUPPORT) != 0).then(|| {
                [cl::CL_DEVICE_IMAGE2D_MAX_WIDTH, cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT].map(number)
            }),
            has_out_of_order_queues: queues
                & cl3::command_queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
                != 0,
            has_svm: version >= (2, 0) && number(cl::CL_DEVICE_SVM_CAPABILITIES) != 0,
            takes_spirv: version >= (2, 1)
                && text::from_c(&bytes(cl::CL_DEVICE_IL_VERSION)).contains("SPIR-V"),
            lanes: number(cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT).clamp(1, 16).next_power_of_two(),
            compute_capability: None,
            extensions: text::from_c(&bytes(cl::CL_DEVICE_EXTENSIONS)),
        };
        limits.compute_capability = limits.has("cl_nv_device_attribute_query").then(|| {
            let major = number(cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
            (major, number(cl::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV))
        });
        limits
    }

    pub fn has(&self, extension: &str) -> bool {
        self.extensions.split_whitespace().any(|name| name == extension)
    }
}
