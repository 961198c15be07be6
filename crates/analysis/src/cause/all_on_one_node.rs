//! A workload whose replicas all run on one node, and so fail together.

use everynode_cloud as cloud;
use everynode_controllers::pool::{Placement, pool_of};
use everynode_model::{Node, PodSpec};
use everynode_report::{Cause, Code, Fix, Severity};

use super::definition::WorkloadDefinition;
use super::{WorkloadCause, code};
use crate::workload::field::in_pod;
use crate::workload::placement::{is_selected, untolerated};
use crate::workload::{Assessment, Basis, SystemWorkload};

pub const CODE: Code = code("all-on-one-node");

pub(super) static CAUSE: WorkloadDefinition = WorkloadDefinition {
    code: CODE,
    rule: "all-on-one-node",
    meaning: "All replicas of a system workload run on one node, so that node's failure is an outage. This is only a \
        warning, because they still serve.",
    action: "Make sure that a second node can take a replica, and then evict one.",
    field: |_| in_pod("topologySpreadConstraints"),
    severity: Severity::Warning,
    recognise,
    outlasts_a_wait: |_, _| true,
};

pub(crate) fn recognise(assessment: &Assessment<'_>) -> Option<WorkloadCause> {
    let SystemWorkload::Replicated(replicated) = &assessment.subject else { return None };
    let (cluster, spec, workload) = (assessment.cluster, &assessment.spec, assessment.workload());
    let (mut pods, [verdict]) = (assessment.live_pods(), &assessment.verdicts[..]) else { return None };
    let (replicas, node) = (pods.clone().count(), verdict.node.name());
    let is_there = pods.clone().all(|pod| pod.node_name.as_ref() == Some(node));
    let mut others = cluster.real_nodes().filter(|other| other.name() != node && cloud::serverless(other).is_none());
    // A cluster of one node has no choice, and pod affinity is a choice that was made.
    let has_a_choice = spec.pod_affinity.is_empty() && others.clone().next().is_some();
    if replicas.min(replicated.replicas as usize) < 2 || !is_there || !has_a_choice {
        return None;
    }
    let pool = pool_of(cluster, &(workload.kind, workload.meta.key()), &workload.template.labels);
    let pool = pool.filter(|pool| pool.spec.node_selector.matches(&verdict.node.meta.labels));
    let required = pool.filter(|pool| pool.spec.is_required);
    let takes = |other: &Node, spec: &PodSpec| {
        is_selected(spec, other)
            && untolerated(spec, other).is_empty()
            && required.is_none_or(|pool| pool.spec.node_selector.matches(&other.meta.labels))
    };
    // A pod has the tolerations that a pool has given it.
    let own = &pods.clone().next()?.spec;
    let can_move = others.any(|other| !other.is_down() && !other.cordoned && (takes(other, spec) || takes(other, own)));
    // Where there is a choice, the real scheduler may choose otherwise than a prediction.
    let is_predicted = assessment.basis() != Basis::Observed;
    if is_predicted && (can_move || verdict.node.is_assumed()) {
        return None;
    }
    let mover =
        pool.and_then(|pool| Some((&pool.meta.name, Placement::of(cluster, pool, replicated, assessment.now)?)));
    let fix = match mover.filter(|(_, placement)| placement.should_move) {
        Some((name, placement)) if !placement.has_room => Fix::advice(format!(
            "Give the pool a second node that has room. SystemPool {name} then moves a replica there."
        )),
        Some((name, placement)) if placement.next.is_some() => {
            Fix::advice(format!("Wait. SystemPool {name} moves a replica once moveBackAfter has passed."))
        }
        _ if !can_move => Fix::advice("Add a second node that it can run on, and then evict one replica."),
        _ if !pods.clone().all(|pod| pod.status.ready) => Fix::advice("Once every replica is Ready, evict one."),
        _ => Fix::advice(
            "Evict one replica. If the new one returns to this node, add a topology spread constraint on \
             kubernetes.io/hostname.",
        )
        .run(pods.next().and_then(|pod| assessment.evict(pod))),
    };
    let run = if is_predicted { "would run" } else { "run" };
    let message = format!("All {replicas} replicas {run} on one node, so its failure is an outage.");
    Some(WorkloadCause::on(Cause::new(CODE, message, fix), [verdict]))
}
