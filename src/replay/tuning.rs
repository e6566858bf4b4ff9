//! Searches work-group sizes and build options. Every trial is checked before it is timed, and the
//! winner is checked and timed again, since the best of many noisy figures flatters.

use serde::Serialize;

use super::buffers::BufferReport;
use super::matching;
use super::runner::{BRIEF_BUDGET, FULL_BUDGET, Runner, Speedup};
use super::work_group_sizes;
use crate::capture::{ArgumentValue, CodeKind, Launch};
use crate::model::Nanos;
use crate::protocol::{Grid, Resources, Variant};

const LOOSENING: [&str; 4] = [
    "-cl-mad-enable",
    "-cl-denorms-are-zero",
    "-cl-unsafe-math-optimizations",
    "-cl-fast-relaxed-math",
];
const DEBUGGING: [&str; 3] = ["-cl-opt-disable", "-O0", "-g"];
/// The trials that are measured afresh, fastest first, until one holds.
const FINALISTS: usize = 3;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Tuning {
    /// `None` until the search has ended.
    #[serde(skip)]
    pub best: Option<Best>,
    /// Why the work-group size was left alone.
    pub fixed_size_reason: Option<&'static str>,
    pub trials: Vec<Trial>,
    /// Options that loosen arithmetic, on top of the best. They are never recommended.
    pub loosened: Vec<Trial>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Best {
    /// Unused dimensions are 1. All are 0 for the driver's choice.
    pub local: [u64; 3],
    /// All the build options.
    pub options: String,
    #[serde(flatten)]
    pub speedup: Speedup,
    /// What to change, in words. Empty if nothing was faster.
    pub changes: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Trial {
    /// How it differs from the kernel that tuning began with.
    pub change: String,
    pub matches: Option<bool>,
    pub max_relative_error: Option<f64>,
    pub median_ns: Option<Nanos>,
    #[serde(flatten)]
    pub speedup: Option<Speedup>,
    pub error: Option<String>,
}

pub struct Tuner<'a> {
    pub runner: &'a mut Runner,
    pub buffers: &'a [BufferReport],
    /// It matches. Every speed-up is over this.
    pub start: &'a Variant,
    pub resources: &'a Resources,
    /// `None` without the whole source.
    pub uses_work_groups: Option<bool>,
    /// Called before each trial, with its change.
    pub on_progress: &'a dyn Fn(&Tuning, &str),
}

/// The fastest variant so far.
struct Leader {
    variant: Variant,
    speedup: Speedup,
    changes: Vec<String>,
}

impl Tuner<'_> {
    pub fn tune(&mut self) -> Tuning {
        let fixed_size_reason = self.fixed_size_reason(&self.runner.data.launch);
        let mut tuning = Tuning { fixed_size_reason, ..Tuning::default() };
        let speedup = Speedup { ratio: 1.0, uncertainty: 0.0 };
        let mut best = Leader { variant: self.start.clone(), speedup, changes: Vec::new() };
        if fixed_size_reason.is_none() {
            self.improve(&mut tuning, &mut best, self.sizes());
        }
        let options = self.exact_options(&best.variant);
        self.improve(&mut tuning, &mut best, options);
        let Leader { variant, speedup, changes } = best;
        let is_new = |option: &&str| {
            variant.build.kind != CodeKind::Binary && !variant.build.options.contains(option)
        };
        for option in LOOSENING.into_iter().filter(is_new) {
            let change = on_top_of(&changes, option);
            (self.on_progress)(&tuning, &change);
            let variant = with_option(&variant, option);
            tuning.loosened.push(self.trial(&change, &variant, FULL_BUDGET / 2, true));
        }
        let padded = |local: Vec<u64>| [0, 1, 2].map(|axis| *local.get(axis).unwrap_or(&1));
        let local = variant.grid.local.map_or([0; 3], padded);
        tuning.best = Some(Best { local, options: variant.build.options, speedup, changes });
        tuning
    }

    /// Another size makes a kernel that counts on its own read and write out of bounds.
    fn fixed_size_reason(&self, launch: &Launch) -> Option<&'static str> {
        // NVIDIA reports a few bytes for a kernel that has none.
        let has_local_memory = self.resources.local_memory_bytes.is_none_or(|bytes| bytes > 8)
            || launch
                .arguments
                .iter()
                .any(|argument| matches!(argument.value, ArgumentValue::Local { .. }));
        match self.uses_work_groups {
            _ if self.resources.has_required_size => Some("the kernel requires its size"),
            Some(false) => None,
            _ if launch.local.is_none() && self.start.grid.local.is_none() && !has_local_memory => {
                None
            }
            Some(true) => Some("the kernel uses local ids, group ids, barriers or local memory"),
            None => Some("without the whole source, the kernel may depend on its size"),
        }
    }

    fn sizes(&self) -> Vec<(String, Variant)> {
        let (Grid { global, local }, resources) = (&self.start.grid, self.resources);
        let (limit, multiple) =
            (resources.work_group_limit.unwrap_or(1), resources.preferred_multiple.unwrap_or(1));
        let sizes = work_group_sizes::candidates(global, limit, multiple).into_iter().map(Some);
        let variant = |local: Option<Vec<u64>>| {
            let change = local.as_deref().map_or("the driver's size".to_owned(), |sizes| {
                format!("local {}", sizes_text(sizes))
            });
            (change, Variant { grid: Grid { global: global.clone(), local }, ..self.start.clone() })
        };
        sizes.chain([None]).filter(|size| size != local).map(variant).collect()
    }

    /// Options that leave the arithmetic as it is.
    fn exact_options(&self, base: &Variant) -> Vec<(String, Variant)> {
        let options = &base.build.options;
        let mut added = Vec::new();
        if ["-cl-std=CL2", "-cl-std=CL3"].iter().any(|standard| options.contains(standard)) {
            added.push("-cl-uniform-work-group-size".to_owned());
        }
        if self.runner.worker.device.vendor == crate::model::Vendor::Nvidia {
            let (registers, spills) =
                (self.resources.registers.unwrap_or(0), self.resources.spill_bytes > Some(0));
            let caps = [32, 40, 64, 128, 255]
                .into_iter()
                .filter(|&cap| cap < registers || (spills && cap > registers));
            added.extend(caps.map(|cap| format!("-cl-nv-maxrregcount={cap}")));
        }
        added.retain(|option| !options.contains(option) && base.build.kind != CodeKind::Binary);
        let mut variants: Vec<_> =
            added.into_iter().map(|option| (option.clone(), with_option(base, &option))).collect();
        let (removed, kept): (Vec<_>, Vec<_>) =
            options.split(' ').partition(|option| DEBUGGING.contains(option));
        if !removed.is_empty() {
            let mut variant = base.clone();
            variant.build.options = kept.join(" ");
            variants.push((format!("without {}", removed.join(" ")), variant));
        }
        variants
    }

    fn improve(
        &mut self,
        tuning: &mut Tuning,
        best: &mut Leader,
        candidates: Vec<(String, Variant)>,
    ) {
        let mut ranked = Vec::new();
        for (added, variant) in candidates {
            let change = on_top_of(&best.changes, &added);
            (self.on_progress)(tuning, &change);
            let trial = self.trial(&change, &variant, BRIEF_BUDGET, false);
            if let Some(faster) = trial.speedup.filter(|own| own.ratio > best.speedup.ratio) {
                ranked.push((faster.ratio, tuning.trials.len(), added, variant));
            }
            tuning.trials.push(trial);
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, index, added, variant) in ranked.into_iter().take(FINALISTS) {
            let change = tuning.trials[index].change.clone();
            (self.on_progress)(tuning, &format!("{change} again"));
            tuning.trials[index] = self.trial(&change, &variant, FULL_BUDGET, false);
            let is_better = |speedup: &Speedup| {
                Speedup { ratio: speedup.ratio / best.speedup.ratio, ..*speedup }.is_faster()
            };
            if let Some(speedup) = tuning.trials[index].speedup.filter(is_better) {
                (best.variant, best.speedup) = (variant, speedup);
                return best.changes.push(added);
            }
        }
    }

    fn trial(&mut self, change: &str, variant: &Variant, budget: Nanos, may_differ: bool) -> Trial {
        let mut trial = Trial { change: change.to_owned(), ..Trial::default() };
        let mut attempt = || {
            let buffers = matching::compare_all(self.buffers, &self.runner.run(variant)?.0);
            let errors = buffers
                .iter()
                .filter_map(|buffer| Some(buffer.difference.as_ref()?.max_relative_error));
            (trial.matches, trial.max_relative_error) =
                (Some(matching::all_match(&buffers)), Some(errors.fold(0.0, f64::max)));
            if may_differ || trial.matches == Some(true) {
                let (_, time, speedup) = self.runner.compare(self.start, variant, budget)?;
                (trial.median_ns, trial.speedup) = (Some(time.median_ns), Some(speedup));
            }
            anyhow::Ok(())
        };
        trial.error = attempt().err().map(|error| error.to_string());
        trial
    }
}

/// Later trials build on what has won so far.
fn on_top_of(changes: &[String], added: &str) -> String {
    [changes, &[added.to_owned()]].concat().join(" and ")
}

fn with_option(base: &Variant, option: &str) -> Variant {
    let mut variant = base.clone();
    variant.build.options = format!("{} {option}", base.build.options).trim_start().to_owned();
    variant
}

/// As `--local` takes them.
pub fn sizes_text(sizes: &[u64]) -> String {
    sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(",")
}
