//! `--fail-on`.

use clap::builder::PossibleValue;

use crate::analysis::findings::Rule;
use crate::model::Finding;

impl clap::ValueEnum for Rule {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

pub struct FailOnGate {
    rules: Vec<Rule>,
    latched: Vec<Rule>,
}

impl FailOnGate {
    pub fn new(rules: &[Rule]) -> Self {
        Self { rules: rules.to_vec(), latched: Vec::new() }
    }

    /// Call it before a reset of the statistics, which clears the evidence of every rule but
    /// `leak`.
    pub fn latch(&mut self, findings: &[Finding]) {
        self.latched = self.tripped(findings).filter(|&rule| rule != Rule::Leak).collect();
    }

    /// The line that names the rules with findings, if there are any.
    pub fn failure_message(&self, findings: &[Finding]) -> Option<String> {
        let names: Vec<_> = self.tripped(findings).map(Rule::name).collect();
        (!names.is_empty()).then(|| format!("\ncltop: --fail-on tripped by {}\n", names.join(", ")))
    }

    fn tripped(&self, findings: &[Finding]) -> impl Iterator<Item = Rule> {
        Rule::ALL.into_iter().filter(move |rule| {
            let is_found = findings.iter().any(|finding| finding.rule == rule.name());
            self.rules.contains(rule) && (is_found || self.latched.contains(rule))
        })
    }
}
