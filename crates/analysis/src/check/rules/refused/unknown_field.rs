use everynode_report::{Finding, Fix, Rule, Severity};

use crate::check::fields::{self, MOST_UNKNOWN, UnknownField};
use crate::check::{Input, Manifest};

pub(super) static RULE: Rule = Rule {
    name: "unknown-field",
    severity: Severity::Error,
    summary: "A field of a workload, a pod or a budget is misspelt, or is in the wrong place.",
    explanation: "\
        kubectl refuses a manifest with an unknown field. Helm and other clients that do not ask for strict \
        validation drop the field instead, and the workload runs without its toleration, selector or requests. The \
        finding says what was probably meant, and where that belongs.\n\n\
        The fields of Kubernetes up to 1.37 are known at every depth. One that came after the cluster's version, or after \
        `--kube-version`, is reported too. One that resembles none of them is only a warning, since a later release \
        may have it. So is one that the version drops because its feature gate is off by default.",
};

pub(super) fn search(input: &Input<'_>) -> Vec<Finding> {
    let minor = input.cluster.inventory.minor();
    let of = |manifest| {
        let unknown = fields::unknown_fields(manifest, minor).into_iter().enumerate();
        unknown.map(
            move |(at, unknown)| {
                if at < MOST_UNKNOWN { finding(manifest, unknown) } else { too_many(manifest, unknown) }
            },
        )
    };
    input.manifests.iter().flat_map(of).collect()
}

fn too_many(manifest: &Manifest, unknown: UnknownField) -> Finding {
    let message = format!(
        "It has more than {MOST_UNKNOWN} unknown fields, and the rest are not listed. kubectl will refuse this manifest."
    );
    RULE.finding(
        manifest,
        unknown.field,
        message,
        Fix::advice("Look for a block that is indented wrongly, and check again."),
    )
}

fn finding(manifest: &Manifest, UnknownField { field, mistake, is_dropped }: UnknownField) -> Finding {
    const CONSEQUENCE: &str = "kubectl will refuse this manifest, and a lenient client will drop the field";
    let name = super::short(&field);
    let Some((cause, fix)) = mistake else {
        let message = format!("{name}: no such field is known. Unless your cluster has it, {CONSEQUENCE}.");
        let fix = Fix::advice("Remove it, or look it up with kubectl explain.");
        return RULE.finding(manifest, field, message, fix).at_most(Severity::Warning);
    };
    if is_dropped {
        return RULE.finding(manifest, field, format!("{name}: {cause}."), Fix::advice(fix)).at_most(Severity::Warning);
    }
    RULE.finding(manifest, field, format!("{name}: {cause}. {CONSEQUENCE}."), Fix::advice(fix))
}
