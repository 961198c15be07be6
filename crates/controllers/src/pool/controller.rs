//! The pool reconciler: one move at a time, noted in the status before its eviction and judged after it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use everynode_control::backoff::later;
use everynode_control::conditions::number;
use everynode_control::{
    Action, Expectations, HookState, NewEvent, Outcome, ReconcileResult, Reconciler, Target, Write, WriteState,
    earliest,
};
use everynode_model::{Change, Cluster, Key, Kind, Node, Object, Pod, Str};
use jiff::{SignedDuration, Timestamp};

use super::api::{Miss, Move, PoolStatus, SystemPool};
use super::cache::{PlacementCache, PoolView};
use super::pin::pin;
use super::placement::{backoff_end, template_digest};
use super::report::{Member, count, summary};
use super::{MoveBlocker, Placement, id, is_in, is_usable, own_taints, pool_of};

/// A pool is reconciled at most this often, however busy its nodes are.
const INTERVAL: SignedDuration = SignedDuration::from_secs(1);
/// How long a replacement may take to become available before the move counts as a miss.
const MOVE_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);
/// How long other workloads go first after a refused eviction.
const AFTER_REFUSAL: SignedDuration = SignedDuration::from_secs(10);
/// It bounds the status. With this many misses something is wrong with the pool, and no other workload is tried.
const MOST_MISSED: usize = 50;

/// The default one manages each pool from the first change to it that it observes.
#[derive(Debug, Default)]
pub struct PoolController {
    pools: BTreeMap<Str, PoolState>,
    expectations: Expectations,
    hook: HookState,
    events: Vec<NewEvent>,
}

/// A restart loses only waits, which then start over.
#[derive(Debug, Default)]
struct PoolState {
    /// Since when we have led, watched and had a working webhook, and the pool has lost no usable node.
    steady_since: Option<Timestamp>,
    has_changed: bool,
    /// `None` after a change to the policy itself, which is answered at once.
    reconciled: Option<Timestamp>,
    deadline: Option<Timestamp>,
    retry: Option<Timestamp>,
    /// By workload, and whether it is for a pod that is off the pool.
    room_since: HashMap<(Str, bool), Timestamp>,
    refusals: HashMap<Str, (Timestamp, Str)>,
    empty_since: Option<Timestamp>,
    cache: PlacementCache,
}

impl PoolController {
    pub fn new(cluster: &Cluster) -> Self {
        let state = |key: &Key| (key.name.clone(), PoolState { has_changed: true, ..PoolState::default() });
        Self { pools: cluster.custom::<SystemPool>().keys().map(state).collect(), ..Self::default() }
    }

    fn wake_all(&mut self) {
        self.pools.values_mut().for_each(|state| (state.has_changed, state.reconciled) = (true, None));
    }
}

fn asks_the_same(old: &SystemPool, new: &SystemPool) -> bool {
    (&old.spec, &old.status.taints, &old.status.misses) == (&new.spec, &new.status.taints, &new.status.misses)
        && old.status.observed_generation == new.status.observed_generation
}

impl Reconciler for PoolController {
    fn observe(&mut self, cluster: &Cluster, change: &Change) {
        let Some(object) = change.new.as_ref().or(change.old.as_ref()) else { return };
        self.expectations.review(cluster, object.kind(), &object.key());
        if let Some(pool) = object.custom::<SystemPool>() {
            if change.old.as_ref().is_none_or(|old| old.meta().uid != pool.meta.uid) || change.new.is_none() {
                self.pools.remove(&pool.meta.name);
            }
            if change.new.is_some() {
                self.pools.entry(pool.meta.name.clone()).or_default();
            }
            // Each move writes the status, which changes nobody's place.
            if !matches!(change.custom::<SystemPool>(), (Some(old), Some(new)) if asks_the_same(old, new)) {
                self.pools.values_mut().for_each(|state| state.cache = PlacementCache::default());
            }
            return self.wake_all();
        }
        for (name, state) in &mut self.pools {
            let Some(pool) = cluster.custom::<SystemPool>().named(name) else { continue };
            for side in change.old.iter().chain(&change.new) {
                state.has_changed |= state.cache.observe(cluster, pool, side);
            }
            let [was_usable, stays_usable] = [&change.old, &change.new]
                .map(|side| matches!(side, Some(Object::Node(node)) if is_in(pool, node) && is_usable(cluster, node)));
            state.steady_since.take_if(|_| was_usable && !stays_usable);
        }
    }

