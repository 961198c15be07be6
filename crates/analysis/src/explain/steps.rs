//! The checks between a template and a Ready pod on one node, in the order that Kubernetes makes them.

use std::sync::Arc;

use everynode_engine::apiserver::admission::pod_security::ENFORCE_LABEL;
use everynode_engine::apiserver::admission::priority::priority_of;
use everynode_engine::apiserver::admission::{Assumption, Refusal};
use everynode_engine::scheduling::devices;
use everynode_engine::scheduling::eligibility::{Check, Exclusion, checks};
use everynode_engine::scheduling::fit::{self, Obstacle};
use everynode_engine::scheduling::{Candidate, Conflict, preemption, unknown_constraints};
use everynode_model::{Cluster, ContainerRole, Node, NodeSelectorTerm, Phase, Pod, PodSpec, Quantity, Requirement};
use everynode_report::text::{count, distinct, label, list, since_ago};

use super::{Outcome, Step};
use crate::cause;
use crate::workload::placement::{label_of, obstacle_name};
use crate::workload::{Assessment, State, Verdict, owner_name, refusal};

/// What the template asks of a node.
pub(super) fn requirements(assessment: &Assessment<'_>) -> Vec<Step> {
    let (own, admitted) = (&assessment.workload().template.spec, &assessment.admission.spec);
    let or_none = |text: String| if text.is_empty() { "none".to_owned() } else { text };
    let mut steps = Vec::new();
    steps.extend(own.node_name.as_ref().map(|name| Step::fact("nodeName", name.as_str())));
    steps.push(Step::fact(
        "nodeSelector",
        or_none(list(own.node_selector.iter().map(|(k, v)| label(k, v)), usize::MAX)),
    ));
    if let Some(terms) = &own.required_affinity {
        steps.push(Step::fact("affinity", terms.iter().map(term).collect::<Vec<_>>().join("; or ")));
    }
    if !own.preferred_affinity.is_empty() {
        steps.push(Step::fact("prefers", list(own.preferred_affinity.iter().map(|found| term(&found.preference)), 4)));
    }
    steps.push(Step::fact("tolerates", or_none(list(&own.tolerations, 8))));
    steps.push(Step::fact("requests", requests(own, admitted)));
    if admitted.host_ports().next().is_some() {
        let how = if own.host_network { ", through hostNetwork" } else { "" };
        steps.push(Step::fact("host ports", format!("{}{how}", distinct(admitted.host_ports(), 8))));
    }
    let class = admitted.priority_class.as_deref().unwrap_or("no class");
    steps.push(Step::fact("priority", format!("{} ({class})", priority_of(assessment.cluster, admitted))));
    steps
}

fn term(term: &NodeSelectorTerm) -> String {
    if term.is_empty() {
        "an empty term".into()
    } else {
        list(term.match_expressions.iter().chain(&term.match_fields), usize::MAX)
    }
}

/// The total, and whatever makes it differ from the sum of the requests that are written down.
fn requests(own: &PodSpec, admitted: &PodSpec) -> String {
    let total = admitted.requests();
    if total.is_empty() {
        return "none".into();
    }
    let mut from_limits = own.clone();
    from_limits.default_requests();
    let without = |role| PodSpec {
        containers: admitted.containers.iter().filter(|c| c.role != role).cloned().collect(),
        ..admitted.clone()
    };
    let factors = [
        (from_limits.requests() != own.requests(), "limits that stand in for requests"),
        (from_limits.containers != admitted.containers, "a LimitRange's defaults"),
        (without(ContainerRole::Sidecar).requests() != total, "sidecars"),
        (without(ContainerRole::Init).requests() != total, "an init container that needs more than the rest"),
        (!admitted.resources.requests.is_empty(), "pod-level resources"),
        (!admitted.overhead.is_empty(), "the RuntimeClass's overhead"),
    ];
    match list(factors.iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor), usize::MAX) {
        factors if factors.is_empty() => total.to_string(),
        factors => format!("{total}, counting {factors}"),
    }
}

pub(super) fn absent_node(name: &str) -> Step {
    Step::new("node", Outcome::Unknown, format!("{name} is not in the input"))
}

