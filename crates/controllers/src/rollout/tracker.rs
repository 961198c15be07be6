//! One policy's reconciliation: what it has seen of its nodes, and its next writes.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;

use everynode_control::backoff::{WriteBackoff, after, later};
use everynode_control::conditions::Summary;
use everynode_control::{DaemonSetPatch, Expectations, HookState, earliest};
use everynode_engine::apiserver::admission::{Refusal, admit};
use everynode_engine::scheduling::eligibility::daemon_pod_spec;
use everynode_model::{DaemonSet, Kind, Pod, PodSpec, Str, Template, UpdateStrategy};
use jiff::{SignedDuration, Timestamp};

use super::api::{GuardedRollout, RolloutPhase, RolloutSpec, RolloutStatus, Verb};
use super::gate_toleration::dropped_toleration;
use super::guard_api::GuardStatus;
use super::guards::{ClusterSignals, GuardInput, RolloutGuards};
use super::node_index::RolloutNodeIndex;
use super::node_state::{FAULT_GRACE_PERIOD, Fault, NodeEvaluator, NodeState};
use super::patch::restoring;
use super::revisions::Revisions;
use super::rollback::WebhookWait;
use super::size_trial::WebhookOutage;
use super::state_machine::RolloutStateMachine;
use super::waves::{MOST_AT_ONCE, StallReason, WaveGuidance};

/// After an outage every client returns at once, so reports and watches are later than usual.
const OUTAGE_GRACE_PERIOD: SignedDuration = SignedDuration::from_mins(1);

/// What every node's state rests on.
#[derive(Debug, PartialEq)]
struct Basis {
    template: (Option<Str>, u64, Option<Str>, Str),
    min_ready_seconds: i32,
    spec: RolloutSpec,
    stable: Str,
    is_under_way: bool,
    retried_at: Option<Timestamp>,
    /// Whether the failed template was left, and whether stable pods need copies of ConfigMaps.
    way_back: (bool, bool),
}

/// All that it holds can be worked out again, apart from waits, which then start over.
#[derive(Debug, Default)]
pub(super) struct RolloutTracker {
    pub(super) index: RolloutNodeIndex,
    basis: Option<(Basis, PodSpec)>,
    /// The list of nodes that the index has been told of.
    listed: Vec<Str>,
    pub(super) dirty: BTreeSet<Str>,
    /// New pods as they were when they stopped serving. By the next pass they may be gone, or Ready again.
    pub(super) stopped_pods: Vec<Arc<Pod>>,
    /// Since when the pods have been watched without a break.
    pub(super) watched_since: Option<Timestamp>,
    /// The same, counting only breaks that were outages.
    pub(super) back_since: Option<Timestamp>,
    pub(super) guards: RolloutGuards,
    /// The first failure, until the status holds it.
    fault: Option<Fault>,
    refused_since: Option<Timestamp>,
    webhook: WebhookWait,
    outage: WebhookOutage,
    /// A node whose pod keeps coming back outdated must not be kept in a loop.
    deletions: HashMap<Str, WriteBackoff>,
}

/// What one pass has decided.
pub(super) struct RolloutDecision {
    pub(super) status: RolloutStatus,
    pub(super) summary: Summary,
    pub(super) patch: Option<DaemonSetPatch>,
    pub(super) pods_to_delete: Vec<Arc<Pod>>,
    pub(super) deadline: Option<Timestamp>,
}

