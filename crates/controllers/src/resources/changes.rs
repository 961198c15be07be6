//! Which pods are changed next, within the DaemonSet's budget.
//!
//! A pod is written only once the stored status lists it, so a new leader knows of every change, and can tell a
//! replacement that came without its size.

use std::collections::BTreeMap;

use everynode_control::backoff::{after, later};
use everynode_control::earliest;
use everynode_model::{Pod, Str};
use jiff::{SignedDuration, Timestamp};

use super::api::{PodSizeChange, ResourcesStatus};
use super::pod_size::{NodeSize, PodSize};
use super::sizing::SIZED_BY;

/// A status holds no row for each node.
const MOST_AT_ONCE: usize = 50;
/// After this many replacements without their size, none is tried until a new pod has it.
pub(super) const MOST_MISSES: u32 = 4;
const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct ChangePlanner<'a> {
    pub(super) nodes: &'a BTreeMap<Str, NodeSize>,
    /// How many nodes may be without an available pod, or have one that is being changed.
    pub(super) budget: usize,
    pub(super) min_ready_seconds: i32,
    pub(super) may_replace: bool,
    /// Whether Kubernetes replaces outdated pods by itself, and so spends the budget while there are any.
    pub(super) is_rolling_update: bool,
    /// Whether a write to the pod may have been made that the cache does not show.
    pub(super) is_written: &'a dyn Fn(&Pod) -> bool,
    pub(super) now: Timestamp,
}

#[derive(Debug, Default)]
pub(super) struct ChangePlan {
    /// The nodes that have held a part of the budget for too long, if they hold all of it.
    pub(super) stuck: Vec<Str>,
    pub(super) deadline: Option<Timestamp>,
}

/// Until when no pod is replaced, after a replacement that came without its size.
pub(super) fn paused_until(status: &ResourcesStatus) -> Option<Timestamp> {
    let missed = status.missed_at.filter(|_| status.misses > 0)?;
    Some(if status.misses < MOST_MISSES { after(missed, 30 << status.misses) } else { Timestamp::MAX })
}

/// A taint can hide a node for a moment. Its resize may be on its way, and counts again when the node is back.
fn awaits_node_until(change: &PodSizeChange) -> Option<Timestamp> {
    change.in_place.then(|| after(change.since, 60))
}

