//! The rollout reconciler: which policies to look at again.

use std::collections::BTreeMap;
use std::mem;

use everynode_cloud::is_outage_announced;
use everynode_control::{
    Action, ApiAnswer, Expectations, HookState, MetricQuery, Outcome, QueryAnswer, ReconcileResult, Reconciler, Write,
    earliest,
};
use everynode_model::{Change, Cluster, Key, Kind, Object, Str};
use jiff::{SignedDuration, Timestamp};

use super::api::GuardedRollout;
use super::cluster_policy::{ClusterRolloutPolicy, ParentController};
use super::guard_of;
use super::guards::ClusterSignals;
use super::held_pods::HeldPods;
use super::reconciliation::{RolloutReconciliation, RolloutState};
use super::surge::ReplacedPods;
use super::tracker::RolloutTracker;
use crate::evictions::Evictor;
use crate::gate::api::NodeGate;

/// A break in the watches that lasts this long is more than a routine list.
const OUTAGE: SignedDuration = SignedDuration::from_secs(10);

/// The default one manages each policy from the first change to it, or to its DaemonSet, that it observes.
#[derive(Debug, Default)]
pub struct RolloutController {
    policies: BTreeMap<Key, RolloutState>,
    parents: ParentController,
    held_pods: HeldPods,
    evictor: Evictor,
    expectations: Expectations,
    hook: HookState,
    signals: ClusterSignals,
    last_pass: Timestamp,
    is_interrupted: bool,
}

impl RolloutController {
    pub fn new(cluster: &Cluster) -> Self {
        let mut controller =
            Self { held_pods: HeldPods::new(cluster), evictor: Evictor::new(cluster), ..Self::default() };
        controller.parents.wake();
        cluster.custom::<GuardedRollout>().iter().for_each(|policy| controller.manage(policy));
        controller
    }

    fn manage(&mut self, policy: &GuardedRollout) {
        if !self.policies.contains_key(&policy.meta.key()) {
            self.signals.note_canaries(policy.meta.key(), Some(&policy.status));
        }
        self.policies.entry(policy.meta.key()).or_default().set = policy.daemon_set();
    }

    fn wake_guards(&mut self) {
        let under_way = self.policies.values_mut().filter(|state| state.tracker.guards.verdict.is_some());
        under_way.for_each(|state| state.is_current = false);
    }

    /// Wakes the policies that are clearing this node, or any node.
    fn wake_clearing(&mut self, node: Option<&Str>) {
        for state in self.policies.values_mut().filter(|state| !state.clearing.is_empty()) {
            state.is_current &= node.is_some_and(|node| !state.clearing.contains(node));
        }
    }

    /// Wakes the policies of one namespace, or all of them for the empty one, or those of one DaemonSet.
    fn wake(&mut self, namespace: &Str, set: Option<&Str>, mut tell: impl FnMut(&mut RolloutTracker)) {
        let from_here = self.policies.range_mut(Key::new(namespace.clone(), "")..);
        for (_, state) in from_here.take_while(|(key, _)| namespace.is_empty() || key.namespace == *namespace) {
            if set.is_none_or(|name| state.set.name == *name) {
                state.is_current = false;
                tell(&mut state.tracker);
            }
        }
    }
}

