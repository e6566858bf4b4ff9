//! The child processes that talk to drivers, and their supervisor.
