"""OpenCL through ctypes, so that any Python can run the tests."""
import ctypes
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p


def bind(kind):
    create = kind("libOpenCL.so.1").clCreateBuffer
    create.restype, create.argtypes = c_void_p, [c_void_p, c_uint64, c_size_t, c_void_p, c_void_p]
    return create


library = ctypes.CDLL("libOpenCL.so.1")
platform, device = c_void_p(), c_void_p()
library.clGetPlatformIDs(1, byref(platform), None)
library.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, byref(device), None)
library.clCreateContext.restype = c_void_p
context = library.clCreateContext(None, c_uint(1), byref(device), None, None, None)
library.clReleaseMemObject.argtypes = [c_void_p]
create, create_with_gil, release = bind(ctypes.CDLL), bind(ctypes.PyDLL), library.clReleaseMemObject
