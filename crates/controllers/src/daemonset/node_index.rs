//! One DaemonSet's nodes, summed and queued in place, so that a pass costs what changed and not the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use everynode_engine::health::NotReadyReason;
use everynode_model::{Pod, Str};
use jiff::Timestamp;

/// What a node can count towards.
#[derive(Clone, Copy, Debug)]
pub(super) enum Count {
    Desired,
    Current,
    Misscheduled,
    Ready,
    Available,
    Updated,
    /// It takes from the rollout's budget, be that `maxUnavailable` or `maxSurge`.
    Disrupted,
    /// During a surge: it has an available pod, eligible or not.
    Serving,
    /// It is disrupted by a second pod that serves.
    Doubled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts([bool; 9]);

impl Counts {
    pub(super) fn has(self, count: Count) -> bool {
        self.0[count as usize]
    }

    pub(super) fn set(&mut self, count: Count, value: bool) {
        self.0[count as usize] = value;
    }
}

/// The reason for an operation, which decides when it may be done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// A pod that has finished, is a duplicate or must leave the node.
    Remove,
    /// A duplicate that serves. The other pod may be gone without our knowing yet, so this waits for the budget.
    Deduplicate,
    /// The pod that the node lacks.
    Create,
    /// A step of the rollout that puts no available pod at risk.
    Repair,
    /// A step of the rollout that takes from its budget.
    Replace,
    /// During a surge: an available old pod on a node that gets no new one.
    Retire,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct PodOperation {
    pub(super) step: Step,
    /// `None` creates a pod.
    pub(super) delete: Option<Arc<Pod>>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct NodeAssessment {
    pub(super) counts: Counts,
    pub(super) operation: Option<PodOperation>,
    /// Why it will not give its share of the budget back.
    pub(super) stuck: Option<NotReadyReason>,
    /// The revisions that the node's pods use.
    pub(super) hashes: Box<[Str]>,
    pub(super) deadline: Option<Timestamp>,
    pub(super) retry: Option<Timestamp>,
}

#[derive(Debug, Default)]
struct Queue {
    nodes: BTreeSet<Str>,
    /// The next turn goes to the node after this, so that one whose writes are refused does not starve the rest.
    last: Str,
}

#[derive(Debug, Default)]
pub(super) struct DaemonNodeIndex {
    nodes: HashMap<Str, Arc<NodeAssessment>>,
    /// The last one with nothing to do. Nearly all nodes are alike, and share it.
    usual: Arc<NodeAssessment>,
    totals: [usize; 9],
    queues: [Queue; 6],
    pods_by_hash: BTreeMap<Str, usize>,
    stuck: BTreeMap<Str, NotReadyReason>,
    deadlines: BTreeSet<(Timestamp, Str)>,
    retries: BTreeSet<(Timestamp, Str)>,
}

impl DaemonNodeIndex {
    pub(super) fn update(&mut self, node: &Str, new: NodeAssessment) {
        if let Some(old) = self.nodes.remove(node) {
            self.add_to_totals(node, &old, false);
        }
        if new != NodeAssessment::default() {
            self.add_to_totals(node, &new, true);
            let new = if new == *self.usual { self.usual.clone() } else { Arc::new(new) };
            if new.operation.is_none() {
                self.usual = new.clone();
            }
            self.nodes.insert(node.clone(), new);
        }
    }

    fn add_to_totals(&mut self, node: &Str, assessment: &NodeAssessment, add: bool) {
        let step = |total: &mut usize| *total = if add { *total + 1 } else { *total - 1 };
        self.totals
            .iter_mut()
            .zip(assessment.counts.0)
            .filter(|(_, counts)| *counts)
            .for_each(|(total, _)| step(total));
        for hash in &assessment.hashes {
            let pods = self.pods_by_hash.entry(hash.clone()).or_default();
            step(pods);
            if *pods == 0 {
                self.pods_by_hash.remove(hash);
            }
        }
        match assessment.stuck {
            Some(not_ready) if add => drop(self.stuck.insert(node.clone(), not_ready)),
            Some(_) => drop(self.stuck.remove(node)),
            None => {}
        }
        if let Some(operation) = &assessment.operation {
            toggle(&mut self.queues[operation.step as usize].nodes, node.clone(), add);
        }
        for (timers, time) in [(&mut self.deadlines, assessment.deadline), (&mut self.retries, assessment.retry)] {
            if let Some(time) = time {
                toggle(timers, (time, node.clone()), add);
            }
        }
    }

    pub(super) fn total(&self, count: Count) -> usize {
        self.totals[count as usize]
    }

    /// The nodes that lack an available pod and can be expected to get one.
    pub(super) fn recovering(&self) -> usize {
        self.total(Count::Disrupted).saturating_sub(self.total(Count::Doubled) + self.stuck.len())
    }

    pub(super) fn stuck(&self) -> &BTreeMap<Str, NotReadyReason> {
        &self.stuck
    }

    /// Whether the rollout's next step is to create a pod beside an old one.
    pub(super) fn wants_surge(&self) -> bool {
        [Step::Repair, Step::Replace]
            .into_iter()
            .filter_map(|step| self.next(step))
            .any(|(_, operation)| operation.delete.is_none())
    }

    pub(super) fn is_in_use(&self, hash: &Str) -> bool {
        self.pods_by_hash.contains_key(hash)
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &Str> {
        self.nodes.keys()
    }

    pub(super) fn has(&self, step: Step) -> bool {
        !self.queues[step as usize].nodes.is_empty()
    }

    /// The node whose turn it is, and its operation.
    pub(super) fn next(&self, step: Step) -> Option<(Str, PodOperation)> {
        let Queue { nodes, last } = &self.queues[step as usize];
        let node = nodes.range::<Str, _>((Bound::Excluded(last), Bound::Unbounded)).next().or(nodes.first())?;
        Some((node.clone(), self.nodes.get(node)?.operation.clone()?))
    }

    pub(super) fn advance_queue(&mut self, step: Step, node: &Str) {
        self.queues[step as usize].last = node.clone();
    }

    /// The nodes whose deadline or retry has come.
    pub(super) fn due(&self, now: Timestamp) -> impl Iterator<Item = &Str> {
        let timers = [&self.deadlines, &self.retries].into_iter();
        timers.flat_map(move |timers| timers.iter().take_while(move |(time, _)| *time <= now)).map(|(_, node)| node)
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|(time, _)| *time)
    }

    pub(super) fn retry(&self) -> Option<Timestamp> {
        self.retries.first().map(|(time, _)| *time)
    }
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T, add: bool) {
    if add {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}
