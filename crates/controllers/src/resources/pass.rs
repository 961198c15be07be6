//! One policy's reconciliation: its checks, its next changes to pods, and its status.

use std::collections::BTreeSet;
use std::sync::Arc;

use everynode_control::conditions::{Summary, number};
use everynode_control::{Action, Expectations, HookState, NewEvent, PodResize, Target, Write, WriteState, earliest};
use everynode_engine::apiserver::webhook::Call;
use everynode_engine::daemonset::Budgets;
use everynode_model::{Cluster, DaemonSet, Key, Kind, Pod, UpdateStrategy};
use jiff::Timestamp;

use super::api::{DaemonResources, ResourcesStatus};
use super::changes::{ChangePlanner, paused_until};
use super::formula::Formula;
use super::guarded;
use super::hooks::POD_SIZES;
use super::pod_size::PodSize;
use super::policy_state::{SizeState, SizeWarning};
use super::preflight::objection_to;
use super::sizing::{Objection, TEMPLATE_ANNOTATION, policy_of};
use super::summary::{NoReplacement, SizeProgress, events};
use crate::rollout::api::{GuardedRollout, RolloutPhase};
use crate::rollout::guard_of;

pub(super) const STATUS_WRITE: &str = "resources-status";
/// In place of a pod's revision, it has Kubernetes replace the pod as `maxSurge` says.
const NO_REVISION: &str = "resized";

pub(super) struct SizePass<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) policy: &'a DaemonResources,
    pub(super) state: &'a mut SizeState,
    pub(super) expectations: &'a mut Expectations,
    pub(super) actions: &'a mut Vec<Action>,
    pub(super) hook: &'a HookState,
    pub(super) now: Timestamp,
}

