//! The user's list of rules that do not apply at certain places.

use super::Rule;
use crate::model::{Finding, Frame};

/// Rules, each with the name of a place in lower case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Excuses(pub Vec<(Rule, String)>);

impl Excuses {
    /// `site` is that of the finding's stack.
    pub(super) fn cover(&self, finding: &Finding, site: Option<&Frame>) -> bool {
        let place = finding.place.as_ref().map(|place| place.to_lowercase());
        self.places(&finding.rule).any(|typed| Some(typed) == place.as_deref())
            || site.is_some_and(|site| self.cover_site(&finding.rule, site))
    }

    pub(super) fn cover_site(&self, rule: &str, site: &Frame) -> bool {
        let whole = site.to_string().to_lowercase();
        self.places(rule).any(|typed| typed == whole || names(typed, site))
    }

    fn places(&self, rule: &str) -> impl Iterator<Item = &str> {
        let own = self.0.iter().filter(move |(excused, _)| excused.name() == rule);
        own.map(|(_, typed)| typed.as_str())
    }
}

/// Only whole names match, since `sim.c:4` must not let a leak on line 41 through a gate. A name
/// may lack its directories, namespaces or class.
fn names(typed: &str, site: &Frame) -> bool {
    let ends = |whole: Option<&str>, separators: &[&str]| {
        let whole = whole.unwrap_or_default().to_lowercase();
        whole.strip_suffix(typed).is_some_and(|before| {
            before.is_empty() || separators.iter().any(|separator| before.ends_with(separator))
        })
    };
    let line = site.file.as_ref().zip(site.line).map(|(file, line)| format!("{file}:{line}"));
    ends(site.function.as_deref(), &["::", "."])
        || [&line, &site.file, &site.module].iter().any(|path| ends(path.as_deref(), &["/"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_named_by_its_whole_function_file_line_or_library() {
        let site = Frame {
            function: Some("ocean::Grid::subStep".into()),
            file: Some("/home/me/src/Sim.c".into()),
            line: Some(41),
            module: Some("/opt/libocean.so".into()),
            ..Frame::default()
        };
        let finding =
            Finding { rule: "leak".into(), place: Some(site.to_string()), ..Finding::default() };
        let covers =
            |rule, typed: &str| Excuses(vec![(rule, typed.into())]).cover(&finding, Some(&site));
        let place = "ocean::grid::substep (sim.c:41)";
        for typed in ["substep", "grid::substep", "sim.c", "src/sim.c:41", "libocean.so", place] {
            assert!(covers(Rule::Leak, typed) && !covers(Rule::Growth, typed), "{typed}");
        }
        for typed in ["step", "ocean", "sim.c:4", "im.c", "41", "c", "src", "lib/sim.c"] {
            assert!(!covers(Rule::Leak, typed), "{typed}");
        }
    }
}