impl RolloutTracker {
    pub(super) fn decide(
        &mut self,
        mut machine: RolloutStateMachine<'_>,
        expectations: &Expectations,
        hook: &HookState,
        signals: &ClusterSignals,
    ) -> RolloutDecision {
        let (Revisions { set, policy, .. }, now) = (machine.revisions, machine.now);
        let is_retried = machine.follow_retry();
        machine.follow_template();
        self.plan_return(&mut machine, hook);
        self.sync(&machine, expectations);
        self.outage.follow(hook, now);
        self.watched_since.get_or_insert(now);
        self.back_since.get_or_insert(now);
        let verb = machine.follow_request().or(is_retried.then_some(Verb::Retry));
        self.sync(&machine, expectations);
        self.steer(&mut machine, verb);
        let (mut stall_reason, mut doubt) = (None, None);
        // A step can change the phase or the list, on which the nodes' states rest. The next pass takes up what is left.
        for _ in 0..3 {
            let before = machine.status.clone();
            self.plan_return(&mut machine, hook);
            self.sync(&machine, expectations);
            (stall_reason, doubt) = self.step(&mut machine, signals);
            if machine.status == before {
                break;
            }
        }
        self.plan_return(&mut machine, hook);
        self.sync(&machine, expectations);
        machine.count(&self.index);

        let (old, new) = (&policy.status, &machine.status);
        let is_stored =
            (old.phase, &old.update_revision, old.retried_at) == (new.phase, &new.update_revision, new.retried_at);
        let wanted = match new.phase {
            RolloutPhase::RollingBack if !new.rollback.template_left => Some(&new.stable_revision),
            RolloutPhase::Retrying => Some(&new.update_revision),
            _ => None,
        };
        let wanted = wanted.filter(|hash| !machine.revisions.is_template(hash));
        let template = wanted.and_then(|hash| machine.revisions.template(hash)).filter(|_| is_stored);
        let may_delete = is_stored
            && wanted.is_none()
            && self.refused_since.is_none()
            && (!new.rollback.template_left || *hook == HookState::Working)
            // The webhook goes by the stored status.
            && (old.rollback.withholds() || !new.rollback.withholds() || !old.rollback.tracked)
            && new.phase != RolloutPhase::Halted
            && new.retried_at <= Some(now)
            && is_generation_observed(set);
        let soak_ends = new.soak_ends.map(|end| end.max(self.informed_from(&machine)));
        let mut deadline =
            [soak_ends, new.retried_at, self.refused_since.map(|since| later(since, FAULT_GRACE_PERIOD))]
                .into_iter()
                .flatten()
                .chain(self.index.timers.next())
                .chain(new.phase.is_under_way().then(|| self.reported_from(&machine)))
                .chain(self.webhook.end())
                .chain(machine.config_deadline())
                .chain(self.guards.verdict.iter().flat_map(|verdict| verdict.due.iter().copied()))
                .chain(policy.spec.windows.next_opening(now).filter(|_| machine.awaits_window(&self.index)))
                .filter(|time| *time > now)
                .min();
        let mut pods_to_delete =
            if may_delete { machine.pods_to_delete(&self.index, &old.replacing) } else { Vec::new() };
        pods_to_delete.retain(|node| {
            let wait = self.deletions.get(node).and_then(|backoff| backoff.until(now));
            deadline = earliest(deadline, wait);
            wait.is_none()
        });
        let summary = machine.summary(&self.index, stall_reason, doubt.as_deref(), hook);
        RolloutDecision {
            summary: machine.with_notes(machine.with_guards(summary, self.guards.verdict.as_ref())),
            patch: template
                .map(|template| restoring(set, template, new.phase == RolloutPhase::RollingBack))
                .or_else(|| machine.late_record()),
            pods_to_delete: pods_to_delete
                .iter()
                .filter_map(|node| self.index.progress(node)?.outdated.clone())
                .collect(),
            deadline,
            status: machine.status,
        }
    }

    /// What kept us from the API server may have kept the kubelets from it too, and they report every 10 s. Until they
    /// have, a pod that reads Ready may have failed long ago.
    fn informed_from(&self, machine: &RolloutStateMachine<'_>) -> Timestamp {
        let wait = machine.spec().soak.min(OUTAGE_GRACE_PERIOD);
        later(self.back_since.unwrap_or(machine.now), wait).max(self.reported_from(machine))
    }

    /// The same holds for a pod that reads unready, but a failure must not wait as long as a soak may.
    fn reported_from(&self, machine: &RolloutStateMachine<'_>) -> Timestamp {
        later(self.watched_since.unwrap_or(machine.now), machine.spec().soak.min(FAULT_GRACE_PERIOD))
    }

    pub(super) fn deleting(&mut self, node: &Str, now: Timestamp) {
        self.deletions.entry(node.clone()).or_default().fail(now);
        self.dirty.insert(node.clone());
        self.guards.deleting(node, now);
    }

    fn plan_return(&mut self, machine: &mut RolloutStateMachine<'_>, hook: &HookState) {
        machine.follow_config_maps();
        let has_webhook = self.webhook.is_usable(hook, machine.status.phase, machine.now);
        let (revisions, stable) = (machine.revisions, machine.status.stable_revision.clone());
        machine.choose_way_back(has_webhook, || missing_dependency(revisions, &stable).is_none());
    }

