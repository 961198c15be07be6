//! The policies' rules: how sure each is, and that one fault gives one finding.

use everynode_analysis::check::GROUPS;
use everynode_lab::fixtures::{Fixture, daemon_set, deployment, node, node_gate};
use serde_json::{Value, json};

use super::report;
use crate::support::{Dump, assert_says, items, stored, text};

const KEY: &str = "example.test/gate";

fn policy(kind: &str, name: &str, spec: Value) -> Fixture {
    let namespace = (kind == "GuardedRollout").then_some("ops");
    node_gate(name).merge(json!({"kind": kind, "metadata": {"namespace": namespace}, "spec": spec}))
}

fn gate(name: &str) -> Fixture {
    policy("NodeGate", name, json!({"taint": {"key": KEY}, "daemonSets": [{"namespace": "ops", "name": "agent"}]}))
}

fn rollout(name: &str) -> Fixture {
    policy("GuardedRollout", name, json!({"daemonSet": "agent"}))
}

fn sidecar() -> Fixture {
    policy(
        "DaemonSidecar",
        "sidecar",
        json!({"daemonSet": {"namespace": "ops", "name": "agent"}, "namespaces": ["shop"]}),
    )
}

fn pool(name: &str, mode: &str) -> Fixture {
    let selector = json!({"matchLabels": {"pool": "system"}});
    policy("SystemPool", name, json!({"nodeSelector": selector, "workloads": [{"namespace": "ops"}], "mode": mode}))
}

fn agent() -> Fixture {
    daemon_set("ops", "agent").tolerate(KEY)
}

fn stalled(policy: Fixture, reason: &str) -> Fixture {
    let condition = json!({"type": "Stalled", "status": "True", "reason": reason, "message": "Its own words."});
    let metadata = json!({"generation": 1, "creationTimestamp": "2020-01-01T00:00:00Z"});
    stored(&policy).merge(json!({"metadata": metadata, "status": {"observedGeneration": 1, "conditions": [condition]}}))
}

/// A snapshot's record that these kinds were listed, or could not be.
fn listed(kinds: &[&str], is_listed: bool) -> Fixture {
    let kinds: Vec<Value> = kinds.iter().map(|kind| json!({"kind": kind, "listed": is_listed})).collect();
    node_gate("snapshot").merge(json!({"kind": "Snapshot", "formatVersion": 1, "kinds": kinds}))
}

/// What the rules on start-up and on policies find, as in `error gate-cycle agent`.
#[track_caller]
fn found(objects: impl IntoIterator<Item = Fixture>) -> String {
    let groups = GROUPS.iter().filter(|group| ["Start-up and static pods", "Policies"].contains(&group.title));
    let names: Vec<&str> = groups.flat_map(|group| group.rules).map(|rule| rule.name).collect();
    let report = report(&Dump::of(objects).run(&["check", "-o", "json"]));
    let own = items(&report["findings"]).filter(|found| names.contains(&text(&found["rule"])));
    own.map(|one| ["severity", "rule", "name"].map(|field| text(&one[field])).join(" ")).collect::<Vec<_>>().join(", ")
}

#[test]
fn an_absence_is_an_error_only_where_the_kind_was_listed() {
    for (policy, finding) in [
        (gate("gate"), "gate-daemon-missing gate"),
        (rollout("guard"), "policy-daemon-missing guard"),
        (sidecar(), "policy-daemon-missing sidecar"),
    ] {
        assert_eq!(found([policy.clone()]), "");
        assert_eq!(found([policy.clone(), node("a")]), format!("warning {finding}"));
        assert_eq!(found([policy.clone(), node("a"), listed(&["DaemonSet"], true)]), format!("error {finding}"));
        assert_eq!(found([policy, node("a"), listed(&["DaemonSet"], false)]), "");
    }
    let nodes = || listed(&["Node"], true);
    assert_eq!(found([pool("pool", "Require"), node("a")]), "warning pool-without-nodes pool");
    assert_eq!(found([pool("pool", "Require"), node("a"), nodes()]), "error pool-without-nodes pool");
    assert_eq!(found([pool("pool", "Prefer"), node("a"), nodes()]), "warning pool-without-nodes pool");

    let picky = rollout("guard").merge(json!({"spec": {"canarySelector": {"matchLabels": {"canary": "yes"}}}}));
    assert_eq!(found([picky.clone(), agent(), node("a"), nodes()]), "error rollout-without-canary guard");
    assert_eq!(found([picky.merge(json!({"spec": {"waves": ["100%"]}})), agent(), node("a"), nodes()]), "");
}

