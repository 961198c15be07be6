//! DaemonSidecar: a daemon's containers go inside the pods that are bound for nodes which run no daemons.
//!
//! There is one conversion, on raw JSON. [`Sidecar::of`] is the half that rests on the daemon alone, and
//! [`Sidecar::add_to`] merges the result into one pod. The webhook, the embedded cluster and the command all call both.

pub mod api;
mod controller;
mod copies;
mod coverage;
mod daemon;
mod desired_state;
mod hooks;
mod injection;
mod merge;
mod metrics;
mod preflight;
mod rules;
#[cfg(test)]
mod tests;
mod uninstall;
mod warnings;

use std::borrow::Cow;
use std::collections::BTreeSet;

use everynode_control::Definition;
use everynode_control::{Grant, OWN_LABEL, PolicyDefinition};
use everynode_model::{Cluster, DaemonSet, Kind, Labels, Meta, Str, Template};

use self::api::DaemonSidecar;
pub use self::controller::SidecarController;
pub use self::copies::{Injector, SOURCE_ANNOTATION, source_of};
pub use self::coverage::ServerlessPod;
pub use self::daemon::Sidecar;
pub use self::merge::MergedPod;
pub use crate::references::ConfigMapUse;
use crate::rollout;

pub static DEFINITION: Definition = Definition {
    name: "sidecar",
    help: "Enforces DaemonSidecars",
    is_opt_in: false,
    policy: Some(PolicyDefinition {
        kind: DaemonSidecar::KIND,
        schema: api::openapi_schema,
        columns: api::COLUMNS,
        wide_columns: api::WIDE_COLUMNS,
        rules: rules::RULES,
        rules_order: 3,
    }),
    parent_policies: &[],
    // The last five tell what admission would refuse.
    watches: &[
        DaemonSidecar::KIND,
        Kind::DaemonSet,
        Kind::ConfigMap,
        Kind::Pod,
        Kind::Node,
        Kind::Namespace,
        Kind::LimitRange,
        Kind::ResourceQuota,
        Kind::PriorityClass,
        Kind::RuntimeClass,
    ],
    grants: &[
        // RBAC cannot limit these to a daemon's ConfigMaps and their copies.
        Grant::new(Kind::ConfigMap, &["get", "create", "update", "delete"]),
    ],
    namespaced: &[],
    start: |cluster| Box::new(SidecarController::new(cluster)),
    start_idle: || Box::new(SidecarController::default()),
    hooks: hooks::HOOKS,
    gauges: |cluster, _| metrics::gauges(cluster),
    uninstall: uninstall::UNINSTALL,
};

/// Whether the policy names a pod of this namespace with these labels.
pub fn names(cluster: &Cluster, policy: &DaemonSidecar, namespace: &Str, labels: &Labels) -> bool {
    let is_selected = || {
        let (selector, found) = (policy.spec.namespace_selector.as_ref(), cluster.namespaces.named(namespace));
        selector.zip(found).is_some_and(|(selector, found)| selector.matches(&found.meta.labels))
    };
    policy.meta.deleted.is_none()
        && (policy.spec.namespaces.contains(namespace) || is_selected())
        && policy.spec.pod_selector.matches(labels)
}

/// The namespaces that the policy names, whether or not they exist.
pub fn namespaces<'a>(cluster: &'a Cluster, policy: &'a DaemonSidecar) -> BTreeSet<&'a Str> {
    let selected = policy.spec.namespace_selector.iter().flat_map(|selector| {
        cluster.namespaces.iter().filter(|found| selector.matches(&found.meta.labels)).map(|found| &found.meta.name)
    });
    policy.spec.namespaces.iter().chain(selected).collect()
}

/// Those of them in which pods can be created, as far as is known.
pub fn open_namespaces<'a>(cluster: &'a Cluster, policy: &'a DaemonSidecar) -> Vec<&'a Str> {
    let is_open = |name: &&Str| match cluster.namespaces.named(name) {
        Some(namespace) => namespace.meta.deleted.is_none(),
        None => cluster.inventory.covers(Kind::Namespace, name) != Some(true),
    };
    namespaces(cluster, policy).into_iter().filter(is_open).collect()
}

/// Daemon pods, static pods and our own never get a sidecar.
fn is_exempt(pod: &Meta) -> bool {
    pod.annotations.get("kubernetes.io/config.mirror").is_some()
        || pod.labels.has(OWN_LABEL.0, OWN_LABEL.1)
        || pod.controller.as_ref().is_some_and(|owner| owner.kind_name == "DaemonSet" || owner.kind == Some(Kind::Node))
}

/// What the policy adds to pods now, or each reason why it adds nothing.
pub fn sidecar_of(cluster: &Cluster, policy: &DaemonSidecar) -> Result<Sidecar, Vec<String>> {
    let key = &policy.spec.daemon_set;
    let set = cluster.daemon_sets.get(key).ok_or_else(|| vec![format!("there is no DaemonSet {key}")])?;
    if rollout::has_no_proven_template(cluster, set) {
        return Err(vec!["its stable revision is gone, and its GuardedRollout has yet to prove another".into()]);
    }
    Sidecar::of(key, &proven_template(cluster, set), &policy.spec.provisions)
}

/// A version that a guarded rollout is still trying, or has failed, must not reach every application.
pub fn proven_template<'a>(cluster: &Cluster, set: &'a DaemonSet) -> Cow<'a, Template> {
    rollout::stable_template(cluster, set).map_or(Cow::Borrowed(set.template()), Cow::Owned)
}
