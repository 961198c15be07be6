//! GuardedRollouts in the embedded cluster: the reconciler and the mutations that also run on a real one.

mod busy_cluster;
mod error_rates;
mod faults;
mod fleet;
mod guards;
mod returning;
mod steering;

use everynode_control::Write;
use everynode_controllers::rollout::api::GuardedRollout;
use everynode_controllers::rollout::api::RolloutPhase::{Halted, RolledBack, Soaking, Stable};
use everynode_lab::fixtures::{deployment, node};
use everynode_model::{Kind, UpdateStrategy};
use serde_json::json;

use self::fleet::{Fleet, policy, version};
use crate::support::{agents_on, nodes, object, plain, seconds, stored_agent};

#[test]
fn a_good_version_goes_out_in_waves_that_soak_within_the_budget_and_then_nothing_is_written() {
    let mut fleet = Fleet::new(10, json!({"waves": [1, "10%", "50%", "100%"]}));
    assert_eq!((stored_agent(fleet.cluster()).strategy, fleet.reason()), (UpdateStrategy::OnDelete, "Stable"));
    fleet.submit(version("2"));
    // The second wave would add no node.
    for (wave, size) in [(1, 1), (3, 5), (4, 10)] {
        fleet.until(Soaking);
        fleet.run(28);
        assert_eq!((fleet.status().wave, fleet.reached("2")), (wave, size));
        fleet.run(2);
    }
    fleet.until(Stable);
    assert_eq!((fleet.on("2").len(), fleet.most_changing, fleet.reason()), (10, 2, "Stable"));
    fleet.run(2);
    fleet.outside.restart();
    assert!(fleet.run(600).is_empty());
}

#[test]
fn each_kind_of_bad_pod_stops_at_the_canary_and_is_rolled_back() {
    let large = version("large").request("cpu", "64");
    let cases = [
        (version("never"), "NotReady", 300),
        (version("unready"), "TurnedUnready", 37),
        (version("crashes-later"), "TurnedUnready", 22),
        (version("crash"), "TooManyRestarts", 30),
        (version("restarts"), "TooManyRestarts", 15),
        (version("pull"), "ImagePull", 60),
        (version("evicted"), "PodFailed", 7),
        (large, "Unschedulable", 15),
    ];
    for (bad, reason, after) in cases {
        let mut fleet = Fleet::new(6, json!({}));
        let (stable, tag) =
            (fleet.status().stable_revision.clone(), bad["spec"]["template"]["spec"]["containers"][0]["image"].clone());
        fleet.submit(bad.tolerate("added"));
        let took = fleet.until(RolledBack);
        assert_eq!(fleet.status().failure().unwrap().reason, reason, "{tag}");
        assert!((after..after + 12).contains(&took), "{tag} took {took} s");
        assert_eq!((fleet.reached(&tag.as_str().unwrap()[6..]), fleet.on("1").len()), (1, 6), "{tag}");
        assert_eq!((fleet.cluster().revisions.len(), &fleet.status().stable_revision), (2, &stable));
    }
}

#[test]
fn one_restart_or_a_late_image_or_a_second_of_unreadiness_is_no_failure() {
    for tag in ["restarts-once", "slow-pull", "blip"] {
        let mut fleet = Fleet::new(4, json!({}));
        fleet.submit(version(tag));
        fleet.until(Stable);
        assert_eq!(fleet.on(tag).len(), 4);
    }
}

#[test]
fn a_canary_that_fails_during_a_later_wave_fails_the_rollout() {
    let mut fleet = Fleet::new(10, json!({}));
    fleet.submit(version("late"));
    fleet.until(RolledBack);
    assert_eq!((fleet.reached("late"), fleet.on("1").len()), (5, 10));
    assert!(fleet.status().failure().unwrap().message.contains("on n0"));
    assert!(fleet.most_changing <= 2);
}

#[test]
fn a_pod_that_cannot_be_created_fails_and_where_that_is_certain_no_pod_is_deleted_to_learn_it() {
    let account = |name| plain(Kind::ServiceAccount, "default", name, json!({}));
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}});
    let start = || {
        Fleet::of(
            nodes(3).chain([account("default"), plain(Kind::Namespace, "", "default", restricted.clone())]),
            version("1"),
            json!({}),
        )
    };
    let host = version("2").pod_spec(json!({"hostNetwork": true}));
    for (bad, deleted) in
        [(version("2").service_account("absent"), 0), (version("2").priority_class("system-critical"), 0), (host, 1)]
    {
        let mut fleet = start();
        fleet.submit(bad);
        let deletions = fleet
            .run(60)
            .into_iter()
            .filter(|action| matches!(action.write, Write::Delete(_) | Write::DeleteUnready { .. }))
            .count();
        assert_eq!((fleet.status().phase, deletions, fleet.on("1").len()), (RolledBack, deleted, 3));
        assert_eq!(fleet.status().failure().unwrap().reason, "NotCreated");
    }
    let mut fleet = start();
    fleet.submit(version("2").service_account("late"));
    fleet.run(5);
    fleet.submit(account("late"));
    fleet.until(Stable);
    assert_eq!(fleet.on("2").len(), 3);
}

