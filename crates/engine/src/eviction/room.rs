//! The fewest and least valuable pods whose eviction lets a daemon's pod onto its node.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use everynode_model::{Cluster, Key, Kind, Node, Pod, Str};
use jiff::{SignedDuration, Timestamp};

use super::blocker::{BudgetTally, EvictionBlocker, blocker, is_node_bound, local_data, tolerates_cordon};
use super::destinations::Destinations;
use super::search::Search;
use crate::apiserver::admission::priority::priority_of;
use crate::scheduling::Candidate;
use crate::scheduling::fit::{Obstacle, obstacles_among, residents};

/// The priority of `system-cluster-critical`, the lower of the two system classes.
const CRITICAL: i32 = 2_000_000_000;
/// A pod that is still there so long after its grace period is not about to free its room.
const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Debug, Default)]
pub struct Room {
    /// Empty if the pod fits once those that are leaving have gone.
    pub victims: Vec<Arc<Pod>>,
    /// The victims whose workloads have no Ready replica until the replacements are.
    pub last_replicas: Vec<Key>,
}

/// Why a pod is not evicted to make room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spared {
    Blocked(EvictionBlocker),
    NoReplica,
    HigherPriority,
    LocalData(Str),
    OnlyStatefulReplica,
    /// Its workload has other replicas, which are starting, failing or on their way out.
    LastReadyReplica,
    /// Its replacement could come back to this node, or we cannot tell where it would go.
    MayReturn,
    FitsNowhere,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoRoom {
    /// Something other than resources and pod slots keeps the pod off the node.
    OtherObstacle,
    /// It would not fit beside the node's daemons and static pods alone.
    NodeTooSmall,
    /// The pods that may go do not suffice. These may not, the largest first.
    Spared(Vec<(Key, Spared)>),
}

/// What a caller knows of a pod beyond what the cluster shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Stays,
    /// It was picked before, and is picked again if that still works.
    Picked,
    Leaves,
}

/// Plans one node after another. Each plan takes from the budgets and the free room that the next one finds.
pub struct RoomPlanner<'a> {
    cluster: &'a Cluster,
    now: Timestamp,
    budgets: BudgetTally,
    destinations: Option<Destinations<'a>>,
    evicted: HashSet<Key>,
}

/// Whether the pod is terminating, and can be expected to go.
pub fn is_going(pod: &Pod, now: Timestamp) -> bool {
    pod.meta.deleted.is_some_and(|end| now.duration_since(end) < STUCK_AFTER)
}

/// Whether applications are leaving the node, and the daemon's pod fits once they have gone.
pub fn is_being_freed(cluster: &Cluster, daemon: &Candidate, node: &Node, now: Timestamp) -> bool {
    let (going, staying): (Vec<_>, Vec<_>) =
        residents(cluster, daemon, node).into_iter().partition(|pod| is_going(pod, now));
    going.iter().any(|pod| !is_node_bound(pod)) && obstacles_among(cluster, daemon, node, &staying).is_empty()
}

fn is_stateful(pod: &Pod) -> bool {
    !pod.spec.claims.is_empty()
        || pod.meta.controller.as_ref().is_some_and(|owner| owner.kind == Some(Kind::StatefulSet))
}

/// Each resource that is short, with the amount in thousandths. `None` if anything else is in the way.
fn shortage(obstacles: Vec<Obstacle>, pods: usize) -> Option<Vec<(Str, i128)>> {
    let short = |obstacle| match obstacle {
        Obstacle::TooManyPods { slots } => Some((Str::new_static("pods"), (pods + 1 - slots) as i128)),
        Obstacle::Insufficient { resource, requested, free, .. } => Some((resource, (requested - free).milli())),
        _ => None,
    };
    obstacles.into_iter().map(short).collect()
}

impl<'a> RoomPlanner<'a> {
    pub fn new(cluster: &'a Cluster, now: Timestamp) -> Self {
        Self { cluster, now, budgets: BudgetTally::default(), destinations: None, evicted: HashSet::new() }
    }

