//! Actions as HTTP requests.

use everynode_model::{Key, Kind, Node, Str};
use serde_json::{Value, json};

use crate::action::{Action, MANAGER, Write};
use crate::target::{Target, collection};

/// An action as the API server takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub content_type: &'static str,
    /// Send these very bytes: Kubernetes compares a ControllerRevision's data byte for byte.
    pub body: String,
    /// Read this object from the server first, and report a conflict if it is gone, replaced or being deleted.
    /// Otherwise a stale cache would take back the pods that `kubectl delete --cascade=orphan` has just set free.
    pub only_if_alive: Option<Target>,
    /// The path of a ConfigMap to read first. Its data goes into the body.
    pub data_from: Option<String>,
}

impl Action {
    pub fn request(&self) -> Request {
        let subject = &self.subject;
        let post = |kind, body| Request::new("POST", collection(kind, &subject.key.namespace), body);
        let owners = |owner: Value| json!({"metadata": {"ownerReferences": [owner]}});
        match &self.write {
            Write::CreatePod(pod) => post(Kind::Pod, serde_json::to_string(&pod.to_json()).unwrap_or_default()),
            Write::CreateRevision(revision) => post(Kind::ControllerRevision, revision.to_json(subject)),
            Write::Delete(target) => {
                Request::new("DELETE", target.path(), json!({"preconditions": {"uid": target.uid}}).to_string())
            }
            Write::DeleteUnready { pod: target, version } | Write::DeleteChild { child: target, version } => {
                let options = json!({"preconditions": {"uid": target.uid, "resourceVersion": version}});
                Request::new("DELETE", target.path(), options.to_string())
            }
            Write::WriteChild(child) => {
                let path = collection(child.kind, &child.key.namespace);
                match &child.replaces {
                    Some(stored) => Request::json_patch(
                        format!("{path}/{}?fieldManager={MANAGER}", child.key.name),
                        &child.to_patch(subject, stored),
                    ),
                    None => Request::new(
                        "POST",
                        format!("{path}?fieldManager={MANAGER}"),
                        child.to_json(subject).to_string(),
                    ),
                }
            }
            Write::ReleaseChild { child, version } => {
                Request::merge(child, "", version, json!({"metadata": {"ownerReferences": null}}))
            }
            Write::LiftGate { pod, gate, annotation: (key, value) } => {
                let spec = json!({"schedulingGates": [{"name": gate, "$patch": "delete"}]});
                Request::patch(pod, "", json!({"metadata": {"annotations": {*key: value}}, "spec": spec}))
            }
            Write::Resize(resize) => Request::patch(&resize.pod, "/resize", resize.to_json()),
            Write::Evict(pod) => {
                let options = json!({"preconditions": {"uid": pod.uid}});
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.key.name}, "deleteOptions": options});
                Request::new("POST", pod.path() + "/eviction", eviction.to_string())
            }
            Write::Adopt(target) => Request {
                only_if_alive: Some(subject.clone()),
                ..Request::patch(target, "", owners(subject.as_controller()))
            },
            Write::Release(target) => {
                Request::patch(target, "", owners(json!({"$patch": "delete", "uid": subject.uid})))
            }
            Write::TakeOver { pod, from } => {
                let both = json!([{"$patch": "delete", "uid": from.uid}, subject.as_controller()]);
                Request::patch(pod, "", json!({"metadata": {"ownerReferences": both}}))
            }
            Write::Label { target, key, value } => {
                Request::patch(target, "", json!({"metadata": {"labels": {key.as_str(): value}}}))
            }
            Write::Renumber { target, revision } => Request::patch(target, "", json!({"revision": revision})),
            Write::DaemonSetStatus(update) => Request::patch(subject, "/status", update.to_json()),
            Write::Node(patch) if patch.cordon.is_some() => Request::json_patch(
                format!("{}?fieldManager={}", subject.path(), Node::CORDON_MANAGER),
                &patch.to_json(),
            ),
            Write::Node(patch) => Request::json_patch(subject.path(), &patch.to_json()),
            Write::DaemonSet(patch) => {
                let same = json!({"op": "test", "path": "/metadata/uid", "value": subject.uid});
                // The API server gives every DaemonSet an annotation.
                let operations = std::iter::once(same).chain(patch.operations(true)).collect();
                Request::json_patch(format!("{}?fieldManager={}", subject.path(), patch.manager), &operations)
            }
            Write::CopyConfigMap(copy) => {
                let path = |key: &Key| Target { kind: Kind::ConfigMap, key: key.clone(), uid: None }.path();
                let (method, to) = match copy.replaces {
                    Some(_) => ("PUT", path(&copy.key)),
                    None => ("POST", collection(Kind::ConfigMap, &copy.key.namespace)),
                };
                Request { data_from: Some(path(&copy.source)), ..Request::new(method, to, copy.to_json().to_string()) }
            }
            Write::Finalizers { finalizers, version } => {
                Request::merge(subject, "", version, json!({"metadata": {"finalizers": finalizers}}))
            }
            Write::Status { json, version, .. } => Request::merge(subject, "/status", version, json!({"status": json})),
        }
    }
}

impl Request {
    fn new(method: &'static str, path: String, body: String) -> Self {
        Self { method, path, content_type: "application/json", body, only_if_alive: None, data_from: None }
    }

    fn json_patch(path: String, operations: &Value) -> Self {
        Self { content_type: "application/json-patch+json", ..Self::new("PATCH", path, operations.to_string()) }
    }

    /// For a custom resource, which takes no strategic merge patch.
    fn merge(target: &Target, subresource: &str, version: &Option<Str>, mut body: Value) -> Self {
        body["metadata"]["resourceVersion"] = json!(version);
        Self { content_type: "application/merge-patch+json", ..Self::patch(target, subresource, body) }
    }

    fn patch(target: &Target, subresource: &str, mut body: Value) -> Self {
        if let Some(uid) = &target.uid {
            body["metadata"]["uid"] = uid.as_str().into();
        }
        let request = Self::new("PATCH", target.path() + subresource, body.to_string());
        Self { content_type: "application/strategic-merge-patch+json", ..request }
    }
}
