//! Each kind of fault gets its state, its codes and its numbers.

use everynode_lab::fixtures::{Fixture, daemon_set, deployment, node, pod};
use serde_json::{Value, json};

use crate::support::*;

fn agent() -> Fixture {
    daemon_set("ops", "agent")
}

#[test]
fn a_node_gets_all_its_causes_and_each_code_once() {
    let nodes = [node("a").taint("x", "", "NoSchedule").taint("y", "", "NoExecute"), node("b").label("tier", "edge")];
    let terms = json!([{"matchExpressions": [{"key": "tier", "operator": "Exists"}]}]);
    let found = Dump::of(nodes).with(require(agent(), terms).node_selector("tier", "edge")).workload("agent");
    assert_eq!(standing(&found, "a"), "excluded: node-affinity node-selector taint");
    assert_eq!(items(&found["nodes"][1]["causes"]).count(), 3);
    assert_eq!(standing(&found, "b"), "ready");
}

#[test]
fn a_dead_node_is_no_reason_to_tolerate_anything() {
    let dump = Dump::of([node("a"), dead(node("b")), dead(node("c"))]).running(&agent(), &["a", "b"]);
    let found = dump.workload("agent");
    assert_eq!(standing(&found, "b"), "misscheduled: node-down taint");
    assert_eq!(standing(&found, "c"), "excluded: node-down taint");
    assert_eq!(items(&dump.status()["gaps"]).count(), 1);
    assert!(!found.to_string().contains("kubectl"));
}

#[test]
fn a_ready_pod_on_a_node_that_is_down_is_not_ready() {
    let down = node("a").merge(json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    assert_eq!(standing(&Dump::of([down]).running(&agent(), &["a"]).workload("agent"), "a"), "not-ready: node-down");
}

#[test]
fn a_node_that_lacks_only_its_network_is_not_to_be_repaired_or_deleted() {
    let message = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady";
    let ready = json!({"type": "Ready", "status": "False", "message": message});
    let bare = node("a").merge(json!({"status": {"conditions": [ready]}}));
    let gap = Dump::of([bare]).running(&agent(), &["a"]).gap("node-down").to_string();
    assert!(gap.contains("Install the network plugin") && !gap.contains("delete its Node"), "{gap}");
}

#[test]
fn a_start_up_taint_reads_as_gated() {
    let joining = node("b").taint("ebs.csi.aws.com/agent-not-ready", "", "NoExecute");
    assert_eq!(standing(&Dump::of([node("a"), joining]).with(agent()).workload("agent"), "b"), "excluded: gated taint");
}

#[test]
fn each_way_of_not_being_ready_has_its_code() {
    let on = |name| daemon_pod(&agent(), name);
    let pods = [
        waiting(on("crash-loop"), "CrashLoopBackOff"),
        waiting(on("image-pull"), "ErrImagePull"),
        waiting(on("container-config"), "CreateContainerConfigError"),
        waiting(on("starting"), "ContainerCreating"),
        ready(on("terminating")).merge(json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}})),
        on("pod-failed").merge(json!({"status": {"phase": "Failed", "reason": "Evicted"}})),
    ];
    let names: Vec<String> = pods.iter().map(|pod| text(&pod["spec"]["nodeName"]).to_owned()).collect();
    let found = Dump::of(names.iter().map(|name| node(name)).chain(pods)).running(&agent(), &[]).workload("agent");
    for name in &names {
        assert_eq!(standing(&found, name), format!("not-ready: {name}"));
    }
}

#[test]
fn of_two_pods_on_a_node_the_better_counts() {
    let second = waiting(daemon_pod(&agent(), "a"), "CrashLoopBackOff").merge(json!({"metadata": {"name": "agent-0"}}));
    assert_eq!(standing(&Dump::of([node("a"), second]).running(&agent(), &["a"]).workload("agent"), "a"), "ready");
}

