//! What `cltop run --source`, `--options` and `--local` ask of the tracer.

pub use super::field::Field;
use super::field::{fields, numeric_field};
use super::kinds::kinds;

/// Names a file that holds the run's list of [`Change`]s.
pub const CHANGES_VARIABLE: &str = "CLTOP_TRACE_CHANGES";
pub const MAX_CHANGES: usize = 64;

fields! {
    /// All that is changed about the kernels of one name. It applies whole, or not at all.
    Change {
        /// For [`glob`].
        pattern: Vec<u8>,
        variant: Option<u32>,
        source: Option<Vec<u8>>,
        origin: Option<SourceOrigin>,
        /// They follow the program's own.
        options: Option<Vec<u8>>,
        /// All are 0 for the driver's choice.
        local: Option<Vec<u64>>,
    }
}

fields! {
    /// The program that replay wrote a source from.
    SourceOrigin {
        code: u64,
        /// The hash of the binary that the program asked for, and so may have cached.
        binary: Option<u64>,
        options: Vec<u8>,
    }
}

kinds! {
    /// What became of a change at a kernel that it names.
    ChangeOutcome {
        Applied,
        /// It was applied to a binary, which may have been built from other code than the source's origin.
        Unconfirmed,
        /// The source was written from other code, so the kernel was left alone.
        OtherCode,
        Refused,
    }
}

impl Change {
    pub fn needs_build(&self) -> bool {
        self.source.is_some() || self.options.is_some()
    }

    pub fn is_wildcard(&self) -> bool {
        self.pattern.contains(&b'*')
    }
}

/// Whether a name fits a pattern in which `*` stands for any text.
pub fn glob(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let skip_past = |rest, part| Some(str::split_once(rest, part)?.1);
    inside.and_then(|inside| middle.split('*').try_fold(inside, skip_past)).is_some()
}