    /// A set that leaves each workload a Ready replica comes first, and one with a stateful or critical pod comes last.
    /// Within those bounds it is the smallest, and then the one of the lowest priority that disturbs the least.
    pub fn plan(&mut self, daemon: &Candidate, node: &Node, fate: impl Fn(&Pod) -> Fate) -> Result<Room, NoRoom> {
        let cluster = self.cluster;
        let mut staying = residents(cluster, daemon, node);
        staying.retain(|pod| fate(pod) != Fate::Leaves && !is_going(pod, self.now));
        let short = shortage(obstacles_among(cluster, daemon, node, &staying), staying.len());
        let (resources, short): (Vec<Str>, Vec<i128>) = short.ok_or(NoRoom::OtherObstacle)?.into_iter().unzip();
        if short.is_empty() {
            return Ok(Room::default());
        }
        let (fixed, mut pods): (Vec<_>, Vec<_>) = staying.iter().partition(|pod| is_node_bound(pod));
        if !obstacles_among(cluster, daemon, node, &fixed).is_empty() {
            return Err(NoRoom::NodeTooSmall);
        }
        let frees = |pod: &Pod| -> Vec<i128> {
            let amount = |name: &Str| pod.requests.amount(name).as_scheduled(name).milli();
            resources.iter().map(|name| if name == "pods" { 1 } else { amount(name) }).collect()
        };
        pods.retain(|pod| frees(pod).iter().any(|amount| *amount > 0));
        pods.sort_by_cached_key(|pod| (Reverse(frees(pod)), pod.meta.key()));
        let (mut movable, mut spared) = (Vec::new(), Vec::new());
        for pod in pods {
            match self.spared(daemon, pod) {
                Some(why) => spared.push((pod, why)),
                None => movable.push(pod),
            }
        }
        movable.sort_by_cached_key(|pod| {
            let (size, age) = (["cpu", "memory"].map(|name| pod.requests.amount(name)), Reverse(pod.meta.created));
            (priority_of(cluster, &pod.spec), pod.status.ready, is_stateful(pod), size, age, pod.meta.key())
        });

        let is_light = |pod: &Pod| !is_stateful(pod) && priority_of(cluster, &pod.spec) < CRITICAL;
        let is_picked = |pod: &Pod| fate(pod) == Fate::Picked;
        let (picked, any): (&dyn Fn(&Pod) -> bool, _) = (&is_picked, |_: &Pod| true);
        let rounds = [(picked, true), (&is_light, false), (&is_light, true), (&any, false), (&any, true)];
        for (admits, may_interrupt) in rounds {
            let pods: Vec<&Arc<Pod>> = movable.iter().copied().filter(|pod| admits(pod)).collect();
            let amounts: Vec<_> = pods.iter().map(|pod| frees(pod)).collect();
            let Some(victims) = self.search(&pods, &amounts, &short, may_interrupt) else { continue };
            let rest: Vec<_> = staying.iter().copied().filter(|pod| !victims.contains(pod)).collect();
            // The daemon's own affinity may need one of them.
            if obstacles_among(cluster, daemon, node, &rest).is_empty() {
                return Ok(self.commit(&victims));
            }
        }
        spared.extend(self.spared_together(&movable));
        spared.sort_by_cached_key(|(pod, _)| Reverse(frees(pod)));
        Err(NoRoom::Spared(spared.into_iter().map(|(pod, why)| (pod.meta.key(), why)).collect()))
    }

