//! Safe access to OpenCL drivers. Only the worker process runs this code.
