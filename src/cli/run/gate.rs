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

/// The line that says which of the rules have findings, if any has.
pub fn tripped(rules: &[Rule], findings: &[Finding]) -> Option<String> {
    let names = Rule::ALL.into_iter().filter(|rule| rules.contains(rule)).map(Rule::name);
    let names: Vec<_> = names.filter(|&name| findings.iter().any(|it| it.rule == name)).collect();
    (!names.is_empty()).then(|| format!("\ncltop: --fail-on tripped by {}\n", names.join(", ")))
}
