//! Predictions follow the version of the API server that was read.

use everynode_lab::fixtures::{daemon_set, is_ready, node, pod};
use everynode_lab::{Component, Lab, kubernetes_minor};
use serde_json::{Value, json};

use crate::live::on;
use crate::support::*;

#[test]
fn a_prediction_follows_the_servers_version_and_so_does_one_from_its_snapshot() {
    let lab = Lab::builder().api_server_only().start();
    lab.create(&node("a")).unwrap();
    lab.kubectl(&["label", "namespace", "default", "pod-security.kubernetes.io/enforce=baseline"]).unwrap();
    let probe = json!({"livenessProbe": {"httpGet": {"host": "example.test", "port": 80}}});
    let sysctls = json!({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_rmem", "value": "1"}]}});
    let manifests = [
        daemon_set("default", "probing").container(probe).0,
        daemon_set("default", "tuning").pod_spec(sysctls).0,
        daemon_set("default", "large").pod_spec(json!({"resources": {"requests": {"cpu": "64"}}})).0,
    ];
    let standings = |status: Value| ["probing", "tuning", "large"].map(|name| standing(&workload(&status, name), "a"));
    let old = ["ready", "not-created: pod-security", "ready"];
    let new = ["not-created: pod-security", "ready", "unschedulable: insufficient-resources"];

    let path = lab.dir().join("manifests.json");
    std::fs::write(&path, json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string()).unwrap();
    let live = on(&lab, &["status", "-o", "json", "--live", "-f", path.to_str().unwrap()]).json();
    let between = ["ready"; 3];
    assert_eq!(
        standings(live),
        match kubernetes_minor() {
            ..32 => old,
            32..34 => between,
            _ => new,
        }
    );

    let mut dump = Dump::of(items(&on(&lab, &["snapshot"]).json()["items"]).cloned().chain(manifests));
    let record = dump.0.iter().position(|object| object["kind"] == "Snapshot").unwrap();
    assert_eq!(dump.0[record]["serverMinor"], kubernetes_minor());
    for (minor, expected) in [(json!(30), old), (json!(33), between), (json!(34), new), (Value::Null, new)] {
        dump.0[record]["serverMinor"] = minor;
        assert_eq!(standings(dump.status()), expected);
    }
}

fn record(minor: u32) -> Value {
    json!({"apiVersion": "everynode.dev/v1alpha1", "kind": "Snapshot", "metadata": {"name": "s"}, "serverMinor": minor})
}

#[test]
fn check_judges_as_the_flag_says_or_else_the_cluster_or_else_the_newest_release() {
    let range = json!({"apiVersion": "networking.k8s.io/v1beta1", "kind": "ServiceCIDR", "metadata": {"name": "a"}});
    let agent = daemon_set("default", "agent").pod_spec(json!({"hostnameOverride": "a"}));
    for (server, flag, expected) in [
        (None, None, &["removed-api"][..]),
        (Some(36), None, &[]),
        (Some(33), None, &["unknown-field"]),
        (Some(33), Some("v1.37.2-eks-a737599"), &["removed-api"]),
        (None, Some("1.34"), &[]),
    ] {
        let dump = Dump::of([range.clone(), agent.0.clone()].into_iter().chain(server.map(record)));
        let args =
            ["check", "-o", "json"].into_iter().chain(flag.into_iter().flat_map(|flag| ["--kube-version", flag]));
        let report: Value = serde_json::from_str(&dump.run(&Vec::from_iter(args)).stdout).unwrap();
        let errors = items(&report["findings"]).filter(|found| found["severity"] == "error");
        assert_eq!(Vec::from_iter(errors.map(|found| text(&found["rule"]))), expected, "{server:?} {flag:?}");
    }
    for version in ["1.29", "37", "2.31", "latest"] {
        assert_says(run(&["check", "--kube-version", version]).stderr, &["expected 1.30 or a later version"]);
    }
}

#[test]
fn a_dump_without_a_record_follows_its_newest_kubelet() {
    let running = |name: &str| {
        node(name).merge(
            json!({"metadata": {"uid": name}, "status": {"nodeInfo": {"kubeletVersion": format!("v1.{name}.1")}}}),
        )
    };
    let probing = json!({"livenessProbe": {"httpGet": {"host": "example.test", "port": 80}}});
    let baseline = object("Namespace", "", "default").label("pod-security.kubernetes.io/enforce", "baseline");
    for (newest, expected) in [("33", "ready"), ("34", "not-created: pod-security")] {
        let agent = daemon_set("default", "agent").container(probing.clone());
        let dump = Dump::of([running("32"), running(newest), baseline.clone(), agent]);
        assert_eq!(standing(&dump.workload("agent"), "32"), expected);
    }
}

#[test]
fn every_report_notes_a_server_that_we_do_not_know() {
    for (minor, is_noted) in [(29, true), (30, false), (37, false), (38, true)] {
        let dump = Dump::of([node("a").0, daemon_set("default", "agent").0, record(minor)]);
        for command in ["status", "check", "boot", "capacity", "explain ds/agent -n default"] {
            let said = dump.run(&Vec::from_iter(command.split(' '))).prose();
            assert_eq!(said.contains(&format!("Kubernetes 1.{minor} is")), is_noted, "{command}: {said}");
        }
    }
}

#[test]
fn what_a_later_scheduler_may_refuse_is_named() {
    let rules = json!({"restartPolicy": "Never", "restartPolicyRules": [{"action": "RestartAllContainers"}]});
    let able = node("new").merge(json!({"status": {"declaredFeatures": ["RestartAllContainersOnContainerExits"]}}));
    let restarting = daemon_set("default", "agent").container(rules);
    let grouped = daemon_set("default", "agent").pod_spec(json!({"schedulingGroup": {"podGroupName": "all"}}));
    let notes = |set, other| Dump::of([set, able.clone(), other]).workload("agent")["notes"].to_string();
    assert_says(notes(restarting.clone(), node("old")), &["RestartAllContainers, for which 1 of its nodes"]);
    assert!(!notes(restarting, node("old").taint("a", "", "NoSchedule")).contains("RestartAllContainers"));
    assert_says(notes(grouped, node("old")), &["its scheduling group"]);
}

#[test]
fn sidecars_ports_and_devices_of_a_class_are_predicted_as_the_scheduler_treats_them() {
    // It is on by default from 1.36.
    let (has_devices, gate) = (kubernetes_minor() >= 34, "--feature-gates=DRAExtendedResource=true");
    let gated = [Component::ApiServer, Component::Scheduler].into_iter().filter(|_| has_devices);
    let lab = gated.fold(Lab::builder(), |lab, component| lab.flag(component, gate)).start();
    lab.create(&node("a")).unwrap();
    let path = lab.dir().join("manifest.json");
    let is_predicted_as_it_turns_out = |set: &Value| {
        let name = text(&set["metadata"]["name"]);
        std::fs::write(&path, set.to_string()).unwrap();
        let predicted =
            workload(&on(&lab, &["status", "-o", "json", "--live", "-f", path.to_str().unwrap()]).json(), name);
        lab.create(set).unwrap();
        let runs = lab.wait_for("the scheduler's verdict", || {
            let pod = lab.list_where("Pod", "default", &format!("labelSelector=app={name}")).pop()?;
            let is_refused = pod["status"].to_string().contains("free ports");
            (is_ready(&pod) || is_refused).then_some(!is_refused)
        });
        assert_eq!(standing(&predicted, "a") == "ready", runs, "{predicted}");
        predicted
    };

    let ports = json!([{"containerPort": 9100, "hostPort": 9100}]);
    let sidecar =
        json!({"initContainers": [{"name": "side", "image": "side:1", "restartPolicy": "Always", "ports": ports}]});
    let holder = lab.create(&pod("default", "holder").pod_spec(sidecar.clone())).unwrap();
    lab.wait_until("the port's holder", || {
        is_ready(&lab.get("Pod", "default", text(&holder["metadata"]["name"])).unwrap())
    });
    // We predict the later patches of 1.33, which count the port. The lab's does not yet.
    if kubernetes_minor() != 33 {
        is_predicted_as_it_turns_out(&daemon_set("default", "second").pod_spec(sidecar));
    }
    if !has_devices {
        return;
    }

    let resource = |kind, spec| json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": "gpu"}, "spec": spec});
    let pool = json!({"name": "a", "generation": 1, "resourceSliceCount": 1});
    let slice = json!({"driver": "gpu.example.test", "nodeName": "a", "pool": pool, "devices": [{"name": "gpu-0"}]});
    let settings = json!([{"opaque": {"driver": "gpu.example.test", "parameters": {"password": "hunter2"}}}]);
    let class = json!({"extendedResourceName": "example.test/gpu", "config": settings});
    lab.create_all([resource("DeviceClass", class), resource("ResourceSlice", slice)]).unwrap();
    let burner = |image| {
        daemon_set("default", "burner")
            .image(image)
            .container(json!({"resources": {"limits": {"example.test/gpu": "1"}}}))
    };
    let predicted = is_predicted_as_it_turns_out(&burner("burner:1"));
    assert_says(&predicted["notes"], &["which DeviceClass gpu provides"]);
    std::fs::write(&path, burner("burner:2").to_string()).unwrap();
    let plan = on(&lab, &["plan", "--apply", path.to_str().unwrap()]).prose();
    assert!(plan.contains("DeviceClass gpu") && !plan.contains("the whole node has 0"), "{plan}");
    let snapshot = on(&lab, &["snapshot"]).stdout;
    assert!(snapshot.contains("extendedResourceName") && !snapshot.contains("hunter2"));
}

#[test]
fn a_field_is_reported_until_the_version_that_keeps_it() {
    let dump = Dump::of([daemon_set("default", "agent").pod_spec(json!({"resources": {"requests": {"cpu": "1"}}}))]);
    for (version, expected) in [("1.31", &["error"][..]), ("1.32", &["warning"]), ("1.33", &["warning"]), ("1.34", &[])]
    {
        let report = dump.run(&["check", "-o", "json", "--kube-version", version]).stdout;
        let report: Value = serde_json::from_str(&report).unwrap();
        let found = Vec::from_iter(items(&report["findings"]).filter(|found| found["rule"] == "unknown-field"));
        assert_eq!(Vec::from_iter(found.iter().map(|found| text(&found["severity"]))), expected, "{version}");
        found.iter().for_each(|found| assert_says(found, &["upgrade the cluster to 1.34"]));
    }
}
