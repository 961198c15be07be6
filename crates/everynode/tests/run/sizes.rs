//! DaemonResources on a real control plane, with the chart's roles. Scenes share it, and each has nodes of its own.

use std::collections::{BTreeMap, BTreeSet};

use everynode_lab::fixtures::{self, Fixture, is_ready};
use everynode_lab::{Controller, Lab, Signal, kubernetes_minor};
use serde_json::{Value, json};

use crate::support::{
    Agent, BINARY, NO_LEASE, assert_mentions, helm_in, is_terminating, items, name, node_of, rolling, text, together,
};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/everynode");
const KIND: &str = "DaemonResources";

#[derive(Clone, Copy)]
struct SizeScene<'a>(Agent<'a>);

/// 64Mi and 8Mi for each core, and twice that as the limit.
fn memory() -> Value {
    let amount = |base, each| json!({"memory": {"base": base, "perCore": each}});
    json!({"containers": [{"name": "main", "requests": amount("64Mi", "8Mi"), "limits": amount("128Mi", "16Mi")}]})
}

fn burstable(set: Fixture) -> Fixture {
    set.container(json!({"resources": {"requests": {"cpu": "10m", "memory": "50Mi"}, "limits": {"memory": "100Mi"}}}))
}

const AS_TEMPLATE: [&str; 3] = ["50Mi"; 3];
/// On the nodes of 2, 8 and 32 cores.
const SIZED: [&str; 3] = ["80Mi", "128Mi", "320Mi"];

impl<'a> SizeScene<'a> {
    fn new(lab: &'a Lab, namespace: &'a str, edit: impl FnOnce(Fixture) -> Fixture) -> Self {
        let scene = Self(Agent::create(lab, namespace, |set| edit(set.node_selector("home", namespace))));
        [2, 8, 32].into_iter().for_each(|cores| scene.add_node(cores));
        scene.0.await_rollout(3);
        scene
    }

    fn add_node(self, cores: u32) {
        let node = fixtures::node(&format!("{}-{cores:02}", self.0.namespace)).label("home", self.0.namespace);
        self.0.lab.create(&node.allocatable("cpu", &cores.to_string())).unwrap();
    }

    fn apply(self, api_version: &str, kind: &str, spec: Value) {
        let metadata = json!({"namespace": self.0.namespace, "name": "agent"});
        self.0
            .lab
            .apply(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}))
            .unwrap();
    }

    fn govern(self, kind: &str, mut spec: Value) {
        spec["daemonSet"] = json!("agent");
        self.apply("everynode.dev/v1alpha1", kind, spec);
    }

    fn get(self, kind: &str) -> Value {
        self.0.lab.get(kind, self.0.namespace, "agent").unwrap()
    }

    /// The message that comes with this reason, for the present spec.
    #[track_caller]
    fn await_reason(self, reason: &str) -> String {
        self.0.lab.wait_for(&format!("{} to be {reason}", self.0.namespace), || {
            let policy = self.get(KIND);
            let found = items(&policy["status"]["conditions"]).find(|found| found["reason"] == reason)?;
            (policy["status"]["observedGeneration"] == policy["metadata"]["generation"])
                .then(|| text(&found["message"]).into())
        })
    }

    /// In the order of their nodes.
    fn pods(self) -> Vec<Value> {
        let pods =
            self.0.lab.list("Pod", self.0.namespace).into_iter().filter(|pod| !is_terminating(pod) && is_ready(pod));
        BTreeMap::from_iter(pods.map(|pod| (node_of(&pod).to_owned(), pod))).into_values().collect()
    }

    fn requests(self) -> Vec<String> {
        self.pods().iter().map(|pod| text(&resources(pod)["requests"]["memory"]).into()).collect()
    }

    fn names(self) -> BTreeSet<String> {
        self.pods().iter().map(|pod| name(pod).into()).collect()
    }

    #[track_caller]
    fn await_requests(self, wanted: &[&str]) {
        self.0.lab.wait_until(&format!("{} to request {wanted:?}", self.0.namespace), || self.requests() == wanted);
    }

    fn everynode(self, args: &str) -> String {
        self.0.lab.shell(&format!("'{BINARY}' {args} -n {}", self.0.namespace)).unwrap()
    }
}