impl SizePass<'_> {
    pub(super) fn run(&mut self) {
        let Self { cluster, policy, now, .. } = *self;
        let (key, formula) = (policy.daemon_set(), &policy.spec.formula);
        let is_awaited = |kind, key: &Key| self.expectations.write_state(kind, key, now) == WriteState::Pending;
        if is_awaited(DaemonResources::KIND, &policy.meta.key()) || is_awaited(Kind::DaemonSet, &key) {
            return;
        }
        let Some(first) = policy_of(cluster, &key).filter(|_| policy.meta.deleted.is_none()) else { return };
        let mut status = ResourcesStatus { waiting: Vec::new(), ..policy.status.clone() };
        if status.observed_generation != policy.meta.generation {
            (status.misses, status.missed_at) = (0, None);
        }
        let set = cluster.daemon_sets.get(&key).filter(|set| set.meta().deleted.is_none());
        let uid = set.and_then(|set| set.meta().uid.clone()).unwrap_or_default();
        let is_another = std::mem::replace(&mut status.daemon_set_uid, uid) != status.daemon_set_uid;
        let checked = match set {
            _ if first.meta.name != policy.meta.name => Err(Objection {
                reason: Objection::DUPLICATE,
                message: format!(
                    "DaemonResources {} names this DaemonSet too. Delete one of the two.",
                    first.meta.name
                ),
            }),
            Some(set) => self.state.check(cluster, set, formula, now),
            None => objection_to(cluster, &key, formula).map_or(Ok(Vec::new()), Err),
        };
        match (checked, set) {
            (Err(Objection { reason, message }), _) => {
                if is_another || reason == Objection::DUPLICATE {
                    status.accepted = Formula::default();
                }
                // A deletion that the cache does not show yet must still take from the budget under the next formula.
                status.changing.retain(|change| {
                    let mut pods = cluster.pods_for_node(&change.node).iter();
                    change.in_place || pods.any(|pod| pod.meta.uid.as_ref() == Some(&change.uid))
                });
                self.write_status(status, Summary::Stalled(reason, format!("{message} No pod is changed.")), &[]);
            }
            (Ok(_), None) => {
                (status.accepted, status.nodes, status.sized) = (formula.clone(), 0, 0);
                (status.changing, status.released) = Default::default();
                let message = format!("There is no DaemonSet {key}. Its pods are sized as soon as there is.");
                self.write_status(status, Summary::Stalled("DaemonSetMissing", message), &[]);
            }
            (Ok(warnings), Some(set)) => {
                let summary = match (self.size_pods(set, &mut status), status.room.summary()) {
                    (Summary::Ready(..) | Summary::Stalled("NoRoom", _), Some(of_room)) => of_room,
                    (Summary::Reconciling(..), Some(of_room @ Summary::Stalled(..))) => of_room,
                    (of_sizes, _) => of_sizes,
                };
                self.write_status(status, summary, &warnings);
            }
        }
    }

    fn size_pods(&mut self, set: &Arc<DaemonSet>, status: &mut ResourcesStatus) -> Summary {
        let Self { cluster, policy, .. } = *self;
        let (formula, guard) = (&policy.spec.formula, guard_of(cluster, &set.meta().key()));
        let released = |status: &ResourcesStatus| {
            let (kept, earlier) = (formula.fields(), status.accepted.fields());
            let keys = earlier.difference(&kept).map(|field| field.key()).chain(status.released.iter().cloned());
            Vec::from_iter(keys.collect::<BTreeSet<_>>())
        };
        let released = released(status);
        self.state.update(cluster, set, formula, &released);
        let sized = self.state.nodes.values().filter(|node| node.size == PodSize::Sized).count();
        (status.nodes, status.sized) = (number(self.state.nodes.len()), number(sized));
        // A formula that changes no pod needs no waves.
        let is_idle = || {
            let mut pods = self.state.nodes.values().map(|node| &node.size);
            let has_every_pod = pods.clone().all(|size| *size == PodSize::Sized);
            set.template().annotations.get(TEMPLATE_ANNOTATION).is_none()
                && (has_every_pod || pods.all(|size| *size == PodSize::Between))
        };
        if guard.is_none() || is_idle() {
            (status.accepted, status.released) = (formula.clone(), released);
        }
        if let Some(guard) = guard
            && let Some((summary, patch)) = guarded::follow(cluster, set, guard, formula, &status.accepted)
        {
            // A canary that missed the webhook has the template's size, and would pass for proof of the new one.
            if patch.is_none() && matches!(summary, Summary::Reconciling(guarded::IN_WAVES, _)) {
                self.bring_along(set, Some(guard), status);
                return summary;
            }
            status.changing.clear();
            // The webhook must be there for the pods of the first wave, and goes by the stored status.
            let is_ready = *self.hook == HookState::Working && !policy.status.conditions.is_empty();
            return match patch {
                Some(_) if let Some(summary) = NoReplacement::of_hook(self.hook).map(|why| why.summary()) => summary,
                Some(patch) if is_ready => {
                    self.send(set, Write::DaemonSet(patch));
                    self.state.refusal.clone().map_or(summary, |words| Summary::Stalled("WriteRefused", words))
                }
                _ => summary,
            };
        }
        self.bring_along(set, guard.map(|guard| &**guard), status)
    }

    fn bring_along(
        &mut self,
        set: &DaemonSet,
        guard: Option<&GuardedRollout>,
        status: &mut ResourcesStatus,
    ) -> Summary {
        let Self { policy, now, .. } = *self;
        let desired = self.state.nodes.len();
        let budgets = Budgets::new(set.strategy, desired);
        let is_recorded = self.state.judge.as_ref().is_some_and(|judge| judge.hash.is_some());
        let is_resting = guard.is_none_or(|guard| {
            matches!(guard.status.phase, RolloutPhase::Stable | RolloutPhase::Soaking | RolloutPhase::RolledBack)
                && !guard.spec.paused
        });
        let budget = guard.map_or(budgets.limit().1, |guard| guard.spec.max_unavailable.of(desired)).max(1);
        let is_written = |pod: &Pod| {
            let key = pod.meta.key();
            self.expectations.write_state(Kind::Pod, &key, now) == WriteState::Pending
                || self.expectations.is_leaving(Kind::Pod, &key)
        };
        let (nodes, min_ready_seconds) = (&self.state.nodes, set.workload.min_ready_seconds);
        let mut planner = ChangePlanner {
            nodes,
            budget,
            min_ready_seconds,
            may_replace: false,
            is_rolling_update: set.strategy != UpdateStrategy::OnDelete,
            is_written: &is_written,
            now,
        };
        let unstarted = planner.review(status);
        let no_replacement = self.no_replacement(set, guard, status);
        planner.may_replace = no_replacement.is_none();
        let plan = if is_recorded && is_resting { planner.choose(status, &unstarted) } else { Default::default() };
        self.state.deadline = earliest(self.state.deadline, plan.deadline);
        self.state.retry = paused_until(status).filter(|end| *end > now && *end < Timestamp::MAX);

        // A status write that got no answer may have taken a change off the list.
        let last_write = self.expectations.write_state(DaemonResources::KIND, &policy.meta.key(), now);
        if let WriteState::RetryAt(time) = last_write {
            self.state.retry = earliest(self.state.retry, Some(time));
        }
        let is_stored = last_write == WriteState::Writable
            && policy.status.accepted == status.accepted
            && policy.status.observed_generation == policy.meta.generation;
        let due = status.changing.iter().filter(|change| is_stored && policy.status.changing.contains(change));
        let writes = Vec::from_iter(due.filter_map(|change| {
            let node = self.state.nodes.get(&change.node)?;
            let pod = node.pod.as_ref().filter(|pod| pod.meta.uid.as_ref() == Some(&change.uid))?;
            let target = Target::of(Kind::Pod, &pod.meta);
            match &node.size {
                _ if self.expectations.is_leaving(Kind::Pod, &target.key) => Some(Write::replacing(pod)),
                PodSize::Resizable(containers) if change.in_place && change.resized_at.is_none() => {
                    // It costs no budget only for as long as the pod does not serve.
                    let version = pod.meta.resource_version.clone().filter(|_| !pod.status.ready);
                    Some(Write::Resize(PodResize { pod: target, version, containers: containers.clone() }))
                }
                PodSize::Replaceable(_) if !change.in_place => Some(replacing(pod, budgets)),
                _ => None,
            }
        }));
        if status.changing.is_empty() {
            self.state.refusal = None;
        }
        writes.into_iter().for_each(|write| self.send(set, write));
        if status.sized == status.nodes {
            status.released.clear();
        }
        let (nodes, refusal) = (&self.state.nodes, self.state.refusal.clone());
        SizeProgress { policy, nodes, stuck: plan.stuck, no_replacement, refusal, hook: self.hook }.summary(status)
    }

    fn no_replacement(
        &self,
        set: &DaemonSet,
        guard: Option<&GuardedRollout>,
        status: &ResourcesStatus,
    ) -> Option<NoReplacement> {
        let call = || POD_SIZES.reaches(self.cluster, &set.meta().namespace, &set.template().labels);
        // Where nothing is left to set, the template's size is the right one.
        let needs_hook = !self.policy.spec.formula.is_empty();
        Some(match set.strategy {
            _ if guard.is_some_and(|guard| {
                !set.max_surge.is_zero() || guard.spec.drain.is_some() || !guard.spec.windows.is_empty()
            }) =>
            {
                NoReplacement::Guarded
            }
            // After a rollback that left the failed template, a successor could get that.
            _ if guard.is_some_and(|guard| guard.status.rollback.template_left) => NoReplacement::Guarded,
            UpdateStrategy::OnDelete if guard.is_none() => NoReplacement::OnDelete,
            _ if let Some(why) = NoReplacement::of_hook(self.hook).filter(|_| needs_hook) => why,
            _ if needs_hook && matches!(call(), Some(Call::No)) => NoReplacement::Unreached,
            _ if self.state.judge.as_ref()?.is_template_refused => NoReplacement::TemplateRefused,
            _ if paused_until(status)? > self.now => NoReplacement::Missed(status.misses),
            _ => return None,
        })
    }

    fn write_status(&mut self, mut status: ResourcesStatus, summary: Summary, warnings: &[SizeWarning]) {
        let Self { policy, now, .. } = *self;
        let (old, subject) = (&policy.status, Target::of(DaemonResources::KIND, &policy.meta));
        let summary = match summary {
            Summary::Ready(reason, words) => {
                Summary::Ready(reason, warnings.iter().fold(words, |all, (_, warning)| format!("{all} {warning}")))
            }
            summary => summary,
        };
        status.observed_generation = policy.meta.generation;
        status.conditions = summary.conditions(&old.conditions, now);
        let outline = |status: &ResourcesStatus| {
            let mut outline = ResourcesStatus { nodes: 0, sized: 0, waiting: Vec::new(), ..status.clone() };
            outline.conditions.iter_mut().for_each(|condition| condition.message = Default::default());
            outline
        };
        if status == *old {
            return;
        } else if let Some(end) = self.state.throttle.holds([old, &status], outline, now) {
            self.state.deadline = earliest(self.state.deadline, Some(end));
            return;
        }
        let mut events = events(&subject, old, &status, &summary);
        let is_new =
            status.observed_generation != old.observed_generation || status.daemon_set_uid != old.daemon_set_uid;
        events.extend(
            warnings
                .iter()
                .filter(|_| is_new)
                .map(|(reason, words)| NewEvent::warning(&subject, reason, words.as_str())),
        );
        let action = Action { subject, write: Write::status(STATUS_WRITE, &policy.meta, &status, events) };
        if let Some(action) = self.expectations.admit(self.cluster, action, now, &mut self.state.retry) {
            self.actions.push(action);
            self.state.throttle.wrote(now);
        }
    }

    fn send(&mut self, set: &DaemonSet, write: Write) {
        let action = Action { subject: Target::of(Kind::DaemonSet, set.meta()), write };
        self.actions.extend(self.expectations.admit(self.cluster, action, self.now, &mut self.state.retry));
    }
}

/// Under `maxSurge` a pod that serves must not go first. Kubernetes takes it for outdated once both labels have changed.
fn replacing(pod: &Pod, budgets: Budgets) -> Write {
    if budgets.max_surge == 0 || !pod.status.ready {
        return Write::replacing(pod);
    }
    let key =
        if pod.meta.labels.has(Pod::GENERATION_LABEL, NO_REVISION) { Pod::HASH_LABEL } else { Pod::GENERATION_LABEL };
    Write::Label { target: Target::of(Kind::Pod, &pod.meta), key: key.into(), value: NO_REVISION.into() }
}