    fn hook_changed(&mut self, state: &HookState) {
        self.hook = state.clone();
        self.interrupted();
    }

    fn interrupted(&mut self) {
        self.pools.values_mut().for_each(|state| (state.steady_since, state.cache) = Default::default());
        self.wake_all();
    }

    fn reconcile(&mut self, cluster: &Cluster, now: Timestamp) -> ReconcileResult {
        let mut result = ReconcileResult { events: self.expectations.take_events(), ..ReconcileResult::default() };
        result.events.append(&mut self.events);
        for (name, state) in &mut self.pools {
            let Some(pool) = cluster.custom::<SystemPool>().named(name).filter(|pool| pool.meta.deleted.is_none())
            else {
                continue;
            };
            let next = state.has_changed.then(|| state.reconciled.map_or(now, |time| later(time, INTERVAL)));
            if [next, state.deadline, state.retry].into_iter().flatten().any(|time| time <= now) {
                (state.has_changed, state.reconciled, state.deadline, state.retry) = (false, Some(now), None, None);
                let mut reconciliation = PoolReconciliation {
                    cluster,
                    pool,
                    state,
                    expectations: &mut self.expectations,
                    hook: &self.hook,
                    now,
                };
                result.actions.extend(reconciliation.reconcile_policy());
            } else {
                result.deadline = earliest(result.deadline, next);
            }
            (result.deadline, result.retry) =
                (earliest(result.deadline, state.deadline), earliest(result.retry, state.retry));
        }
        result
    }

    fn report(&mut self, cluster: &Cluster, action: &Action, outcome: &Outcome, now: Timestamp) {
        self.expectations.report(cluster, action, outcome, now);
        let name = &action.subject.key.name;
        let Some(state) = self.pools.get_mut(name) else { return };
        (state.has_changed, state.reconciled) = (true, None);
        let moving = cluster.custom::<SystemPool>().named(name).and_then(|pool| pool.status.moving.as_ref());
        match (&action.write, outcome, moving) {
            (Write::Evict(pod), Outcome::Done { .. }, _)
                if moving.is_none_or(|moving| pod.uid.as_ref() != Some(&moving.uid)) =>
            {
                let message = format!("Evicted the pending pod {}, which required a pool that has no nodes.", pod.key);
                self.events.push(NewEvent::normal(&action.subject, "FallingBack", message));
            }
            (Write::Evict(pod), Outcome::Done { .. }, Some(moving)) => {
                let why =
                    if moving.from.is_empty() { "bring it to the pool" } else { "spread the replicas over the pool" };
                let message = format!("Evicted pod {} of {}, to {why}.", moving.pod, moving.workload);
                self.events.extend(
                    [&action.subject, pod].map(|subject| NewEvent::normal(subject, "MovingBack", message.as_str())),
                );
            }
            (Write::Evict(_), Outcome::Refused { message, .. }, Some(moving)) if *outcome != Outcome::withdrawn() => {
                state.refusals.insert(moving.workload.clone(), (later(now, AFTER_REFUSAL), message.into()));
            }
            _ => {}
        }
    }
}

impl Member<'_> {
    fn room_key(&self) -> (Str, bool) {
        (self.id.clone(), self.placement.off_pool.is_empty())
    }

    /// The pod to evict once the pool has had room for long enough.
    fn movable(&self, status: &PoolStatus) -> Option<&Pod> {
        let can_be_noted =
            status.misses.len() < MOST_MISSED || status.misses.iter().any(|miss| miss.workload == self.id);
        self.placement.next.as_ref()?.as_deref().ok().filter(|_| can_be_noted && self.refusal.is_none())
    }
}

struct PoolReconciliation<'a> {
    cluster: &'a Cluster,
    pool: &'a SystemPool,
    state: &'a mut PoolState,
    expectations: &'a mut Expectations,
    hook: &'a HookState,
    now: Timestamp,
}

