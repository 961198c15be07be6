//! One policy's part of a pass, and the order of its writes.

use std::collections::BTreeSet;
use std::sync::Arc;

use everynode_control::backoff::after;
use everynode_control::conditions::{Summary, number};
use everynode_control::{Action, Expectations, HookState, StatusThrottle, Target, Write, WriteState, earliest};
use everynode_model::{Cluster, DaemonSet, Key, Kind, Pod, Str};
use jiff::Timestamp;

use super::api::{GuardedRollout, RolloutPhase, RolloutStatus};
use super::clearing::{Holdup, NodeClearing, with_holdups};
use super::cluster_policy::parent_of;
use super::config_maps::{not_kept, unused_copies};
use super::guard_api::GuardStatus;
use super::guards::ClusterSignals;
use super::held_pods::release;
use super::patch::{disowning, hand_back, holding, patch_action, would_stay_on_delete};
use super::revisions::{Revisions, current_hash};
use super::state_machine::RolloutStateMachine;
use super::summary::events;
use super::surge::ReplacedPods;
use super::tracker::{RolloutTracker, is_generation_observed};
use super::{guard_of, has_finalizer};
use crate::evictions::Evictor;

#[derive(Debug, Default)]
pub(super) struct RolloutState {
    pub(super) set: Key,
    pub(super) tracker: RolloutTracker,
    /// Nothing that it rests on has changed since its last pass, which asked for these times.
    pub(super) is_current: bool,
    pub(super) deadline: Option<Timestamp>,
    pub(super) retry: Option<Timestamp>,
    pub(super) throttle: StatusThrottle,
    /// The last write that the server objected to, and its words.
    pub(super) refusal: Option<(&'static str, Str)>,
    /// Why a ConfigMap could not be copied, which stops nothing.
    pub(super) copy_refusal: Option<Str>,
    /// Whether the namespace's ConfigMaps were known at the last pass.
    pub(super) config_maps: Option<Option<bool>>,
    pub(super) replaced: ReplacedPods,
    /// The nodes that are cordoned for it, or whose pods it waits to see gone.
    pub(super) clearing: BTreeSet<Str>,
}

pub(super) struct RolloutReconciliation<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) policy: &'a GuardedRollout,
    pub(super) state: &'a mut RolloutState,
    pub(super) expectations: &'a mut Expectations,
    pub(super) signals: &'a mut ClusterSignals,
    pub(super) evictor: &'a mut Evictor,
    pub(super) actions: &'a mut Vec<Action>,
    pub(super) now: Timestamp,
}

