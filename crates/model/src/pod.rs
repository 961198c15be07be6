//! Pods.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use crate::de::non_empty;
use crate::{
    Condition, Container, ContainerRole, Kind, Meta, NodeSelectorTerm, PodSpec, Requirements, Resize, Resources, Str,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "WirePod")]
pub struct Pod {
    pub meta: Meta,
    /// `spec.nodeName`: where the pod is bound.
    pub node_name: Option<Str>,
    /// The node that a daemon pod's affinity names. A term that says nothing else is taken out of `spec`, so that a
    /// DaemonSet's pods can share one.
    pub pinned_node: Option<Str>,
    pub spec: Arc<PodSpec>,
    /// What the scheduler reserves for it, a resize in progress included.
    pub requests: Resources,
    pub status: PodStatus,
}

string_enum! {
    /// `Unreported` is a manifest's.
    Phase {
        #[default]
        Unreported = "",
        Pending = "Pending",
        Running = "Running",
        Succeeded = "Succeeded",
        Failed = "Failed",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodStatus {
    pub phase: Phase,
    pub ready: bool,
    /// When `ready` last changed.
    pub ready_changed: Option<Timestamp>,
    pub started: Option<Timestamp>,
    /// The newest start among its running containers.
    pub last_started: Option<Timestamp>,
    pub nominated_node: Option<Str>,
    pub resize: Resize,
    /// The scheduler's refusal, or the kubelet's reason for ending the pod.
    pub failure_condition: Option<Box<Condition>>,
    /// Of a pod that is not Ready: a disruption, a sandbox that is not made, and a readiness gate that is not met.
    pub conditions: Box<[Condition]>,
    /// Only containers that have restarted or are not ready: the others are most of a cluster and tell nothing.
    pub containers: Box<[ContainerStatus]>,
}

impl PodStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerStatus {
    pub name: Str,
    pub ready: bool,
    /// Whether it runs and has passed its start-up probe.
    pub started: Option<bool>,
    pub restarts: i32,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

impl ContainerStatus {
    /// How its latest run that is over ended.
    pub fn last_termination(&self) -> Option<&Termination> {
        [&self.state, &self.last_state].into_iter().find_map(|state| match state {
            ContainerState::Terminated(termination) => Some(&**termination),
            _ => None,
        })
    }
}

/// The end of one run of a container.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Termination {
    pub reason: Str,
    pub exit_code: i32,
    /// The container's termination message, or the runtime's error if it never started.
    pub message: Str,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "WireState")]
pub enum ContainerState {
    #[default]
    Unreported,
    Waiting {
        reason: Str,
        message: Str,
    },
    Running {
        since: Option<Timestamp>,
    },
    Terminated(Box<Termination>),
}

impl Pod {
    /// A pod with one of these annotations asks not to be evicted.
    pub const DO_NOT_EVICT: [(&str, &str); 2] =
        [("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ("karpenter.sh/do-not-disrupt", "true")];
    /// With the value `false`, it keeps the cluster autoscaler from evicting a daemon's pod.
    pub const DAEMON_EVICTION: &str = "cluster-autoscaler.kubernetes.io/enable-ds-eviction";
    /// With the value `true`, it has the cluster autoscaler take any pod for a daemon's.
    pub const COUNTS_AS_DAEMON: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
    /// It names the local volumes whose loss does not stop the cluster autoscaler.
    pub const DISPOSABLE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    pub const FIRST_INSTALL_GATE: &str = "everynode.dev/first-install";
    pub const HASH_LABEL: &str = "controller-revision-hash";
    pub const GENERATION_LABEL: &str = "pod-template-generation";

    /// The node that the pod is on, or the only one that it can be bound to.
    pub fn node(&self) -> Option<&Str> {
        self.node_name.as_ref().or(self.pinned_node.as_ref())
    }

    pub fn is_terminating(&self) -> bool {
        self.meta.deleted.is_some()
    }

    /// Whether it is Ready and is not on its way out.
    pub fn is_serving(&self) -> bool {
        self.status.ready && !self.is_terminating()
    }

    /// A finished pod holds no resources, ports or quota.
    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Whether a paced first install holds it.
    pub fn is_held(&self) -> bool {
        self.spec.scheduling_gates.iter().any(|gate| gate == Self::FIRST_INSTALL_GATE)
    }

    /// Whether it is the API server's copy of a static pod.
    pub fn is_mirror(&self) -> bool {
        self.meta.annotations.get("kubernetes.io/config.mirror").is_some()
            || self.meta.controller.as_ref().is_some_and(|owner| owner.kind == Some(Kind::Node))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WirePod {
    metadata: Meta,
    spec: PodSpec,
    status: WirePodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WirePodStatus {
    phase: Phase,
    reason: Str,
    message: Str,
    conditions: Vec<Condition>,
    start_time: Option<Timestamp>,
    nominated_node_name: Str,
    init_container_statuses: Vec<WireContainerStatus>,
    container_statuses: Vec<WireContainerStatus>,
    resources: Option<Requirements>,
    allocated_resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireContainerStatus {
    name: Str,
    ready: bool,
    started: Option<bool>,
    restart_count: i32,
    state: ContainerState,
    last_state: ContainerState,
    resources: Option<Requirements>,
    allocated_resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireState {
    waiting: Option<WireDetail>,
    running: Option<WireDetail>,
    terminated: Option<WireDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireDetail {
    reason: Str,
    message: Str,
    exit_code: i32,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
}

impl From<WireState> for ContainerState {
    fn from(wire: WireState) -> Self {
        match (wire.waiting, wire.running, wire.terminated) {
            (Some(waiting), ..) => Self::Waiting { reason: waiting.reason, message: waiting.message },
            (_, Some(running), _) => Self::Running { since: running.started_at },
            (.., Some(ended)) => {
                // For a container that never ran, the runtime reports the start of 1970.
                let real = |time: Option<Timestamp>| time.filter(|time| *time > Timestamp::UNIX_EPOCH);
                Self::Terminated(Box::new(Termination {
                    reason: ended.reason,
                    exit_code: ended.exit_code,
                    message: ended.message,
                    started: real(ended.started_at),
                    finished: real(ended.finished_at),
                }))
            }
            _ => Self::Unreported,
        }
    }
}

impl WirePodStatus {
    fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    fn requests_of(&self, container: &Container) -> Resources {
        let mut statuses = self.container_statuses.iter().chain(&self.init_container_statuses);
        match statuses.find(|status| status.name == container.name && container.role != ContainerRole::Init) {
            Some(WireContainerStatus { resources: Some(actual), allocated_resources, .. }) => {
                self.resized(&container.resources, actual, allocated_resources)
            }
            _ => container.resources.requests.clone(),
        }
    }

    fn resize(&self, spec: &PodSpec) -> Resize {
        let statuses = self.container_statuses.iter().chain(&self.init_container_statuses);
        let running = statuses.filter(|status| matches!(status.state, ContainerState::Running { .. }));
        let pairs = running.filter_map(|own| Some((&spec.container(&own.name)?.resources, own.resources.as_ref())));
        Resize::of(&self.conditions, pairs)
    }

    /// Only a cluster that resizes pod-level requests reports them in the status. It reports sums for any other pod too.
    fn pod_level_requests(&self, asked: &Requirements) -> Resources {
        let Some(actual) = &self.resources else { return asked.requests.clone() };
        let resized = self.resized(asked, actual, &self.allocated_resources);
        asked.requests.iter().map(|(name, _)| (name.clone(), resized.amount(name))).collect()
    }

    /// During a resize, the largest counts of what is asked for, runs and was granted.
    fn resized(&self, asked: &Requirements, actual: &Requirements, allocated: &Resources) -> Resources {
        let is_infeasible = self.condition("PodResizePending").is_some_and(|resize| resize.reason == "Infeasible");
        let mut requests = if is_infeasible { Resources::default() } else { asked.requests.clone() };
        requests.raise_to(&actual.requests);
        requests.raise_to(allocated);
        requests
    }
}

impl From<WirePodStatus> for PodStatus {
    fn from(wire: WirePodStatus) -> Self {
        let (ready, ready_changed) = wire.condition("Ready").map_or((false, None), |c| (c.is_true(), c.since));
        let unscheduled = wire.condition("PodScheduled").filter(|condition| !condition.is_true()).cloned();
        let is_telling = |condition: &&Condition| match condition.kind.as_str() {
            "DisruptionTarget" => condition.is_true(),
            "PodReadyToStartContainers" => !condition.is_true(),
            "Ready" => condition.reason == "ReadinessGatesNotReady",
            _ => false,
        };
        let conditions = wire.conditions.iter().filter(|_| !ready).filter(is_telling).cloned().collect();
        let ended =
            non_empty(wire.reason).map(|reason| Condition { reason, message: wire.message, ..Condition::default() });
        let all = wire.init_container_statuses.iter().chain(&wire.container_statuses);
        let starts =
            all.filter_map(|status| if let ContainerState::Running { since } = status.state { since } else { None });
        let last_started = starts.max();
        let statuses = wire.init_container_statuses.into_iter().chain(wire.container_statuses);
        let containers =
            statuses.filter(|status| !status.ready || status.restart_count > 0).map(|status| ContainerStatus {
                name: status.name,
                ready: status.ready,
                started: status.started,
                restarts: status.restart_count,
                state: status.state,
                last_state: status.last_state,
            });
        Self {
            phase: wire.phase,
            ready,
            ready_changed,
            started: wire.start_time,
            last_started,
            nominated_node: non_empty(wire.nominated_node_name),
            resize: Resize::default(),
            failure_condition: ended.or(unscheduled).map(Box::new),
            conditions,
            containers: containers.collect(),
        }
    }
}

impl From<WirePod> for Pod {
    fn from(WirePod { metadata, mut spec, status }: WirePod) -> Self {
        spec.default_requests();
        let terms = spec.required_affinity.as_deref().unwrap_or_default();
        let pinned_node = terms.iter().find_map(NodeSelectorTerm::named_node).cloned();
        if pinned_node.is_some()
            && matches!(terms, [only] if only.match_expressions.is_empty() && only.match_fields.len() == 1)
        {
            spec.required_affinity = None;
        }
        let resize = status.resize(&spec);
        Self {
            meta: metadata,
            node_name: spec.node_name.take(),
            pinned_node,
            requests: spec
                .requests_given(|container| status.requests_of(container), &status.pod_level_requests(&spec.resources)),
            spec: Arc::new(spec),
            status: PodStatus { resize, ..status.into() },
        }
    }
}