impl<'a> PoolReconciliation<'a> {
    fn reconcile_policy(&mut self) -> Option<Action> {
        let Self { cluster, pool, now, .. } = *self;
        let nodes = self.state.cache.nodes(cluster, pool);
        let nodes = Vec::from_iter(nodes.iter());
        let members = self.members(&nodes);
        let mut status = PoolStatus {
            observed_generation: pool.meta.generation,
            taints: own_taints(cluster, pool, &nodes),
            ..pool.status.clone()
        };
        let is_same_spec = pool.status.observed_generation == pool.meta.generation;
        // A node's time of creation is in whole seconds. One that was relabelled shows only in the count.
        let newest = nodes.iter().filter_map(|node| node.meta.created).filter(|time| *time <= now).max();
        let has_grown = number(nodes.len()) > pool.status.nodes;
        status.misses.retain(|miss| {
            is_same_spec
                && !has_grown
                && newest.is_none_or(|time| time.as_second() < miss.time.as_second())
                && members
                    .iter()
                    .any(|member| member.id == miss.workload && template_digest(member.found) == miss.template)
        });
        let backoffs = status.misses.iter().filter_map(|miss| backoff_end(pool, miss));
        let pods = members.iter().flat_map(|member| member.placement.on_pool.iter().chain(&member.placement.off_pool));
        let pins = pods.filter_map(|pod| match pin(&pod.meta.annotations, pod.status.started, now)? {
            MoveBlocker::Pinned { until, .. } => until,
            _ => None,
        });
        let refusals = self.state.refusals.values().map(|(until, _)| *until);
        self.state.retry = backoffs.chain(pins).chain(refusals).filter(|time| *time > now).min();

        let (subject, mut events) = (Target::of(SystemPool::KIND, &pool.meta), Vec::new());
        let due = self.due(&members, &status);
        let mut eviction = None;
        status.moving = match status.moving.take() {
            None => due.first().map(|(member, pod)| Move {
                workload: member.id.clone(),
                pod: pod.meta.name.clone(),
                uid: pod.meta.uid.clone().unwrap_or_default(),
                from: pod.node_name.clone().filter(|_| member.placement.off_pool.is_empty()).unwrap_or_default(),
                on_pool: if member.placement.off_pool.is_empty() { 0 } else { number(member.placement.on_pool.len()) },
                since: now,
            }),
            Some(moving) => members.iter().find(|member| member.id == moving.workload).and_then(|member| {
                let Placement { on_pool, off_pool, .. } = &*member.placement;
                let Some(pod) = on_pool.iter().chain(off_pool).find(|pod| pod.meta.uid.as_ref() == Some(&moving.uid))
                else {
                    return self.finish_move(moving, member, &mut status, &mut events);
                };
                let is_still_due = due.iter().any(|(_, due)| due.meta.uid == pod.meta.uid);
                eviction = is_still_due.then(|| Write::Evict(Target::of(Kind::Pod, &pod.meta)));
                // An eviction without an answer may yet show.
                let end = later(moving.since, MOVE_TIMEOUT);
                self.state.retry = earliest(self.state.retry, Some(end).filter(|end| *end > now));
                ((is_still_due || self.expectations.is_leaving(Kind::Pod, &pod.meta.key())) && now < end)
                    .then_some(moving)
            }),
        };
        count(&mut status, pool, &nodes, &members);
        let summary = summary(&status, pool, &members, self.hook);
        events.extend(summary.stall_event(&subject, &pool.status.conditions));
        status.conditions = summary.conditions(&pool.status.conditions, now);

        // Nothing is done by a status that we have replaced.
        let write_state = self.expectations.write_state(SystemPool::KIND, &pool.meta.key(), now);
        if let Some(write) = eviction.filter(|_| write_state != WriteState::Pending && status.moving.is_some())
            && let Some(action) = self.send(Action { subject: subject.clone(), write })
        {
            return Some(action);
        }
        // Such a pod serves nobody, so it need not wait its turn. A newer one did not get its affinity from us.
        let empty_since = nodes.is_empty().then(|| self.state.empty_since.unwrap_or(now));
        let unplaceable = members.iter().flat_map(|member| &member.placement.unplaceable);
        self.state.empty_since = empty_since;
        for pod in unplaceable.filter(|pod| pod.meta.created <= empty_since) {
            let write = Write::Evict(Target::of(Kind::Pod, &pod.meta));
            if let Some(action) = self.send(Action { subject: subject.clone(), write }) {
                return Some(action);
            }
        }
        let write = (status != pool.status).then(|| Write::status("pool-status", &pool.meta, &status, events));
        self.send(Action { subject, write: write? })
    }