#[test]
fn refusals_that_hide_each_other_are_all_named() {
    let namespace = object("Namespace", "", "ops").label("pod-security.kubernetes.io/enforce", "baseline");
    let others = [namespace, object("ServiceAccount", "ops", "default"), object("ServiceAccount", "web", "shipper")];
    let broken =
        agent().service_account("shipper").priority_class("system-critical").pod_spec(json!({"hostPID": true}));
    let found = Dump::of(others).with(node("a")).running(&broken, &[]).workload("agent");
    assert_eq!(standing(&found, "a"), "not-created: pod-security priority-class-missing service-account-missing");
    assert_says(&found, &["one of that name in web", "hostPID", "labelled", "Its status says 0 desired"]);
}

#[test]
fn what_the_input_cannot_show_is_assumed_and_said() {
    let found = Dump::of([node("a"), agent().service_account("shipper").priority_class("agents")]).workload("agent");
    assert_eq!(standing(&found, "a"), "ready");
    assert_says(
        &found["notes"],
        &["ServiceAccount shipper is not in the input", "PriorityClass agents is not in the input"],
    );
}

#[test]
fn a_refusal_that_only_the_event_shows_is_found() {
    let privileged = agent().container(json!({"securityContext": {"privileged": true}}));
    let told = |message| Dump::of([node("a"), failed_create(message)]).running(&privileged, &[]).workload("agent");
    let found = told("violates PodSecurity \"baseline:latest\": privileged");
    assert_eq!(standing(&found, "a"), "not-created: pod-security");
    assert_says(&found, &["1 privileged container (main)", "from the FailedCreate event"]);
    let found = told("admission webhook \"quota.example.test\" denied the request: no");
    assert_eq!(standing(&found, "a"), "not-created: webhook");
    assert_says(&found, &["quota.example.test"]);
    assert_eq!(standing(&told("exceeded quota: q, requested: pods=1"), "a"), "not-created: quota");
}

#[test]
fn an_event_about_a_mended_fault_is_not_repeated_as_fact() {
    let event = failed_create("error looking up service account ops/shipper: serviceaccount \"shipper\" not found");
    let dump = Dump::of([node("a"), event, object("ServiceAccount", "ops", "shipper")])
        .running(&agent().service_account("shipper"), &[]);
    assert_says(dump.gap("unknown"), &["shows no cause for now", "annotate"]);
}

#[test]
fn gke_wants_a_quota_for_system_classes_outside_kube_system() {
    let gke = Dump::of([node("a").label("cloud.google.com/gke-nodepool", "main")]);
    let critical = |namespace| daemon_set(namespace, "agent").priority_class("system-node-critical");
    assert_says(gke.clone().running(&critical("rook"), &[]).gap("quota"), &["rook has none", "scopeSelector"]);
    assert_eq!(gke.with(critical("kube-system")).workload("agent")["healthy"], true);
}

#[test]
fn a_host_network_daemon_claims_every_container_port_by_protocol() {
    let listening = |fixture: Fixture, protocol| {
        fixture
            .pod_spec(json!({"hostNetwork": true}))
            .container(json!({"ports": [{"containerPort": 9102, "protocol": protocol}]}))
    };
    let dump = Dump::of([node("tcp"), node("udp"), listening(pod("net", "other"), "UDP").on_node("udp")])
        .running(&listening(daemon_set("net", "ovn"), "TCP").node_selector("kubernetes.io/hostname", "tcp"), &["tcp"])
        .with(listening(agent(), "TCP"));
    assert_eq!(standing(&dump.workload("agent"), "udp"), "ready");
    assert_says(dump.gap("host-port"), &["9102/TCP is held by pod net/ovn-tcp of DaemonSet ovn", "hostNetwork"]);
}

#[test]
fn the_scheduler_is_believed_where_the_input_lacks_the_pods_that_fill_the_node() {
    let said = json!({"type": "PodScheduled", "status": "False", "message": "0/9 nodes are available: 1 Insufficient memory."});
    let stuck = pending(daemon_pod(&agent(), "a")).merge(json!({"status": {"conditions": [said]}}));
    let found = Dump::of([node("a"), stuck]).running(&agent(), &[]).workload("agent");
    assert_eq!(standing(&found, "a"), "unschedulable: insufficient-resources");
}

