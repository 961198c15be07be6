//! Where a workload's pods are, and whether one can be moved now. The controller and the reports both ask here.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use everynode_cloud as cloud;
use everynode_control::backoff::later;
use everynode_engine::apiserver::webhook::Call;
use everynode_engine::daemonset::is_available;
use everynode_engine::eviction::{BudgetTally, EvictionBlocker};
use everynode_engine::scheduling::fit::obstacles;
use everynode_engine::scheduling::{Candidate, lost_by_moving};
use everynode_model::{Cluster, Effect, Key, Kind, Node, Pod, PodSpec, Replicated, Str};
use jiff::{SignedDuration, Timestamp};

use super::api::{Miss, SystemPool};
use super::blocker::{MOST_MISSES, MoveBlocker, blocker};
use super::hooks::POOL_PODS;
use super::mutation::{PodMutation, requires};
use super::pin::pin;
use super::spread::{OtherReplicas, avoids_its_replicas};
use super::{id, is_in, is_usable, nodes_of};

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug)]
pub struct Placement {
    pub on_pool: Vec<Arc<Pod>>,
    pub off_pool: Vec<Arc<Pod>>,
    pub pending: usize,
    /// The scheduler has refused one of the pending pods.
    pub(super) is_stranded: bool,
    /// Pending pods that were made to require the pool before its last node went. Only replacements can be placed.
    pub(super) unplaceable: Vec<Arc<Pod>>,
    /// Our webhook is not called for its pods.
    pub(super) is_unreached: bool,
    pub(super) is_available: bool,
    /// A pod is off the pool, or all share one of its nodes.
    pub should_move: bool,
    /// Whether the pool could take a pod that should move, whatever else keeps that from happening.
    pub has_room: bool,
    /// The pod to evict. `None` if all are where they should be.
    pub next: Option<Result<Arc<Pod>, MoveBlocker>>,
}

struct MovePlanner<'a> {
    cluster: &'a Cluster,
    pool: &'a SystemPool,
    nodes: &'a [&'a Arc<Node>],
    found: &'a Replicated,
    /// Those that are bound.
    replicas: Vec<&'a Arc<Pod>>,
    has_webhook: bool,
    call: Option<Call>,
}

impl Placement {
    /// `None` for a workload whose own selector rules the pool out.
    pub fn of(cluster: &Cluster, pool: &SystemPool, found: &Replicated, now: Timestamp) -> Option<Self> {
        Self::among(cluster, pool, &nodes_of(cluster, pool), found, true, now)
    }

    pub(super) fn among(
        cluster: &Cluster,
        pool: &SystemPool,
        nodes: &[&Arc<Node>],
        found: &Replicated,
        has_webhook: bool,
        now: Timestamp,
    ) -> Option<Self> {
        let template = &found.workload.template;
        PodMutation::new(cluster, pool, nodes, (&template.labels, &template.spec), Some(found))?;
        let node_of = |pod: &Pod| cluster.nodes.named(pod.node_name.as_ref()?);
        let is_up = |pod: &Pod| node_of(pod).is_some_and(|node| !node.is_down());
        let (leaving, live): (Vec<_>, Vec<_>) = cluster
            .replicas_of(&found.workload)
            .into_iter()
            .filter(|pod| !pod.is_finished())
            .partition(|pod| pod.is_terminating());
        let bound = live.iter().filter(|pod| node_of(pod).is_some()).map(|pod| Arc::clone(pod));
        let (on_pool, off_pool): (Vec<_>, Vec<_>) =
            bound.partition(|pod| node_of(pod).is_some_and(|node| is_in(pool, node)));
        let is_available = live.len() == found.replicas as usize
            && live.iter().all(|pod| is_up(pod) && is_available(pod, found.workload.min_ready_seconds, now))
            && !leaving.iter().any(|pod| is_up(pod))
            && is_rolled_out(cluster, found, &live);
        let pending = live.iter().filter(|pod| pod.node_name.is_none()).count();
        let is_stranded = live.iter().any(|pod| pod.node_name.is_none() && pod.status.failure_condition.is_some());
        let is_unplaceable = |pod: &Pod| {
            nodes.is_empty() && pod.node_name.is_none() && requires(&pod.spec, pool) && !requires(&template.spec, pool)
        };
        let unplaceable = live.iter().filter(|pod| is_unplaceable(pod)).map(|pod| Arc::clone(pod)).collect();
        let call = POOL_PODS.reaches(cluster, &found.workload.meta.namespace, &template.labels);
        let is_unreached = matches!(call, Some(Call::No));

        let replicas = on_pool.iter().chain(&off_pool).collect();
        let planner = MovePlanner { cluster, pool, nodes, found, replicas, has_webhook, call };
        let is_stacked = off_pool.is_empty() && planner.is_stacked(&on_pool);
        let asked = planner.likeliest(if is_stacked { &on_pool } else { &off_pool }, now);
        let should_move = !asked.is_empty();
        let rooms: Vec<_> = asked.into_iter().map(|pod| planner.room_for(pod).map(|()| pod)).collect();
        let has_room = rooms.iter().any(Result::is_ok);
        let choices = rooms.into_iter().filter(|room| room.is_ok() == has_room).map(|room| {
            planner.permission(now)?;
            let pod = room?;
            planner.timing(is_available, pod, now).map(|()| pod.clone())
        });
        let next = choices.reduce(|first, second| if first.is_err() && second.is_ok() { second } else { first });
        let next = next.filter(|next| !is_stacked || next.is_ok());
        Some(Self {
            on_pool,
            off_pool,
            pending,
            is_stranded,
            unplaceable,
            is_unreached,
            is_available,
            should_move,
            has_room,
            next,
        })
    }
}