    fn members(&mut self, nodes: &[&Arc<Node>]) -> Vec<Member<'a>> {
        let Self { cluster, pool, now, .. } = *self;
        let has_webhook = *self.hook == HookState::Working;
        self.state.steady_since = has_webhook.then(|| self.state.steady_since.unwrap_or(now));
        let namespaces: BTreeSet<&Str> = pool.spec.workloads.iter().map(|named| &named.namespace).collect();
        let named = namespaces
            .into_iter()
            .flat_map(|name| cluster.deployments.in_namespace(name).chain(cluster.stateful_sets.in_namespace(name)));
        self.state.refusals.retain(|_, (until, _)| *until > now);
        let view = PoolView { cluster, pool, nodes, has_webhook, now };
        let mut members = Vec::new();
        // Pods move one at a time. So once it is known whose turn it is, the others' room can wait for theirs.
        let mut turn = pool.status.moving.as_ref().map(|moving| moving.workload.clone());
        for found in named {
            let (workload, id) = (&found.workload, id(found));
            let owner = pool_of(cluster, &(workload.kind, workload.meta.key()), &workload.template.labels);
            if owner.is_none_or(|owner| owner.meta.name != pool.meta.name) {
                continue;
            }
            let cached = self.state.cache.placement(&view, found, turn.as_ref().is_none_or(|turn| *turn == id));
            let Some(placement) = cached.placement.clone() else { continue };
            self.state.deadline = earliest(self.state.deadline, cached.until);
            let refusal = self.state.refusals.get(&id).map(|(_, words)| words.clone());
            let member = Member { id, found, placement, refusal };
            if turn.is_none() && member.movable(&pool.status).is_some() && self.end_of_wait(&member) <= now {
                turn = Some(member.id.clone());
            }
            members.push(member);
        }
        members
    }

    /// When the pool will have had room for it for long enough.
    fn end_of_wait(&self, member: &Member<'_>) -> Timestamp {
        later(self.room_since(member), self.pool.spec.move_back_after)
    }

    fn room_since(&self, member: &Member<'_>) -> Timestamp {
        self.state.room_since.get(&member.room_key()).copied().unwrap_or(self.now)
    }

    /// The pods that may be evicted now.
    fn due<'m>(&mut self, members: &'m [Member<'a>], status: &PoolStatus) -> Vec<(&'m Member<'a>, &'m Pod)> {
        let (with_room, mut due) = (members.iter().filter(|member| member.placement.has_room), Vec::new());
        self.state.room_since = with_room.clone().map(|member| (member.room_key(), self.room_since(member))).collect();
        for member in with_room {
            let end = self.end_of_wait(member);
            if end <= self.now {
                due.extend(member.movable(status).map(|pod| (member, pod)));
            } else if let Some(Ok(_)) = member.placement.next {
                self.state.deadline = earliest(self.state.deadline, Some(end));
            }
        }
        due
    }

    /// The pod has gone. Returns the move for as long as its replacement is awaited.
    fn finish_move(
        &mut self,
        moving: Move,
        member: &Member<'_>,
        status: &mut PoolStatus,
        events: &mut Vec<NewEvent>,
    ) -> Option<Move> {
        let (placement, end) = (&member.placement, later(moving.since, MOVE_TIMEOUT));
        if !placement.is_available && self.now < end {
            self.state.retry = earliest(self.state.retry, Some(end));
            return Some(moving);
        }
        let has_arrived = placement.on_pool.iter().filter(|pod| pod.node_name.as_ref() != Some(&moving.from)).count()
            > moving.on_pool as usize;
        // After an outage of ours or of a pool node, or once the pool is full, a miss says nothing about the next try.
        let was_steady = self.state.steady_since.is_some_and(|since| since <= moving.since);
        if !has_arrived && placement.is_available && !(was_steady && placement.has_room) {
            return None;
        }
        let earlier =
            status.misses.iter().position(|miss| miss.workload == member.id).map(|at| status.misses.remove(at));
        if !(has_arrived && placement.is_available) {
            let count = earlier.map_or(0, |miss| miss.count).saturating_add(1);
            status.misses.push(Miss {
                workload: member.id.clone(),
                template: template_digest(member.found),
                count,
                time: self.now,
            });
            let what = if has_arrived { "become available" } else { "land where it should" };
            let message =
                format!("The replacement of pod {} of {} did not {what}. The next try waits.", moving.pod, member.id);
            events.push(NewEvent::warning(&Target::of(SystemPool::KIND, &self.pool.meta), "MoveMissed", message));
        }
        None
    }

    fn send(&mut self, action: Action) -> Option<Action> {
        self.expectations.admit(self.cluster, action, self.now, &mut self.state.retry)
    }
}
