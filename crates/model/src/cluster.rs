//! Everything known about one cluster, with indexes that each change keeps up to date.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use crate::custom::AnyStore;
use crate::{
    Claim, ConfigMap, ControllerRevision, CsiNode, Custom, DaemonSet, DeviceClass, DisruptionBudget, DumpTime, Event,
    Inventory, Key, Kind, LimitRange, Meta, Namespace, Node, Object, Pod, Policy, PriorityClass, ReplicaSet,
    Replicated, ResourceQuota, RuntimeClass, Service, ServiceAccount, Settings, Str, Volume, WebhookConfiguration,
    Workload, share,
};

/// The objects of one kind, ordered by namespace and name.
#[derive(Clone, Debug)]
pub struct Store<T>(BTreeMap<Key, Arc<T>>);

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Store<T> {
    pub fn get(&self, key: &Key) -> Option<&Arc<T>> {
        self.0.get(key)
    }

    /// Looks up an object of a cluster-scoped kind.
    pub fn named(&self, name: &Str) -> Option<&Arc<T>> {
        self.get(&Key { namespace: Str::default(), name: name.clone() })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<T>> + Clone {
        self.0.values()
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.0.keys()
    }

    pub fn in_namespace<'a>(&'a self, namespace: &Str) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        let namespace = namespace.clone();
        let from_here = self.0.range(Key::new(namespace.clone(), "")..);
        from_here.take_while(move |(key, _)| key.namespace == namespace).map(|(_, object)| object)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn put(&mut self, key: Key, object: Option<Arc<T>>) -> Option<Arc<T>> {
        match object {
            Some(object) => self.0.insert(key, object),
            None => self.0.remove(&key),
        }
    }
}

/// One object before and after a write. At most one side is `None`.
#[derive(Clone, Debug)]
pub struct Change {
    pub old: Option<Object>,
    pub new: Option<Object>,
}

impl Change {
    /// The old and the new object, as far as they are of this custom kind.
    pub fn custom<T: Custom>(&self) -> (Option<&Arc<T>>, Option<&Arc<T>>) {
        (self.old.as_ref().and_then(Object::custom), self.new.as_ref().and_then(Object::custom))
    }
}

impl Change {
    /// The pod before and after. Both are `None` unless the change is to a pod.
    pub fn pods(&self) -> [Option<&Arc<Pod>>; 2] {
        [&self.old, &self.new].map(|side| if let Some(Object::Pod(pod)) = side { Some(pod) } else { None })
    }
}

/// A pod's controller by kind and name. Pods without one share the empty name in their namespace.
type OwnerKey = (Str, Key);

fn owner_key(pod: &Pod) -> OwnerKey {
    let (kind, name) = pod.meta.controller.as_ref().map(|o| (o.kind_name.clone(), o.name.clone())).unwrap_or_default();
    (kind, Key { namespace: pod.meta.namespace.clone(), name })
}

fn node_key(pod: &Pod) -> Option<&Str> {
    pod.node().or(pod.status.nominated_node.as_ref())
}

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub nodes: Store<Node>,
    pub namespaces: Store<Namespace>,
    pub service_accounts: Store<ServiceAccount>,
    pub priority_classes: Store<PriorityClass>,
    pub runtime_classes: Store<RuntimeClass>,
    pub limit_ranges: Store<LimitRange>,
    pub quotas: Store<ResourceQuota>,
    pub disruption_budgets: Store<DisruptionBudget>,
    pub daemon_sets: Store<DaemonSet>,
    pub deployments: Store<Replicated>,
    pub stateful_sets: Store<Replicated>,
    pub replica_sets: Store<ReplicaSet>,
    pub revisions: Store<ControllerRevision>,
    pub pods: Store<Pod>,
    pub csi_nodes: Store<CsiNode>,
    pub config_maps: Store<ConfigMap>,
    pub claims: Store<Claim>,
    pub volumes: Store<Volume>,
    pub device_classes: Store<DeviceClass>,
    pub services: Store<Service>,
    pub mutating_webhooks: Store<WebhookConfiguration>,
    pub validating_webhooks: Store<WebhookConfiguration>,
    pub settings: Settings,
    pub inventory: Inventory,
    /// When the snapshot was taken, if the input was one.
    pub taken_at: Option<Timestamp>,
    /// Empty unless the input was only files.
    pub dump_time: DumpTime,
    custom: BTreeMap<Kind, Box<dyn AnyStore>>,
    pods_by_node: HashMap<Str, Vec<Arc<Pod>>>,
    pods_by_owner: HashMap<OwnerKey, BTreeMap<Str, Arc<Pod>>>,
    pods_with_anti_affinity: Store<Pod>,
    /// By the claim, and then by the pod's name.
    pods_by_claim: BTreeMap<(Key, Str), Arc<Pod>>,
    /// By the namespace and name of the controller, which is empty for an orphan, and then by the revision's name.
    revisions_by_owner: BTreeMap<(Key, Str), Arc<ControllerRevision>>,
    /// The latest warning of each reason.
    warnings: HashMap<(Kind, Key), Vec<Arc<Event>>>,
}

