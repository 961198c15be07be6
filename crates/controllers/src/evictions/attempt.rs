//! One policy's next step on one node: whether an attempt may begin, what it evicts, and when it has failed.

use std::collections::HashSet;
use std::sync::Arc;

use everynode_control::backoff::later;
use everynode_control::{Action, Target, Write, WriteState, earliest};
use everynode_engine::eviction::{BudgetTally, blocker, budgets_of, tolerates_cordon};
use everynode_model::{Cluster, Key, Kind, Node, Pod, Str};
use everynode_report::text::{agree, list};
use jiff::{SignedDuration, Timestamp};

use super::evictor::Evictor;
use super::need::Need;
use super::record::{EvictionRecord, pod_digest, policy_id};

/// So many attempts for one goal may evict pods from a node.
const MOST_ATTEMPTS: u32 = 3;
/// How often an attempt takes in pods that were bound just before the cordon.
const MOST_ADDITIONS: u32 = 2;
/// The scheduler may bind a pod that it had placed before it saw the cordon.
const SETTLING: SignedDuration = SignedDuration::from_secs(2);
/// What the caller does with a clear node must arrive while the cordon lasts.
const LAST_CALL: SignedDuration = SignedDuration::from_mins(1);
/// Room on other nodes comes and goes without a change that we follow.
const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(15);

pub(crate) struct Task<'a> {
    pub(crate) policy: &'a Target,
    pub(crate) goal: Str,
    /// As in `to make room for ops/agent`.
    pub(crate) purpose: String,
    /// How long the pods may take to leave.
    pub(crate) timeout: SignedDuration,
    /// How much longer the cordon may last.
    pub(crate) hold: SignedDuration,
    /// The wait before the second attempt. Each later one is four times as long.
    pub(crate) pause: SignedDuration,
}

/// The words are a clause about the node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Clearance {
    /// The node is cordoned, and the pods have gone.
    Clear,
    Waiting(String),
    /// No attempt is under way, and none can begin now.
    Blocked(String),
}

/// The pods that are still there, and what holds the first that is held.
fn holding_up(cluster: &Cluster, need: &Need, now: Timestamp) -> Option<String> {
    let held =
        need.evict.iter().find_map(|pod| Some(format!("pod {} {}", pod.meta.key(), blocker(cluster, pod, now)?)));
    held.or_else(|| {
        let (pods, count) = (list(need.leaving.iter().map(|pod| pod.meta.key()), 3), need.leaving.len());
        (count > 0).then(|| format!("{} {pods} {} terminating", agree(count, "pod", "pods"), agree(count, "is", "are")))
    })
}

/// A pod without a node that keeps spent the budget of one that has yet to go.
fn pending_replacement<'a>(cluster: &'a Cluster, need: &Need) -> Option<&'a Arc<Pod>> {
    let held = need.evict.iter().filter(|pod| BudgetTally::default().check(cluster, pod).is_err());
    let mut budgets = Vec::from_iter(held.flat_map(|pod| budgets_of(cluster, pod)));
    budgets.dedup_by_key(|budget| budget.meta.key());
    budgets.into_iter().find_map(|budget| {
        let selector = budget.selector.as_ref()?;
        cluster.pods.in_namespace(&budget.meta.namespace).find(|pod| {
            pod.node_name.is_none() && !pod.is_terminating() && !pod.is_finished() && selector.matches(&pod.meta.labels)
        })
    })
}

fn with_replacement(words: String, pending: Option<&Arc<Pod>>) -> String {
    match pending {
        Some(pod) => format!("replacement pod {} is Pending and finds no other node, and {words}", pod.meta.key()),
        None => words,
    }
}

/// Whether the last attempt failed on a Pending replacement, and nothing shows that the next would find it a node.
fn is_futile(cluster: &Cluster, node: &Node, need: &Need, last: &EvictionRecord) -> bool {
    let Some((namespace, name)) = last.pending.clone() else { return false };
    let bound_to = cluster.pods.get(&Key::new(namespace, name)).and_then(|pod| pod.node_name.as_ref());
    let mut budgets = BudgetTally::default();
    bound_to.is_none_or(|other| other == node.name())
        && !need.evict.iter().all(|pod| budgets.spend(cluster, pod).is_ok())
        && !cluster.nodes.iter().any(|other| other.meta.created > Some(last.since) && !other.is_down())
}

/// Whether one of the attempt's pods has been evicted.
fn has_begun(cluster: &Cluster, node: &str, record: &EvictionRecord) -> bool {
    let live = cluster.pods_for_node(node).iter().filter(|pod| !pod.is_terminating());
    let live: HashSet<Str> = live.map(|pod| pod_digest(pod)).collect();
    record.pods.iter().any(|pod| !live.contains(pod))
}

