//! Load, memory, temperature, power and clocks of devices and the host.