/// Whether a replacement would be of the same revision as the pod that it replaces.
fn is_rolled_out(cluster: &Cluster, found: &Replicated, pods: &[&Arc<Pod>]) -> bool {
    let meta = &found.workload.meta;
    let sets = cluster
        .replica_sets
        .in_namespace(&meta.namespace)
        .filter(|set| set.meta.is_controlled_by(Kind::Deployment, meta));
    let newest = sets.map(|set| set.revision).max();
    pods.iter().all(|pod| match pod.meta.controller.as_ref().filter(|owner| owner.kind == Some(Kind::ReplicaSet)) {
        Some(owner) => {
            let own = cluster.replica_sets.get(&Key::new(meta.namespace.clone(), owner.name.clone()));
            own.map(|set| set.revision) == newest
        }
        None => {
            found.update_revision.is_empty()
                || pod.meta.labels.get(Pod::HASH_LABEL).is_none_or(|hash| *hash == found.update_revision)
        }
    })
}

pub(super) fn template_digest(found: &Replicated) -> Str {
    format!("{:016x}", found.workload.template.raw.digest()).into()
}

pub(super) fn backoff_end(pool: &SystemPool, miss: &Miss) -> Option<Timestamp> {
    let wait =
        pool.spec.move_back_after.max(FIRST_BACKOFF).saturating_mul(1 << miss.count.saturating_sub(1).min(MOST_MISSES));
    (miss.count < MOST_MISSES).then(|| later(miss.time, wait))
}