impl Evictor {
    /// Call it in each pass for as long as the node is wanted, and then [`end`](Self::end) or [`forget`](Self::forget).
    pub(crate) fn clear(
        &mut self,
        cluster: &Cluster,
        task: &Task<'_>,
        node: &Arc<Node>,
        need: &Need,
        now: Timestamp,
    ) -> Clearance {
        let record = EvictionRecord::of(node, task.policy);
        if record.is_some() && !self.records.contains_key(node.name()) {
            self.note(node.name(), Some(node));
        }
        let clearance = match record {
            Some(record) if record.is_active() && record.goal == task.goal => {
                self.carry_on(cluster, task, node, need, &record, now)
            }
            record => self.begin(cluster, task, node, need, record.unwrap_or_default(), now),
        };
        if clearance != Clearance::Clear {
            self.pass.retry = earliest(self.pass.retry, Some(later(now, LOOK_AGAIN)));
        }
        clearance
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.pass.deadline = earliest(self.pass.deadline, Some(time));
    }

    fn is_written(&self, node: &Str, now: Timestamp) -> bool {
        self.expectations.write_state(Kind::Node, &Key::new("", node.clone()), now) != WriteState::Writable
    }

    /// The other nodes on which room is being made.
    fn making_room<'a>(&'a self, own: &'a Str) -> impl Iterator<Item = (&'a Str, &'a EvictionRecord)> {
        let all = self.records.iter().flat_map(|(node, records)| records.iter().map(move |record| (node, record)));
        all.filter(move |(node, record)| *node != own && record.is_active() && record.makes_room)
    }

    /// The node whose turn it is to have room made, if it is another.
    pub(crate) fn room_elsewhere(&self, own: &Str, now: Timestamp) -> Option<Str> {
        let starting = self.starting.as_ref().filter(|node| *node != own && self.is_written(node, now));
        starting.or_else(|| self.making_room(own).map(|(node, _)| node).next()).cloned()
    }

    fn begin(
        &mut self,
        cluster: &Cluster,
        task: &Task<'_>,
        node: &Arc<Node>,
        need: &Need,
        last: EvictionRecord,
        now: Timestamp,
    ) -> Clearance {
        let (name, policy) = (node.name(), policy_id(task.policy));
        let attempts = if last.goal == task.goal { last.attempts } else { 0 };
        let pause_ends = later(last.since, task.pause.saturating_mul(4_i32.pow(attempts.clamp(1, 5) - 1)));
        let why = if last.blocker.is_empty() { "the room was taken again" } else { &last.blocker };
        let blocked = match need.blocker.clone() {
            Some(blocker) => Some(blocker),
            None if attempts == 0 => None,
            None if attempts >= MOST_ATTEMPTS && !need.evict.is_empty() => Some(format!(
                "{attempts} attempts have failed, the last because {why}; no more is made until the policy or the \
                 DaemonSet changes"
            )),
            None if is_futile(cluster, node, need, &last) => Some(format!(
                "the last attempt failed because {why}; no more is made until a node is added, the budget lets all \
                 its pods go at once, or the policy or the DaemonSet changes"
            )),
            // An attempt that would end like the last one would only move the other pods again.
            None if let Some(held) = holding_up(cluster, need, now) => {
                Some(with_replacement(held, pending_replacement(cluster, need)))
            }
            None if now < pause_ends => {
                self.wake_at(pause_ends);
                Some(format!("the last attempt failed because {why}, and the next is at {pause_ends:.0}"))
            }
            None => None,
        };
        if let Some(words) = blocked {
            self.end(cluster, task.policy, name, &words, now);
            return Clearance::Blocked(words);
        }
        if let Some(other) = EvictionRecord::all(node).find(|other| other.is_active() && other.policy != policy) {
            return Clearance::Waiting(format!("{} has it first", other.policy));
        }
        if let Some(other) = self.room_elsewhere(name, now).filter(|_| need.makes_room) {
            return Clearance::Waiting(format!("room is made on {other} first"));
        }
        let record = EvictionRecord {
            policy,
            goal: task.goal.clone(),
            attempts: attempts.saturating_add(1),
            since: now,
            expires: Some(later(later(later(now, task.timeout), task.hold), LAST_CALL)),
            pods: need.evict.iter().map(|pod| pod_digest(pod)).collect(),
            makes_room: need.makes_room,
            ..EvictionRecord::default()
        };
        self.patch(cluster, record.beginning(node, task.policy, &task.purpose), now);
        if need.makes_room {
            self.starting = Some(name.clone());
        }
        match self.refusals.get(name) {
            Some((_, words)) => Clearance::Blocked(format!("the API server refuses to cordon it: {words}")),
            None => Clearance::Waiting("it is being cordoned".into()),
        }
    }

    fn carry_on(
        &mut self,
        cluster: &Cluster,
        task: &Task<'_>,
        node: &Arc<Node>,
        need: &Need,
        record: &EvictionRecord,
        now: Timestamp,
    ) -> Clearance {
        let name = node.name();
        // The write that is under way may be the one that lifts the cordon.
        if !node.cordoned || self.is_written(name, now) {
            self.pass.retry = earliest(self.pass.retry, Some(later(now, SETTLING)));
            return Clearance::Waiting("its cordon is changing".into());
        }
        let settled = later(*self.seen.entry(name.clone()).or_insert(now), SETTLING);
        let is_expiring = record.expires.is_some_and(|end| end <= later(now, LAST_CALL));
        if need.is_empty() && !is_expiring {
            if settled <= now {
                return Clearance::Clear;
            }
            self.wake_at(settled);
            return Clearance::Waiting("it has just been cordoned".into());
        }

        let refused = self.refusals.get(name).filter(|(key, _)| need.evict.iter().any(|pod| pod.meta.key() == *key));
        let refused = refused.map(|(pod, words)| format!("the API server refuses to evict pod {pod}: {words}"));
        let held = need.evict.iter().any(|pod| blocker(cluster, pod, now).is_some());
        let words = need.blocker.clone().or(refused.filter(|_| !held)).or_else(|| holding_up(cluster, need, now));
        let words = words.unwrap_or_else(|| match need.evict.len() {
            0 => "the daemon's pod did not start in time".into(),
            _ => format!("the eviction of {} is outstanding", list(need.evict.iter().map(|pod| pod.meta.key()), 3)),
        });
        let pending = pending_replacement(cluster, need);
        let words = with_replacement(words, pending);
        let newcomers = Vec::from_iter(need.evict.iter().filter(|pod| !record.lists(pod)));
        let returning = newcomers.iter().find(|pod| record.additions >= MOST_ADDITIONS || tolerates_cordon(&pod.spec));
        let is_begun = has_begun(cluster, name, record) || !need.leaving.is_empty();
        let end = later(record.since, task.timeout);
        let failure = match returning {
            Some(pod) => Some(format!("pod {} came to the node in spite of the cordon", pod.meta.key())),
            None => (end <= now || is_expiring || (need.blocker.is_some() && !is_begun)).then(|| words.clone()),
        };
        if let Some(words) = failure {
            let pending = pending.filter(|_| is_begun).map(|pod| (pod.meta.namespace.clone(), pod.meta.name.clone()));
            self.patch(cluster, EvictionRecord { pending, ..record.clone() }.ending(node, &words, now), now);
            return Clearance::Waiting(words);
        }
        self.wake_at(end);
        if need.blocker.is_some() {
            return Clearance::Waiting(words);
        }
        // Two controllers can begin at the same moment.
        let goes_first = |(other, theirs): &(&Str, &EvictionRecord)| {
            has_begun(cluster, other, theirs) || (theirs.since, *other) < (record.since, name)
        };
        let may_yield = need.makes_room && !(is_begun && record.makes_room);
        if let Some((other, _)) = self.making_room(name).filter(|_| may_yield).find(goes_first) {
            return Clearance::Waiting(format!("room is made on {other} first"));
        }
        if !newcomers.is_empty() {
            let mut record = record.clone();
            record.pods.extend(newcomers.iter().map(|pod| pod_digest(pod)));
            (record.additions, record.makes_room) = (record.additions + 1, record.makes_room || need.makes_room);
            self.patch(cluster, record.storing(node), now);
            return Clearance::Waiting(words);
        }
        // A later eviction could overtake one that is under way, and take the last of the budget for a pod that has
        // nowhere to go.
        if need.leaving.iter().any(|pod| !pod.is_terminating()) {
            return Clearance::Waiting(words);
        }
        self.purposes.insert(name.clone(), (task.policy.clone(), task.purpose.clone()));
        let mut budgets = BudgetTally::default();
        for pod in &need.evict {
            if blocker(cluster, pod, now).is_none() && budgets.spend(cluster, pod).is_ok() {
                let write = Write::Evict(Target::of(Kind::Pod, &pod.meta));
                self.send(cluster, Action { subject: Target::of(Kind::Node, &node.meta), write }, now);
            }
        }
        Clearance::Waiting(words)
    }
}