#[test]
fn canaries_cover_the_values_of_spread_by_and_come_from_the_selector() {
    let labelled = || {
        nodes(12).enumerate().map(|(index, node)| {
            let zoned = node
                .label("zone", ["a", "b", "c"][index / 4])
                .label("tier", ["canary", "main"][usize::from(index < 10)]);
            zoned.label("arch", if index == 5 { "arm" } else { "amd" })
        })
    };
    let canaries = |spec| {
        let mut fleet = Fleet::of(labelled(), version("1"), spec);
        fleet.submit(version("2"));
        fleet.until(Soaking);
        fleet.on("2")
    };
    assert_eq!(canaries(json!({"waves": [3, "100%"], "spreadBy": ["arch", "zone"]})), ["n0", "n10", "n5"]);
    assert_eq!(
        canaries(json!({"waves": [3, "100%"], "canarySelector": {"matchLabels": {"tier": "canary"}}})),
        ["n10", "n11"]
    );

    let mut fleet = Fleet::new(3, json!({"canarySelector": {"matchLabels": {"tier": "canary"}}}));
    fleet.submit(version("2"));
    fleet.run(600);
    assert_eq!((fleet.reason(), fleet.reached("2")), ("NoCanary", 0));
    fleet.submit(node("fresh").label("tier", "canary"));
    fleet.until(Soaking);
    assert_eq!(fleet.on("2"), ["fresh"]);
}

#[test]
fn nodes_that_were_broken_are_skipped_and_get_the_version_when_it_is_proven_or_they_return() {
    let fargate = node("fargate").label("eks.amazonaws.com/compute-type", "fargate").allocatable("pods", "0");
    let mut fleet = Fleet::of(nodes(6).chain([fargate]), version("1"), json!({"maxUnavailable": 1}));
    fleet.kill("n0");
    fleet.hostile.insert("n1".into());
    fleet.submit(node("n2").taint("added", "later", "NoSchedule"));
    fleet.run(5);
    fleet.submit(version("2"));
    fleet.until(Soaking);
    let skipped = fleet.status().skipped_nodes.iter().map(|skipped| format!("{} {}", skipped.node, skipped.reason));
    assert_eq!(skipped.collect::<Vec<_>>(), ["fargate serverless-node", "n0 node-down", "n2 taint", "n1 starting"]);
    fleet.until(Stable);
    fleet.run(600);
    assert_eq!(
        (fleet.on("2"), fleet.reason(), fleet.status().skipped),
        (["n1", "n3", "n4", "n5"].map(String::from).into(), "Stable", 4)
    );
    fleet.submit(node("n0"));
    fleet.run(10);
    assert_eq!(fleet.on("1"), ["fargate", "n2"]);
}

#[test]
fn a_canary_that_an_autoscaler_removes_is_followed_by_another() {
    let mut fleet = Fleet::new(4, json!({}));
    fleet.submit(version("3"));
    fleet.until(Soaking);
    fleet.run(25);
    fleet.submit(crate::support::down(node("n0")).taint("karpenter.sh/disrupted", "", "NoSchedule"));
    fleet.run(25);
    assert_eq!(
        (fleet.status().phase, fleet.status().wave, fleet.reached("3")),
        (Soaking, 1, 2),
        "another canary soaks in full"
    );
}

#[test]
fn a_drain_sends_no_eviction_that_could_overtake_one_under_way() {
    let spec = json!({"drain": {"podSelector": {"matchLabels": {"app": "web"}}}, "canarySelector": {"matchLabels": {"first": ""}}});
    let mut fleet = Fleet::of([node("n0").label("first", "")], version("1"), spec);
    fleet.submit(deployment("default", "web", 3));
    fleet.run(30);
    let budget = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 2}, "status": {"disruptionsAllowed": 2}});
    fleet.submit(plain(Kind::PodDisruptionBudget, "default", "web", budget));
    fleet.submit(node("n1"));
    fleet.run(30);
    fleet.submit(version("2"));
    let (outside, mut unanswered) = (&mut fleet.outside, 0);
    for _ in 0..25 {
        outside.deliver(|_| true);
        for action in outside.reconcile() {
            if matches!(action.write, Write::Evict(_)) {
                unanswered += 1;
            } else {
                let outcome = outside.sim.apply(&action);
                outside.report(&action, &outcome);
            }
        }
        outside.sim.advance(seconds(1));
    }
    assert_eq!(unanswered, 2);
}

