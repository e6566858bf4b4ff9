//! Lets one cltop see the programs that another is tracing.
