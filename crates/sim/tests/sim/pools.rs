//! SystemPools in the embedded cluster: the waits and the backoff, on virtual time.

use everynode_control::{Action, HookState, Outcome, Reconciler};
use everynode_controllers::ALL;
use everynode_controllers::pool::PoolController;
use everynode_controllers::pool::api::{PoolStatus, SystemPool};
use everynode_lab::fixtures::{Fixture, deployment, node};
use everynode_model::{Cluster, Kind};
use everynode_sim::{Sim, Timing};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::outside::Outside;
use crate::support::{START, object, plain, seconds};

fn system(name: &str) -> Fixture {
    node(name).label("pool", "system").taint("CriticalAddonsOnly", "true", "NoSchedule")
}

fn cordoned(name: &str) -> Fixture {
    system(name).merge(json!({"spec": {"unschedulable": true}}))
}

fn policy(spec: Value) -> Fixture {
    let own = json!({"nodeSelector": {"matchLabels": {"pool": "system"}}, "workloads": [{"namespace": "default"}]});
    plain(SystemPool::KIND, "", "system", json!({"spec": own})).merge(json!({"spec": spec}))
}

/// These workloads have fallen back to the user nodes, since both system nodes are cordoned.
fn fallen_back(workloads: impl IntoIterator<Item = Fixture>) -> Outside {
    let cluster: Cluster =
        [cordoned("sys0"), cordoned("sys1"), node("user0"), node("user1")].into_iter().map(object).collect();
    let sim = Sim::new(ALL, cluster, START)
        .with_timing(Timing { start: seconds(5), stop: seconds(2) })
        .with_only(&[&everynode_controllers::daemonset::DEFINITION]);
    let mut outside = Outside::beside(sim, |cluster| {
        let mut controller = PoolController::new(cluster);
        controller.hook_changed(&HookState::Working);
        Box::new(controller)
    });
    [policy(json!({}))].into_iter().chain(workloads).for_each(|fixture| outside.sim.submit(object(fixture)));
    outside.run(10);
    outside
}

fn dns() -> Fixture {
    deployment("default", "dns", 2)
}

fn places(outside: &Outside) -> Vec<&str> {
    let mut nodes: Vec<&str> = outside.sim.cluster().pods.iter().filter_map(|pod| pod.node_name.as_deref()).collect();
    nodes.sort();
    nodes
}

fn status(outside: &Outside) -> &PoolStatus {
    &outside.sim.cluster().custom::<SystemPool>().iter().next().unwrap().status
}

fn evictions(actions: Vec<Action>) -> usize {
    actions.iter().filter(|action| action.name() == "evict-pod").count()
}

#[test]
fn pods_move_only_after_the_pool_has_had_room_without_a_break_and_then_nothing_is_written() {
    let mut outside = fallen_back([dns()]);
    for _ in 0..3 {
        outside.sim.submit(object(system("sys0")));
        assert_eq!(evictions(outside.run(110)), 0);
        outside.sim.submit(object(cordoned("sys0")));
        outside.run(3);
    }
    ["sys0", "sys1"].into_iter().for_each(|name| outside.sim.submit(object(system(name))));
    assert_eq!((evictions(outside.run(150)), places(&outside)), (2, vec!["sys0", "sys1"]));
    outside.restart();
    assert!(outside.run(1000).is_empty());
}

#[test]
fn the_only_node_of_a_pool_gets_one_replica_and_the_other_follows_to_a_second_node() {
    let mut outside = fallen_back([dns()]);
    outside.sim.submit(object(system("sys0")));
    assert_eq!((evictions(outside.run(600)), &places(&outside)[..1]), (1, &["sys0"][..]));
    assert_eq!(status(&outside).waiting[0].reason, "WouldLowerSpread");
    outside.sim.submit(object(dns().image("dns:2")));
    assert_eq!((evictions(outside.run(600)), status(&outside).on_pool, status(&outside).off_pool), (0, 1, 1));
    outside.sim.submit(object(system("sys1")));
    assert_eq!((evictions(outside.run(300)), places(&outside)), (1, vec!["sys0", "sys1"]));
}

#[test]
fn a_new_node_of_the_pool_ends_the_backoff() {
    let mut outside = fallen_back([dns()]);
    outside.sim.set_webhook(false);
    outside.sim.submit(object(system("sys0")));
    assert_eq!((evictions(outside.run(200)), status(&outside).waiting[0].reason.as_str()), (1, "BackingOff"));
    outside.sim.set_webhook(true);
    outside.sim.submit(object(system("sys2")));
    assert_eq!((evictions(outside.run(200)), places(&outside)), (2, vec!["sys0", "sys2"]));
}

#[test]
fn a_pod_moves_when_its_protection_has_run_out() {
    let pinned = json!({"spec": {"template": {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "1h"}}}}});
    let mut outside = fallen_back([dns().merge(pinned)]);
    ["sys0", "sys1"].into_iter().for_each(|name| outside.sim.submit(object(system(name))));
    assert_eq!([3500, 200].map(|duration| evictions(outside.run(duration))), [0, 2]);
}