#[test]
fn a_fix_for_pods_that_all_fail_still_goes_out_in_waves() {
    let mut fleet = Fleet::of(nodes(8), version("never"), json!({}));
    assert_eq!(fleet.reason(), "Starting");
    fleet.run(300);
    assert_eq!(fleet.reason(), "Unhealthy");
    fleet.submit(version("2"));
    fleet.until(Soaking);
    assert_eq!(fleet.reached("2"), 1);
    fleet.until(Stable);
    fleet.run(30);
    assert_eq!((fleet.on("2").len(), fleet.most_changing), (8, 2));
}

#[test]
fn outside_the_wave_new_pods_are_stable_and_without_the_webhook_they_are_canaries() {
    let mut fleet = Fleet::new(4, json!({"soak": "10m"}));
    fleet.submit(version("2"));
    fleet.until(Soaking);
    fleet.submit(node("joined"));
    for name in ["n0", "n1"] {
        let pod = agents_on(fleet.cluster(), name).remove(0);
        fleet.sim().delete(Kind::Pod, &pod.meta.key());
    }
    fleet.run(10);
    assert_eq!((fleet.on("2"), fleet.on("1").len(), fleet.reached("2")), (vec!["n0".into()], 4, 1));

    fleet.sim().set_webhook(false);
    fleet.hostile.insert("unguarded".into());
    fleet.submit(node("unguarded"));
    fleet.until(RolledBack);
    assert!(fleet.status().failure().unwrap().message.contains("on unguarded"));
}

#[test]
fn a_canary_that_loses_its_pod_stays_the_only_one() {
    let mut fleet = Fleet::new(4, json!({}));
    fleet.submit(version("2"));
    fleet.until(Soaking);
    let pod = agents_on(fleet.cluster(), "n0").remove(0);
    fleet.sim().delete(Kind::Pod, &pod.meta.key());
    fleet.run(20);
    assert_eq!((fleet.status().phase, fleet.reached("2")), (Soaking, 1));
}

#[test]
fn a_change_that_would_delete_pods_needs_the_annotation() {
    let tainted = node("n3").taint("gpu", "", "NoExecute");
    let mut fleet = Fleet::of(nodes(3).chain([tainted]), version("1").tolerate("gpu"), json!({}));
    let allowing =
        |count| version("1").node_selector("typo", "yes").annotation("everynode.dev/allow-pod-deletions", count);
    for (change, words) in [(version("1"), "delete 1 of the 4"), (allowing("3"), "everynode.dev/allow-pod-deletions=4")]
    {
        let refusal = fleet.sim().try_submit(object(change)).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
    fleet.submit(allowing("4"));
    fleet.run(5);
    assert!(fleet.on("1").is_empty());
}

#[test]
fn a_change_in_mid_rollout_starts_over_and_returns_to_the_same_stable_revision() {
    let mut fleet = Fleet::new(10, json!({}));
    fleet.submit(version("2"));
    fleet.run(50);
    assert_eq!(fleet.on("2").len(), 5);
    fleet.submit(version("unready"));
    fleet.until(Soaking);
    assert_eq!((fleet.status().wave, fleet.on("2").len(), fleet.on("1").len()), (1, 4, 5));
    fleet.until(RolledBack);
    assert_eq!((fleet.template(), fleet.on("1").len()), ("1", 10));
}

#[test]
fn the_stable_revision_outlives_a_history_limit_of_zero() {
    let limited = |tag| version(tag).merge(json!({"spec": {"revisionHistoryLimit": 0}}));
    let mut fleet = Fleet::of(nodes(2), limited("1"), json!({"waves": ["100%"]}));
    fleet.submit(limited("unready"));
    fleet.until(RolledBack);
    assert_eq!((fleet.reached("unready"), fleet.template(), fleet.on("1").len()), (2, "1", 2));
    fleet.submit(limited("2"));
    fleet.until(Stable);
    fleet.run(5);
    assert_eq!(fleet.cluster().revisions.len(), 2, "the current revision and one copy");
}

#[test]
fn a_policy_that_arrives_in_mid_rollout_takes_the_older_revision_as_stable_and_a_second_one_does_nothing() {
    let on_delete = |tag| version(tag).merge(json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    let mut fleet = Fleet::of(nodes(3), on_delete("1"), json!({"daemonSet": "absent"}));
    assert_eq!(fleet.reason(), "DaemonSetMissing");
    fleet.sim().delete(GuardedRollout::KIND, &everynode_model::Key::new("default", "guard"));
    fleet.submit(on_delete("unready"));
    fleet.run(2);
    fleet.submit(policy(json!({"onFailure": "Pause"})));
    fleet.run(1);
    fleet.submit(policy(json!({"waves": ["100%"]})).merge(json!({"metadata": {"name": "another"}})));
    fleet.until(Halted);
    assert_eq!((fleet.reached("unready"), fleet.template()), (1, "unready"));
    let second = &fleet.cluster().custom::<GuardedRollout>().iter().next().unwrap().status;
    assert_eq!(second.condition("Stalled").unwrap().reason, "DuplicatePolicy");
}
