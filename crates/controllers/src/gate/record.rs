//! What a gate remembers of a node. It lives in an annotation of the Node, and changes in the same write as the taint.
//!
//! This is stored data: a later version must read it. It names no taint, since a kubelet may edit its own Node's
//! annotations and must not be able to have any taint lifted by that.

use everynode_control::backoff::after;
use everynode_model::{Cluster, Node, Pod, Str};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::api::NodeGate;

/// Seconds after a reboot in which a kubelet corrects its pods' statuses. A status that has not changed by then was
/// this boot's after all.
const STATUS_CORRECTION_TIMEOUT: i64 = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Phase {
    Open,
    /// Closed since it joined.
    Joining,
    Rebooted,
    /// Closed by a Continuous gate.
    Failing,
    /// Opened by the timeout, with requirements unmet.
    TimedOut,
}

impl Phase {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Joining | Self::Rebooted | Self::Failing)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(super) struct Record {
    /// The gate's UID. A record that an earlier gate of this name left behind means nothing.
    pub(super) gate: Str,
    pub(super) phase: Phase,
    pub(super) since: Timestamp,
    #[serde(default, skip_serializing_if = "Str::is_empty")]
    pub(super) boot: Str,
    /// The timeout has passed, and has been reported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) overdue: bool,
    /// The Ready statuses that it opened on. After a reboot, these are the previous boot's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) ready: Vec<Str>,
    /// Those that have come since, as by a rollout. A controller that was down at a reboot has no other way to know them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) later: Vec<Str>,
    /// Ready statuses that are known to be from an earlier boot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) stale: Vec<Str>,
    /// Others that were there when we saw the reboot. Nodes and pods come by separate watches, so they can be new.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) doubted: Vec<Str>,
}

pub(super) fn annotation(gate: &str) -> Str {
    format!("{}{gate}", NodeGate::RECORD_PREFIX).into()
}

pub(super) fn is_serving(pod: &Pod) -> bool {
    pod.is_serving() && pod.node_name.is_some() && !pod.is_finished()
}

/// Tells one Ready status of a pod from any other, without comparing the node's clock with ours.
pub(super) fn fingerprint(pod: &Pod) -> Str {
    let restarts: i64 = pod.status.containers.iter().map(|status| i64::from(status.restarts)).sum();
    let [ready, started] =
        [pod.status.ready_changed, pod.status.last_started].map(|time| time.map_or(0, Timestamp::as_second));
    let text = format!("{} {ready} {started} {restarts}", pod.meta.uid.as_ref().unwrap_or(&pod.meta.name));
    let fnv = text.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{fnv:08x}").into()
}

impl Record {
    pub(super) fn new(gate: &NodeGate, node: &Node, phase: Phase, since: Timestamp) -> Self {
        Self {
            gate: gate.meta.uid.clone().unwrap_or_default(),
            phase,
            since: Timestamp::from_second(since.as_second()).unwrap_or(since),
            boot: node.boot_id.clone().unwrap_or_default(),
            overdue: false,
            ready: Vec::new(),
            later: Vec::new(),
            stale: Vec::new(),
            doubted: Vec::new(),
        }
    }

    pub(super) fn of(gate: &NodeGate, node: &Node) -> Option<Self> {
        let record: Self = serde_json::from_str(node.meta.annotations.get(&annotation(&gate.meta.name))?).ok()?;
        (record.gate == gate.meta.uid.as_deref().unwrap_or_default()).then_some(record)
    }

    pub(super) fn to_json(&self) -> Str {
        serde_json::to_string(self).unwrap_or_default().into()
    }

    /// The record once a reboot, if there has been one, is taken in. `ready_at_reboot` are the Ready statuses that the node's
    /// daemons had when its boot ID changed.
    pub(super) fn in_this_boot(self, gate: &NodeGate, node: &Node, ready_at_reboot: &[Str], now: Timestamp) -> Self {
        let Some(boot) = node.boot_id.clone().filter(|boot| *boot != self.boot) else { return self };
        if self.boot.is_empty() {
            return Self { boot, ..self };
        }
        let stale = [self.ready, self.stale].concat();
        let mut doubted = [ready_at_reboot, &self.later].concat();
        doubted.retain(|status| !stale.contains(status));
        doubted.sort();
        doubted.dedup();
        let phase = if self.phase == Phase::Joining { Phase::Joining } else { Phase::Rebooted };
        Self { stale, doubted, ..Self::new(gate, node, phase, now) }
    }

    /// Takes in the Ready statuses that an open node has now. One that is merely gone is not worth a write.
    pub(super) fn note(&mut self, mut serving: Vec<Str>) {
        serving.retain(|status| !self.ready.contains(status));
        if serving.iter().any(|status| !self.later.contains(status)) {
            self.later = serving;
        }
    }

    /// A machine that takes another's name inherits its pods, which read Ready until its kubelet corrects them.
    pub(super) fn doubting_inherited(self, cluster: &Cluster, node: &Node, now: Timestamp) -> Self {
        let Some(joined) = node.meta.created.filter(|joined| now < after(*joined, STATUS_CORRECTION_TIMEOUT)) else {
            return self;
        };
        let pods = cluster.pods_for_node(node.name()).iter().filter(|pod| is_serving(pod));
        let inherited = pods.filter(|pod| pod.meta.created.is_some_and(|created| created < joined));
        Self { doubted: inherited.map(|pod| fingerprint(pod)).collect(), ..self }
    }

    pub(super) fn doubt_ends(&self) -> Option<Timestamp> {
        (!self.doubted.is_empty()).then(|| after(self.since, STATUS_CORRECTION_TIMEOUT))
    }

    pub(super) fn is_from_last_boot(&self, pod: &Pod, now: Timestamp) -> bool {
        let doubted = self.doubt_ends().filter(|end| now < *end).into_iter().flat_map(|_| &self.doubted);
        let mut suspects = self.stale.iter().chain(doubted).peekable();
        suspects.peek().is_some() && {
            let own = fingerprint(pod);
            suspects.any(|suspect| *suspect == own)
        }
    }
}