#[test]
fn replicas_that_were_required_on_the_only_node_are_spread_when_another_returns() {
    let mut outside = fallen_back([]);
    [system("sys0"), policy(json!({"mode": "Require"})), dns()]
        .into_iter()
        .for_each(|one| outside.sim.submit(object(one)));
    assert_eq!((evictions(outside.run(300)), places(&outside)), (0, vec!["sys0", "sys0"]));
    outside.sim.submit(object(system("sys1")));
    assert_eq!((evictions(outside.run(300)), places(&outside)), (1, vec!["sys0", "sys1"]));
}

#[test]
fn replacements_that_keep_landing_off_the_pool_back_off_and_then_stop_also_across_restarts() {
    let mut outside = fallen_back([dns()]);
    outside.sim.set_webhook(false);
    outside.sim.submit(object(system("sys0")));
    let tries = [600, 600, 1200, 2400, 4800, 20_000].map(|duration| {
        outside.restart();
        evictions(outside.run(duration))
    });
    assert_eq!((tries, status(&outside).misses[0].count), ([1, 1, 1, 1, 1, 0], 5));
    outside.sim.set_webhook(true);
    outside.sim.submit(object(policy(json!({"moveBackAfter": "1m"}))));
    assert_eq!(evictions(outside.run(200)), 1);
}

#[test]
fn a_move_that_misses_across_a_change_of_leader_is_tried_again_without_a_backoff() {
    let mut outside = fallen_back([dns()]);
    outside.sim.set_webhook(false);
    outside.sim.submit(object(system("sys0")));
    outside.sim.submit(object(system("sys1")));
    assert!((0..600).any(|_| evictions(outside.run(1)) == 1));
    outside.sim.advance(jiff::SignedDuration::from_secs(30));
    outside.sim.set_webhook(true);
    outside.restart();
    assert_eq!((evictions(outside.run(500)), places(&outside)), (2, vec!["sys0", "sys1"]));
}

#[test]
fn a_move_that_misses_while_the_pool_is_briefly_cordoned_is_tried_again_without_a_backoff() {
    let mut outside = fallen_back([dns()]);
    outside.sim.set_webhook(false);
    ["sys0", "sys1"].into_iter().for_each(|name| outside.sim.submit(object(system(name))));
    assert!((0..600).any(|_| evictions(outside.run(1)) == 1));
    for state in [cordoned, system] {
        ["sys0", "sys1"].into_iter().for_each(|name| outside.sim.submit(object(state(name))));
        outside.run(1);
    }
    outside.sim.set_webhook(true);
    assert_eq!((evictions(outside.run(500)), places(&outside)), (2, vec!["sys0", "sys1"]));
}

#[test]
fn what_must_not_be_moved_says_so() {
    let pinned = json!({"spec": {"template": {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}}});
    let cases = [
        (deployment("default", "dns", 1), system("sys0"), "SingleReplica"),
        (dns().merge(json!({"kind": "StatefulSet"})), system("sys0"), "StatefulSet"),
        (dns().merge(pinned), system("sys0"), "Pinned"),
        (dns().request("cpu", "2"), system("sys0").allocatable("cpu", "1"), "PoolFull"),
        (dns(), system("sys0").taint("added-later", "", "NoSchedule"), "PoolTainted"),
        (
            dns().tolerate("karpenter.sh/disrupted"),
            system("sys0").taint("karpenter.sh/disrupted", "", "NoSchedule"),
            "PoolDown",
        ),
    ];
    for (workload, returning, reason) in cases {
        let mut outside = fallen_back([workload]);
        outside.sim.submit(object(returning));
        assert_eq!((evictions(outside.run(600)), status(&outside).waiting[0].reason.as_str()), (0, reason));
    }
}

#[test]
fn one_pod_moves_at_a_time_with_crashes_late_watches_and_lost_answers() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut outside = fallen_back([dns(), deployment("default", "metrics", 3)]);
        outside.sim.submit(object(policy(json!({"moveBackAfter": "3s"}))));
        ["sys0", "sys1"].into_iter().for_each(|name| outside.sim.submit(object(system(name))));
        let mut evicted = 0;
        for _ in 0..400 {
            let late = [Kind::Pod, SystemPool::KIND].map(|kind| rng.bool().then_some(kind));
            let execute = |sim: &mut Sim, action: &Action| {
                let fate = rng.u8(..8);
                let before = sim.cluster().pods.iter().filter(|pod| pod.is_terminating()).count();
                let outcome = if fate == 0 { Outcome::Unknown } else { sim.apply(action) };
                evicted += sim.cluster().pods.iter().filter(|pod| pod.is_terminating()).count() - before;
                if fate == 1 { Outcome::Unknown } else { outcome }
            };
            outside.run_with(1, |kind| !late.contains(&Some(kind)), execute);
            let serving = outside.sim.cluster().pods.iter().filter(|pod| pod.status.ready && !pod.is_terminating());
            assert!(serving.count() >= 4, "seed {seed}");
            if rng.u8(..15) == 0 {
                outside.restart();
            }
        }
        // The third replica keeps a node of its own.
        assert_eq!((evicted, status(&outside).off_pool, status(&outside).misses.len()), (4, 1, 0), "seed {seed}");
    }
}
