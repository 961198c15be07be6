//! Labels that almost meet a requirement, and were probably meant to.

use everynode_cloud::{self as cloud};
use everynode_model::{Labels, Operator, Requirement, Str};
use everynode_report::text::{is_within_edits, label};

/// The label that the node has instead.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NearMiss {
    pub(crate) key: Str,
    pub(crate) value: Str,
    difference: LabelDifference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum LabelDifference {
    Renamed,
    Case,
    /// `""` was taken for "any value", or a role label's value was thought to matter.
    EmptyValue,
    /// The kernel's name for an architecture, in place of Go's.
    Synonym,
    Spelling,
}

impl NearMiss {
    /// `loosely` also looks for misspellings. That is for a template which matches nothing: where other nodes match,
    /// a similar label is more likely another pool's.
    pub(super) fn find(requirement: &Requirement, labels: &Labels, loosely: bool) -> Option<Self> {
        if !matches!(requirement.operator, Operator::In | Operator::Exists) {
            return None;
        }
        let wanted = &requirement.key;
        let near = |key: &Str, value: &Str, difference| Self { key: key.clone(), value: value.clone(), difference };
        if let Some(value) = labels.get(wanted) {
            let difference = requirement.values.iter().find_map(|own| value_difference(wanted, own, value, loosely));
            return difference.map(|difference| near(wanted, value, difference));
        }
        let is_role = wanted.starts_with("node-role.kubernetes.io/");
        let mut fitting = labels.iter().filter(|(_, value)| is_role || requirement.admits(Some(value)));
        fitting.find_map(|(key, value)| Some(near(key, value, key_difference(wanted, key, loosely)?)))
    }

    pub(super) fn describe(&self, requirement: &Requirement) -> String {
        let has = label(&self.key, &self.value);
        match self.difference {
            LabelDifference::Renamed if cloud::was_renamed(&self.key, &requirement.key) => {
                format!("{has}, the old name of that label")
            }
            LabelDifference::Renamed => format!("{has}, the new name of that label"),
            LabelDifference::Case => format!("{has}, which differs only in case"),
            LabelDifference::EmptyValue => format!("{has}, and an empty value matches only an empty value"),
            LabelDifference::Synonym => format!("{has}, which is what Kubernetes calls that"),
            LabelDifference::Spelling => format!("{has}, which is spelt almost the same"),
        }
    }
}

fn value_difference(key: &str, wanted: &str, found: &str, loosely: bool) -> Option<LabelDifference> {
    const UNAME: [(&str, &str); 2] = [("x86_64", "amd64"), ("aarch64", "arm64")];
    let misspelt = || wanted.len() >= 4 && is_within_edits(wanted, found, 1) && !are_siblings(wanted, found);
    if wanted.eq_ignore_ascii_case(found) {
        Some(LabelDifference::Case)
    } else if [("", "true"), ("true", "")].contains(&(wanted, found))
        || (loosely && wanted.is_empty() && found != "false")
    {
        Some(LabelDifference::EmptyValue)
    } else if key.ends_with("/arch") && UNAME.contains(&(wanted, found)) {
        Some(LabelDifference::Synonym)
    } else {
        (loosely && misspelt()).then_some(LabelDifference::Spelling)
    }
}

/// Names that differ in a number or in a lone last letter, as pool-1 and pool-2 or team-a and team-b do, are no mistake.
fn are_siblings(one: &str, other: &str) -> bool {
    let stem = |name: &str| match name.rsplit_once(['-', '_', '.']) {
        Some((stem, last)) if last.len() == 1 => format!("{stem}-"),
        _ => name.to_owned(),
    };
    let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    letters(one) == letters(other) || stem(one) == stem(other)
}

pub(crate) fn is_misspelling(wanted: &str, found: &str) -> bool {
    let name = |key: &str| key.rsplit('/').next().unwrap_or(key).to_owned();
    let allowed = if name(wanted).len() >= 8 { 2 } else { 1 };
    wanted.len() >= 4
        && (name(wanted) == name(found) || is_within_edits(wanted, found, allowed))
        && !are_siblings(wanted, found)
}

fn key_difference(wanted: &str, found: &str, loosely: bool) -> Option<LabelDifference> {
    if cloud::was_renamed(wanted, found) || cloud::was_renamed(found, wanted) {
        Some(LabelDifference::Renamed)
    } else if wanted.eq_ignore_ascii_case(found) {
        Some(LabelDifference::Case)
    } else {
        (loosely && is_misspelling(wanted, found)).then_some(LabelDifference::Spelling)
    }
}