#[test]
fn a_constraint_is_applied_or_else_named_as_unknown() {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "db"}}});
    let picky = agent()
        .pod_spec(json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}));
    let found = Dump::of([node("a"), picky]).workload("agent");
    assert!(found.to_string().contains("unschedulable") && !found.to_string().contains("Not modelled"), "{found}");
    let stateful =
        agent().pod_spec(json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}));
    assert_says(&Dump::of([node("a"), stateful]).workload("agent")["notes"], &["Not modelled", "claim data"]);
}

fn mid_rollout(max_unavailable: Value, nodes: usize, down: usize) -> Dump {
    let daemon = rolling(agent().tolerate(""), max_unavailable, 0);
    let mut dump = Dump::default().running(&daemon, &[]);
    for index in 0..nodes {
        let name = format!("n{index}");
        let old = outdated(daemon_pod(&daemon, &name));
        dump =
            if index < down { dump.with(dead(node(&name))).with(old) } else { dump.with(node(&name)).with(ready(old)) };
    }
    dump
}

#[test]
fn dead_nodes_block_a_rollout_only_once_they_take_the_rounded_up_budget() {
    assert_says(mid_rollout(json!(1), 8, 3).gap("rollout-blocked"), &["n0, n1 and n2", "raise maxUnavailable to 4"]);
    assert!(codes(&mid_rollout(json!("5%"), 288, 14).workload("agent")).is_empty());
    assert_eq!(codes(&mid_rollout(json!("5%"), 288, 15).workload("agent")), ["rollout-blocked"]);
}

#[test]
fn a_pod_that_has_only_just_started_does_not_block_a_rollout() {
    let started = |time: String| {
        let new = daemon_pod(&agent(), "new").merge(json!({"status": {"phase": "Running", "startTime": time}}));
        codes(&mid_rollout(json!(1), 2, 0).with(node("new")).with(new).workload("agent")).join(" ")
    };
    assert_eq!(started(jiff::Timestamp::now().to_string()), "");
    assert_eq!(started("2020-01-01T00:00:00Z".into()), "rollout-blocked");
}

#[test]
fn faults_that_wait_for_the_next_update_are_noted_while_all_is_well() {
    let namespace = object("Namespace", "", "ops").label("pod-security.kubernetes.io/enforce", "baseline");
    let found = Dump::of([node("a"), namespace])
        .running(&rolling(agent().host_port(80), json!(0), 1), &["a"])
        .workload("agent");
    assert_eq!(found["healthy"], true);
    assert_says(&found["notes"], &["next update will deadlock", "A new pod would be refused", "host port (80)"]);
}

#[test]
fn near_misses_are_named_and_siblings_are_not() {
    let said = |label: (&str, &str), wanted: (&str, &str)| {
        Dump::of([node("a").label(label.0, label.1), agent().node_selector(wanted.0, wanted.1)])
            .gap("no-eligible-node")
            .to_string()
    };
    let (master, control_plane) = ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane");
    assert_says(said((control_plane, ""), (master, "")), &["the new name of that label"]);
    assert_says(said((master, "true"), (master, "")), &["an empty value matches only an empty value"]);
    assert_says(said(("tier", "Edge"), ("tier", "edge")), &["differs only in case"]);
    assert_says(said(("example.test/workload", "x"), ("example.test/worklaod", "x")), &["spelt almost the same"]);
    assert_says(said(("a", "b"), ("kubernetes.io/arch", "x86_64")), &["Select kubernetes.io/arch=amd64"]);
    assert!(!said(("pool", "batch-1"), ("pool", "batch-2")).contains("instead"));
    assert!(!said(("a", "b"), ("kubernetes.io/arch", "arm64")).contains("instead"));
}