fn resources(pod: &Value) -> &Value {
    &pod["spec"]["containers"][0]["resources"]
}

fn start(lab: &Lab) -> Controller<'_> {
    let args =
        [NO_LEASE, "--controllers=rollout,resources", "--webhook-url=https://127.0.0.1:0", "--namespace=kube-system"];
    let controller = lab.controller_as(&lab.kubeconfig_for("kube-system", "everynode"), BINARY, &args);
    controller.wait_for_log("acting");
    controller
}

#[test]
fn a_daemon_gets_the_size_of_its_node_within_its_budget() {
    let lab = &Lab::start();
    let mut definition = fixtures::node_pool_definition("v1");
    definition["metadata"] = json!({"name": "verticalpodautoscalers.autoscaling.k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}});
    let names = json!({"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"});
    lab.create(
        &definition.merge(json!({"spec": {"group": "autoscaling.k8s.io", "scope": "Namespaced", "names": names}})),
    )
    .unwrap();
    helm_in(lab, "kube-system", &["install", "everynode", CHART, "--set=controllers={rollout,resources}"]).unwrap();
    let controller = start(lab);
    together(lab, &[in_place, by_replacement, with_surge, refusals, in_waves]);

    let scene = SizeScene::new(lab, "outage", burstable);
    scene.govern(KIND, memory());
    scene.await_reason("Sized");
    let labels = [("namespace", "outage"), ("state", "sized")];
    lab.wait_until("the metric", || controller.metric("everynode_resources_nodes", &labels) == Some(3.0));
    controller.signal(Signal::Kill);
    controller.wait_for_exit();
    scene.add_node(64);
    scene.await_requests(&["80Mi", "128Mi", "320Mi", "50Mi"]);
    let controller = start(lab);
    scene.await_requests(&["80Mi", "128Mi", "320Mi", "576Mi"]);

    controller.signal(Signal::Term);
    controller.wait_for_exit();
    let before = scene.names();
    lab.shell(&format!("'{BINARY}' uninstall -n kube-system")).unwrap();
    assert_eq!(scene.get(KIND)["status"]["conditions"], json!([]));
    assert_eq!(scene.names(), before);
}

fn in_place(lab: &Lab) {
    let scene = SizeScene::new(lab, "resized", burstable);
    let (before, watch) = (scene.names(), lab.watch(KIND, "resized", ""));
    scene.govern(KIND, memory());
    assert_mentions(&scene.await_reason("Sized"), &["3 of 3 pods"]);
    // Before 1.33 the pods are replaced, and the last one has its size before it is Ready.
    scene.await_requests(&SIZED);
    assert_eq!(
        *resources(&scene.pods()[2]),
        json!({"requests": {"cpu": "10m", "memory": "320Mi"}, "limits": {"memory": "640Mi"}})
    );
    assert_eq!(scene.names() == before, kubernetes_minor() >= 33);
    let statuses = watch.until("the end", is_ready);
    assert_eq!(statuses.iter().map(|change| items(&change.object["status"]["changing"]).count()).max(), Some(1));

    let births = lab.watch("Pod", "resized", "");
    scene.add_node(16);
    let born = births.until("a new pod", |pod| node_of(pod) == "resized-16").pop().unwrap().object;
    // The controller may hear of the node only after the DaemonSet controller has asked for its pod.
    let is_sized = born["metadata"]["annotations"]["everynode.dev/sized-by"] == "agent";
    assert_eq!(resources(&born)["requests"]["memory"], if is_sized { "192Mi" } else { "50Mi" });
    scene.await_requests(&["80Mi", "128Mi", "192Mi", "320Mi"]);

    scene.govern(KIND, json!({"containers": [{"name": "main", "limits": {"memory": {"base": "1Gi"}}}]}));
    scene.await_requests(&["50Mi"; 4]);
    scene.await_reason("Sized");
    lab.wait_until("an Event", || scene.0.kubectl("get events").contains("the pod on resized-32"));
}

fn by_replacement(lab: &Lab) {
    let scene = SizeScene::new(lab, "replaced", |set| set.image("agent:slow-300ms"));
    let before = scene.names();
    let record = scene.0.record(|| {
        scene.govern(KIND, memory());
        scene.await_requests(&SIZED);
    });
    assert_eq!((record.created, record.fewest_serving), (3, 2));
    assert!(scene.names().is_disjoint(&before));
    assert!(scene.pods().iter().all(|pod| pod["status"]["qosClass"] == "Burstable"));
}

fn with_surge(lab: &Lab) {
    let scene = SizeScene::new(lab, "surged", |set| set.image("agent:slow-300ms").merge(rolling(0, 1)));
    let record = scene.0.record(|| {
        scene.govern(KIND, memory());
        scene.await_reason("Sized");
        scene.await_requests(&SIZED);
    });
    assert_eq!((record.created, record.fewest_serving, record.most_on_a_node), (3, 3, 2));
}

fn refusals(lab: &Lab) {
    let scene = SizeScene::new(lab, "refused", burstable);
    let target = json!({"targetRef": {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent"}});
    scene.apply("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", target);
    scene.apply("v1", "LimitRange", json!({"limits": [{"type": "Container", "max": {"memory": "512Mi"}}]}));
    scene.apply("v1", "ResourceQuota", json!({"hard": {"requests.memory": "500Mi"}}));
    lab.wait_until("the quota's count", || scene.get("ResourceQuota")["status"]["used"]["requests.memory"] == "150Mi");
    let before = scene.names();
    scene.govern(KIND, memory());
    for (kind, reason, words) in [
        ("VerticalPodAutoscaler", "ManagedByVPA", "VerticalPodAutoscaler agent"),
        ("LimitRange", "LimitRange", "On node refused-32, LimitRange agent would refuse the pod"),
        ("ResourceQuota", "QuotaExceeded", "need 528Mi of requests.memory"),
    ] {
        assert_mentions(&scene.await_reason(reason), &[words]);
        assert_eq!((scene.requests(), scene.names()), (AS_TEMPLATE.map(String::from).into(), before.clone()));
        let checked = lab.shell(&format!("'{BINARY}' check -n refused")).stdout;
        assert_mentions(&checked.split_whitespace().collect::<Vec<_>>().join(" "), &["size-impossible", words]);
        lab.delete(kind, "refused", "agent").unwrap();
    }
    scene.await_requests(&SIZED);
}

fn in_waves(lab: &Lab) {
    let scene = SizeScene::new(lab, "waves", burstable);
    let await_phase = |phase: &str| lab.wait_until(phase, || scene.get("GuardedRollout")["status"]["phase"] == phase);
    let sized = || scene.requests().iter().zip(SIZED).filter(|(has, wanted)| has == wanted).count();
    scene.govern("GuardedRollout", json!({"waves": [1, "100%"], "soak": "1h"}));
    await_phase("Stable");
    scene.govern(KIND, memory());
    await_phase("Soaking");
    scene.await_reason("InWaves");
    assert_eq!(sized(), 1);

    scene.everynode("rollout abort ds/agent");
    assert_mentions(&scene.await_reason("SizeFailed"), &["Aborted", "everynode rollout retry ds/agent -n waves"]);
    await_phase("RolledBack");
    scene.await_requests(&AS_TEMPLATE);

    scene.everynode("rollout retry ds/agent");
    await_phase("Soaking");
    scene.everynode("rollout promote --full ds/agent");
    scene.await_requests(&SIZED);
    scene.await_reason("Sized");

    let template = scene.0.get()["spec"]["template"].take();
    let removal = r#"[{"op": "remove", "path": "/spec/template/metadata/annotations"}]"#;
    lab.kubectl(&["patch", "-n", "waves", "ds/agent", "--type=json", "-p", removal]).unwrap();
    assert_eq!(scene.0.get()["spec"]["template"], template);
}