#[test]
fn a_stall_that_another_rule_finds_is_told_once() {
    let intolerant = || daemon_set("ops", "agent");
    assert_eq!(found([stalled(gate("gate"), "TaintNotTolerated"), intolerant(), node("a")]), "error gate-cycle agent");
    let elsewhere = intolerant().node_selector("pool", "gpu");
    assert_eq!(
        found([stalled(gate("gate"), "TaintNotTolerated"), elsewhere, node("a")]),
        "warning gate-daemon-intolerant gate"
    );
    let whole = listed(&["DaemonSet"], true);
    assert_eq!(found([stalled(rollout("guard"), "DaemonSetMissing"), whole]), "error policy-daemon-missing guard");
    let rivals = [stored(&gate("a")), stalled(gate("b"), "SharedTaintKey"), agent()];
    assert_eq!(found(rivals), "error gate-key-shared b");
    assert_eq!(found([stalled(sidecar(), "Refused"), agent().host_port(80)]), "error sidecar-refused sidecar");

    let held = agent().merge(json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    let blocked = [stalled(rollout("guard"), "BudgetSpent"), node("a")];
    let blocked = report(&Dump::of(blocked).running(&held, &["a"]).run(&["check", "-o", "json"]));
    let errors = items(&blocked["findings"]).filter(|found| found["severity"] == "error");
    assert_eq!(json!(errors.map(|found| &found["cause"]).collect::<Vec<_>>()), json!(["rollout-blocked"]));
}

#[test]
fn any_other_stall_is_told_in_the_controllers_words() {
    let all = [gate("gate"), rollout("guard"), sidecar(), pool("pool", "Prefer")];
    for policy in all.map(|policy| stalled(policy, "WriteRefused")) {
        let report = report(&Dump::of([policy]).run(&["check", "-o", "json"]));
        assert_says(&report["findings"][0], &["policy-stalled", "error", "(WriteRefused): Its own words.", "describe"]);
    }
    let changed = stalled(sidecar(), "NoWebhook").merge(json!({"metadata": {"generation": 2}}));
    assert_eq!(found([changed]), "warning policy-stalled sidecar");
    let rolled_back = stalled(rollout("guard"), "RevisionFailed").merge(json!({"status": {"phase": "RolledBack"}}));
    assert_eq!(found([rolled_back]), "warning policy-stalled guard");
}

#[test]
fn of_two_rivals_the_newcomer_is_blamed() {
    let old = |policy: Fixture| {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        stored(&policy).merge(json!({"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}, "status": status}))
    };
    assert_eq!(found([old(rollout("old")), rollout("new"), agent()]), "error rollout-duplicate new");
    assert_eq!(found([old(gate("old")), gate("new"), agent()]), "error gate-key-shared new");
    let whole = listed(&["Deployment", "StatefulSet"], true);
    let pools = [pool("a", "Prefer"), pool("b", "Prefer"), deployment("ops", "dns", 2), whole];
    assert_eq!(found(pools), "warning pool-without-workloads b");
}

#[test]
fn a_gates_namespace_without_daemons_is_reported_if_it_is_a_slip_or_leaves_nothing_to_wait_for() {
    const WARNING: &str = "warning gate-without-daemons gate";
    for (namespaces, is_whole, expected) in [
        (json!(["opss"]), false, WARNING),
        (json!(["storage"]), true, WARNING),
        (json!(["storage"]), false, ""),
        (json!(["ops", "storage"]), true, ""),
    ] {
        let gate = policy("NodeGate", "gate", json!({"taint": {"key": KEY}, "daemonSetNamespaces": namespaces}));
        let record = is_whole.then(|| listed(&["DaemonSet"], true));
        assert_eq!(found([gate, agent()].into_iter().chain(record)), expected, "{namespaces}");
    }
}