    fn destinations(&mut self) -> &mut Destinations<'a> {
        self.destinations.get_or_insert_with(|| Destinations::new(self.cluster))
    }

    /// Why this pod stays, whichever others go.
    fn spared(&mut self, daemon: &Candidate, pod: &Arc<Pod>) -> Option<Spared> {
        let cluster = self.cluster;
        let is_replica = pod.meta.controller.as_ref().is_some_and(|owner| {
            matches!(owner.kind, Some(Kind::ReplicaSet | Kind::Deployment | Kind::StatefulSet))
                || owner.kind_name == "ReplicationController"
        });
        let template = cluster.workload_of(pod).and_then(|(kind, key)| match kind {
            Kind::Deployment => cluster.deployments.get(&key),
            Kind::StatefulSet => cluster.stateful_sets.get(&key),
            _ => None,
        });
        let may_return = tolerates_cordon(&pod.spec)
            || pod.pinned_node.is_some()
            || template.is_some_and(|found| found.workload.template.spec.node_name.is_some())
            || pod.spec.scheduler.is_some()
            || pod.spec.has_resource_claims
            || pod.spec.has_scheduling_group;
        Some(match () {
            _ if !is_replica || pod.node_name.is_none() || pod.is_terminating() => Spared::NoReplica,
            // Its replacement would preempt the daemon.
            _ if priority_of(cluster, &pod.spec) > daemon.priority => Spared::HigherPriority,
            _ if let Some(found) = blocker(cluster, pod, self.now) => Spared::Blocked(found),
            _ if let Some(volume) = local_data(pod) => Spared::LocalData(volume.clone()),
            _ if is_stateful(pod) && !self.keeps_a_replica(pod, &[pod]) => Spared::OnlyStatefulReplica,
            _ if pod.status.ready && self.siblings(pod).nth(1).is_some() && !self.keeps_a_replica(pod, &[pod]) => {
                Spared::LastReadyReplica
            }
            _ if may_return => Spared::MayReturn,
            _ if self.destinations().place(&[pod]).is_none() => Spared::FitsNowhere,
            _ => return None,
        })
    }

    /// Of pods that may each go alone, those that cannot go with the rest.
    fn spared_together<'p>(&mut self, pods: &[&'p Arc<Pod>]) -> Vec<(&'p Arc<Pod>, Spared)> {
        let (mut budgets, mut going, mut spared) = (self.budgets.clone(), Vec::new(), Vec::new());
        for pod in pods {
            going.push(*pod);
            let why = match budgets.spend(self.cluster, pod) {
                Err(found) => Spared::Blocked(found),
                _ if is_stateful(pod) && !self.keeps_a_replica(pod, &going) => Spared::OnlyStatefulReplica,
                _ if self.destinations().place(&going).is_none() => Spared::FitsNowhere,
                _ => continue,
            };
            going.pop();
            spared.push((*pod, why));
        }
        spared
    }

    /// The pods of its controller, with itself.
    fn siblings(&self, pod: &Pod) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        let (cluster, key) = (self.cluster, |name: &Str| Key::new(pod.meta.namespace.clone(), name.clone()));
        let all =
            pod.meta.controller.as_ref().and_then(|owner| Some(cluster.pods_naming(owner.kind?, &key(&owner.name))));
        all.into_iter().flatten().filter(|other| !other.is_finished())
    }

    /// Whether the pod's controller has a Ready pod that is not among `going`.
    fn keeps_a_replica(&self, pod: &Pod, going: &[&Arc<Pod>]) -> bool {
        self.siblings(pod).any(|other| {
            let is_victim = going.iter().any(|victim| Arc::ptr_eq(victim, other));
            other.is_serving() && !is_victim && !self.evicted.contains(&other.meta.key())
        })
    }

    fn search<'p>(
        &mut self,
        pods: &[&'p Arc<Pod>],
        amounts: &[Vec<i128>],
        shortage: &[i128],
        may_interrupt: bool,
    ) -> Option<Vec<&'p Arc<Pod>>> {
        let mut destinations = self.destinations.take()?;
        let of = |items: &[usize]| Vec::from_iter(items.iter().map(|item| pods[*item]));
        let allows = |items: &[usize]| {
            let (going, mut budgets) = (of(items), self.budgets.clone());
            let may_go = |pod: &Pod| {
                (!is_stateful(pod) && (may_interrupt || !pod.status.ready)) || self.keeps_a_replica(pod, &going)
            };
            going.iter().all(|pod| budgets.spend(self.cluster, pod).is_ok() && may_go(pod))
        };
        let mut accepts = |items: &[usize]| destinations.place(&of(items)).is_some();
        let found = Search { amounts, shortage, allows: &allows, accepts: &mut accepts }.run();
        self.destinations = Some(destinations);
        Some(of(&found?))
    }

    fn commit(&mut self, victims: &[&Arc<Pod>]) -> Room {
        let mut room = Room { victims: victims.iter().map(|pod| Arc::clone(pod)).collect(), ..Room::default() };
        room.victims.sort_by_key(|pod| pod.meta.key());
        let last = room.victims.iter().filter(|pod| pod.status.ready && !self.keeps_a_replica(pod, victims));
        room.last_replicas = last.map(|pod| pod.meta.key()).collect();
        let arrivals = self.destinations().place(victims).unwrap_or_default();
        self.destinations().promise(arrivals);
        for pod in victims {
            _ = self.budgets.spend(self.cluster, pod);
            self.evicted.insert(pod.meta.key());
        }
        room
    }
}

/// Completes a sentence that begins with the pod.
impl fmt::Display for Spared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blocked(blocker) => return blocker.fmt(f),
            Self::NoReplica => "is no replica that a controller would replace",
            Self::HigherPriority => "has a higher priority than the daemon",
            Self::LocalData(volume) => return write!(f, "keeps data on the node, in volume {volume}"),
            Self::OnlyStatefulReplica => "has state and no other Ready replica",
            Self::LastReadyReplica => "is the only Ready replica of its workload just now",
            Self::MayReturn => "may be placed on the same node again",
            Self::FitsNowhere => "fits on no other node",
        })
    }
}

/// A clause, which names three pods at most.
impl fmt::Display for NoRoom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherObstacle => f.write_str("more than a lack of room keeps the pod off the node"),
            Self::NodeTooSmall => f.write_str("the pod would not fit even with every application gone"),
            Self::Spared(pods) if pods.is_empty() => f.write_str("the pods that could move do not free enough"),
            Self::Spared(pods) => {
                let shown = Vec::from_iter(pods.iter().take(3).map(|(pod, why)| format!("{pod} {why}")));
                f.write_str(&shown.join("; "))?;
                if pods.len() > 3 { write!(f, "; and {} more must stay", pods.len() - 3) } else { Ok(()) }
            }
        }
    }
}
