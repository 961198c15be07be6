//! Judges every change that the API server stores, in order. It uses nothing of the engine, and reads no gate's record.

use std::collections::{BTreeMap, BTreeSet};

use everynode_controllers::pool::api::SystemPool;
use everynode_controllers::resources::api::DaemonResources;
use everynode_controllers::rollout::api::{GuardedRollout, RolloutPhase, RolloutStatus};
use everynode_controllers::rollout::rollback_status::RollbackStatus;
use everynode_model::{Change, Cluster, Key, Kind, Node, Object, Pod, Str, Taint};
use jiff::Timestamp;

use crate::install::{self, Install, NEWCOMER};
use crate::scene::{
    DAEMONS, GATE_KEY, LONGEST_LAG, MAX_CLOSED, MAX_UNAVAILABLE, QUARANTINE, SHELF_LIFE, SYSTEM, app_of, config_map,
    has_taint, is_bad, is_serverless, is_serving, seconds,
};
use crate::sizes::{SIZED, SizeContext, SizeWatch};
use crate::verdict::{Invariant, Verdict};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writer {
    Other,
    Ours { subject: Kind, is_stray: bool },
}

/// One Node, from its creation on.
#[derive(Default)]
struct Life {
    /// The daemons that have been Ready there, or that a taint has kept away.
    served: BTreeSet<Str>,
    /// It registered with the taint or met the webhook, or we have written it since.
    is_promised: bool,
    joined_closed: bool,
    was_open: bool,
    /// When it last had the gate's taint, which the sized daemons do not tolerate.
    closed: Option<Timestamp>,
    /// When it was last down or quarantined.
    disturbed: Option<Timestamp>,
    /// When it was last cordoned, rebooted or in doubt, and so could not be the only canary.
    questioned: Option<Timestamp>,
}

impl Life {
    fn suffices_as_canary(&self, node: &Node, applied: Timestamp) -> bool {
        // Its pods have two minutes to start again, and a controller may hear of that late.
        let is_settled = self.questioned < Some(applied - seconds(120 + LONGEST_LAG));
        self.is_sound_since(node, applied) && is_settled && !node.cordoned
    }

    /// News of a node that has just returned may still be on its way to the controller, or to a write that it has queued.
    fn is_sound_since(&self, node: &Node, time: Timestamp) -> bool {
        !is_out(node) && self.disturbed < Some(time - seconds(LONGEST_LAG + SHELF_LIFE))
    }
}

/// The nodes that we have taken out of service, each with whether a stray write did it.
type Spent = BTreeMap<Str, bool>;

#[derive(Default)]
pub(crate) struct Observer {
    pub(crate) verdict: Verdict,
    pub(crate) has_webhook: bool,
    cluster: Cluster,
    lives: BTreeMap<Str, Life>,
    closed: Spent,
    /// By daemon.
    replacing: BTreeMap<Str, Spent>,
    /// The workload that lacks a replica because of us, and since when.
    moving: Option<(Str, Timestamp)>,
    /// By image: when it was first applied, and the nodes that we have let it reach.
    bad: BTreeMap<Str, (Timestamp, BTreeSet<Str>)>,
    install: Install,
    sizes: SizeWatch,
}

fn is_out(node: &Node) -> bool {
    node.is_down() || has_taint(node, QUARANTINE)
}

impl Observer {
    pub(crate) fn new(verdict: Verdict) -> Self {
        Self { verdict, has_webhook: true, ..Self::default() }
    }