/// Every check on this node. Those that fail after the pod has been stopped, or has passed, are `Hidden`.
pub(super) fn on_node(assessment: &Assessment<'_>, verdict: &Verdict) -> Vec<Step> {
    if assessment.cluster.nodes.named(verdict.node.name()).is_none() {
        let pod = verdict.pod.iter().map(|pod| pod_step(assessment, pod));
        return std::iter::once(absent_node(verdict.node.name())).chain(pod).collect();
    }
    let hide = |mut steps: Vec<Step>, is_reached: bool| {
        steps
            .iter_mut()
            .filter(|step| step.outcome == Outcome::Fail && !is_reached)
            .for_each(|step| step.outcome = Outcome::Hidden);
        steps
    };
    let mut steps = eligibility(assessment, &verdict.node);
    steps.extend(hide(admission(assessment, verdict.pod.is_none()), verdict.state == State::NotCreated));
    let candidate = match &verdict.pod {
        Some(pod) => assessment.candidate(pod),
        None => Candidate::of_template(
            assessment.cluster,
            assessment.workload(),
            Arc::new(assessment.sized_on(&verdict.node).unwrap_or_else(|| assessment.admission.spec.clone())),
        ),
    };
    steps.extend(hide(room(assessment, &candidate, &verdict.node), verdict.state == State::Unschedulable));
    match &verdict.pod {
        Some(pod) => steps.push(pod_step(assessment, pod)),
        None => steps.push(Step::new("pod", if verdict.is_eligible() { Outcome::Fail } else { Outcome::Fact }, "none")),
    }
    steps
}

fn eligibility(assessment: &Assessment<'_>, node: &Node) -> Vec<Step> {
    let spec = &assessment.spec;
    let has = |key: &str| match key {
        "metadata.name" => format!("{:?}", node.name()),
        key => label_of(node, key).unwrap_or_else(|| "no such label".into()),
    };
    let undecided = node.undecided_labels(spec);
    let found = |wanted: &Requirement| format!("{wanted}: the node has {}", has(&wanted.key));
    let (mut selection, mut taints) = (Vec::new(), Vec::new());
    for check in checks(spec, node) {
        let outcome = Outcome::of(check.is_met());
        match check {
            Check::NodeName { wanted, .. } => selection.push(Step::new("nodeName", outcome, wanted.as_str())),
            Check::NodeSelector { key, wanted, is_met } => {
                let outcome = if is_met && undecided.contains(key) { Outcome::Unknown } else { outcome };
                let but = if outcome == Outcome::Pass { String::new() } else { format!(": the node has {}", has(key)) };
                selection.push(Step::new("nodeSelector", outcome, format!("{}{but}", label(key, wanted))));
            }
            Check::NodeAffinity { met: Some(met), .. } => {
                let open = met.match_expressions.iter().filter(|wanted| undecided.contains(&wanted.key));
                selection.push(match open.map(found).collect::<Vec<_>>().join("; ") {
                    open if open.is_empty() => Step::new("affinity", outcome, term(met)),
                    open => Step::new("affinity", Outcome::Unknown, open),
                });
            }
            Check::NodeAffinity { terms, met: None } => selection.extend(terms.iter().map(|term| {
                let unmet = term.unmet(node).map(|(wanted, _)| found(wanted)).collect::<Vec<_>>().join("; ");
                Step::new("affinity", outcome, if term.is_empty() { "an empty term matches nothing" } else { &unmet })
            })),
            Check::Taint { taint, is_tolerated } => {
                let how = match assessment.workload().template.spec.tolerations.iter().find(|own| own.tolerates(taint))
                {
                    _ if !is_tolerated => "not tolerated",
                    Some(own) if own.is_blanket() => "tolerated, like every taint",
                    Some(_) => "tolerated",
                    None => "tolerated by every daemon pod",
                };
                taints.push(Step::new("taint", outcome, format!("{taint} is {how}")));
            }
        }
    }
    if selection.is_empty() {
        selection.push(Step::new("selection", Outcome::Pass, "the template selects every node"));
    }
    if taints.is_empty() {
        taints.push(Step::new("taint", Outcome::Pass, "the node has none that repels"));
    }
    selection.into_iter().chain(taints).collect()
}

