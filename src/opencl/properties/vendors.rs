//! The queries of vendors' own extensions, in display order.

use super::format::ValueFormat::*;
use super::structures::*;
use super::table::Requirement::{self, With};
use super::table::{Groups, PIXELS, POINTER, row};

const NVIDIA: Requirement = With("cl_nv_device_attribute_query");
const AMD: Requirement = With("cl_amd_device_attribute_query");
const INTEL: Requirement = With("cl_intel_device_attribute_query");
const INTEL_USM: Requirement = With("cl_intel_unified_shared_memory");
const INTEL_AVC: Requirement = With("cl_intel_device_side_avc_motion_estimation");
const ARM: Requirement = With("cl_arm_scheduling_controls");

#[rustfmt::skip]
pub const DEVICE: Groups = &[
    ("NVIDIA", &[
        row!(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, "Compute capability, major", Count, NVIDIA),
        row!(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, "Compute capability, minor", Count, NVIDIA),
        row!(CL_DEVICE_WARP_SIZE_NV, "Warp size", Count, NVIDIA),
        row!(CL_DEVICE_REGISTERS_PER_BLOCK_NV, "Registers in a block", Count, NVIDIA),
        row!(CL_DEVICE_GPU_OVERLAP_NV, "Copies while kernels run", Bool, NVIDIA),
        row!(CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV = 0x4007, "Copy engines", Count, NVIDIA),
        row!(CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, "Kernels have a time limit", Bool, NVIDIA),
        row!(CL_DEVICE_INTEGRATED_MEMORY_NV, "Integrated memory", Bool, NVIDIA),
        row!(CL_DEVICE_PCI_DOMAIN_ID_NV = 0x400a, "PCI domain", Hex, NVIDIA),
        row!(CL_DEVICE_PCI_BUS_ID_NV, "PCI bus", Hex, NVIDIA),
        row!(CL_DEVICE_PCI_SLOT_ID_NV, "PCI slot", Hex, NVIDIA),
    ]),
    ("AMD", &[
        row!(CL_DEVICE_BOARD_NAME_AMD, "Board name", Text, AMD),
        row!(CL_DEVICE_PCIE_ID_AMD, "PCI device id", Hex, AMD),
        row!(CL_DEVICE_TOPOLOGY_AMD, "PCI address", Custom(amd_topology), AMD),
        row!(CL_DEVICE_GFXIP_MAJOR_AMD, "Graphics IP, major", Count, AMD),
        row!(CL_DEVICE_GFXIP_MINOR_AMD, "Graphics IP, minor", Count, AMD),
        row!(CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD, "SIMDs in a compute unit", Count, AMD),
        row!(CL_DEVICE_SIMD_WIDTH_AMD, "SIMD width", Count, AMD),
        row!(CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD, "SIMD instruction width", Count, AMD),
        row!(CL_DEVICE_WAVEFRONT_WIDTH_AMD, "Wavefront width", Count, AMD),
        row!(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD, "Preferred work-group size", Count, AMD),
        row!(CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD, "Max work-group size", Count, AMD),
        row!(CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, "Free memory at discovery", Custom(amd_free_memory), AMD),
        row!(CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD, "Memory channels", Count, AMD),
        row!(CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD, "Banks in a channel", Count, AMD),
        row!(CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD, "Bank width", Bytes, AMD),
        row!(CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD, "Local memory in a compute unit", Bytes, AMD),
        row!(CL_DEVICE_LOCAL_MEM_BANKS_AMD, "Local memory banks", Count, AMD),
        row!(CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD, "Preferred constant buffer", Bytes, AMD),
        row!(CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD, "Asynchronous queues", Count, AMD),
        row!(CL_DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD = 0x404d, "Max real-time queues", Count, AMD),
        row!(CL_DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD = 0x404e, "Max real-time compute units", Count, AMD),
        row!(CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD, "Thread trace", Bool, AMD),
        row!(CL_DEVICE_PROFILING_TIMER_OFFSET_AMD, "Profiling timer offset", Of("ns"), AMD),
        row!(CL_DEVICE_NUM_P2P_DEVICES_AMD = 0x4088, "Peer-to-peer devices", Count, With("cl_amd_copy_buffer_p2p")),
    ]),
    ("Intel", &[
        row!(CL_DEVICE_ID_INTEL, "Device id", Hex, INTEL),
        row!(CL_DEVICE_IP_VERSION_INTEL, "IP version", Hex, INTEL),
        row!(CL_DEVICE_NUM_SLICES_INTEL, "Slices", Count, INTEL),
        row!(CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL, "Sub-slices in a slice", Count, INTEL),
        row!(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, "Execution units in a sub-slice", Count, INTEL),
        row!(CL_DEVICE_NUM_THREADS_PER_EU_INTEL, "Threads in an execution unit", Count, INTEL),
        row!(CL_DEVICE_FEATURE_CAPABILITIES_INTEL, "Features", Bits(&[(0, "DP4A"), (1, "DPAS")]), INTEL),
        row!(CL_DEVICE_SUB_GROUP_SIZES_INTEL, "Sub-group sizes", Numbers(POINTER, ", "), With("cl_intel_required_subgroup_size")),
        row!(CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL, "Queue families", Custom(intel_queue_families), With("cl_intel_command_queue_families")),
        row!(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, "USM, host", Bits(USM), INTEL_USM),
        row!(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, "USM, device", Bits(USM), INTEL_USM),
        row!(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, "USM, shared", Bits(USM), INTEL_USM),
        row!(CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, "USM, across devices", Bits(USM), INTEL_USM),
        row!(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL, "USM, system", Bits(USM), INTEL_USM),
        row!(CL_DEVICE_PLANAR_YUV_MAX_WIDTH_INTEL, "Max planar YUV width", PIXELS, With("cl_intel_planar_yuv")),
        row!(CL_DEVICE_PLANAR_YUV_MAX_HEIGHT_INTEL, "Max planar YUV height", PIXELS, With("cl_intel_planar_yuv")),
        row!(CL_DEVICE_NUM_SIMULTANEOUS_INTEROPS_INTEL, "Simultaneous interoperations", Count, With("cl_intel_simultaneous_sharing")),
        row!(CL_DEVICE_ME_VERSION_INTEL, "Motion estimation version", Count, With("cl_intel_advanced_motion_estimation")),
        row!(CL_DEVICE_AVC_ME_VERSION_INTEL, "AVC motion estimation version", Count, INTEL_AVC),
        row!(CL_DEVICE_AVC_ME_SUPPORTS_TEXTURE_SAMPLER_USE_INTEL, "AVC with texture samplers", Bool, INTEL_AVC),
        row!(CL_DEVICE_AVC_ME_SUPPORTS_PREEMPTION_INTEL, "AVC with pre-emption", Bool, INTEL_AVC),
        row!(CL_DEVICE_CORE_TEMPERATURE_ALTERA = 0x40f3, "FPGA temperature at discovery", Of("°C"), With("cl_altera_device_temperature")),
    ]),
    ("Arm", &[
        row!(CL_DEVICE_COMPUTE_UNITS_BITFIELD_ARM, "Core mask", Hex, With("cl_arm_core_id")),
        row!(CL_DEVICE_JOB_SLOTS_ARM, "Job slot mask", Hex, With("cl_arm_job_slot_selection")),
        row!(CL_DEVICE_SVM_CAPABILITIES_ARM, "Shared virtual memory", Bits(SVM), With("cl_arm_shared_virtual_memory")),
        row!(CL_DEVICE_SCHEDULING_CONTROLS_CAPABILITIES_ARM, "Scheduling controls", Bits(ARM_SCHEDULING), ARM),
        row!(CL_DEVICE_SUPPORTED_REGISTER_ALLOCATIONS_ARM, "Register allocations", Numbers(4, ", "), ARM),
        row!(CL_DEVICE_MAX_WARP_COUNT_ARM, "Max warps", Count, ARM),
        row!(CL_DEVICE_CONTROLLED_TERMINATION_CAPABILITIES_ARM, "Controlled termination", Bits(&[(0, "success"), (1, "failure"), (2, "query")]), With("cl_arm_controlled_kernel_termination")),
    ]),
    ("Qualcomm", &[
        row!(CL_DEVICE_PAGE_SIZE_QCOM, "Page size", Bytes, With("cl_qcom_ext_host_ptr")),
        row!(CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM, "Padding of external memory", Bytes, With("cl_qcom_ext_host_ptr")),
    ]),
];
