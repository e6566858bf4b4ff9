//! The list of rules.

/// Defines [`Rule`] from one line for each rule.
macro_rules! rules {
    ($($variant:ident $name:literal $description:literal,)*) => {
        /// Scripts name these in `--fail-on`, and read them in snapshots.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Rule {
            $(#[doc = $description] $variant,)*
        }

        impl Rule {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

rules! {
    Leak "leak" "Buffers or events are never released.",
    UnusedBuffer "unused-buffer" "A buffer is allocated and never used.",
    Regrow "regrow" "An array grows in small steps, and is copied at each.",
    ZeroSize "zero-size" "A call is given a size of 0.",
    UnbuiltProgram "unbuilt-program" "Kernels are requested from a program that is not built.",
    ApiError "api-error" "A call fails.",
    Rebuild "rebuild" "The same source is built again.",
    LaunchBound "launch-bound" "Launch overhead takes most of the time.",
    TransferBound "transfer-bound" "Transfers take most of the time.",
    HostBound "host-bound" "The device waits for the host most of the time.",
    TinyTransfers "tiny-transfers" "A buffer is read or written a few bytes at a time.",
    PageableTransfers "pageable-transfers" "Large transfers use host memory that is not pinned.",
    TrailingKernel "trailing-kernel" "An empty kernel follows each launch.",
    BadTimestamps "bad-timestamps" "A driver's event timestamps are invalid.",
    NotAttached "not-attached" "No process was traced.",
}
