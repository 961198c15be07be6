mod immutable_field;
mod invalid_affinity;
mod invalid_policy;
mod invalid_priority_class;
mod invalid_selector;
mod invalid_toleration;
mod invalid_update_strategy;
mod invalid_workload;
mod removed_api;
mod unknown_field;

use everynode_model::validation::{Category, Invalid};
use everynode_model::{FieldPath, Segment};
use everynode_report::text::shortened;
use everynode_report::{About, Finding, Fix, Rule};

use crate::check::Input;

group!("What the API server refuses":
    invalid_selector: Input,
    invalid_toleration: Input,
    invalid_affinity: Input,
    invalid_update_strategy: Input,
    invalid_workload: Input,
    unknown_field: Input,
    removed_api: Input,
    invalid_priority_class: Input,
    invalid_policy: Input,
    immutable_field: Input,
);

/// Of a path or a cause in a message. Either can quote a key of any length.
const LONGEST: usize = 500;

/// The manifests' faults of one category.
fn report(rule: &Rule, input: &Input<'_>, category: Category) -> Vec<Finding> {
    let faults =
        input.manifests.iter().flat_map(|manifest| manifest.invalid.iter().map(move |fault| (manifest, fault)));
    let faults = faults.filter(|(_, fault)| fault.category == category && fault.holds_on(&input.cluster.inventory));
    faults.map(|(manifest, fault)| finding(rule, manifest, fault)).collect()
}

fn finding(rule: &Rule, about: impl Into<About>, Invalid { category, field, cause, fix, .. }: &Invalid) -> Finding {
    let consequence = match category {
        Category::EachPod => "The API server accepts this manifest, and then refuses every pod of it.",
        Category::Immutable => "The API server will refuse this update, and the stored object stays as it is.",
        _ => "The API server will refuse this manifest.",
    };
    rule.finding(
        about,
        field.clone(),
        format!("{}: {}. {consequence}", short(field), shortened(cause, LONGEST)),
        Fix::advice(fix),
    )
}

/// The end of a path, which with the line is enough to find the field.
fn short(field: &FieldPath) -> String {
    let steps = field.0.strip_prefix(&FieldPath::of("spec.template.spec").0[..]).filter(|rest| !rest.is_empty());
    let steps = steps.unwrap_or(&field.0);
    let is_long = |step: &Segment| matches!(step, Segment::Key(key) if key.ends_with("IgnoredDuringExecution"));
    let start = steps.iter().rposition(is_long).and_then(|at| {
        let next = steps[at + 1..].iter().position(|step| matches!(step, Segment::Key(_)))?;
        Some(at + 1 + next)
    });
    shortened(&FieldPath(steps[start.unwrap_or(0)..].to_vec()).to_string(), LONGEST)
}