macro_rules! stores {
    ($($kind:ident => $store:ident,)+) => {
        impl Cluster {
            /// Adds an object, in place of any of its kind and name.
            pub fn insert(&mut self, mut object: Object) -> Change {
                let key = object.key();
                if let Object::Node(node) = &mut object
                    && let (Some(node), Some(other)) = (Arc::get_mut(node), self.nodes.iter().next())
                {
                    node.share_memory(other);
                }
                let old = match &mut object {
                    $(Object::$kind(new) => self.$store.put(key, Some(new.clone())).map(Object::$kind),)+
                    Object::Pod(pod) => self.insert_pod(key, pod).map(Object::Pod),
                    Object::ControllerRevision(new) => {
                        self.put_revision(key, Some(new.clone())).map(Object::ControllerRevision)
                    }
                    Object::Custom(new) => {
                        let store = self.custom.entry(new.kind()).or_insert_with(|| new.new_store());
                        store.replace(key, Some(&object))
                    }
                    Object::Event(event) => {
                        self.insert_event(event);
                        None
                    }
                    Object::Snapshot(snapshot) => {
                        self.inventory = snapshot.inventory.clone();
                        self.taken_at = snapshot.taken_at;
                        None
                    }
                };
                Change { old, new: Some(object) }
            }

            pub fn remove(&mut self, kind: Kind, key: &Key) -> Option<Change> {
                let old = match kind {
                    $(Kind::$kind => Object::$kind(self.$store.put(key.clone(), None)?),)+
                    Kind::Pod => {
                        // Events are never removed by themselves, and those of pods would pile up in a long watch.
                        self.warnings.remove(&(kind, key.clone()));
                        Object::Pod(self.remove_pod(key)?)
                    }
                    Kind::ControllerRevision => Object::ControllerRevision(self.put_revision(key.clone(), None)?),
                    Kind::Custom(_) => self.custom.get_mut(&kind)?.replace(key.clone(), None)?,
                    Kind::Event | Kind::Snapshot => return None,
                };
                Some(Change { old: Some(old), new: None })
            }

            pub fn keys(&self, kind: Kind) -> Box<dyn ExactSizeIterator<Item = &Key> + '_> {
                match kind {
                    $(Kind::$kind => Box::new(self.$store.keys()),)+
                    Kind::Pod => Box::new(self.pods.keys()),
                    Kind::ControllerRevision => Box::new(self.revisions.keys()),
                    Kind::Custom(_) if let Some(store) = self.custom.get(&kind) => store.all_keys(),
                    Kind::Custom(_) | Kind::Event | Kind::Snapshot => Box::new(std::iter::empty()),
                }
            }

            pub fn get(&self, kind: Kind, key: &Key) -> Option<Object> {
                match kind {
                    $(Kind::$kind => self.$store.get(key).cloned().map(Object::$kind),)+
                    Kind::Pod => self.pods.get(key).cloned().map(Object::Pod),
                    Kind::ControllerRevision => self.revisions.get(key).cloned().map(Object::ControllerRevision),
                    Kind::Custom(_) => self.custom.get(&kind)?.object(key),
                    Kind::Event | Kind::Snapshot => None,
                }
            }
        }
    };
}

stores! {
    Node => nodes,
    Namespace => namespaces,
    ServiceAccount => service_accounts,
    PriorityClass => priority_classes,
    RuntimeClass => runtime_classes,
    LimitRange => limit_ranges,
    ResourceQuota => quotas,
    PodDisruptionBudget => disruption_budgets,
    DaemonSet => daemon_sets,
    Deployment => deployments,
    StatefulSet => stateful_sets,
    ReplicaSet => replica_sets,
    CSINode => csi_nodes,
    ConfigMap => config_maps,
    PersistentVolumeClaim => claims,
    PersistentVolume => volumes,
    DeviceClass => device_classes,
    Service => services,
    MutatingWebhookConfiguration => mutating_webhooks,
    ValidatingWebhookConfiguration => validating_webhooks,
}

impl Cluster {
    /// The objects of a custom kind.
    pub fn custom<T: Custom>(&self) -> &Store<T> {
        let store = self.custom.values().find_map(|store| (store.as_ref() as &dyn Any).downcast_ref());
        store.unwrap_or(const { &Store(BTreeMap::new()) })
    }

    /// Every policy, in the order of the kinds.
    pub fn policies(&self) -> impl Iterator<Item = (Kind, &dyn Policy)> {
        self.custom.iter().flat_map(|(kind, store)| store.policies().map(|policy| (*kind, policy)))
    }

