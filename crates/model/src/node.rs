//! Nodes.

use std::net::Ipv4Addr;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::de::non_empty;
use crate::{Assumed, DecodeError, Meta, Resources, Str, Taint, parse, share};

const RESTART_ALL_FEATURE: &str = "RestartAllContainersOnContainerExits";

/// A condition of a node, a pod or a workload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: Str,
    pub status: Str,
    pub reason: Str,
    pub message: Str,
    #[serde(rename = "lastTransitionTime")]
    pub since: Option<Timestamp>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "WireNode")]
pub struct Node {
    pub meta: Meta,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    /// Our mark is on it, but `managedFields` show that somebody has set the cordon since.
    pub has_foreign_cordon: bool,
    /// Empty for a hand-written node without a status.
    pub allocatable: Resources,
    pub conditions: Vec<Condition>,
    pub internal_ipv4: Option<Ipv4Addr>,
    pub boot_id: Option<Str>,
    pub software: NodeSoftware,
    /// Its kubelet declares that it can carry out the restart rule `RestartAllContainers`.
    pub can_restart_all_containers: bool,
    /// Set if it does not exist, and stands for the nodes that a pool will have.
    pub assumed: Option<Arc<Assumed>>,
}

/// What the kubelet reports that the machine runs. What it does not report is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeSoftware {
    pub kernel: Str,
    pub os_image: Str,
    pub runtime: Str,
    pub kubelet: Str,
}

impl Node {
    /// It names the policy for which we cordoned the node, and is written together with the cordon.
    pub const CORDONED_BY: &str = "everynode.dev/cordoned-by";
    /// The field manager of that write.
    pub const CORDON_MANAGER: &str = "everynode";

    pub(crate) fn decode(json: &[u8]) -> Result<Self, DecodeError> {
        let mut node: Self = parse(json)?;
        if node.has_our_cordon() {
            let object: Value = parse(json)?;
            let sets_it = |entry: &&Value| entry["fieldsV1"]["f:spec"]["f:unschedulable"].is_object();
            let mut setters = object["metadata"]["managedFields"].as_array().into_iter().flatten().filter(sets_it);
            node.has_foreign_cordon = setters.any(|entry| entry["manager"] != Self::CORDON_MANAGER);
        }
        Ok(node)
    }

    /// Nodes mostly have the same label keys, software and words in their conditions.
    pub(crate) fn share_memory(&mut self, other: &Self) {
        self.meta.labels = self.meta.labels.sharing(&other.meta.labels);
        share(&mut self.allocatable, &other.allocatable);
        share(&mut self.software, &other.software);
        self.conditions.shrink_to_fit();
        for (own, other) in self.conditions.iter_mut().zip(&other.conditions) {
            share(&mut own.reason, &other.reason);
            share(&mut own.message, &other.message);
        }
    }

    /// Whether it is cordoned, and by us. No other cordon is ours to lift.
    pub fn has_our_cordon(&self) -> bool {
        self.cordoned && !self.has_foreign_cordon && self.meta.annotations.get(Self::CORDONED_BY).is_some()
    }

    pub fn name(&self) -> &Str {
        &self.meta.name
    }

    pub fn is_assumed(&self) -> bool {
        self.assumed.is_some()
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    /// A node that does not report Ready at all counts as up, unless a taint says otherwise.
    pub fn is_down(&self) -> bool {
        match self.condition("Ready") {
            Some(ready) => !ready.is_true(),
            None => self.taints.iter().any(Taint::marks_node_down),
        }
    }

    /// Whether it is not Ready for lack of a pod network, as every new node is until its CNI runs. Its kubelet then
    /// still runs pods on the host's network, and reports on them.
    pub fn lacks_only_its_network(&self) -> bool {
        // The kubelet lists all that is wrong. After these, what it says of its pods is stale.
        const WORSE: [&str; 5] =
            ["PLEG is not", "runtime is down", "RuntimeReady=false", "status check may not", "node is shutting down"];
        self.condition("Ready").is_some_and(|Condition { status, message, .. }| {
            status == "False"
                && ["NetworkReady=false", "NetworkPluginNotReady"].iter().any(|words| message.contains(words))
                && !WORSE.iter().any(|words| message.contains(words))
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireNode {
    metadata: Meta,
    spec: WireNodeSpec,
    status: WireNodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireNodeSpec {
    taints: Vec<Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireNodeStatus {
    allocatable: Resources,
    capacity: Resources,
    conditions: Vec<Condition>,
    addresses: Vec<WireAddress>,
    node_info: WireInfo,
    declared_features: Vec<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireAddress {
    #[serde(rename = "type")]
    kind: Str,
    address: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireInfo {
    #[serde(rename = "bootID")]
    boot_id: Str,
    kernel_version: Str,
    os_image: Str,
    container_runtime_version: Str,
    kubelet_version: Str,
}

impl From<WireNode> for Node {
    fn from(WireNode { metadata, spec, status }: WireNode) -> Self {
        Self {
            meta: metadata,
            taints: spec.taints,
            cordoned: spec.unschedulable,
            has_foreign_cordon: false,
            allocatable: if status.allocatable.is_empty() { status.capacity } else { status.allocatable },
            conditions: status.conditions,
            internal_ipv4: (status.addresses.iter().filter(|found| found.kind == "InternalIP"))
                .find_map(|found| found.address.parse().ok()),
            boot_id: non_empty(status.node_info.boot_id),
            software: NodeSoftware {
                kernel: status.node_info.kernel_version,
                os_image: status.node_info.os_image,
                runtime: status.node_info.container_runtime_version,
                kubelet: status.node_info.kubelet_version,
            },
            can_restart_all_containers: status.declared_features.iter().any(|name| name == RESTART_ALL_FEATURE),
            assumed: None,
        }
    }
}