impl Reconciler for RolloutController {
    fn observe(&mut self, cluster: &Cluster, change: &Change) {
        let Some(object) = change.new.as_ref().or(change.old.as_ref()) else { return };
        self.parents.observe(cluster, change);
        self.held_pods.observe(cluster, change);
        let (key, namespace) = (object.key(), &object.meta().namespace);
        self.expectations.review(cluster, object.kind(), &key);
        self.signals.troubles.observe(change);
        let has_new_record = self.evictor.observe(cluster, change);
        match object {
            _ if has_new_record || object.kind() == Kind::PodDisruptionBudget => self.wake_clearing(None),
            Object::Node(_) => self.wake_clearing(Some(&key.name)),
            Object::Pod(pod) if let Some(node) = &pod.node_name => self.wake_clearing(Some(node)),
            _ => {}
        }
        let is_kept = |side: &&Object| matches!(side, Object::Pod(pod) if ReplacedPods::keeper(pod).is_some());
        match (object, &change.old, &change.new) {
            _ if let Some(policy) = object.custom::<GuardedRollout>() => {
                let (old, new) = change.custom::<GuardedRollout>();
                match (old, self.policies.get_mut(&key)) {
                    (Some(old), Some(state)) if new.is_some() && old.meta.uid == policy.meta.uid => {
                        state.tracker.policy_changed(old, policy);
                    }
                    _ => drop(self.policies.remove(&key)),
                }
                if new.is_none() {
                    self.signals.note_canaries(key.clone(), None);
                }
                new.iter().for_each(|_| self.manage(policy));
                self.wake(namespace, Some(&policy.spec.daemon_set), |_| {});
            }
            (Object::DaemonSet(_), ..) => {
                guard_of(cluster, &key).iter().for_each(|policy| self.manage(policy));
                self.wake(namespace, Some(&key.name), |_| {});
            }
            _ if self.policies.is_empty() => {}
            _ if object.kind() == NodeGate::KIND => self.wake(namespace, None, |_| {}),
            (_, Some(Object::Node(old)), Some(Object::Node(new)))
                if (&old.meta.labels, &old.taints, old.is_down(), &old.boot_id, is_outage_announced(old))
                    == (&new.meta.labels, &new.taints, new.is_down(), &new.boot_id, is_outage_announced(new))
                    && old.meta.deleted == new.meta.deleted => {}
            (Object::Node(_), ..) => self.wake(namespace, None, |tracker| tracker.dirty.extend([key.name.clone()])),
            (Object::Pod(pod), old, _)
                if let Some(Object::Pod(kept)) = [Some(object), old.as_ref()].into_iter().flatten().find(is_kept) =>
            {
                if let Some(state) = ReplacedPods::keeper(kept).and_then(|policy| self.policies.get_mut(&policy)) {
                    state.is_current = false;
                    state.replaced.note(key);
                    state.tracker.dirty.extend(pod.node().cloned());
                }
            }
            (Object::Pod(_), old, new) => {
                let [old, new] =
                    [old, new].map(|side| if let Some(Object::Pod(pod)) = side { Some(pod) } else { None });
                let stopped = new.filter(|new| {
                    !new.is_terminating()
                        && (new.is_finished() || (!new.status.ready && old.is_some_and(|old| old.status.ready)))
                });
                for (pod, stopped) in old.map(|old| (old, None)).into_iter().chain(new.map(|new| (new, stopped))) {
                    let Some(owner) = pod.meta.controller.as_ref().filter(|owner| owner.kind == Some(Kind::DaemonSet))
                    else {
                        continue;
                    };
                    self.wake(namespace, Some(&owner.name), |tracker| {
                        tracker.dirty.extend(pod.node().cloned());
                        tracker.stopped_pods.extend(stopped.cloned());
                    });
                }
            }
            (
                Object::ControllerRevision(_)
                | Object::ConfigMap(_)
                | Object::ServiceAccount(_)
                | Object::PriorityClass(_)
                | Object::RuntimeClass(_),
                ..,
            ) => {
                self.wake(namespace, None, |_| {});
            }
            _ => {}
        }
    }

    fn hook_changed(&mut self, state: &HookState) {
        self.hook = state.clone();
        self.parents.hook_changed(state);
        self.held_pods.hook_changed(state);
        self.wake(&Str::default(), None, |_| {});
    }

    fn interrupted(&mut self) {
        self.wake(&Str::default(), None, |tracker| tracker.watched_since = None);
        self.is_interrupted = true;
    }

    fn api_answered(&mut self, answer: ApiAnswer, now: Timestamp) {
        self.signals.api_server.note(answer, now);
        self.wake_guards();
    }