/// `adds_a_pod` is false for a replacement, which takes no more of a quota than the pod before it.
pub(super) fn admission(assessment: &Assessment<'_>, adds_a_pod: bool) -> Vec<Step> {
    let mut refusals = refusal::current_refusals(assessment);
    refusals.retain(|refusal| adds_a_pod || !matches!(refusal, Refusal::QuotaExceeded { .. }));
    let mut steps: Vec<Step> = refusals
        .iter()
        .map(|refusal| Step::new("admission", Outcome::Fail, refusal::message(assessment, refusal)))
        .collect();
    // What a running pod got past is no longer in doubt.
    let is_open = |found: &&Assumption| {
        assessment.prediction.is_some()
            || assessment.pods.is_empty()
            || matches!(found, Assumption::PriorityClassExists(_))
    };
    let assumptions = assessment.admission.assumptions.iter().filter(is_open);
    steps.extend(assumptions.map(|assumption| Step::new("admission", Outcome::Unknown, refusal::assumed(assumption))));
    if steps.is_empty() {
        let namespace = assessment.cluster.namespaces.named(&assessment.meta().namespace);
        let level = namespace.and_then(|namespace| namespace.meta.labels.get(ENFORCE_LABEL));
        let level = level.map(|level| format!(", Pod Security level {level}")).unwrap_or_default();
        let account = assessment.spec.service_account.as_deref().unwrap_or("default");
        steps.push(Step::new(
            "admission",
            Outcome::Pass,
            format!("no built-in refusal (ServiceAccount {account}{level})"),
        ));
    }
    steps
}

pub(super) fn room(assessment: &Assessment<'_>, candidate: &Candidate, node: &Node) -> Vec<Step> {
    let cluster = assessment.cluster;
    let (obstacles, residents) = (fit::obstacles(cluster, candidate, node), fit::residents(cluster, candidate, node));
    if let Some(Obstacle::Serverless(kind)) = obstacles.first() {
        return vec![Step::new(
            "node",
            Outcome::Fail,
            format!("a {} node ({}={}) runs no daemon pods", kind.title, kind.label, kind.value),
        )];
    }
    // The template's own exclusions have their steps. These are the ones that admission added.
    let added = obstacles.iter().filter(|obstacle| match obstacle {
        Obstacle::Excluded(Exclusion::NodeSelector { key, .. }) => assessment.spec.node_selector.get(key).is_none(),
        _ => false,
    });
    let mut steps: Vec<Step> = added
        .map(|found| Step::new("pod's selector", Outcome::Fail, format!("the node fails {}", obstacle_name(found))))
        .collect();
    let why = if node.is_assumed() { "the pool does not fix how much it has" } else { "the node states no capacity" };
    steps.push(match fit::pod_slots(node) {
        Some(slots) => Step::new(
            "pod slots",
            Outcome::of(residents.len() < slots),
            format!("other pods take {} of {slots}", residents.len()),
        ),
        None => Step::new("pod slots", Outcome::Unknown, why),
    });
    for (name, requested) in candidate.requests.iter().filter(|(_, amount)| *amount > Quantity::ZERO) {
        let show = |amount: Quantity| amount.readable(name);
        if let Some(class) = devices::class_on(cluster, node, name) {
            let detail =
                format!("needs {}; DeviceClass {class} provides it, and its devices are not read", show(requested));
            steps.push(Step::new(name.as_str(), Outcome::Unknown, detail));
            continue;
        }
        let Some(total) = fit::allocatable(node, name) else {
            steps.push(Step::new(name.as_str(), Outcome::Unknown, format!("needs {}; {why}", show(requested))));
            continue;
        };
        let taken = fit::requested_by(&residents, name);
        let is_short =
            obstacles.iter().any(|found| matches!(found, Obstacle::Insufficient { resource, .. } if resource == name));
        let mut detail = format!(
            "needs {}; other pods leave {}{} of {}",
            show(requested),
            if node.is_assumed() { "at most " } else { "" },
            show((total - taken).max(Quantity::ZERO)),
            show(total)
        );
        if is_short && taken > Quantity::ZERO {
            detail.push_str(&format!(". Largest: {}", largest(&residents, name)));
        }
        steps.push(Step::new(name.as_str(), Outcome::of(!is_short), detail));
    }
    for port in candidate.spec.scheduled_ports(&cluster.inventory) {
        let holder = obstacles.iter().find_map(|found| match found {
            Obstacle::HostPort { port: held, holder } if *held == port => Some(holder),
            _ => None,
        });
        let state = holder.map_or("is free".to_owned(), |pod| format!("is held by pod {}", with_owner(cluster, pod)));
        steps.push(Step::new("host port", Outcome::of(holder.is_none()), format!("{port} {state}")));
    }
    steps.extend(obstacles.iter().filter_map(Obstacle::conflict).map(|conflict| {
        let check = if matches!(conflict, Conflict::Volume { .. }) { "volume" } else { "other pods" };
        Step::new(check, Outcome::Fail, cause::describe_conflict(conflict).0)
    }));
    if let Some(victims) = preemption::victims(cluster, candidate, node) {
        let names = list(victims.pods.iter().map(|pod| pod.meta.key()), 5);
        steps.push(Step::fact(
            "preemption",
            format!("at priority {} it makes room by evicting {names}", candidate.priority),
        ));
    }
    let left_out = unknown_constraints(
        cluster,
        &assessment.meta().namespace,
        &assessment.workload().template.labels,
        &candidate.spec,
    );
    steps.extend(left_out.iter().map(|what| Step::new("not modelled", Outcome::Unknown, what.to_string())));
    steps
}