    fn steer(&self, machine: &mut RolloutStateMachine<'_>, verb: Option<Verb>) {
        match verb {
            Some(Verb::Promote) => {
                machine.next_wave(&self.index);
                let (promoted_at, promoted_wave) = (Some(machine.now), machine.status.wave);
                if machine.status.phase.is_under_way() {
                    machine.status.guards = GuardStatus { promoted_at, promoted_wave, ..GuardStatus::default() };
                }
            }
            // Its template never left, so the pods that failed are still there.
            Some(Verb::Retry) if machine.status.phase.is_under_way() => {
                let index = &self.index;
                let too_often = |pod: &Pod| pod.status.containers.iter().any(|container| container.restarts > 0);
                let broken = index
                    .nodes(&[NodeState::Failed, NodeState::Suspect, NodeState::Changing, NodeState::Updated])
                    .filter(|(_, progress)| {
                        progress.new.as_ref().is_some_and(|pod| progress.state != NodeState::Updated || too_often(pod))
                    });
                machine.status.replacing = broken.map(|(node, _)| node.clone()).take(MOST_AT_ONCE).collect();
                // Creation times are in whole seconds.
                machine.status.retried_at =
                    Timestamp::from_second(machine.now.as_second()).ok().map(|time| after(time, 1));
            }
            _ => {}
        }
    }

    /// Returns why nothing moves, and a fault that is being waited out.
    fn step(
        &mut self,
        machine: &mut RolloutStateMachine<'_>,
        signals: &ClusterSignals,
    ) -> (Option<StallReason>, Option<String>) {
        if !machine.status.phase.is_under_way() {
            self.refused_since = None;
            self.guards = RolloutGuards::default();
            let is_stable = (machine.status.stable_revision == machine.hash || machine.status.rollback.template_left)
                && machine.status.phase != RolloutPhase::Retrying
                && machine.may_return(&self.index, self.webhook.is_served);
            return (is_stable.then(|| machine.converge(&self.index)).flatten(), None);
        }
        machine.rescue(&self.index);
        let refusal = missing_dependency(machine.revisions, &machine.status.stable_revision);
        self.refused_since = refusal.as_ref().map(|_| self.refused_since.unwrap_or(machine.now));
        let is_overdue = self.refused_since.is_some_and(|since| later(since, FAULT_GRACE_PERIOD) <= machine.now);
        let fault_of = |state| self.index.nodes(&[state]).find_map(|(_, progress)| progress.fault.clone());
        let (failed, suspect) = (fault_of(NodeState::Failed), fault_of(NodeState::Suspect));
        let Revisions { cluster, set, policy } = machine.revisions;
        let input = GuardInput { cluster, set, policy, status: &machine.status, index: &self.index, now: machine.now };
        let (verdict, guard_status) = self.guards.judge(input, signals);
        machine.status.guards = guard_status;
        let (found, is_reported) = (failed.or(verdict.fault), self.reported_from(machine) <= machine.now);
        let suspect = found.clone().or(suspect);
        let found = found.filter(|fault| is_reported || fault.is_final());
        self.fault = self.fault.take().or(found).or(refusal.clone().filter(|_| is_overdue));
        if let Some(fault) = &self.fault {
            machine.fail(fault, machine.spec().pauses_on_failure);
            return (None, None);
        }
        let is_informed = self.informed_from(machine) <= machine.now && !verdict.stops_soak;
        let canary_cost = &|node: &Str| signals.canary_cost(cluster, node);
        let soak_from = verdict.soak_from.max(self.outage.soak_from(machine));
        let guidance = WaveGuidance { canary_cost, soak_from, watched_since: self.watched_since };
        let may_begin = refusal.is_none() && suspect.is_none() && !verdict.stops_wave;
        let doubt = refusal.or(suspect).map(|fault| fault.message).or(verdict.doubt);
        (machine.roll_out(&self.index, may_begin, is_informed, guidance), doubt)
    }

    /// Forgets a failure once the stored status has moved past it.
    pub(super) fn policy_changed(&mut self, old: &GuardedRollout, new: &GuardedRollout) {
        if (old.status.phase.is_under_way(), old.status.retried_at)
            != (new.status.phase.is_under_way(), new.status.retried_at)
        {
            self.fault = None;
        }
    }