    fn query_answered(&mut self, query: &MetricQuery, answer: &QueryAnswer) {
        if let Some(state) = self.policies.get_mut(&query.subject) {
            state.tracker.guards.answered(query, answer);
            state.is_current = false;
        }
    }

    fn reconcile(&mut self, cluster: &Cluster, now: Timestamp) -> ReconcileResult {
        if self.policies.is_empty() {
            self.signals = ClusterSignals::default();
        } else if self.signals.update(cluster, now) {
            self.wake_guards();
        }
        let gap = now.duration_since(mem::replace(&mut self.last_pass, now));
        if mem::take(&mut self.is_interrupted) && gap >= OUTAGE {
            self.wake(&Str::default(), None, |tracker| tracker.back_since = None);
        }
        let mut result = ReconcileResult { events: self.expectations.take_events(), ..ReconcileResult::default() };
        self.parents.reconcile(cluster, now, &mut result);
        self.held_pods.reconcile(cluster, now, &mut result);
        for (key, state) in &mut self.policies {
            let config_maps = cluster.inventory.watched.get(&(Kind::ConfigMap, key.namespace.clone())).copied();
            state.is_current &= mem::replace(&mut state.config_maps, config_maps) == config_maps;
            let is_due = earliest(state.deadline, state.retry).is_some_and(|time| time <= now);
            if let Some(policy) = cluster.custom::<GuardedRollout>().get(key).filter(|_| is_due || !state.is_current) {
                (state.is_current, state.deadline, state.retry) = (true, None, None);
                RolloutReconciliation {
                    cluster,
                    policy,
                    state,
                    expectations: &mut self.expectations,
                    signals: &mut self.signals,
                    evictor: &mut self.evictor,
                    actions: &mut result.actions,
                    now,
                }
                .reconcile_policy(&self.hook);
                // Polling has no end, so it is no deadline for the embedded cluster to wait for.
                let (queries, poll) = state.tracker.guards.take_queries();
                result.queries.extend(queries);
                state.retry = earliest(state.retry, poll.filter(|time| *time > now));
            }
            let guards_api_server =
                || cluster.custom::<GuardedRollout>().get(key).is_some_and(|it| it.spec.guards.api_server);
            if state.tracker.guards.verdict.is_some() {
                result.deadline = earliest(result.deadline, self.signals.untold_until());
            }
            result.times_api_server |= state.tracker.guards.verdict.is_some() && guards_api_server();
            (result.deadline, result.retry) =
                (earliest(result.deadline, state.deadline), earliest(result.retry, state.retry));
        }
        self.evictor.finish(cluster, GuardedRollout::KIND, now, &mut result);
        result
    }

    fn report(&mut self, cluster: &Cluster, action: &Action, outcome: &Outcome, now: Timestamp) {
        if action.subject.kind == ClusterRolloutPolicy::KIND {
            return self.parents.report(cluster, action, outcome, now);
        } else if action.subject.kind == Kind::Pod {
            return self.held_pods.report(cluster, action, outcome, now);
        } else if Evictor::owns(action) {
            self.evictor.report(cluster, action, outcome, now);
            return self.wake_clearing(None);
        }
        let node = self.expectations.report(cluster, action, outcome, now);
        let (subject, is_done) = (&action.subject, matches!(outcome, Outcome::Done { .. }));
        let is_gone = matches!(outcome, Outcome::Refused { code: Outcome::NOT_FOUND, .. });
        let refusal = outcome.refusal().filter(|_| !is_gone);
        for (key, state) in &mut self.policies {
            if subject.key != *if subject.kind == Kind::DaemonSet { &state.set } else { key } {
                continue;
            }
            state.is_current = false;
            state.tracker.dirty.extend(node.clone());
            match (&action.write, refusal) {
                (Write::Status { .. }, _) => {}
                _ if action.object().0 == Kind::ConfigMap => state.copy_refusal = refusal.map(Str::from),
                (_, Some(words)) => state.refusal = Some((action.name(), words.into())),
                _ => drop(state.refusal.take_if(|(name, _)| is_done && *name == action.name())),
            }
        }
    }
}
