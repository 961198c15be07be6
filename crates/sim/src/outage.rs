//! The evictions that leave a workload without a Ready pod.

use std::sync::Arc;

use everynode_model::{Cluster, Key, Kind, Object, Pod};
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct Outage {
    pub workload: (Kind, Key),
    /// Its last Ready pod.
    pub pod: Arc<Pod>,
    pub began: Timestamp,
}

impl Outage {
    /// The one that begins if this pod is evicted now.
    pub(crate) fn by_evicting(cluster: &Cluster, pod: &Key, now: Timestamp) -> Option<Self> {
        let pod = cluster.pods.get(pod).filter(|pod| pod.is_serving())?;
        let (kind, key) = cluster.workload_of(pod)?;
        let (Object::Deployment(set) | Object::StatefulSet(set)) = cluster.get(kind, &key)? else { return None };
        let is_last =
            !cluster.replicas_of(&set.workload).iter().any(|other| !Arc::ptr_eq(other, pod) && other.is_serving());
        is_last.then(|| Self { workload: (kind, key), pod: pod.clone(), began: now })
    }
}