    pub(crate) fn see(&mut self, change: &Change, writer: Writer) {
        match (&change.old, &change.new) {
            (_, Some(new)) => drop(self.cluster.insert(new.clone())),
            (old, None) => old.iter().for_each(|old| drop(self.cluster.remove(old.kind(), &old.key()))),
        }
        self.verdict.tell(|| format!("    {}", describe(change)));
        match (&change.old, &change.new) {
            (None, Some(Object::Node(node))) => self.joined(node),
            (Some(Object::Node(old)), Some(Object::Node(new))) => self.node_changed(old, new, writer),
            (Some(Object::Node(old)), None) => {
                self.lives.remove(old.name());
                self.closed.remove(old.name());
                self.release(old.name());
            }
            (_, Some(Object::Pod(new))) if SIZED.contains(&app_of(new)) => self.sized_pod_changed(change, writer),
            _ if let (Some(old), Some(new)) = change.custom::<DaemonResources>() => {
                self.sizes.policy_changed(old, new, &mut self.verdict);
            }
            _ if let (Some(old), Some(new)) = change.custom::<GuardedRollout>()
                && new.meta.name == SIZED[1] =>
            {
                self.note_doubts(&old.status, &new.status);
            }
            (None, Some(Object::DaemonSet(set))) if set.meta().name == NEWCOMER => {
                self.install = Install::new(self.verdict.now);
            }
            (None, Some(Object::Pod(pod))) if app_of(pod) == NEWCOMER => self.install.is_unguarded |= !self.has_webhook,
            (Some(Object::Pod(old)), Some(Object::Pod(new))) if app_of(new) == NEWCOMER => {
                let began = self.install.began;
                let is_sound = |name: &Str, reached: Timestamp| {
                    let life = self.lives.get(name).zip(self.cluster.nodes.named(name));
                    // A bad version of this daemon does not tolerate the gate's taint.
                    life.is_some_and(|(life, node)| life.suffices_as_canary(node, began) && life.closed < Some(reached))
                };
                let is_by_a_wave = writer == Writer::Ours { subject: GuardedRollout::KIND, is_stray: false };
                self.install.pod_changed([old, new], is_by_a_wave, is_sound, &mut self.verdict);
            }
            _ if let (Some(old), Some(new)) = change.custom::<GuardedRollout>()
                && new.meta.name == NEWCOMER =>
            {
                self.note_doubts(&old.status, &new.status);
                install::rolled(old, new, &mut self.verdict);
            }
            (None, Some(Object::Pod(pod))) => self.created(pod),
            (Some(Object::Pod(old)), Some(Object::Pod(new))) => self.pod_changed(old, new, writer),
            (_, Some(Object::DaemonSet(set))) => {
                let image = &set.template().spec.containers[0].image;
                if is_bad(image) {
                    self.bad.entry(image.clone()).or_insert((self.verdict.now, BTreeSet::new()));
                }
            }
            _ if let (Some(old), Some(new)) = change.custom::<GuardedRollout>() => self.rolled(old, new),
            _ => {}
        }
    }

    fn sized_pod_changed(&mut self, change: &Change, writer: Writer) {
        let ([old, Some(new)], now) = (change.pods(), self.verdict.now) else { return };
        let life = |name: &Str, since: Timestamp| {
            let long_before = Some(since - seconds(LONGEST_LAG + SHELF_LIFE));
            let both = self.lives.get(name).zip(self.cluster.nodes.named(name));
            both.filter(|(life, node)| life.closed < long_before && !has_taint(node, GATE_KEY))
        };
        // Of two pods on a node, the DaemonSet controller deletes one.
        let mut others = new.node().into_iter().flat_map(|node| self.cluster.pods_for_node(node));
        let is_alone =
            !others.any(|pod| app_of(pod) == app_of(new) && pod.meta.uid != new.meta.uid && !pod.is_terminating());
        let context = SizeContext {
            is_ours: is_alone && writer == Writer::Ours { subject: Kind::DaemonSet, is_stray: false },
            has_webhook: self.has_webhook,
            is_sound: &|name| life(name, now).is_some_and(|(life, node)| life.is_sound_since(node, now)),
            suffices_as_canary: &|name, since| {
                life(name, since).is_some_and(|(life, node)| life.suffices_as_canary(node, since))
            },
        };
        self.sizes.pod_changed(old.map(|old| &**old), new, &context, &mut self.verdict);
    }

