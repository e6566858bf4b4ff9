//! NVIDIA's names for the state of a sampled warp, in plain words.

const PREFIX: &str = "smsp__pcsamp_warps_issue_stalled_";

/// `None` for CUPTI's totals, and for the `_not_issued` counts, which repeat a part of the others.
pub fn in_plain_words(name: &str) -> Option<&'static str> {
    let reason = name.strip_prefix(PREFIX).filter(|reason| !reason.ends_with("_not_issued"))?;
    Some(match reason {
        "selected" => "running",
        "not_selected" => "ready, while others run",
        "wait" => "waiting for the previous instruction",
        "math_pipe_throttle" => "queuing for arithmetic",
        "long_scoreboard" => "waiting for global or private memory",
        "lg_throttle" => "queuing for global or private memory",
        "short_scoreboard" => "waiting for local memory or a math function",
        "mio_throttle" => "queuing for local memory or a math function",
        "tex_throttle" => "queuing for an image or double precision",
        "imc_miss" => "waiting for constant memory",
        "barrier" => "waiting at a barrier",
        "membar" => "waiting at a memory fence",
        "drain" => "waiting for its stores to finish",
        "branch_resolving" => "waiting for a branch",
        "no_instructions" => "waiting for instructions to load",
        _ => "waiting for another reason",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sample_is_counted_under_one_reason() {
        let words = |reason| in_plain_words(&format!("{PREFIX}{reason}"));
        assert_eq!(words("barrier"), Some("waiting at a barrier"));
        assert_eq!(words("barrier_not_issued"), None);
        assert_eq!(words("of_a_later_card"), Some("waiting for another reason"));
        assert_eq!(in_plain_words("smsp__pcsamp_sample_count"), None);
        assert_eq!(in_plain_words("smsp__pcsamp_samples_data_dropped"), None);
    }
}
