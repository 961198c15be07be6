//! A third daemon, which is installed, mended and deleted under a ClusterRolloutPolicy with paced installs and a window.

use std::collections::BTreeMap;

use everynode_controllers::rollout::api::{GuardedRollout, RolloutPhase};
use everynode_controllers::rollout::cluster_policy::ClusterRolloutPolicy;
use everynode_model::{Cluster, Key, Kind, Object, Pod, Str};
use jiff::Timestamp;
use serde_json::json;

use crate::scene::{
    FOREIGN_KEYS, GATE_KEY, SHELF_LIFE, START, app_of, is_bad, is_serverless, is_serving, object, seconds, workload,
};
use crate::verdict::{Invariant, Verdict};

pub(crate) const NEWCOMER: &str = "newcomer";
/// The seconds from the start in which the window is closed. The start is 09:00 in Berlin.
const CLOSED: [i64; 2] = [240, 420];

pub(crate) fn key() -> Key {
    Key::new("ops", NEWCOMER)
}

pub(crate) fn policy() -> Object {
    let template = json!({
        "firstInstall": "Paced", "waves": [1, "50%", "100%"], "maxUnavailable": 2, "soak": "1m", "readyTimeout": "1m",
        "windows": [{"from": "09:07", "to": "09:04", "timeZone": "Europe/Berlin"}],
    });
    let spec = json!({"selector": {"matchLabels": {"app": NEWCOMER}}, "template": template});
    object(ClusterRolloutPolicy::KIND, "", "new", json!({"spec": spec}))
}

/// The NodeGate requires a good version, so a node would stay closed if its pod stayed held.
pub(crate) fn daemon(tag: &str) -> Object {
    let gate = tag.starts_with("good").then_some(GATE_KEY);
    let tolerated = ["CriticalAddonsOnly", FOREIGN_KEYS[0], FOREIGN_KEYS[1]].into_iter().chain(gate);
    let tolerations = Vec::from_iter(tolerated.map(|key| json!({"key": key, "operator": "Exists"})));
    let mut json = workload(NEWCOMER, tag, json!({"containers": [{}], "tolerations": tolerations}));
    json["metadata"]["labels"] = json!({"app": NEWCOMER});
    object(Kind::DaemonSet, "ops", NEWCOMER, json)
}

/// What the observer knows of the present installation.
#[derive(Default)]
pub(crate) struct Install {
    pub(crate) began: Timestamp,
    /// A pod was created while the webhook was down, and then nothing is promised.
    pub(crate) is_unguarded: bool,
    /// When a bad version was first bound to each node.
    reached: BTreeMap<Str, Timestamp>,
}

impl Install {
    pub(crate) fn new(began: Timestamp) -> Self {
        Self { began, ..Self::default() }
    }

    /// `is_by_a_wave` is whether the GuardedRollout made this change, in a write that it still awaited.
    pub(crate) fn pod_changed(
        &mut self,
        [old, new]: [&Pod; 2],
        is_by_a_wave: bool,
        is_sound: impl Fn(&Str, Timestamp) -> bool,
        verdict: &mut Verdict,
    ) {
        if !old.spec.scheduling_gates.is_empty() && new.spec.scheduling_gates.is_empty() {
            verdict.saw(if is_by_a_wave { "a wave lifts a gate" } else { "a gate is lifted out of turn" });
            let closed = START + seconds(CLOSED[0] + SHELF_LIFE + 1)..START + seconds(CLOSED[1]);
            if is_by_a_wave && closed.contains(&verdict.now) {
                verdict.breach(Invariant::Windows, format!("{} was released outside the window", new.meta.name));
            }
        }
        let image = &new.spec.containers[0].image;
        if is_bad(image) && old.node_name.is_none() && !self.is_unguarded {
            new.node_name.iter().for_each(|node| _ = self.reached.entry(node.clone()).or_insert(verdict.now));
            if self.reached.iter().filter(|(node, time)| is_sound(node, **time)).count() > 1 {
                verdict.breach(Invariant::FirstInstall, format!("{image} reached {:?}", self.reached.keys()));
            }
        }
    }
}

pub(crate) fn rolled(old: &GuardedRollout, new: &GuardedRollout, verdict: &mut Verdict) {
    let (old, new) = (&old.status, &new.status);
    let reason = new.condition("Ready").map(|ready| ready.reason.as_str());
    match new.phase {
        RolloutPhase::Halted if new.first_install && old.phase != new.phase => verdict.saw("a paced install is halted"),
        RolloutPhase::Stable if old.first_install => verdict.saw("a paced install ends"),
        _ if reason == Some("OutsideWindow") => verdict.saw("a rollout waits for its window"),
        _ => {}
    }
}

/// The first thing that is not as it should be, after the last version, which is good, has been applied.
pub(crate) fn check(cluster: &Cluster) -> Result<(), String> {
    let (set, child) = (cluster.daemon_sets.get(&key()), cluster.custom::<GuardedRollout>().get(&key()));
    let parent = &cluster.custom::<ClusterRolloutPolicy>().iter().next().unwrap().status;
    if set.is_some() != child.is_some() || parent.managed != u32::from(set.is_some()) {
        return Err(format!("the newcomer has the GuardedRollout {child:?}, whose parent says {parent:?}"));
    }
    // The last faults can still fail it.
    let Some((set, child)) = set.zip(child).filter(|(_, child)| !child.status.phase.has_failed()) else {
        return Ok(());
    };
    let image = &set.template().spec.containers[0].image;
    let is_right = |pod: &Pod| app_of(pod) == NEWCOMER && is_serving(pod) && pod.spec.containers[0].image == *image;
    let mut nodes = cluster.nodes.iter().filter(|node| !is_serverless(node));
    let is_everywhere = nodes.all(|node| cluster.pods_for_node(node.name()).iter().any(|pod| is_right(pod)));
    match is_everywhere && child.status.phase == RolloutPhase::Stable {
        true => Ok(()),
        false => Err(format!("{image} is not stable on every node: {:?}", child.status)),
    }
}