fn largest(residents: &[&Arc<Pod>], resource: &str) -> String {
    let mut pods: Vec<_> = residents.iter().filter(|pod| pod.requests.amount(resource) > Quantity::ZERO).collect();
    pods.sort_by_key(|pod| (std::cmp::Reverse(pod.requests.amount(resource)), pod.meta.key()));
    list(
        pods.iter()
            .take(3)
            .map(|pod| format!("{} ({})", pod.meta.key(), pod.requests.amount(resource).readable(resource))),
        3,
    )
}

fn with_owner(cluster: &Cluster, pod: &Pod) -> String {
    format!("{}{}", pod.meta.key(), owner_name(cluster, pod).map(|owner| format!(" of {owner}")).unwrap_or_default())
}

pub(super) fn pod_step(assessment: &Assessment<'_>, pod: &Pod) -> Step {
    let node = pod.node_name.as_ref().and_then(|name| assessment.cluster.nodes.named(name));
    let is_down = node.is_some_and(|node| everynode_engine::health::is_held_by_its_node(pod, node));
    let is_ready = pod.is_serving() && !is_down;
    if assessment.prediction.is_some() {
        let fate = if is_ready {
            "is assumed to start"
        } else if pod.node_name.is_some() {
            "would not start"
        } else {
            "would stay Pending"
        };
        return Step::new("pod", Outcome::of(is_ready), format!("a pod {fate}"));
    }
    let mut detail = match &pod.status.phase {
        _ if pod.is_terminating() => "is terminating".to_owned(),
        Phase::Failed | Phase::Succeeded => format!("has {}", pod.status.phase),
        _ if pod.node_name.is_none() => "is Pending, without a node".to_owned(),
        _ if is_down => "cannot be vouched for: its node is down".to_owned(),
        _ if is_ready => format!("is Ready{}", since_ago(pod.status.ready_changed, assessment.now)),
        _ => format!("is not Ready{}", since_ago(pod.status.ready_changed, assessment.now)),
    };
    let restarts: usize =
        pod.status.containers.iter().map(|status| usize::try_from(status.restarts).unwrap_or(0)).sum();
    if restarts > 0 {
        detail.push_str(&format!(", after {}", count(restarts, "restart")));
    }
    if !assessment.is_updated(pod) {
        detail.push_str(", from an older template");
    }
    Step::new("pod", Outcome::of(is_ready), format!("{} {detail}", pod.meta.name))
}
