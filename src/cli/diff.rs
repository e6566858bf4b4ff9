//! `cltop diff`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::ensure;

use super::Status;
use crate::analysis::diff;
use crate::formats::{comparison, json};
use crate::model::text;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The snapshot to compare against
    old: PathBuf,
    /// The snapshot to judge
    new: PathBuf,
    /// Exit with status 3 if a figure is clearly worse by more than this, or a finding is new
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// How much equal runs differ on this machine [default: 2 for work on a GPU, else 10]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    drift: Option<f64>,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
    /// Print the comparison as Markdown, to paste into a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// List the rows with no clear change too
    #[arg(long)]
    all: bool,
}

fn percent(typed: &str) -> Result<f64, &'static str> {
    let number = typed.trim().trim_end_matches('%').parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .ok_or("give a percentage of 0 or more, such as 5 or 2.5")
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (old, new) = (json::load(&args.old)?, json::load(&args.new)?);
    let compared = diff::compare(&old, &new, args.drift.map(|percent| percent / 100.0));
    let regressions = args.fail_above.map(|limit| compared.regressions(limit)).unwrap_or_default();

    let out = &mut io::stdout().lock();
    let printed = match args.json {
        true => comparison::write_json(out, &compared, args.fail_above, !regressions.is_empty()),
        false if args.markdown => {
            comparison::write_markdown(out, &compared, &regressions, args.all)
        }
        false => comparison::write_text(out, &compared, args.all),
    };
    // A regression sets the exit status even if printing failed with a broken pipe.
    for regression in &regressions {
        let _ = writeln!(io::stderr(), "cltop: {}", text::line(regression));
    }
    if !regressions.is_empty() {
        return Ok(Status::GATE_TRIPPED);
    }
    if args.fail_above.is_some() {
        ensure!(
            !compared.changes.is_empty(),
            "--fail-above has nothing to judge: the snapshots have no figure in common"
        );
        ensure!(
            compared.old.was_stopped || !compared.new.cut_short,
            "--fail-above cannot pass a run that was unfinished, killed or failed, unless the old \
             one was unfinished or killed too"
        );
        ensure!(
            !compared.misses_dominant_kernel(),
            "--fail-above cannot judge: the dominant kernel has another name, and neither totals \
             nor steps are compared"
        );
    }
    Ok(printed.map(|()| Status::SUCCESS)?)
}

#[cfg(test)]
mod tests {
    use super::percent;

    #[test]
    fn percentages_are_plain_numbers_with_or_without_the_sign() {
        assert_eq!(["5", "2.5%", " 0 "].map(percent), [Ok(5.0), Ok(2.5), Ok(0.0)]);
        assert!(["", "-1", "nan", "inf", "2,5"].map(percent).iter().all(Result::is_err));
    }
}
