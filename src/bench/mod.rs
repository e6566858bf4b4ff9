//! Micro-benchmarks. Only the worker process runs them.
