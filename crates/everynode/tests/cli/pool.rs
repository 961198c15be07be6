//! System pools on files: what `status` says with and without a policy, and what `plan` foresees.

use everynode_lab::fixtures::{Fixture, deployment, node};
use serde_json::{Value, json};

use crate::support::{Dump, assert_says, binary, daemon_pod, feed, items, ready, root};

fn policy(spec: Value) -> Fixture {
    Fixture(
        json!({"apiVersion": "everynode.dev/v1alpha1", "kind": "SystemPool", "metadata": {"name": "system"}, "spec": spec}),
    )
}

#[test]
fn without_a_policy_a_pool_is_known_by_its_taint_and_with_one_by_any_label() {
    let reserved = node("sys").label("karpenter.sh/nodepool", "core").taint("CriticalAddonsOnly", "", "NoSchedule");
    let gap =
        Dump::of([reserved, node("a")]).running(&deployment("kube-system", "dns", 1), &["a"]).gap("off-system-pool");
    assert_says(&gap, &["does not tolerate CriticalAddonsOnly", "karpenter.sh/nodepool"]);

    // Only the policy makes it a system workload.
    let dump =
        Dump::of([node("sys").label("role", "core"), node("a")]).running(&deployment("tools", "audit", 1), &["a"]);
    assert_eq!(dump.status()["workloads"], json!([]));
    let named =
        policy(json!({"nodeSelector": {"matchLabels": {"role": "core"}}, "workloads": [{"namespace": "tools"}]}));
    assert_says(dump.with(named).gap("off-system-pool"), &["It has one replica", "moveSingleReplicas"]);
}

#[test]
fn a_replica_that_is_kept_off_the_pool_for_its_spread_is_only_a_warning() {
    let named =
        policy(json!({"nodeSelector": {"matchLabels": {"role": "core"}}, "workloads": [{"namespace": "tools"}]}));
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "dns"}}});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    for dns in [deployment("tools", "dns", 2), deployment("tools", "dns", 2).pod_spec(apart)] {
        for (places, severity) in [(["sys", "a"], "warning"), (["a", "b"], "error")] {
            let nodes = [node("sys").label("role", "core"), node("a"), node("b")];
            let dump = Dump::of(nodes).running(&dns, &places).with(named.clone());
            assert_eq!(dump.gap("off-system-pool")["severity"], severity);
            assert_eq!(dump.workload("dns")["healthy"], severity == "warning");
        }
    }
}

#[test]
fn a_plan_names_the_pod_that_a_new_policy_would_move() {
    let pool = json!({"matchLabels": {"kubernetes.azure.com/mode": "system"}});
    let named = policy(json!({"nodeSelector": pool, "workloads": [{"namespace": "kube-system"}]}));
    let mut command = binary();
    command.args(["plan", "-o", "json", "--apply", "-", "-f"]).arg(root().join("examples/aks"));
    let plan = feed(&mut command, &named.0.to_string()).json();
    for (field, pool) in [("deleted", "aks-apps-"), ("created", "aks-system-")] {
        let [pod] = items(&plan[field]).collect::<Vec<_>>()[..] else { panic!("{plan:#}") };
        assert_says(pod, &["coredns", pool]);
    }
}

fn requiring_the_core() -> Fixture {
    let selector = json!({"matchLabels": {"role": "core"}});
    policy(json!({"nodeSelector": selector, "workloads": [{"namespace": "kube-system"}], "mode": "Require"}))
}

#[test]
fn a_pool_of_one_node_that_is_required_is_warned_of_before_the_replicas_share_it() {
    let dns = deployment("kube-system", "dns", 2);
    for (second_role, is_stacked) in [("apps", true), ("core", false)] {
        let nodes = [node("sys").label("role", "core"), node("c").label("role", second_role), node("a"), node("b")];
        let running = Dump::of(nodes.clone()).running(&dns, &["a", "b"]);
        let warnings = running.plan(&[&requiring_the_core(), &dns.clone().image("dns:2")], &[])["warnings"].to_string();
        assert_eq!(warnings.contains("kube-system/dns ends up on sys alone"), is_stacked, "{warnings}");
        let predicted = Dump::of(nodes).with(dns.clone()).with(requiring_the_core()).status().to_string();
        assert_eq!(predicted.contains("all-on-one-node"), is_stacked, "{predicted}");
    }
}

#[test]
fn replicas_that_shared_a_node_before_the_policy_are_not_promised_a_move() {
    for (second_role, advice) in [("core", "Evict one replica."), ("apps", "Add a second node")] {
        let nodes = [node("sys").label("role", "core"), node("other").label("role", second_role)];
        let dns = deployment("kube-system", "dns", 2);
        let second = ready(daemon_pod(&dns, "sys")).merge(json!({"metadata": {"name": "second", "uid": "second"}}));
        let dump = Dump::of(nodes).running(&dns, &["sys"]).with(second);
        assert_says(dump.with(requiring_the_core()).gap("all-on-one-node"), &[advice]);
    }
}
