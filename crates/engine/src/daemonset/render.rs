//! The objects that a DaemonSet creates, written from its raw template so that unknown fields survive.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use everynode_model::{DaemonSet, Kind, Labels, Pod, Str, Template};
use serde_json::{Value, json};

use crate::scheduling::eligibility::add_automatic_tolerations;

/// A daemon pod to create.
#[derive(Clone, Debug)]
pub struct NewPod {
    pub set: Arc<DaemonSet>,
    /// Chosen here and not by the server, so that sending it twice cannot make two pods.
    pub name: Str,
    pub node: Str,
    pub hash: Str,
}

impl NewPod {
    pub fn labels(&self) -> Labels {
        pod_labels(&self.set, &self.hash)
    }

    pub fn to_json(&self) -> Value {
        let mut pod = pod_from(self.set.template(), &self.node);
        let (owner, metadata) = (self.set.meta(), &mut pod["metadata"]);
        metadata["name"] = json!(self.name);
        metadata["generateName"] = format!("{}-", owner.name).into();
        metadata["namespace"] = json!(owner.namespace);
        metadata["labels"] = labels_to_json(&self.labels());
        metadata["ownerReferences"] = json!([controller_reference(Kind::DaemonSet, &owner.name, owner.uid.as_deref())]);
        pod
    }
}

/// The part of a daemon pod that comes from its template, apart from its labels.
pub fn pod_from(template: &Template, node: &str) -> Value {
    let (mut raw, mut metadata) = (template.raw.to_value(), json!({}));
    for field in ["annotations", "finalizers"] {
        if let Some(value) = raw.pointer_mut(&format!("/metadata/{field}")) {
            metadata[field] = value.take();
        }
    }
    let mut spec = raw.get_mut("spec").map(Value::take).unwrap_or_default();
    let pin = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
        json!({"nodeSelectorTerms": [pin]});
    let mut tolerations = spec["tolerations"].as_array_mut().map(std::mem::take).unwrap_or_default();
    add_automatic_tolerations(
        &template.spec,
        &mut tolerations,
        |automatic| json!({"key": automatic.key, "operator": "Exists", "effect": automatic.effect.as_str()}),
    );
    spec["tolerations"] = tolerations.into();
    // `json!` would copy the spec.
    Value::from_iter([("apiVersion", "v1".into()), ("kind", "Pod".into()), ("metadata", metadata), ("spec", spec)])
}

pub fn pod_labels(set: &DaemonSet, hash: &Str) -> Labels {
    let generation = set.template_generation().map(|generation| (Pod::GENERATION_LABEL.into(), generation.clone()));
    set.template().labels.with(generation.into_iter().chain([(Pod::HASH_LABEL.into(), hash.clone())]))
}

/// The name and the hash of the revision for a DaemonSet's present template. Kubernetes reads the hash from the
/// revision's label and never computes it again, so ours need not be Go's.
pub fn revision_name_and_hash(set: &DaemonSet, collisions: i32) -> (Str, Str) {
    let seed = set.template().raw.digest().wrapping_add(collisions.unsigned_abs().into());
    let (hash, name): (Str, _) = (letters(seed, 10).collect(), &set.meta().name);
    (format!("{}-{hash}", name[..name.floor_char_boundary(242)].trim_end_matches('.')).into(), hash)
}

/// The owner reference that makes an object the controller of another.
pub fn controller_reference(kind: Kind, name: &str, uid: Option<&str>) -> Value {
    json!({
        "apiVersion": kind.api_version(),
        "kind": kind.name(),
        "name": name,
        "uid": uid,
        "controller": true,
        "blockOwnerDeletion": true,
    })
}

pub fn labels_to_json(labels: &Labels) -> Value {
    labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

/// A name such as the API server generates for a pod of this owner.
pub fn pod_name(owner: &str, seed: impl Hash) -> Str {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    owner.chars().chain(['-']).take(58).chain(letters(hasher.finish(), 5)).collect()
}

/// Without vowels, as in Kubernetes, so that no word is spelt.
fn letters(seed: u64, count: u32) -> impl Iterator<Item = char> {
    const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
    (0..count).map(move |place| ALPHABET[(seed / 27_u64.pow(place) % 27) as usize].into())
}
