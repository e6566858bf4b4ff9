//! What `cltop run --source`, `--options` and `--local` changed about a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CodeHash;

/// Of the changed kernels, the notes and the errors, each.
const MAX_LISTED: usize = 64;

/// All that the user asked to change about the kernels of one name, and what came of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunChange {
    /// As the user named it. `*` stands for any text.
    pub kernel: String,
    /// The file that was built in place of its source.
    pub source: Option<String>,
    /// The build options that were added.
    pub options: Option<String>,
    /// The work-group size. All are 0 for the driver's choice.
    pub local: Option<Vec<u64>>,
    /// How many launches ran changed, over all processes. A reset does not clear it.
    pub launches: u64,
    /// The first kernels that ran changed.
    pub applied_to: Vec<ChangedKernel>,
    /// The kernels of that name that were left alone since the source is for other code, as shown.
    pub left_alone: Vec<String>,
    /// Why it failed. The program then ran its own kernel.
    pub errors: Vec<String>,
}

/// A kernel that ran changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedKernel {
    /// Its name and variant, as shown.
    pub label: String,
    /// The hash of the program's own code for it.
    pub code: CodeHash,
    /// It was loaded as a binary, which may come from other code than the source was written from.
    pub is_unconfirmed: bool,
}

/// What is newly known of a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ChangeNews {
    Launches(u64),
    Applied(ChangedKernel),
    LeftAlone(String),
    Failed(String),
}

impl RunChange {
    /// Such as `blur with blur.cl, -DFAST, local 16,16`.
    pub fn description(&self) -> String {
        let sizes = |sizes: &Vec<u64>| match sizes.iter().all(|&size| size == 0) {
            true => "the driver's local size".to_owned(),
            false => {
                format!("local {}", Vec::from_iter(sizes.iter().map(u64::to_string)).join(","))
            }
        };
        let parts = [self.source.clone(), self.options.clone(), self.local.as_ref().map(sizes)];
        let kernel = if self.kernel == "*" { "every kernel" } else { &self.kernel };
        format!("{kernel} with {}", Vec::from_iter(parts.into_iter().flatten()).join(", "))
    }

    pub fn learn(&mut self, news: ChangeNews) {
        match news {
            ChangeNews::Launches(count) => self.launches = self.launches.saturating_add(count),
            ChangeNews::Applied(kernel) => add(&mut self.applied_to, kernel),
            ChangeNews::LeftAlone(label) => add(&mut self.left_alone, label),
            ChangeNews::Failed(error) => add(&mut self.errors, error),
        }
    }

    /// Adds another rank's change to a job's.
    pub fn merge_into(self, all: &mut Vec<Self>) {
        let Some(same) = all.iter_mut().find(|other| other.description() == self.description())
        else {
            return all.push(self);
        };
        #[rustfmt::skip]
        let Self {
            launches, applied_to, left_alone, errors, kernel: _, source: _, options: _, local: _,
        } = self;
        same.learn(ChangeNews::Launches(launches));
        applied_to.into_iter().for_each(|kernel| add(&mut same.applied_to, kernel));
        left_alone.into_iter().for_each(|label| add(&mut same.left_alone, label));
        errors.into_iter().for_each(|error| add(&mut same.errors, error));
    }
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) && list.len() < MAX_LISTED {
        list.push(item);
    }
}