impl ChangePlanner<'_> {
    fn is_available(&self, node: &NodeSize) -> bool {
        node.available_from.is_some_and(|time| time <= self.now)
    }

    /// Takes the changes that have ended, or have not begun, off the status. Returns the latter.
    pub(super) fn review(&self, status: &mut ResourcesStatus) -> Vec<PodSizeChange> {
        let is_proof = |node: &NodeSize| {
            let pod = node.pod.as_ref().filter(|pod| pod.meta.annotations.get(SIZED_BY).is_some());
            node.size == PodSize::Sized && pod.is_some_and(|pod| pod.meta.created > status.missed_at)
        };
        if status.misses > 0 && self.nodes.values().any(is_proof) {
            (status.misses, status.missed_at) = (0, None);
        }
        let mut unstarted = Vec::new();
        for mut change in std::mem::take(&mut status.changing) {
            let Some(node) = self.nodes.get(&change.node) else {
                status.changing.extend((awaits_node_until(&change) > Some(self.now)).then_some(change));
                continue;
            };
            let own = node.pod.as_ref().filter(|pod| pod.meta.uid.as_ref() == Some(&change.uid));
            // After a change of the formula, the pod no longer shows whether it got the earlier size.
            if change.in_place && matches!(node.size, PodSize::Replaceable(_) | PodSize::Waiting(..)) {
                change.resized_at = change.resized_at.or(own.filter(|pod| !(self.is_written)(pod)).map(|_| self.now));
            }
            let goes_on = match (&node.size, own) {
                // A second pod may come and go beside one that was resized, even before the cache shows that.
                (PodSize::Between, _) => {
                    !change.in_place || self.proven_from(&change).or(awaits_node_until(&change)) > Some(self.now)
                }
                (PodSize::Resizable(_) | PodSize::Replaceable(_) | PodSize::Waiting(..), None) if !change.in_place => {
                    (status.misses, status.missed_at) = (status.misses + 1, Some(self.now));
                    false
                }
                (_, None) => false,
                (_, Some(pod)) if (self.is_written)(pod) => true,
                (PodSize::Resizing, _) => true,
                (PodSize::Outdated, _) => !change.in_place,
                (PodSize::Sized, _) => {
                    change.resized_at.get_or_insert(self.now);
                    self.proven_from(&change) > Some(self.now)
                }
                (PodSize::Resizable(_) | PodSize::Replaceable(_) | PodSize::Waiting(..), _)
                    if self.proven_from(&change) > Some(self.now) =>
                {
                    true
                }
                (PodSize::Waiting(..), _) => false,
                (PodSize::Resizable(_) | PodSize::Replaceable(_), _) => {
                    unstarted.push(change);
                    continue;
                }
            };
            status.changing.extend(goes_on.then_some(change));
        }
        unstarted
    }

    /// A resized pod stays Ready, and still has to last as long as a new one would.
    fn proven_from(&self, change: &PodSizeChange) -> Option<Timestamp> {
        Some(after(change.resized_at?, self.min_ready_seconds.into()))
    }

    /// Adds the next changes to the status. Those that were chosen before come first.
    pub(super) fn choose(&self, status: &mut ResourcesStatus, unstarted: &[PodSizeChange]) -> ChangePlan {
        let changing = BTreeMap::from_iter(status.changing.iter().map(|change| (change.node.clone(), change.since)));
        let mut plan = ChangePlan::default();
        let mut wake_at =
            |time: Timestamp| plan.deadline = earliest(plan.deadline, Some(time).filter(|time| *time > self.now));
        status.changing.iter().filter_map(|change| self.proven_from(change)).for_each(&mut wake_at);
        let hidden = status.changing.iter().filter(|change| !self.nodes.contains_key(&change.node));
        hidden.filter_map(awaits_node_until).for_each(&mut wake_at);
        let (mut busy, mut candidates, mut is_rolling) = (Vec::new(), Vec::new(), false);
        for (name, node) in self.nodes {
            let since = changing.get(name).copied();
            if since.is_some() || !self.is_available(node) || node.size == PodSize::Resizing {
                let unready_since = node.pod.as_ref().and_then(|pod| pod.status.ready_changed.or(pod.meta.created));
                busy.push((name, node, since.or(unready_since.filter(|_| node.available_from.is_none()))));
            }
            is_rolling |= self.is_rolling_update && node.size == PodSize::Outdated && since.is_none();
            let in_place = matches!(node.size, PodSize::Resizable(_));
            let is_wrong = in_place || (self.may_replace && matches!(node.size, PodSize::Replaceable(_)));
            if let Some(pod) = node.pod.as_ref().filter(|_| is_wrong && since.is_none()) {
                let uid = pod.meta.uid.clone().unwrap_or_default();
                let earlier = unstarted.iter().find(|change| change.uid == uid && change.in_place == in_place);
                // Those that shrink go first, and leave their quota to those that grow.
                candidates.push(((earlier.is_none(), node.grows), name, node, uid, in_place, earlier));
            }
        }
        candidates.sort_by_key(|candidate| candidate.0);
        let mut left = if is_rolling { 0 } else { self.budget.saturating_sub(busy.len()) };
        let mut is_waiting = false;
        for (_, name, node, uid, in_place, earlier) in candidates {
            // A pod that does not serve has nothing to lose.
            let is_free = node.available_from.is_none();
            if status.changing.len() < MOST_AT_ONCE && (is_free || (left > 0 && self.is_available(node))) {
                left -= usize::from(!is_free);
                let since = earlier.map_or(self.now, |change| change.since);
                status.changing.push(PodSizeChange { node: name.clone(), uid, in_place, since, resized_at: None });
            } else {
                is_waiting = true;
            }
        }
        status.changing.sort_by(|a, b| a.node.cmp(&b.node));
        let mut stuck = Vec::new();
        for (name, node, since) in busy.into_iter().filter(|_| is_waiting || !changing.is_empty()) {
            let end = since.map(|since| later(after(since, self.min_ready_seconds.into()), STUCK_AFTER));
            node.available_from.into_iter().chain(end).for_each(&mut wake_at);
            stuck.extend(end.filter(|end| *end <= self.now).map(|_| name.clone()));
        }
        if stuck.len() >= self.budget || (!is_waiting && stuck.iter().any(|name| changing.contains_key(name))) {
            plan.stuck = stuck;
        }
        plan
    }
}