    /// The pods that are bound to the node, pinned to it or nominated for it, finished ones included.
    pub fn pods_for_node(&self, node: &str) -> &[Arc<Pod>] {
        self.pods_by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// The pods with required anti-affinity, which every new pod has to respect.
    pub fn pods_with_anti_affinity(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods_with_anti_affinity.iter()
    }

    pub fn pods_using<'a>(&'a self, claim: &'a Key) -> impl Iterator<Item = &'a Arc<Pod>> {
        let from_here = self.pods_by_claim.range((claim.clone(), Str::default())..);
        from_here.take_while(move |((found, _), _)| found == claim).map(|(_, pod)| pod)
    }

    /// The pods that this object controls, by name.
    pub fn pods_owned_by<'a>(&'a self, kind: Kind, owner: &'a Meta) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods_naming(kind, &owner.key()).filter(move |pod| pod.meta.is_controlled_by(kind, owner))
    }

    /// The pods whose controller has this kind and name, whether or not it still exists.
    pub fn pods_naming<'a>(&'a self, kind: Kind, owner: &Key) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.pods_by_owner.get(&(Str::new_static(kind.name()), owner.clone())).into_iter().flat_map(BTreeMap::values)
    }

    /// The revisions whose controller has this name, of any kind and UID, and then the namespace's orphans.
    pub fn possible_revisions<'a>(
        &'a self,
        owner: &Key,
    ) -> impl Iterator<Item = &'a Arc<ControllerRevision>> + use<'a> {
        [owner.clone(), Key::new(owner.namespace.clone(), "")].into_iter().flat_map(|owner| {
            let from_here = self.revisions_by_owner.range((owner.clone(), Str::default())..);
            from_here.take_while(move |((own, _), _)| *own == owner).map(|(_, revision)| revision)
        })
    }

    fn put_revision(&mut self, key: Key, new: Option<Arc<ControllerRevision>>) -> Option<Arc<ControllerRevision>> {
        let place = |meta: &Meta| {
            let owner = meta.controller.as_ref().map(|owner| owner.name.clone()).unwrap_or_default();
            (Key::new(meta.namespace.clone(), owner), meta.name.clone())
        };
        let old = self.revisions.put(key, new.clone());
        if let Some(old) = &old {
            self.revisions_by_owner.remove(&place(&old.meta));
        }
        self.revisions_by_owner.extend(new.map(|new| (place(&new.meta), new)));
        old
    }

    /// The workload above a pod, looking through its ReplicaSet.
    pub fn workload_of(&self, pod: &Pod) -> Option<(Kind, Key)> {
        let key = |name: &str| Key::new(pod.meta.namespace.clone(), name);
        let owner = pod.meta.controller.as_ref()?;
        if owner.kind != Some(Kind::ReplicaSet) {
            return Some((owner.kind?, key(&owner.name)));
        }
        match self.replica_sets.get(&key(&owner.name)) {
            Some(set) => set.meta.controller.as_ref().and_then(|above| Some((above.kind?, key(&above.name)))),
            // Many dumps leave ReplicaSets out. Their names are the Deployment's and a hash.
            None => owner.name.rsplit_once('-').map(|(name, _)| (Kind::Deployment, key(name))),
        }
    }

    /// The pods of a Deployment or a StatefulSet.
    pub fn replicas_of<'a>(&'a self, Workload { kind, meta, .. }: &'a Workload) -> Vec<&'a Arc<Pod>> {
        let mut pods: Vec<_> = self.pods_owned_by(*kind, meta).collect();
        let sets = self.replica_sets.in_namespace(&meta.namespace).filter(|set| set.meta.is_controlled_by(*kind, meta));
        let mut sets = sets.peekable();
        if *kind == Kind::Deployment && sets.peek().is_none() {
            let owner = Some((*kind, meta.key()));
            let is_of_a_set =
                |pod: &Pod| pod.meta.controller.as_ref().is_some_and(|own| own.kind == Some(Kind::ReplicaSet));
            pods.extend(
                self.pods
                    .in_namespace(&meta.namespace)
                    .filter(|pod| is_of_a_set(pod) && self.workload_of(pod) == owner),
            );
        }
        pods.extend(sets.flat_map(|set| self.pods_owned_by(Kind::ReplicaSet, &set.meta)));
        pods
    }

    /// The namespace's pods without a controller.
    pub fn orphans<'a>(&'a self, namespace: &Str) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        let key = (Str::default(), Key::new(namespace.clone(), ""));
        self.pods_by_owner.get(&key).into_iter().flat_map(BTreeMap::values)
    }

    /// The latest warning of each reason about this object, and none about an earlier one of its name. A pod has one for
    /// each of its containers, probes and volumes.
    pub fn warnings_about<'a>(&'a self, kind: Kind, object: &'a Meta) -> impl Iterator<Item = &'a Arc<Event>> {
        let events = self.warnings_by_name(kind, object.key());
        events.filter(|event| event.about_uid.is_none() || event.about_uid == object.uid)
    }

    /// The warnings about any object that has had this name. They outlast the object.
    pub fn warnings_by_name(&self, kind: Kind, key: Key) -> impl Iterator<Item = &Arc<Event>> {
        self.warnings.get(&(kind, key)).into_iter().flatten()
    }

    fn insert_pod(&mut self, key: Key, pod: &mut Arc<Pod>) -> Option<Arc<Pod>> {
        let owner = owner_key(pod);
        if let Some(pod) = Arc::get_mut(pod) {
            self.share_memory(pod, &owner);
        }
        let old = self.pods.put(key, Some(pod.clone()));
        if let Some(old) = &old {
            self.unindex_node(old);
            self.index_constraints(old, false);
            if owner_key(old) != owner {
                self.unindex_owner(old);
            }
        }
        if let Some(node) = node_key(pod) {
            self.pods_by_node.entry(node.clone()).or_default().push(pod.clone());
        }
        self.index_constraints(pod, true);
        self.pods_by_owner.entry(owner).or_default().insert(pod.meta.name.clone(), pod.clone());
        old
    }

    /// Most of a cluster's memory is pods, and siblings mostly differ in name and node alone.
    fn share_memory(&self, pod: &mut Pod, owner: &OwnerKey) {
        for name in [&mut pod.node_name, &mut pod.pinned_node].into_iter().flatten() {
            self.pods_by_node.get_key_value(name).into_iter().for_each(|(known, _)| *name = known.clone());
        }
        let siblings = self.pods_by_owner.get(owner).into_iter().flat_map(|all| all.values().rev());
        let Some(sibling) = siblings.clone().next() else { return };
        share(&mut pod.meta.annotations, &sibling.meta.annotations);
        share(&mut pod.meta.labels, &sibling.meta.labels);
        share(&mut pod.meta.controller, &sibling.meta.controller);
        // A daemon whose size follows its node has a few specs.
        if let Some(alike) = siblings.take(16).find(|other| other.spec == pod.spec) {
            pod.spec = alike.spec.clone();
            share(&mut pod.requests, &alike.requests);
        }
    }

    fn remove_pod(&mut self, key: &Key) -> Option<Arc<Pod>> {
        let pod = self.pods.0.remove(key)?;
        self.unindex_node(&pod);
        self.index_constraints(&pod, false);
        self.unindex_owner(&pod);
        Some(pod)
    }

    fn index_constraints(&mut self, pod: &Arc<Pod>, is_present: bool) {
        if !pod.spec.pod_anti_affinity.is_empty() {
            self.pods_with_anti_affinity.put(pod.meta.key(), is_present.then(|| pod.clone()));
        }
        for claim in &pod.spec.claims {
            let key = (Key::new(pod.meta.namespace.clone(), claim.clone()), pod.meta.name.clone());
            if is_present {
                self.pods_by_claim.insert(key, pod.clone());
            } else {
                self.pods_by_claim.remove(&key);
            }
        }
    }

    fn unindex_node(&mut self, pod: &Arc<Pod>) {
        if let Some(node) = node_key(pod)
            && let Some(neighbours) = self.pods_by_node.get_mut(node)
        {
            neighbours.retain(|neighbour| !Arc::ptr_eq(neighbour, pod));
            if neighbours.is_empty() {
                self.pods_by_node.remove(node);
            }
        }
    }

    fn unindex_owner(&mut self, pod: &Pod) {
        let owner = owner_key(pod);
        if let Some(siblings) = self.pods_by_owner.get_mut(&owner) {
            siblings.remove(&pod.meta.name);
            if siblings.is_empty() {
                self.pods_by_owner.remove(&owner);
            }
        }
    }

    fn insert_event(&mut self, event: &Arc<Event>) {
        let Some(about) = event.about.clone().filter(|_| !event.is_normal) else { return };
        let kept = self.warnings.entry(about).or_default();
        // With this many kept, the subjects are no longer told apart, so that the list stays short.
        let is_full = kept.len() >= 64;
        let is_like = |old: &Event| old.reason == event.reason && old.about_uid == event.about_uid;
        match kept.iter_mut().find(|old| old.repeats(event) || (is_full && is_like(old))) {
            Some(old) if (old.last_seen, &old.meta.name) > (event.last_seen, &event.meta.name) => {}
            Some(old) => *old = event.clone(),
            None => kept.push(event.clone()),
        }
    }
}

impl FromIterator<Object> for Cluster {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        let mut cluster = Self::default();
        for object in objects {
            cluster.insert(object);
        }
        cluster
    }
}
