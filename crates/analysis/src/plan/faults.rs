//! Judges each system workload at both ends, with the code of `status`, and keeps what differs.

use std::collections::BTreeSet;
use std::sync::Arc;

use everynode_cloud as cloud;
use everynode_controllers::gate::api::NodeGate;
use everynode_controllers::rollout::api::GuardedRollout;
use everynode_controllers::sidecar::api::DaemonSidecar;
use everynode_engine::scheduling::eligibility::eligibility;
use everynode_model::{Cluster, Condition, Kind, Node, Object, Str};
use everynode_report::text::{agree, count, list};
use everynode_sim::Sim;

use super::{Comparison, Plan, PodChange, caveats, new_findings};
use crate::cause::{self, WorkloadCause};
use crate::status::gaps::{self, Gaps};
use crate::status::{self, Gap, assess};
use crate::workload::{Assessment, State, SystemWorkload, Verdict, identity, system_workloads};

fn subject(object: Object) -> Option<SystemWorkload> {
    match object {
        Object::DaemonSet(set) => Some(SystemWorkload::Daemon(set)),
        Object::Deployment(set) | Object::StatefulSet(set) => Some(SystemWorkload::Replicated(set)),
        _ => None,
    }
}

/// The causes of a whole workload. One that waits for an empty pool is not without an eligible node.
fn workload_causes(assessment: &Assessment<'_>) -> Vec<WorkloadCause> {
    let cluster = assessment.cluster;
    let is_host =
        |node: &Arc<Node>| !cloud::has_nodes_like(cluster, node) && eligibility(&assessment.spec, node).should_run;
    let mut findings = cause::of_workload(assessment);
    findings.retain(|found| {
        found.cause.code != cause::no_eligible_node::CODE || !cloud::described_nodes(cluster).iter().any(is_host)
    });
    let (intent, key) = (&assessment.options.intent, assessment.meta().key());
    findings.retain(|found| !intent.ignores(cause::entry(found.cause.code).rule, &key));
    findings
}

/// How many nodes an expectation is unmet on.
fn unmet(findings: &[WorkloadCause]) -> usize {
    findings.iter().filter(|found| found.cause.code == cause::expectation_unmet::CODE).map(|it| it.nodes.len()).sum()
}

/// A pod that a later taint has made misscheduled still does its work.
pub(super) fn is_served(verdict: &Verdict) -> bool {
    !verdict.node.is_down() && verdict.pod.as_ref().is_some_and(|pod| pod.is_serving())
}

/// The commands of a fix are for a cluster that has the change, and the place to mend that is the manifest.
pub(super) fn as_advice(gaps: Gaps) -> Vec<Gap> {
    let mut gaps = gaps.finish();
    for Gap { cause, .. } in &mut gaps {
        crate::fix::drop_commands(&mut cause.fix);
    }
    gaps
}

fn is_healthy(assessment: &Assessment<'_>) -> bool {
    let excuses = status::Excuses::of(assessment);
    excuses.is_healthy(&excuses.findings())
}

