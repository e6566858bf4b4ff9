"""CUDA's own pinned transfers and device copy, through the driver's library."""

import ctypes
import os
import statistics
import time
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

BYTES = 1 << 30
BLOCK = 1 << 20


def call(name: str, *arguments: Any) -> None:
    status = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    if status != 0:
        raise OSError(f"{name} gave CUDA error {status}")


def find(uuid: str) -> c_int:
    count, device, found = c_int(), c_int(), ctypes.create_string_buffer(16)
    call("cuDeviceGetCount", byref(count))
    for index in range(count.value):
        call("cuDeviceGet", byref(device), index)
        call("cuDeviceGetUuid", found, device)
        if found.raw.hex() == uuid:
            return device
    raise OSError(f"CUDA knows no device with the UUID {uuid}")


def rate(samples: int, seconds: Callable[[], float]) -> float:
    """The median in GB/s, after a warm-up."""
    seconds()
    return BYTES / statistics.median(seconds() for _ in range(samples)) / 1e9


def on_host(name: str, *arguments: Any) -> float:
    start = time.perf_counter()
    call(name, *arguments)
    call("cuCtxSynchronize")
    return time.perf_counter() - start


def measure(uuid: str) -> dict[str, float]:
    """As cltop does it: random data, transfers on the host's clock, and the copy by events."""
    call("cuInit", 0)
    device, context, size = find(uuid), c_void_p(), c_size_t(BYTES)
    call("cuDevicePrimaryCtxRetain", byref(context), device)
    call("cuCtxSetCurrent", context)
    host, source, destination = c_void_p(), c_uint64(), c_uint64()
    call("cuMemAllocHost_v2", byref(host), size)
    call("cuMemAlloc_v2", byref(source), size)
    call("cuMemAlloc_v2", byref(destination), size)
    noise = os.urandom(BLOCK)
    for offset in range(0, BYTES, BLOCK):
        ctypes.memmove(host.value + offset, noise, BLOCK)
    start, end = c_void_p(), c_void_p()
    call("cuEventCreate", byref(start), 0)
    call("cuEventCreate", byref(end), 0)

    def copy() -> float:
        milliseconds = c_float()
        # The copy before it keeps the device busy while Python makes the next three calls.
        call("cuMemcpyDtoDAsync_v2", destination, source, size, None)
        call("cuEventRecord", start, None)
        call("cuMemcpyDtoDAsync_v2", destination, source, size, None)
        call("cuEventRecord", end, None)
        call("cuEventSynchronize", end)
        call("cuEventElapsedTime", byref(milliseconds), start, end)
        return milliseconds.value / 1e3

    figures = {
        "transfer.write.pinned": rate(7, lambda: on_host("cuMemcpyHtoD_v2", source, host, size)),
        "transfer.read.pinned": rate(7, lambda: on_host("cuMemcpyDtoH_v2", host, source, size)),
        "transfer.copy": rate(31, copy),
    }
    # This frees all of the above, so that cltop finds the device unused.
    call("cuDevicePrimaryCtxRelease_v2", device)
    return figures
