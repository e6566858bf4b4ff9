//! The names of the rules.

/// Scripts name these in `--fail-on`, and read them in snapshots.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Leak,
    UnusedBuffer,
    Regrow,
    ZeroSize,
    UnbuiltProgram,
    ApiError,
    Rebuild,
    LaunchBound,
    TransferBound,
    HostBound,
    TinyTransfers,
    PageableTransfers,
    TrailingKernel,
    BadTimestamps,
    NotAttached,
}

impl Rule {
    pub const ALL: [Self; 15] = [
        Self::Leak,
        Self::UnusedBuffer,
        Self::Regrow,
        Self::ZeroSize,
        Self::UnbuiltProgram,
        Self::ApiError,
        Self::Rebuild,
        Self::LaunchBound,
        Self::TransferBound,
        Self::HostBound,
        Self::TinyTransfers,
        Self::PageableTransfers,
        Self::TrailingKernel,
        Self::BadTimestamps,
        Self::NotAttached,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Leak => "leak",
            Self::UnusedBuffer => "unused-buffer",
            Self::Regrow => "regrow",
            Self::ZeroSize => "zero-size",
            Self::UnbuiltProgram => "unbuilt-program",
            Self::ApiError => "api-error",
            Self::Rebuild => "rebuild",
            Self::LaunchBound => "launch-bound",
            Self::TransferBound => "transfer-bound",
            Self::HostBound => "host-bound",
            Self::TinyTransfers => "tiny-transfers",
            Self::PageableTransfers => "pageable-transfers",
            Self::TrailingKernel => "trailing-kernel",
            Self::BadTimestamps => "bad-timestamps",
            Self::NotAttached => "not-attached",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_a_row_in_the_manual() {
        let manual = include_str!("../../../docs/findings.md");
        for name in Rule::ALL.map(Rule::name) {
            assert!(manual.contains(&format!("| `{name}` |")), "{name}");
        }
    }
}
