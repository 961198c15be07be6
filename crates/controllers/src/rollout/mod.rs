//! GuardedRollout: a DaemonSet is held at OnDelete, and its pods are replaced wave by wave while the new ones stay healthy.
//!
//! The DaemonSet controller still creates every pod. We delete them, and only those of the nodes that the policy's status
//! already lists, so a new leader and the webhook both know of every replacement.

mod admission;
pub mod api;
mod clearing;
pub mod cluster_policy;
mod config_maps;
mod controller;
pub mod drain_api;
mod first_install;
mod gate_toleration;
pub mod guard_api;
mod guards;
mod held_pods;
mod hooks;
mod leftovers;
mod manifest_requests;
mod metrics;
mod mutations;
mod node_index;
mod node_state;
mod overtaken;
mod patch;
mod pod_record;
mod reconciliation;
mod revisions;
mod rollback;
pub mod rollback_status;
pub(crate) mod rules;
pub mod scheduling_gate;
mod size_trial;
mod state_machine;
mod summary;
mod surge;
#[cfg(test)]
mod tests;
mod tracker;
mod uninstall;
mod waves;
mod windows;

use std::collections::BTreeSet;
use std::sync::Arc;

use everynode_control::{Definition, Grant, NamespacedAccess, PolicyDefinition};
use everynode_model::{Cluster, DaemonSet, Key, Kind, RawTemplate, Str};

pub use self::admission::{StablePod, stable_pod};
pub(crate) use self::admission::{has_no_proven_template, stable_template};
use self::api::{GuardedRollout, RolloutSpec};
use self::cluster_policy::{ClusterRolloutPolicy, is_child};
pub use self::controller::RolloutController;
pub use self::leftovers::drop_leftovers;
pub use self::manifest_requests::is_status_behind;
pub use self::patch::MANAGER;
pub(crate) use self::size_trial::SIZE_ANNOTATION;
use crate::evictions;
use crate::gate::api::NodeGate;

pub static DEFINITION: Definition = Definition {
    name: "rollout",
    help: "Enforces GuardedRollouts and ClusterRolloutPolicies",
    is_opt_in: false,
    policy: Some(PolicyDefinition {
        kind: GuardedRollout::KIND,
        schema: api::openapi_schema,
        columns: api::COLUMNS,
        wide_columns: api::WIDE_COLUMNS,
        rules: rules::RULES,
        rules_order: 2,
    }),
    parent_policies: &[PolicyDefinition {
        kind: ClusterRolloutPolicy::KIND,
        schema: cluster_policy::openapi_schema,
        columns: cluster_policy::COLUMNS,
        wide_columns: &[],
        rules: &[],
        rules_order: 2,
    }],
    watches: &[
        Kind::Node,
        Kind::Pod,
        Kind::DaemonSet,
        Kind::ControllerRevision,
        GuardedRollout::KIND,
        NodeGate::KIND,
        ClusterRolloutPolicy::KIND,
        Kind::Namespace,
        // These tell which pods a drain evicts, and whether it may.
        Kind::PodDisruptionBudget,
        Kind::PersistentVolumeClaim,
        Kind::PersistentVolume,
        // These tell of a pod that cannot be created.
        Kind::ServiceAccount,
        Kind::PriorityClass,
        Kind::RuntimeClass,
    ],
    grants: &[
        Grant::new(GuardedRollout::KIND, &["patch"]),
        // For a ClusterRolloutPolicy's children, which name their owner.
        Grant::new(GuardedRollout::KIND, &["create", "delete"]),
        Grant::subresource(ClusterRolloutPolicy::KIND, "finalizers", &["update"]),
        Grant::new(Kind::DaemonSet, &["patch"]),
        // Under maxSurge, a patch takes an old pod from its DaemonSet. Another lifts a scheduling gate.
        Grant::new(Kind::Pod, &["delete", "patch"]),
        // A spare copy of the stable revision, where revisionHistoryLimit is below 2.
        Grant::new(Kind::ControllerRevision, &["create", "delete"]),
        // The OwnerReferencesPermissionEnforcement plugin asks for this when that copy names its owner.
        Grant::subresource(GuardedRollout::KIND, "finalizers", &["update"]),
        evictions::CORDON,
        evictions::EVICT,
    ],
    namespaced: &[NamespacedAccess {
        kind: Kind::ConfigMap,
        verbs: &["get", "create", "delete"],
        namespaces: config_map_namespaces,
    }],
    start: |cluster| Box::new(RolloutController::new(cluster)),
    start_idle: || Box::new(RolloutController::default()),
    hooks: hooks::HOOKS,
    gauges: |cluster, _| metrics::gauges(cluster),
    uninstall: uninstall::UNINSTALL,
};

/// The policy that guards this DaemonSet: the oldest that names it, and one of its own before a child.
pub fn guard_of<'a>(cluster: &'a Cluster, set: &Key) -> Option<&'a Arc<GuardedRollout>> {
    let naming = cluster.custom::<GuardedRollout>().in_namespace(&set.namespace);
    let acting = naming.filter(|policy| policy.spec.daemon_set == set.name && !is_let_go(policy));
    acting.min_by_key(|policy| (is_child(policy), policy.meta.created, &policy.meta.name))
}

/// The template of a guarded DaemonSet's stable revision, as it is stored.
pub(crate) fn stable_revision<'a>(cluster: &'a Cluster, set: &'a DaemonSet) -> Option<&'a RawTemplate> {
    let policy = guard_of(cluster, &set.meta().key())?;
    revisions::Revisions { cluster, set, policy }.template(&policy.status.stable_revision)
}

/// The failure that a guarded DaemonSet would repeat with this template.
pub(crate) fn failure_of(cluster: &Cluster, set: &DaemonSet) -> Option<api::FailedRevision> {
    let policy = guard_of(cluster, &set.meta().key())?;
    revisions::Revisions { cluster, set, policy }.failed_before(&policy.status).cloned()
}

/// The namespaces in which a guarded DaemonSet uses a ConfigMap.
fn config_map_namespaces(cluster: &Cluster) -> BTreeSet<Str> {
    let policies = cluster.custom::<GuardedRollout>().iter().filter(|policy| {
        let set = cluster.daemon_sets.get(&policy.daemon_set());
        set.is_some_and(|set| revisions::Revisions { cluster, set, policy }.uses_config_maps())
    });
    policies.map(|policy| policy.meta.namespace.clone()).collect()
}

/// Whether the first wave is drawn from `canarySelector`. An only wave is for every node.
pub fn has_canary_wave(spec: &RolloutSpec) -> bool {
    spec.waves.len() > 1
}

fn has_finalizer(policy: &GuardedRollout) -> bool {
    policy.finalizers.iter().any(|name| name == GuardedRollout::FINALIZER)
}

fn is_let_go(policy: &GuardedRollout) -> bool {
    policy.meta.deleted.is_some() && !has_finalizer(policy)
}