impl RolloutReconciliation<'_> {
    pub(super) fn reconcile_policy(&mut self, hook: &HookState) {
        let Self { cluster, policy, now, .. } = *self;
        let key = policy.daemon_set();
        let earlier = guard_of(cluster, &key).filter(|first| first.meta.name != policy.meta.name);
        let set = cluster.daemon_sets.get(&key).filter(|set| set.meta().deleted.is_none() && earlier.is_none());
        // Every decision is made from a cache that shows our last writes to both.
        let is_awaited = |kind, key: &Key| self.expectations.write_state(kind, key, now) == WriteState::Pending;
        if is_awaited(GuardedRollout::KIND, &policy.meta.key()) || is_awaited(Kind::DaemonSet, &key) {
            return;
        }
        if policy.meta.deleted.is_some() {
            let copies = set.into_iter().flat_map(|set| unused_copies(cluster, set, &[]));
            let subject = Target::of(GuardedRollout::KIND, &policy.meta);
            self.send_all(copies.map(|copy| Action {
                subject: subject.clone(),
                write: Write::Delete(Target::of(Kind::ConfigMap, copy)),
            }));
            let leaving = set.filter(|_| has_finalizer(policy)).and_then(|set| {
                // The next policy would take that OnDelete for someone else's, and begin paused.
                hand_back(cluster, set)
                    .filter(|action| !would_stay_on_delete(set, action) || parent_of(cluster, set).is_none())
            });
            return match leaving {
                Some(action) => self.send_all([action]),
                None => self.set_finalizer(false),
            };
        }
        if !has_finalizer(policy) {
            return self.set_finalizer(true);
        }
        let subject = Target::of(GuardedRollout::KIND, &policy.meta);
        let finished = self.state.replaced.finished(cluster, policy, set.map(|set| &**set), now);
        self.send_all(finished.into_iter().map(|write| Action { subject: subject.clone(), write }));
        let Some(set) = set else {
            self.state.tracker = RolloutTracker::default();
            self.state.clearing = self.evictor.records_of(&subject).into_iter().map(|(node, _)| node).collect();
            self.state.clearing.iter().for_each(|node| self.evictor.forget(cluster, &subject, node, now));
            self.state.retry = earliest(self.state.retry, self.evictor.take_times().1);
            let summary = match earlier {
                Some(first) => Summary::Stalled(
                    "DuplicatePolicy",
                    format!("GuardedRollout {} guards this DaemonSet. Delete one of the two.", first.meta.name),
                ),
                None => Summary::Stalled(
                    "DaemonSetMissing",
                    format!("There is no DaemonSet {key}. It is guarded as soon as there is."),
                ),
            };
            return self.write_status(policy.status.clone(), summary);
        };
        self.reconcile_daemon_set(set, hook);
    }

    fn reconcile_daemon_set(&mut self, set: &DaemonSet, hook: &HookState) {
        let Self { cluster, policy, now, .. } = *self;
        let revisions = Revisions { cluster, set, policy };
        let hold_patch = holding(set, None).unless_empty().or(disowning(set));
        let is_known = policy.status.phase != RolloutPhase::Pending
            && set.meta().uid.as_ref() == Some(&policy.status.daemon_set_uid);
        // A DaemonSet's first pods and revisions may be orphans that its controller has yet to adopt.
        let Some(hash) = current_hash(cluster, set).filter(|_| is_known || is_generation_observed(set)) else {
            self.state.tracker.stopped_pods.clear();
            self.send_all(hold_patch.map(|patch| patch_action(set, patch)));
            if !is_known {
                let words = "The DaemonSet is being held at OnDelete, and its controller has yet to take that in.";
                self.write_status(policy.status.clone(), Summary::Reconciling("Holding", words.into()));
            }
            return;
        };
        // Whether the stable revision can start rests on its ConfigMaps, whose first list ends soon, well or not.
        if self.state.config_maps == Some(None) {
            return self.send_all(hold_patch.map(|patch| patch_action(set, patch)));
        }
        let status = RolloutStatus { waves: number(policy.spec.waves.len()), ..policy.status.clone() };
        let machine = RolloutStateMachine { revisions, hash, status, now };
        let decision = self.state.tracker.decide(machine, self.expectations, hook, self.signals);
        self.signals.note_canaries(policy.meta.key(), Some(&decision.status));
        self.state.deadline = decision.deadline;
        let copies = revisions.copy_writes(&decision.status);
        let is_copying = copies.iter().any(|write| matches!(write, Write::CopyConfigMap(_)));
        let summary = match decision.summary {
            Summary::Ready(reason, words) if is_copying && hold_patch.is_none() => match &self.state.copy_refusal {
                Some(why) => Summary::Ready(reason, format!("{words} {}", not_kept(policy, why))),
                None => Summary::Reconciling("Copying", "The stable revision's ConfigMaps are being copied.".into()),
            },
            Summary::Ready(..) if hold_patch.is_some() => {
                Summary::Reconciling("Holding", "The DaemonSet is being held at OnDelete.".into())
            }
            summary => summary,
        };
        let subject = Target::of(GuardedRollout::KIND, &policy.meta);
        let mut writes = Vec::from_iter(decision.patch.or(hold_patch).map(|patch| patch_action(set, patch)));
        let spare = revisions.spare_write(&policy.status.stable_revision);
        // The last stable pod must not go before its template is safe.
        let mut pods_to_delete =
            if matches!(spare, Some(Write::CreateRevision(_))) { Vec::new() } else { decision.pods_to_delete };
        let summary = with_holdups(summary, &self.clear_nodes(revisions, &decision.status, &mut pods_to_delete));
        writes.extend(spare.map(|write| Action { subject: subject.clone(), write }));
        if writes.is_empty() && pods_to_delete.is_empty() && decision.status.replacing.is_empty() {
            self.state.refusal = None;
        }
        self.send_all(writes);
        self.send_all(copies.into_iter().map(|write| Action { subject: subject.clone(), write }));
        let doubtful = self.expectations.doubtful_deletions(Kind::Pod).filter_map(|key| cluster.pods.get(key));
        let mut doubtful =
            Vec::from_iter(doubtful.filter(|pod| pod.meta.is_controlled_by(Kind::DaemonSet, set.meta())));
        doubtful.sort_by_key(|pod| &pod.meta.name);
        self.send_all(
            doubtful.into_iter().map(|pod| Action { subject: subject.clone(), write: Write::replacing(pod) }),
        );
        for pod in pods_to_delete {
            let write = match pod.is_held() {
                true => release(cluster, set, &pod, now),
                false => revisions.replacing(&decision.status, &pod),
            };
            if self.send(Action { subject: subject.clone(), write }) {
                pod.node().iter().for_each(|node| self.state.tracker.deleting(node, now));
            }
        }
        self.write_status(decision.status, summary);
    }

    /// Takes out of `pods` those whose nodes are not clear yet.
    fn clear_nodes(
        &mut self,
        revisions: Revisions<'_>,
        status: &RolloutStatus,
        pods: &mut Vec<Arc<Pod>>,
    ) -> Vec<Holdup> {
        let (state, due) = (&mut *self.state, BTreeSet::from_iter(pods.iter().filter_map(|pod| pod.node().cloned())));
        let mut clearing = NodeClearing { revisions, status, evictor: self.evictor, now: self.now };
        let holdups = clearing.hold_back(pods);
        let index = &mut state.tracker.index;
        let recorded = clearing.release(index, &due);
        state.clearing = recorded.into_iter().chain(holdups.iter().map(|holdup| holdup.node.clone())).collect();
        let (deadline, retry) = self.evictor.take_times();
        (state.deadline, state.retry) = (earliest(state.deadline, deadline), earliest(state.retry, retry));
        let blocked = holdups.iter().filter(|holdup| holdup.is_blocked).map(|holdup| &holdup.node);
        // The choice of the next nodes rests on this.
        if blocked.clone().any(|node| !index.blocked.contains(node)) {
            state.deadline = earliest(state.deadline, Some(after(self.now, 1)));
        }
        index.blocked.retain(|node| !due.contains(node));
        index.blocked.extend(blocked.cloned());
        holdups
    }

    fn set_finalizer(&mut self, is_wanted: bool) {
        let policy = self.policy;
        if let Some(write) = Write::finalizer(&policy.meta, &policy.finalizers, GuardedRollout::FINALIZER, is_wanted) {
            self.send(Action { subject: Target::of(GuardedRollout::KIND, &policy.meta), write });
        }
    }

    fn write_status(&mut self, mut status: RolloutStatus, summary: Summary) {
        let Self { policy, now, .. } = *self;
        let summary = match &self.state.refusal {
            Some((action, words)) => {
                Summary::Stalled("WriteRefused", format!("The API server refuses {action}: {words}"))
            }
            None => summary,
        };
        status.observed_generation = policy.meta.generation;
        status.conditions = summary.conditions(&policy.status.conditions, now);
        let outline = |status: &RolloutStatus| {
            let mut outline =
                RolloutStatus { desired: 0, updated: 0, skipped: 0, skipped_nodes: Vec::new(), ..status.clone() };
            // A definition from before the guards drops this part, which must not bring a write after each write.
            outline.guards = GuardStatus::default();
            outline.conditions.iter_mut().for_each(|condition| condition.message = Str::default());
            outline
        };
        if status == policy.status {
            return;
        } else if let Some(end) = self.state.throttle.holds([&policy.status, &status], outline, now) {
            self.state.deadline = earliest(self.state.deadline, Some(end));
            return;
        }
        let write = Write::status("rollout-status", &policy.meta, &status, events(policy, &status));
        if self.send(Action { subject: Target::of(GuardedRollout::KIND, &policy.meta), write }) {
            self.state.throttle.wrote(now);
        }
    }

    fn send_all(&mut self, actions: impl IntoIterator<Item = Action>) {
        for action in actions {
            self.send(action);
        }
    }

    /// Returns false if the object must not be written yet.
    fn send(&mut self, action: Action) -> bool {
        let admitted = self.expectations.admit(self.cluster, action, self.now, &mut self.state.retry);
        admitted.map(|action| self.actions.push(action)).is_some()
    }
}