impl Comparison<'_> {
    fn assess<'a>(&'a self, sim: &'a Sim, subject: SystemWorkload) -> Assessment<'a> {
        assess(sim.cluster(), self.options, subject, None, sim.now())
    }

    pub(super) fn compare_workloads(&self, plan: &mut Plan) {
        let end = self.run.sim.cluster();
        let mut wanted: BTreeSet<_> = system_workloads(end).iter().map(identity).collect();
        wanted.extend(self.run.touched.union(&self.run.displaced).cloned());
        let (mut gaps, mut unhealthy, mut blocked_next) = (Gaps::new(end), Vec::new(), Vec::new());
        for id @ (kind, key) in wanted.iter().filter(|(kind, _)| *kind != Kind::Pod) {
            let at_end_of = |sim| Some(self.assess(sim, subject(Sim::cluster(sim).get(*kind, key)?)?));
            let (Some(after), before) = (at_end_of(&self.run.sim), at_end_of(self.baseline)) else { continue };
            let old_findings = before.as_ref().map(workload_causes).unwrap_or_default();
            if before.as_ref().is_some_and(|before| !is_healthy(before)) {
                unhealthy.push(key.name.clone());
            }
            let mut findings = workload_causes(&after);
            if *kind == Kind::DaemonSet {
                self.describe_rollout(&after, &findings, plan);
            }
            let is_further_off = unmet(&findings) > unmet(&old_findings);
            plan.findings.extend(is_further_off.then(|| format!("{key} is not where it is expected")));
            let is_old = |new: &WorkloadCause| {
                old_findings.iter().any(|old| old.cause.code == new.cause.code)
                    && !(is_further_off && new.cause.code == cause::expectation_unmet::CODE)
            };
            findings.retain(|new| self.run.touched.contains(id) || !is_old(new));
            // The rollout's own line says that it waits.
            findings.retain(|finding| finding.cause.code != cause::on_delete_outdated::CODE);
            // Charts bring daemons for Windows or for GPUs along. One that ran and turns dormant is still a fault.
            let is_dormant = |assessment: &Assessment<'_>| status::Excuses::of(assessment).is_dormant();
            findings.retain(|finding| {
                let is_nowhere = *kind == Kind::DaemonSet && finding.cause.code == cause::no_eligible_node::CODE;
                !(is_nowhere && is_dormant(&after) && before.as_ref().is_none_or(is_dormant))
            });
            // A daemon of one pool is not missed once that pool is gone.
            let is_left_over = plan.drain.is_some() && !self.run.touched.contains(id) && *kind == Kind::DaemonSet;
            findings.retain(|finding| !(is_left_over && finding.cause.code == cause::no_eligible_node::CODE));
            let is_nowhere =
                |finding: &WorkloadCause| finding.cause.code == cause::no_eligible_node::CODE && !is_old(finding);
            plan.findings.extend(findings.iter().any(is_nowhere).then(|| format!("{key} matches no node")));
            blocked_next.extend(caveats::would_block_next_rollout(self, &after).then_some(&key.name));
            let stacked = cause::all_on_one_node::recognise;
            if let Some(WorkloadCause { cause, nodes }) = stacked(&after)
                && before.as_ref().and_then(stacked).is_none()
            {
                let node = list(nodes.iter().map(|node| node.name()), 1);
                plan.warnings.push(format!("{key} ends up on {node} alone. {}", cause.message));
            }
            caveats::of_workload(self, before.as_ref(), &after, plan);
            if self.run.touched.contains(id) && after.subject.is_system() {
                plan.new_findings.extend(new_findings::of_workload(before.as_ref(), &after));
            }
            self.compare(before.as_ref(), &after, findings, &mut gaps, plan);
        }
        plan.gaps = as_advice(gaps);
        if !blocked_next.is_empty() {
            plan.warnings.push(format!(
                "Until the Node is deleted, its pod takes all of maxUnavailable and stalls the next rollout of {}.",
                list(blocked_next, 8)
            ));
        }
        if !unhealthy.is_empty() {
            plan.notes.push(format!(
                "{} {} unhealthy without the change too: {}. For those faults, see everynode status.",
                count(unhealthy.len(), "workload"),
                agree(unhealthy.len(), "is", "are"),
                list(&unhealthy, 5)
            ));
        }
        self.compare_policies(plan);
    }

    fn compare(
        &self,
        before: Option<&Assessment<'_>>,
        after: &Assessment<'_>,
        findings: Vec<WorkloadCause>,
        gaps: &mut Gaps,
        plan: &mut Plan,
    ) {
        let (id, is_daemon) = (after.subject.id(), after.subject.daemon_set().is_some());
        let is_lost_node = |verdict: &Verdict| self.run.lost.as_ref() == Some(verdict.node.name());
        let earlier = |verdict: &Verdict| match self.run.joined.as_ref().zip(self.run.model.as_ref()) {
            // A joining node goes without the same daemons as its pool.
            Some((new, model)) if new == verdict.node.name() && verdict.state == State::Excluded => {
                before.filter(|_| !verdict.node.is_assumed())?.verdict(model)
            }
            _ => before?.verdict(self.run.successors.get(verdict.node.name()).unwrap_or(verdict.node.name())),
        };
        let has_lost = |verdict: &Verdict| {
            is_daemon
                && !is_served(verdict)
                && before.and_then(|b| b.verdict(verdict.node.name())).is_some_and(is_served)
        };
        let new_reasons = |verdict: &Verdict| {
            let mut reasons = if has_lost(verdict) { verdict.reasons.clone() } else { gaps::shown(verdict) };
            let old = earlier(verdict).filter(|old| old.state == verdict.state);
            reasons.retain(|reason| !is_lost_node(verdict) && !old.is_some_and(|old| old.has(reason.code())));
            reasons
        };
        for verdict in after.verdicts.iter().filter(|verdict| is_daemon && !is_lost_node(verdict)) {
            let name = verdict.node.name();
            let entry = || PodChange::on(after.cluster, &id, name, None);
            if has_lost(verdict) {
                plan.coverage_lost.push(entry());
            } else if is_served(verdict) && !earlier(verdict).is_some_and(is_served) {
                plan.coverage_gained.push(entry());
            }
            if verdict.state == State::NotCreated {
                let preexisting = new_reasons(verdict).is_empty();
                if !preexisting || self.run.touched.contains(&identity(&after.subject)) {
                    plan.not_created.push(PodChange { preexisting, ..entry() });
                }
            }
        }
        if let SystemWorkload::Replicated(set) = &after.subject {
            let short = |assessment: &Assessment<'_>| assessment.live_pods().count() < set.replicas as usize;
            let is_refused = |finding: &WorkloadCause| cause::is_refusal(finding.cause.code);
            if short(after) && findings.iter().any(is_refused) {
                plan.findings.push(format!("replicas of {id} not created"));
            }
        }
        gaps.add_only(after, findings, new_reasons, has_lost);
    }

    /// A policy that reports itself as stalled, and would not without the change.
    fn compare_policies(&self, plan: &mut Plan) {
        let stalls = |cluster: &Cluster| -> Vec<(Str, Condition)> {
            let gates =
                cluster.custom::<NodeGate>().iter().map(|gate| ("NodeGate", &gate.meta, &gate.status.conditions));
            // The others have a rollout's line.
            let guards =
                cluster.custom::<GuardedRollout>().iter().filter(|guard| guard.status.update_revision.is_empty());
            let all = gates.chain(guards.map(|guard| ("GuardedRollout", &guard.meta, &guard.status.conditions)));
            let sidecars = cluster.custom::<DaemonSidecar>().iter();
            let all = all.chain(sidecars.map(|policy| ("DaemonSidecar", &policy.meta, &policy.status.conditions)));
            let stalled = all.filter_map(|(kind, meta, conditions)| {
                let found = conditions.iter().find(|found| found.kind == "Stalled" && found.is_true())?;
                Some((format!("{kind} {}", meta.key()).into(), found.clone()))
            });
            stalled.collect()
        };
        let old = stalls(self.baseline.cluster());
        for (name, stall) in stalls(self.run.sim.cluster()) {
            if !old.iter().any(|(other, old)| *other == name && old.reason == stall.reason) {
                plan.warnings.push(format!("{name} stalls ({}): {}", stall.reason, stall.message));
                plan.findings.push(format!("{name} stalled"));
            }
        }
    }
}