#[test]
fn another_tenants_taint_is_not_taken_for_a_slip() {
    // The tolerated key, the key that keeps the daemon away, the key of the node that it runs on, and the verdict.
    for (tolerated, other, own, is_slip) in [
        ("team-a", "team-b", None, false),
        ("team-1", "team-10", None, false),
        ("dedicated-red", "dedicated-bed", Some("dedicated-red"), false),
        ("dedicated-red", "dedicated-bed", None, true),
    ] {
        let home = own.into_iter().fold(node("a"), |home, key| home.taint(key, "", "NoSchedule"));
        let set = agent().tolerate(tolerated);
        let gap = Dump::of([home, node("b").taint(other, "", "NoSchedule")]).running(&set, &["a"]).gap("taint");
        let said = ["probably unintended", "If it belongs there"].map(|words| gap.to_string().contains(words));
        assert_eq!(said, [is_slip, !is_slip], "{gap}");
    }
}

#[test]
fn a_failure_on_one_architecture_is_called_that() {
    let arm = node("arm").label("kubernetes.io/arch", "arm64");
    let dump = Dump::of([node("x86"), arm, waiting(daemon_pod(&agent(), "arm"), "CrashLoopBackOff")])
        .running(&agent(), &["x86"]);
    assert_says(dump.gap("crash-loop"), &["fails only on arm64 and runs on amd64"]);
}

#[test]
fn only_system_deployments_are_reported_and_static_pods_once_each() {
    let mirror = |name: &str| {
        ready(pod("kube-system", &format!("etcd-{name}")).annotation("kubernetes.io/config.mirror", "x").on_node(name))
    };
    let deployments = [
        deployment("shop", "web", 1),
        deployment("kube-system", "by-namespace", 1),
        deployment("shop", "by-class", 1).priority_class("system-cluster-critical"),
        deployment("shop", "by-toleration", 1).tolerate("CriticalAddonsOnly"),
        deployment("shop", "by-label", 1).label("addonmanager.kubernetes.io/mode", "Reconcile"),
    ];
    let status = Dump::of([node("a"), node("b"), mirror("a"), mirror("b")].into_iter().chain(deployments)).status();
    let names: Vec<&str> = items(&status["workloads"]).map(|found| text(&found["name"])).collect();
    assert_eq!(names, ["by-namespace", "by-class", "by-label", "by-toleration", "etcd"]);
    let etcd = workload(&status, "etcd");
    assert_eq!(
        (&etcd["kind"], &etcd["ready"], &etcd["nodes"][0]["names"]),
        (&json!("StaticPod"), &json!(2), &json!(["a", "b"]))
    );
}

#[test]
fn a_broken_replica_is_not_hidden_by_a_ready_one_on_its_node() {
    let dns = deployment("kube-system", "dns", 2);
    let broken = waiting(daemon_pod(&dns, "a"), "CrashLoopBackOff").merge(json!({"metadata": {"name": "dns-2"}}));
    let found = Dump::of([node("a"), broken]).running(&dns, &["a"]).workload("dns");
    assert_eq!((standing(&found, "a").as_str(), &found["ready"]), ("not-ready: crash-loop", &json!(1)));
}

#[test]
fn replicas_without_a_node_say_what_stops_them() {
    let dump = Dump::of([
        node("a"),
        node("b").taint("gpu", "", "NoSchedule"),
        deployment("kube-system", "dns", 2).request("cpu", "3"),
    ]);
    assert_says(dump.gap("pods-pending"), &["1 pod is Pending", "too little cpu on 1", "taint gpu on 1"]);
}

#[test]
fn daemon_pods_on_a_user_pool_are_not_flagged_and_a_managed_deployment_is_not_patched() {
    let pool = |name: &str, mode| node(name).label("kubernetes.azure.com/mode", mode);
    let tunnel = deployment("kube-system", "tunnel", 1).label("addonmanager.kubernetes.io/mode", "Reconcile");
    let dump = Dump::of([pool("sys", "System"), pool("user", "user")])
        .running(&agent(), &["sys", "user"])
        .running(&tunnel, &["user"]);
    assert_eq!(dump.workload("agent")["healthy"], true);
    assert_eq!(dump.gap("off-system-pool")["commands"], json!([]));
}
