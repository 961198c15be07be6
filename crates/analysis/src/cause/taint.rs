//! A node that a taint keeps the workload off.

use everynode_cloud::{self as cloud, Serverless, TaintClass};
use everynode_model::{Cluster, Effect, Str, Taint, Toleration, TolerationOperator};
use everynode_report::text::{agree, list};
use everynode_report::{Code, Fix};

use super::definition::{ExcludedNode, NodeDefinition, Recognise};
use super::shared::near_miss::is_misspelling;
use super::{code, gated, shared};
use crate::fix::Draft;
use crate::workload::field::in_pod;
use crate::workload::placement::selects_by;
use crate::workload::{Assessment, Reason, State, Verdict};

pub const CODE: Code = code("taint");

pub(super) static CAUSE: NodeDefinition<Untolerated> = NodeDefinition {
    code: CODE,
    rule: "node-missed",
    meaning: "The node has a taint that the template does not tolerate. Kubernetes leaves such a node out of the \
        DaemonSet's counters.",
    action: "Add a toleration if the workload belongs on the node. Do not tolerate the taint of a serverless node.",
    field: |_| in_pod("tolerations"),
    recognise: &[Recognise::Excluded(recognise)],
    describe,
    outlasts_a_wait: |_, _, _| false,
    blames_the_version: false,
};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Untolerated {
    /// Without their values, so that nodes whose taints differ only in those form one group.
    keys: Vec<(Str, Effect)>,
    pub(super) serverless: Option<&'static Serverless>,
    /// Whether the node is on its way out, so that none of its taints matters.
    is_leaving: bool,
}

fn recognise(excluded: &ExcludedNode<'_>) -> Option<Reason> {
    let mut taints: Vec<&Taint> = excluded.taints().collect();
    taints.sort();
    let keys: Vec<_> = taints.into_iter().map(|taint| (taint.key.clone(), taint.effect.clone())).collect();
    let (serverless, is_leaving) = (cloud::serverless(excluded.node), cloud::is_leaving(excluded.node));
    (!keys.is_empty()).then(|| CAUSE.reason(Untolerated { keys, serverless, is_leaving }))
}

/// The gaps of a node that only taints exclude. Being down or gated is reported as such, and not again as a taint.
pub(crate) fn gaps(verdict: &Verdict) -> Vec<Reason> {
    let gates = verdict.reasons.iter().find_map(gated::keys).unwrap_or_default();
    let is_own =
        |(key, effect): &&(Str, Effect)| !gates.contains(key) && !Taint::new(key, "", effect.clone()).marks_node_down();
    let gap = |reason: &Reason| {
        let Some(&Untolerated { ref keys, serverless, is_leaving }) = CAUSE.details(reason) else {
            return Some(reason.clone());
        };
        let keys: Vec<_> = keys.iter().filter(is_own).cloned().collect();
        (!keys.is_empty()).then(|| CAUSE.reason(Untolerated { keys, serverless, is_leaving }))
    };
    verdict.reasons.iter().filter_map(gap).collect()
}

/// Whether these nodes are right to go without the daemon.
pub(crate) fn is_expected(assessment: &Assessment<'_>, reason: &Reason, group: &[&Verdict]) -> bool {
    CAUSE.details(reason).is_some_and(|Untolerated { serverless, is_leaving, .. }| {
        serverless.is_some() || *is_leaving || is_other_os(assessment, group)
    })
}