    fn joined(&mut self, node: &Node) {
        let is_promised = self.has_webhook || has_taint(node, GATE_KEY);
        if !is_promised {
            self.verdict.saw("a node joins past the webhook");
        }
        // A rollout knows its canaries by name, so this is one that has been away.
        let mut rollouts = self.cluster.custom::<GuardedRollout>().iter();
        let questioned =
            rollouts.any(|rollout| rollout.status.canaries.contains(node.name())).then_some(self.verdict.now);
        let life = Life { is_promised, joined_closed: has_taint(node, GATE_KEY), questioned, ..Life::default() };
        self.lives.insert(node.name().clone(), life);
    }

    /// A node that breaks by itself takes nothing from a rollout's budget.
    fn release(&mut self, node: &Str) {
        self.replacing.values_mut().for_each(|spent| _ = spent.remove(node));
    }

    fn node_changed(&mut self, old: &Node, new: &Node, writer: Writer) {
        let (name, is_closed) = (new.name(), has_taint(new, GATE_KEY));
        if is_out(new) || old.boot_id != new.boot_id {
            self.release(name);
        }
        let life = self.lives.get_mut(name).unwrap();
        if is_out(old) || is_out(new) {
            life.disturbed = Some(self.verdict.now);
        }
        if is_out(old) || old.cordoned || new.cordoned || old.boot_id != new.boot_id {
            life.questioned = Some(self.verdict.now);
        }
        if is_closed || has_taint(old, GATE_KEY) {
            life.closed = Some(self.verdict.now);
        }
        if has_taint(new, QUARANTINE) {
            life.served.extend(DAEMONS.map(Str::from));
        }
        let Writer::Ours { is_stray, .. } = writer else { return };
        let foreign = |node: &Node| {
            Vec::from_iter(node.taints.iter().filter(|taint| taint.key != GATE_KEY).map(Taint::to_string))
        };
        if foreign(old) != foreign(new) {
            let how = format!("our write turned {:?} into {:?} on {name}", foreign(old), foreign(new));
            self.verdict.breach(Invariant::ForeignTaints, how);
        }
        life.is_promised = true;
        if !is_closed {
            life.was_open = true;
            self.closed.remove(name);
            self.require_daemons(name, "we left it open");
        } else if life.was_open && !has_taint(old, GATE_KEY) {
            self.closed.insert(name.clone(), is_stray);
            spend(&mut self.verdict, &self.closed, MAX_CLOSED, Invariant::MaxClosed, "maxClosed is reached");
        }
    }

    fn require_daemons(&mut self, node: &Str, what: &str) {
        let life = &self.lives[node];
        if let Some(daemon) = DAEMONS.iter().find(|daemon| life.is_promised && !life.served.contains(**daemon)) {
            self.verdict.breach(Invariant::DaemonsFirst, format!("{daemon} was never Ready on {node}, and {what}"));
        }
    }

    fn created(&mut self, pod: &Pod) {
        let Some(agent) = pod.spec.containers.iter().find(|container| container.image.starts_with("agent:")) else {
            return;
        };
        let image = &agent.image;
        if let Some(copy) = pod.meta.annotations.get(RollbackStatus::COPIES) {
            self.verdict.saw("a stable pod gets the copy of its ConfigMap");
            let Object::ConfigMap(own) = config_map(&image["agent:".len()..]) else { unreachable!() };
            if self.cluster.config_maps.get(&Key::new("ops", copy.clone())).is_none_or(|copy| copy.digest != own.digest)
            {
                self.verdict.breach(Invariant::StableConfig, format!("{copy} does not have the data of {image}"));
            }
        }
        if app_of(pod) != "agent" {
            self.verdict.saw("a sidecar is injected");
            if is_bad(image) {
                self.verdict.breach(Invariant::Canary, format!("{} got {image} as a sidecar", pod.meta.name));
            }
        } else if let Some((applied, reached)) = self.bad.get_mut(image).filter(|_| self.has_webhook) {
            reached.extend(pod.node().cloned());
            // A canary that drops out needs a successor.
            let is_sound = |name: &&Str| {
                let life = self.lives.get(*name).zip(self.cluster.nodes.named(name));
                life.is_some_and(|(life, node)| life.suffices_as_canary(node, *applied))
            };
            if reached.iter().filter(is_sound).count() > 1 {
                self.verdict.breach(Invariant::Canary, format!("{image} reached {reached:?}"));
            }
        }
    }

