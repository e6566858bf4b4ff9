//! What each benchmark measures.

/// A name that ends in a dot is a prefix.
#[rustfmt::skip]
const EXPLANATIONS: &[(&str, &str)] = &[
    ("launch.empty.round_trip", "From enqueueing a kernel that does nothing, without an event, to the return of clFinish. A program pays this each time it waits for the device."),
    ("launch.empty.round_trip_with_event", "The same round trip when the launch asks for an event."),
    ("launch.empty.queued", "QUEUED to SUBMIT in the empty kernel's event: how long the driver holds the command."),
    ("launch.empty.submitted", "SUBMIT to START in the empty kernel's event: how long the device takes to pick it up."),
    ("launch.empty.running", "START to END in the empty kernel's event: the least that any kernel appears to run."),
    ("launch.empty.batched", "Empty kernels a second, when many are enqueued before one wait. No program launches faster on one queue."),
    ("launch.empty.batched_with_events", "The same rate when every launch asks for an event."),
    ("launch.empty.out_of_order", "The same rate without events, on an out-of-order queue."),
    ("launch.trailing_kernel.cost", "What an empty one-item kernel after each launch adds to that launch, in a batch. Some AMD cards need it for right results."),
    ("launch.event.cost", "How much of a kernel's START to END belongs to the event that times it. A traced program's busy share leaves this out."),
    ("launch.arguments.", "Setting this many arguments and launching a tiny kernel, for each launch in a batch."),
    ("launch.items.", "The round trip of the empty kernel over this many work-items."),
    ("launch.chain.in_order", "One link in a chain of tiny kernels that each need the last one's result, on an in-order queue."),
    ("launch.chain.events", "One link in the same chain on an out-of-order queue, where each launch waits for the last one's event."),
    ("launch.build.cold", "From source text to a finished first launch, for a small program that the driver has never seen."),
    ("launch.build.warm", "The same for a program that the driver has built before, and may have cached."),
    ("transfer.write.pageable", "Host to device from ordinary memory, until the device has it."),
    ("transfer.read.pageable", "Device to host into ordinary memory."),
    ("transfer.write.pinned", "Host to device from pinned memory: a mapped CL_MEM_ALLOC_HOST_PTR buffer."),
    ("transfer.read.pinned", "Device to host into pinned memory: a mapped CL_MEM_ALLOC_HOST_PTR buffer."),
    ("transfer.write.mapped", "Mapping a device buffer, copying into it on the host, and unmapping it."),
    ("transfer.read.mapped", "Mapping a device buffer, copying out of it on the host, and unmapping it."),
    ("transfer.write.svm", "clEnqueueSVMMemcpy from pinned memory into shared virtual memory."),
    ("transfer.read.svm", "clEnqueueSVMMemcpy from shared virtual memory into pinned memory."),
    ("transfer.duplex", "A pinned write and a pinned read at once, on two queues. The size and the rate count both directions."),
    ("transfer.copy", "clEnqueueCopyBuffer within the device. Each byte counts once, although it is both read and written."),
    ("transfer.fill", "clEnqueueFillBuffer with a four-byte pattern."),
    ("transfer.map", "Mapping a buffer that the device wrote, and unmapping it untouched. It is free where host and device share memory."),
    ("alloc.create", "clCreateBuffer alone. Most drivers put the real work off until first use."),
    ("alloc.first_touch", "The first copy into a new buffer, which includes whatever allocation the driver put off."),
    ("alloc.release", "clReleaseMemObject of a buffer that has been used."),
    ("alloc.grow.doubling", "Appending 256 pieces to an empty array that doubles its capacity, and copies itself, when it is full."),
    ("alloc.grow.reserved", "Appending the same pieces to an array whose capacity was reserved first."),
    ("memory.global", "A kernel reading global memory, over a working set far beyond the caches."),
    ("memory.global.write", "A kernel writing global memory, over a working set far beyond the caches."),
    ("memory.global.copy", "A kernel copying global memory. Bytes read and bytes written both count."),
    ("memory.cache.write", "A kernel writing 1 MiB again and again, which a GPU's second-level cache holds."),
    ("memory.atomic", "Atomic additions to neighbouring words of 1 MiB of global memory."),
    ("memory.atomic.contended", "Atomic additions from all work-items to the 32 words of one cache line."),
    ("memory.local", "Work-groups reading their local memory."),
    ("memory.image", "A kernel reading a large 2D image of 16-byte pixels, each one once."),
    ("memory.image.cached", "Reads of one-byte pixels from an image that fits the first-level cache."),
    ("memory.bandwidth", "A whole GPU, or one core of a CPU, reading a working set of this size again and again. Each step down is the end of a cache level."),
    ("memory.latency", "One work-item following a random chain of pointers through a working set of this size. Each step up is the end of a cache level."),
    ("compute.fp32", "Single-precision multiply-adds, each counted as two operations."),
    ("compute.fp64", "Double-precision multiply-adds, each counted as two operations."),
    ("compute.fp16", "Half-precision multiply-adds, each counted as two operations."),
    ("compute.int32", "32-bit integer multiply-adds, each counted as two operations."),
    ("compute.int8_dot", "Dot products of four bytes with an addition, each counted as eight operations."),
    ("compute.special", "native_cos, which a GPU computes in its special-function units."),
];

/// `None` for a name from another version of cltop.
pub fn of(name: &str) -> Option<&'static str> {
    let covers = |key: &str| key == name || key.ends_with('.') && name.starts_with(key);
    EXPLANATIONS.iter().find(|(key, _)| covers(key)).map(|&(_, text)| text)
}
