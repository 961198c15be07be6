//! The size of a daemon's pod on a node. The webhook, the controller and every report ask here.

use std::borrow::Cow;
use std::sync::Arc;

use everynode_cloud::VerticalPodAutoscaler;
use everynode_control::OWN_LABEL;
use everynode_engine::apiserver::admission::{Refusal, with_default_resources};
use everynode_engine::scheduling::fit::allocatable;
use everynode_model::{Cluster, Key, Kind, Labels, Node, PodSpec, Requirements, Str, Template};

use super::api::DaemonResources;
use super::formula::{Formula, too_small_to_start};
use crate::rollout::guard_of;

/// On a guarded DaemonSet's template, with a formula as JSON. It makes a new size a new revision.
pub const TEMPLATE_ANNOTATION: &str = crate::rollout::SIZE_ANNOTATION;
/// On a pod that the webhook has sized, with the policy's name.
pub const SIZED_BY: &str = "everynode.dev/sized-by";

/// Why a size cannot be given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    /// Of the Stalled condition.
    pub reason: &'static str,
    pub message: String,
}

impl Objection {
    pub(super) const DUPLICATE: &str = "DuplicatePolicy";
    pub(super) const INVALID: &str = "InvalidSize";
    pub(super) const CONTAINER_MISSING: &str = "ContainerMissing";
    pub(super) const AUTOSCALER: &str = "ManagedByVPA";
    pub(super) const ABOVE_LIMIT: &str = "RequestAboveLimit";
    pub(super) const LIMIT_RANGE: &str = "LimitRange";
    pub(super) const TOO_LARGE: &str = "LargerThanNode";
    pub(super) const QUOTA: &str = "QuotaExceeded";
    const ALL: [&str; 8] = [
        Self::DUPLICATE,
        Self::INVALID,
        Self::CONTAINER_MISSING,
        Self::AUTOSCALER,
        Self::ABOVE_LIMIT,
        Self::LIMIT_RANGE,
        Self::TOO_LARGE,
        Self::QUOTA,
    ];
}

/// Whether its status says that it is invalid or impossible, so that it must change nothing.
pub fn is_refused(policy: &DaemonResources) -> bool {
    policy.status.conditions.iter().any(|found| found.kind == "Stalled" && Objection::ALL.contains(&&*found.reason))
}

/// The policy of this DaemonSet: the oldest that names it.
pub fn policy_of<'a>(cluster: &'a Cluster, set: &Key) -> Option<&'a Arc<DaemonResources>> {
    let naming = cluster.custom::<DaemonResources>().in_namespace(&set.namespace);
    let acting = naming.filter(|policy| policy.spec.daemon_set == set.name && policy.meta.deleted.is_none());
    acting.min_by_key(|policy| (policy.meta.created.is_none(), policy.meta.created, &policy.meta.name))
}

/// The formula for the DaemonSet's pods whose template has these annotations.
pub fn formula_of<'a>(cluster: &'a Cluster, set: &Key, annotations: &Labels) -> Option<Cow<'a, Formula>> {
    let policy = policy_of(cluster, set)?;
    let is_guarded = guard_of(cluster, set).is_some();
    // A DaemonSet that is applied together with its policy must not have to wait for the policy's first status.
    let is_new = || {
        let first = cluster.pods_naming(Kind::DaemonSet, set).next();
        !is_guarded || first.is_none_or(|pod| pod.meta.annotations.get(SIZED_BY).is_some())
    };
    let formula = match annotations.get(TEMPLATE_ANNOTATION).filter(|_| is_guarded) {
        Some(text) => Cow::Owned(Formula::parse(text)?),
        None if policy.status.conditions.is_empty() && is_new() => Cow::Borrowed(&policy.spec.formula),
        None => Cow::Borrowed(&policy.status.accepted),
    };
    let is_ours = VerticalPodAutoscaler::managing(cluster, Kind::DaemonSet, set).is_none();
    (is_ours && !formula.is_empty() && formula.fault().is_none()).then_some(formula)
}

/// The spec that a new pod of this template gets on the node, where `spec` is what it would have otherwise. `None` if
/// that stands.
pub fn sized_spec(cluster: &Cluster, set: &Key, template: &Template, spec: &PodSpec, node: &Node) -> Option<PodSpec> {
    sized_pod(cluster, set, (&template.labels, &template.annotations), spec, node)
}

pub(super) fn sized_pod(
    cluster: &Cluster,
    set: &Key,
    (labels, annotations): (&Labels, &Labels),
    spec: &PodSpec,
    node: &Node,
) -> Option<PodSpec> {
    let formula = formula_of(cluster, set, annotations).filter(|_| !labels.has(OWN_LABEL.0, OWN_LABEL.1))?;
    size(cluster, &set.namespace, &formula, spec, node).ok()?
}

/// What the formula makes of the spec on this node. `None` if the node does not report its size.
pub(super) fn size(
    cluster: &Cluster,
    namespace: &Str,
    formula: &Formula,
    spec: &PodSpec,
    node: &Node,
) -> Result<Option<PodSpec>, Objection> {
    let before = with_default_resources(cluster, namespace, spec).spec;
    let Some(sized) = formula.apply(&before, node) else { return Ok(None) };
    let object = |reason, words: String| Objection { reason, message: format!("On node {}, {words}.", node.name()) };
    for (container, old) in sized.containers.iter().zip(&before.containers) {
        let Requirements { requests, limits } = &container.resources;
        let memory = limits.get("memory").filter(|limit| Some(*limit) != old.resources.limits.get("memory"));
        if let Some(why) = memory.and_then(too_small_to_start) {
            return Err(object(
                Objection::INVALID,
                format!("container {} would have a memory limit of {why}", container.name),
            ));
        }
        if let Some((name, limit)) = limits.iter().find(|(name, limit)| requests.amount(name) > *limit) {
            let (request, limit) = (requests.amount(name).readable(name), limit.readable(name));
            let words =
                format!("container {} would request {request} {name}, above its limit of {limit}", container.name);
            return Err(object(Objection::ABOVE_LIMIT, words));
        }
    }
    match with_default_resources(cluster, namespace, &sized).refusals.into_iter().next() {
        Some(Refusal::LimitRange { name, breach }) => {
            return Err(object(Objection::LIMIT_RANGE, format!("LimitRange {name} would refuse the pod: {breach}")));
        }
        Some(Refusal::BeyondPodLevel { breach }) => return Err(object(Objection::ABOVE_LIMIT, breach)),
        _ => {}
    }
    let (requests, earlier) = (sized.requests(), before.requests());
    for (name, request) in requests.iter().filter(|(name, request)| *request > earlier.amount(name)) {
        if let Some(whole) = allocatable(node, name).filter(|whole| request > *whole && !node.is_assumed()) {
            let (request, whole) = (request.readable(name), whole.readable(name));
            let words = format!("the pod would request {request} {name}, and the whole node has {whole}");
            return Err(object(Objection::TOO_LARGE, words));
        }
    }
    Ok(Some(sized))
}