    fn pod_changed(&mut self, old: &Pod, new: &Pod, writer: Writer) {
        let Some(node) = new.node_name.as_ref().and_then(|name| self.cluster.nodes.named(name)).cloned() else {
            return;
        };
        let (app, name) = (app_of(new), node.name());
        if old.meta.controller != new.meta.controller && matches!(writer, Writer::Ours { .. }) {
            self.verdict.saw("an old pod stays beside its successor");
        }
        let is_ended = new.is_terminating() && !old.is_terminating();
        if !DAEMONS.contains(&app) {
            if old.node_name.is_none() && !is_serverless(&node) {
                self.require_daemons(name, &format!("{} was bound to it", new.meta.name));
                if self.lives[name].joined_closed {
                    self.verdict.saw("an application is bound to a node that joined closed");
                }
            }
            return self.follow_moves(app, is_ended && matches!(writer, Writer::Ours { is_stray: false, .. }));
        }
        let spent = self.replacing.entry(app.into()).or_default();
        if is_serving(new) {
            self.lives.get_mut(name).unwrap().served.insert(app.into());
            spent.remove(name);
        }
        let Writer::Ours { subject, is_stray } = writer else { return };
        let (budget, invariant, words) = match (app, subject) {
            ("agent", kind) if kind == GuardedRollout::KIND => {
                (MAX_UNAVAILABLE, Invariant::MaxUnavailable, "maxUnavailable is reached")
            }
            ("cni", _) => (1, Invariant::RollingUpdate, "our DaemonSet controller replaces a pod"),
            // It was applied as RollingUpdate while the webhook was down.
            _ => return,
        };
        // Of two pods on one node the younger goes, as under Kubernetes' controller. That replaces nothing.
        let is_last =
            || !self.cluster.pods_for_node(name).iter().any(|pod| app_of(pod) == app && !pod.is_terminating());
        if is_ended && old.status.ready && self.lives[name].is_sound_since(&node, self.verdict.now) && is_last() {
            spent.insert(name.clone(), is_stray);
            spend(&mut self.verdict, spent, budget, invariant, words);
        }
    }

    fn follow_moves(&mut self, app: &str, is_evicted: bool) {
        let Some((_, replicas)) = SYSTEM.into_iter().find(|(name, _)| *name == app) else { return };
        let serving = self.cluster.pods.iter().filter(|pod| app_of(pod) == app && is_serving(pod)).count();
        // A move is given up after ten minutes.
        let now = self.verdict.now;
        self.moving.take_if(|(moving, since)| (*moving == app && serving == replicas) || now >= *since + seconds(600));
        if is_evicted {
            self.verdict.saw("a pod is moved to the pool");
            let noted =
                self.cluster.custom::<SystemPool>().iter().find_map(|pool| Some(pool.status.moving.as_ref()?.since));
            if let Some((other, _)) = self.moving.replace((app.into(), noted.unwrap_or(now))) {
                self.verdict.breach(Invariant::OneMove, format!("we evicted a pod of {app} while {other} lacked one"));
            }
        }
    }

    fn note_doubts(&mut self, old: &RolloutStatus, new: &RolloutStatus) {
        for doubt in new.guards.doubts.iter().filter(|doubt| !old.guards.doubts.contains(doubt)) {
            self.verdict.saw("a node is in doubt");
            self.lives.get_mut(&doubt.node).into_iter().for_each(|life| life.questioned = Some(self.verdict.now));
        }
    }