    fn sync(&mut self, machine: &RolloutStateMachine<'_>, expectations: &Expectations) {
        let (Revisions { cluster, set, policy }, status) = (machine.revisions, &machine.status);
        let basis = Basis {
            template: (
                set.meta().uid.clone(),
                set.template().raw.digest(),
                set.template_generation().cloned(),
                machine.hash.clone(),
            ),
            min_ready_seconds: set.workload.min_ready_seconds,
            spec: policy.spec.clone(),
            stable: status.stable_revision.clone(),
            is_under_way: status.phase.is_under_way(),
            retried_at: status.retried_at,
            way_back: (status.rollback.template_left, status.rollback.withholds()),
        };
        if self.basis.as_ref().is_none_or(|(old, _)| old.template != basis.template) {
            *self = Self { webhook: self.webhook, ..Self::default() };
        }
        if self.basis.as_ref().is_none_or(|(old, _)| *old != basis) {
            self.dirty.extend(self.index.names().chain(cluster.nodes.iter().map(|node| node.name())).cloned());
            self.basis = Some((basis, daemon_pod_spec(&set.template().spec)));
        }
        if self.listed != status.replacing {
            let before = mem::replace(&mut self.listed, status.replacing.clone());
            let [before, after] = [&before, &self.listed].map(BTreeSet::from_iter);
            self.dirty.extend(before.symmetric_difference(&after).copied().cloned());
        }
        self.dirty.extend(self.index.timers.due(machine.now).cloned());
        let Some((_, pod_spec)) = &self.basis else { return };
        let (spec, hash, now) = (&policy.spec, &machine.hash, machine.now);
        let evaluator = NodeEvaluator { cluster, set, pod_spec, hash, spec, status, expectations, now };
        for pod in
            mem::take(&mut self.stopped_pods).iter().filter(|pod| status.phase.is_under_way() && evaluator.is_new(pod))
        {
            let node = pod.node().and_then(|name| cluster.nodes.named(name));
            let progress = node.and_then(|node| evaluator.with_pods(node, &[pod], self.index.progress(node.name())));
            let fault =
                progress.filter(|progress| progress.state == NodeState::Failed).and_then(|progress| progress.fault);
            self.fault = self.fault.take().or(fault);
        }
        for node in mem::take(&mut self.dirty) {
            self.index.evaluate(&evaluator, &node);
            self.guards.note(&node, self.index.progress(&node), status.retried_at);
            if self.index.progress(&node).is_none_or(|progress| progress.state == NodeState::Updated) {
                self.deletions.remove(&node);
            }
        }
    }
}

/// Whether the DaemonSet controller has seen this generation, and so creates the pod that we expect in place of one.
pub(super) fn is_generation_observed(set: &DaemonSet) -> bool {
    set.strategy == UpdateStrategy::OnDelete && set.status.observed_generation >= set.meta().generation
}

/// A refusal that is certain beforehand, so that no working pod is deleted to find it out.
fn missing_dependency(revisions: Revisions<'_>, stable: &str) -> Option<Fault> {
    let Revisions { cluster, set, .. } = revisions;
    let missing = |template: &Template| {
        let refusals = admit(cluster, &set.meta().namespace, template, &template.spec).refusals;
        refusals.into_iter().find_map(|refusal| match refusal {
            Refusal::ServiceAccountMissing { name } => Some((Kind::ServiceAccount, name)),
            Refusal::PriorityClassMissing { name } => Some((Kind::PriorityClass, name)),
            Refusal::RuntimeClassMissing { name } => Some((Kind::RuntimeClass, name)),
            _ => None,
        })
    };
    if let Some(message) = revisions.template(stable).and_then(|stable| dropped_toleration(cluster, stable, set)) {
        return Some(Fault { reason: "GateNotTolerated", message });
    }
    let (kind, name) = missing(set.template())?;
    // If the stable pods run without it, this server does not ask for it.
    let of_stable = revisions.template(stable).and_then(Template::from_raw).and_then(|stable| missing(&stable));
    (of_stable != Some((kind, name.clone()))).then(|| Fault {
        reason: "NotCreated",
        message: format!("its pods cannot be created: there is no {kind} {name}"),
    })
}