fn describe(
    assessment: &Assessment<'_>,
    Untolerated { keys, serverless, is_leaving }: &Untolerated,
    group: &[&Verdict],
) -> (String, Fix) {
    let mut taints: Vec<Taint> = shared::taints::all_untolerated(assessment, group).into_iter().collect();
    taints.retain(|taint| keys.iter().any(|(key, effect)| (key, effect) == (&taint.key, &taint.effect)));
    let mut message = format!("{} {} not tolerated.", subject(&taints), agree(taints.len(), "is", "are"));
    let near_misses = taints.iter().filter_map(|taint| {
        assessment.workload().template.spec.tolerations.iter().find_map(|own| near_miss(assessment.cluster, own, taint))
    });
    let near_miss = near_misses.into_iter().next();
    if let Some(near_miss) = &near_miss {
        message.push_str(&format!(" The template tolerates {near_miss}, so this is probably unintended."));
    }
    let is_stranded = group.first().is_some_and(|verdict| verdict.state == State::Misscheduled);
    let lasting: Vec<Taint> =
        taints.iter().filter(|taint| shared::taints::is_lasting(assessment, group, taint)).cloned().collect();
    if is_stranded && !lasting.is_empty() {
        message.push_str(if taints.iter().all(|taint| taint.effect == Effect::NoSchedule) {
            " The pod came first and stays, but nothing recreates it, and the next rollout can remove it for good."
        } else {
            " The pod is being evicted."
        });
    }

    let fix = if let Some(kind) = serverless {
        no_daemons(kind).1
    } else if *is_leaving {
        Fix::advice("None: these nodes are leaving the cluster.")
    } else if is_other_os(assessment, group) {
        Fix::advice("None, unless its image also runs on Windows.")
    } else if lasting.is_empty() {
        Fix::advice("The taint goes when the node is ready for pods. Tolerate it only in a daemon that makes it so.")
    } else if !group.iter().all(|verdict| verdict.is_only_tainted() || assessment.subject.daemon_set().is_none()) {
        Fix::advice("A toleration alone would not help, since the template does not select these nodes.")
    } else {
        let them = agree(lasting.len(), "the taint", "the taints");
        let summary = match (near_miss.is_some(), is_stranded) {
            (_, true) => format!("Delete the pod if it does not belong there. Otherwise tolerate {them}."),
            (true, _) => format!("Tolerate {them}."),
            _ => format!("If it belongs there, tolerate {them}."),
        };
        let mut draft = Draft::new(assessment, summary);
        draft.tolerate(&lasting);
        draft.finish(group)
    };
    (message, fix)
}

pub(super) fn no_daemons(kind: &Serverless) -> (String, Fix) {
    let message = format!("Daemons cannot run on {} nodes, so pods there go without them.", kind.title);
    (message, Fix::advice("Give those pods a sidecar for the jobs that they need. Do not tolerate the taint."))
}

/// Windows pools are tainted to keep away templates that say nothing of their OS, and so are built for Linux.
fn is_other_os(assessment: &Assessment<'_>, group: &[&Verdict]) -> bool {
    group.iter().all(|verdict| verdict.node.meta.labels.has(cloud::OS, "windows"))
        && !selects_by(&assessment.spec, |key| key.ends_with(cloud::OS))
}

fn subject(taints: &[Taint]) -> String {
    format!("{} {}", agree(taints.len(), "Taint", "Taints"), list(taints, 3))
}

/// How a toleration narrowly fails to cover a taint.
fn near_miss(cluster: &Cluster, toleration: &Toleration, taint: &Taint) -> Option<String> {
    let (key, is_lasting) = (&toleration.key, TaintClass::of_taint(taint) == TaintClass::Lasting);
    if cloud::was_renamed(key, &taint.key) {
        Some(format!("the old key {key}"))
    } else if *key == taint.key && is_lasting {
        let value_differs = toleration.operator == TolerationOperator::Equal && toleration.value != taint.value;
        // Another value of the same key, as in dedicated=logs and dedicated=gpu, is a choice.
        let is_choice = value_differs
            && !toleration.value.is_empty()
            && !taint.value.is_empty()
            && !toleration.value.eq_ignore_ascii_case(&taint.value);
        (!is_choice).then(|| format!("only {toleration}"))
    } else {
        let is_known = key.starts_with("node.kubernetes.io/") || !is_lasting;
        let is_similar = !is_known && (key.eq_ignore_ascii_case(&taint.key) || is_misspelling(key, &taint.key));
        // A key that some node has was meant, and the similar one may keep another tenant's nodes apart.
        let is_in_use = || cluster.nodes.iter().any(|node| node.taints.iter().any(|other| other.key == *key));
        (is_similar && !is_in_use()).then(|| format!("the similar key {key}"))
    }
}