    fn rolled(&mut self, old: &GuardedRollout, new: &GuardedRollout) {
        let (old, new) = (&old.status, &new.status);
        if new.rollback.template_left && !old.rollback.template_left {
            self.verdict.saw("a failed template is left");
        }
        self.note_doubts(old, new);
        match new.failure().filter(|_| old.failure().is_none()).map(|failed| failed.reason.as_str()) {
            Some("NodeCondition") => self.verdict.saw("a version fails for its node's condition"),
            Some("OutOfMemory") => self.verdict.saw("a version fails for memory"),
            _ => {}
        }
        let has_bad = |hash: &Str| {
            let revision = self.cluster.revisions.iter().find(|found| found.meta.labels.has(Pod::HASH_LABEL, hash));
            revision.is_some_and(|found| {
                is_bad(found.template.to_value()["spec"]["containers"][0]["image"].as_str().unwrap())
            })
        };
        let is_update_bad = has_bad(&new.update_revision);
        if has_bad(&new.stable_revision) || (new.wave > 1 && new.phase.is_under_way() && is_update_bad) {
            self.verdict.breach(Invariant::Canary, format!("a bad version is in wave {}, {:?}", new.wave, new.phase));
        } else if !old.stable_revision.is_empty() && old.stable_revision != new.stable_revision {
            self.verdict.saw("a good version is promoted");
        } else if new.phase == RolloutPhase::RolledBack && old.phase != new.phase {
            self.verdict.saw(if is_update_bad {
                "a bad version is rolled back"
            } else {
                "a good version is rolled back"
            });
        }
    }
}

/// Kubernetes has no precondition that spans objects, so a stray write cannot be held to what was spent after it was sent.
fn spend(verdict: &mut Verdict, spent: &Spent, budget: usize, invariant: Invariant, reached: &'static str) {
    let own = spent.values().filter(|is_stray| !**is_stray).count();
    if own > budget {
        verdict.breach(invariant, format!("we have taken out {:?}, with a budget of {budget}", spent.keys()));
    } else if spent.len() > budget {
        verdict.saw("a stray write goes beyond a budget");
    } else if own == budget {
        verdict.saw(reached);
    }
}

fn describe(change: &Change) -> String {
    let details = match &change.new {
        None => "is gone".into(),
        Some(Object::Node(node)) => {
            let taints = Vec::from_iter(node.taints.iter().map(|taint| taint.key.rsplit('/').next().unwrap()));
            let records = String::from_iter(node.meta.annotations.iter().map(|(_, record)| record.as_str()));
            format!("boot {} {taints:?} {records}", node.boot_id.as_ref().unwrap())
        }
        Some(Object::Pod(pod)) => {
            let state = if pod.is_terminating() {
                "terminating"
            } else if pod.status.ready {
                "Ready"
            } else {
                "unready"
            };
            format!("{} on {} {state}", pod.spec.containers[0].image, pod.node().map_or("no node", |node| node))
        }
        Some(Object::DaemonSet(set)) => format!("{} {:?}", set.template().spec.containers[0].image, set.strategy),
        Some(object) if let Some(policy) = object.custom::<GuardedRollout>() => {
            let (status, ready) = (&policy.status, policy.status.condition("Ready").map(|ready| &ready.message));
            format!("{:?} wave {} {:?} {:?}: {ready:?}", status.phase, status.wave, status.replacing, status.overtaken)
        }
        Some(object) if let Some(pool) = object.custom::<SystemPool>() => {
            format!("{:?} {:?}", pool.status.moving, pool.status.waiting)
        }
        Some(object) if let Some(policy) = object.custom::<DaemonResources>() => {
            format!("{:?} {:?}", policy.status.changing, policy.status.conditions.first().map(|ready| &ready.message))
        }
        Some(_) => "is written".into(),
    };
    let object = change.new.as_ref().or(change.old.as_ref()).unwrap();
    format!("{} {} {details}", object.kind(), object.meta().name)
}
