//! Lists builds, and keeps each source once.

use crate::model::{Build, source_bytes};

/// Builds past this many, over all processes, are counted in host time but not listed.
const MAX_BUILDS: usize = 2_000;
/// Of all sources together.
const MAX_SOURCE_BYTES: usize = 512 << 20;

pub fn add(builds: &mut Vec<Build>, mut build: Build) {
    if builds.len() >= MAX_BUILDS {
        return;
    }
    if build.source_hash.is_some() {
        let mut equal = builds.iter().filter(|earlier| earlier.source_hash == build.source_hash);
        build.source = equal.find_map(|earlier| earlier.source.clone()).or_else(|| {
            let source = build.source.take();
            source.filter(|source| source_bytes(builds) + source.len() <= MAX_SOURCE_BYTES)
        });
        build.source_is_cut |= build.source.is_none();
    }
    builds.push(build);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CodeHash;

    #[test]
    fn builds_share_a_source_and_one_that_was_lost_says_so() {
        let mut builds = Vec::new();
        for (hash, source) in [(1, Some("abc")), (1, None), (1, Some("abc")), (2, None)] {
            let (source, source_hash) = (source.map(Into::into), Some(CodeHash(hash)));
            add(&mut builds, Build { source, source_hash, ..Build::default() });
        }
        let kept = builds.iter().map(|build| (build.source.as_deref(), build.source_is_cut));
        let whole = (Some("abc"), false);
        assert_eq!(Vec::from_iter(kept), [whole, whole, whole, (None, true)]);
        assert_eq!(source_bytes(&builds), 3);
    }
}