impl MovePlanner<'_> {
    fn mutation(&self, pod: &Pod) -> Option<PodMutation> {
        PodMutation::new(self.cluster, self.pool, self.nodes, (&pod.meta.labels, &pod.spec), Some(self.found))
    }

    /// Whether all replicas were steered to one node, as happens while it is the only one that the pool has left.
    fn is_stacked(&self, pods: &[Arc<Pod>]) -> bool {
        let was_mutated = |pod: &Arc<Pod>| self.mutation(pod).is_some_and(|mutation| !mutation.has_affinity());
        pods.len() > 1 && pods.iter().all(|pod| pod.node_name == pods[0].node_name) && pods.iter().all(was_mutated)
    }

    /// Replicas mostly fit alike, so a few are enough to ask about. Those of a StatefulSet each have their own volumes.
    fn likeliest<'p>(&self, pods: &'p [Arc<Pod>], now: Timestamp) -> Vec<&'p Arc<Pod>> {
        let mut on_node = HashMap::<_, usize>::new();
        pods.iter().for_each(|pod| *on_node.entry(&pod.node_name).or_default() += 1);
        let mut pods = Vec::from_iter(pods);
        pods.sort_by_cached_key(|pod| {
            (pin(&pod.meta.annotations, pod.status.started, now).is_some(), Reverse(on_node[&pod.node_name]))
        });
        pods.truncate(if self.found.claim_templates.is_empty() { 3 } else { 16 });
        pods
    }

    fn replacement(&self, pod: &Pod) -> PodSpec {
        let (mut spec, template) = (PodSpec::clone(&pod.spec), &self.found.workload.template.spec);
        if !self.has_webhook {
            spec.required_affinity.clone_from(&template.required_affinity);
            spec.preferred_affinity.clone_from(&template.preferred_affinity);
            spec.tolerations.clone_from(&template.tolerations);
        } else if let Some(mutation) = self.mutation(pod) {
            mutation.apply(&mut spec);
        }
        spec
    }

    fn room_for(&self, pod: &Arc<Pod>) -> Result<(), MoveBlocker> {
        let (cluster, spec) = (self.cluster, Arc::new(self.replacement(pod)));
        let is_another = |node: &&&Arc<Node>| is_usable(cluster, node) && pod.node_name.as_ref() != Some(node.name());
        let candidate = Candidate::replacing(cluster, pod, spec.clone(), self.found.workload.kind == Kind::Deployment);
        let lack = |node: &Node| {
            let shunned = node
                .taints
                .iter()
                .find(|taint| taint.effect == Effect::PreferNoSchedule && !taint.is_tolerated_by(&spec.tolerations));
            let obstacle = obstacles(cluster, &candidate, node).into_iter().find(|found| found.conflict().is_none());
            obstacle.map(blocker).or(shunned.cloned().map(MoveBlocker::Tainted))
        };
        let mut nearest = if self.nodes.is_empty() { MoveBlocker::NoNodes } else { MoveBlocker::PoolDown };
        let mut roomy = Vec::new();
        for node in self.nodes.iter().filter(is_another) {
            match lack(node) {
                None => roomy.push(node),
                Some(MoveBlocker::Tainted(_)) if matches!(nearest, MoveBlocker::NoRoom(_)) => {}
                Some(lack) => nearest = lack,
            }
        }
        if roomy.is_empty() {
            return Err(nearest);
        }
        let score = |node: &Node| -> i64 {
            spec.preferred_affinity
                .iter()
                .filter(|term| term.preference.matches(node))
                .map(|term| i64::from(term.weight))
                .sum()
        };
        let present =
            pod.node_name.as_ref().and_then(|name| cluster.nodes.named(name)).filter(|node| !is_in(self.pool, node));
        let present = present.filter(|node| {
            spec.required_affinity.as_ref().is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
        });
        let conflict = |node: &Node| {
            let by_scheduler = obstacles(cluster, &candidate, node).iter().find_map(|found| found.conflict().cloned());
            by_scheduler.or_else(|| lost_by_moving(cluster, pod, node))
        };
        let others = OtherReplicas::of(cluster, pod, &self.replicas);
        let staying = self.replicas.iter().copied().filter(|other| other.meta.name != pod.meta.name);
        let avoids = avoids_its_replicas(cluster, self.pool, self.nodes, self.found.replicas, staying.collect());
        let is_avoided =
            |node: &Node| avoids && self.replicas.iter().any(|other| other.node_name.as_ref() == Some(node.name()));
        let verdict = |node: &&Arc<Node>| match conflict(node) {
            Some(conflict) => Err(MoveBlocker::Conflict(conflict)),
            None if let Some(key) = others.lost_on(node) => Err(MoveBlocker::LowersSpread(key.into())),
            None if is_avoided(node) => Err(MoveBlocker::LowersSpread(cloud::HOSTNAME.into())),
            None if present.is_some_and(|present| score(present) >= score(node)) => Err(MoveBlocker::NotPreferred),
            None => Ok(()),
        };
        roomy.into_iter().map(verdict).reduce(Result::or).unwrap_or(Err(nearest))
    }

    /// What the policy and the workload allow, at any time.
    fn permission(&self, now: Timestamp) -> Result<(), MoveBlocker> {
        let (spec, template) = (&self.pool.spec, &self.found.workload.template);
        // A pod that starts at the beginning of time is pinned only if it is so for good.
        let pin = pin(&template.annotations, Some(Timestamp::UNIX_EPOCH), now);
        let PodSpec { scheduler, has_resource_claims, scheduling_gates, .. } = &*template.spec;
        Err(match (pin, scheduler) {
            _ if self.found.workload.kind == Kind::StatefulSet && !spec.moves_stateful_sets => MoveBlocker::StatefulSet,
            _ if self.found.replicas < 2 && !spec.moves_single_replicas => MoveBlocker::SingleReplica,
            (Some(pin), _) => pin,
            _ if let Some(Call::No) = self.call => MoveBlocker::Unreached,
            _ if let Some(Call::Unknown(why)) = &self.call => {
                MoveBlocker::Unmodelled(format!("whether the webhook is called: {}", why.join(", and ")))
            }
            (_, Some(name)) => MoveBlocker::Unmodelled(format!("scheduler {name}")),
            _ if *has_resource_claims => MoveBlocker::Unmodelled("its resource claims".into()),
            _ if !scheduling_gates.is_empty() => MoveBlocker::Unmodelled("its scheduling gates".into()),
            _ if template.spec.has_scheduling_group => MoveBlocker::Unmodelled("its scheduling group".into()),
            _ if template.spec.restarts_all_containers => MoveBlocker::Unmodelled("its restart rules".into()),
            _ => return Ok(()),
        })
    }

    /// What allows this pod to go now.
    fn timing(&self, is_available: bool, pod: &Pod, now: Timestamp) -> Result<(), MoveBlocker> {
        let (workload, template) = (id(self.found), template_digest(self.found));
        let miss = self.pool.status.misses.iter().find(|miss| miss.workload == workload && miss.template == template);
        let until = miss.map(|miss| backoff_end(self.pool, miss)).filter(|end| end.is_none_or(|end| end > now));
        let spent = match BudgetTally::default().check(self.cluster, pod) {
            Err(EvictionBlocker::Budget(name)) => Some(name),
            Err(EvictionBlocker::SeveralBudgets(names)) => names.into_iter().next(),
            _ => None,
        };
        let pin = pin(&pod.meta.annotations, pod.status.started, now);
        Err(match (until, pin, spent) {
            (Some(until), ..) => MoveBlocker::BackingOff { until },
            (_, Some(pin), _) => pin,
            _ if pod.spec.scheduler.is_some() => MoveBlocker::Unmodelled("another scheduler".into()),
            _ if !is_available => MoveBlocker::Unavailable,
            (.., Some(budget)) => MoveBlocker::Budget(budget),
            _ => return Ok(()),
        })
    }
}
