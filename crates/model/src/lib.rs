//! Kubernetes objects cut down to what everynode uses, and the indexed [`Cluster`] that holds them.
//!
//! Files and the API server both arrive as JSON and pass through [`decode`]. Nothing here does I/O or reads a clock.

#[macro_use]
mod de;

mod admission;
mod affinity;
mod assumed;
mod cluster;
mod config_map;
mod csi_node;
mod custom;
mod device_class;
mod event;
mod inventory;
mod kind;
mod labels;
mod meta;
mod node;
mod object;
mod open_label;
mod pod;
mod pod_spec;
mod policy;
mod probe;
mod qos;
mod quantity;
mod resize;
mod resources;
pub mod security;
mod service;
mod settings;
mod static_file;
pub mod taint;
mod template;
pub mod validation;
mod volume;
mod watch_decoder;
pub mod webhook;
mod workload;

pub use admission::{
    DisruptionBudget, Limit, LimitRange, Namespace, PriorityClass, QuotaScope, ResourceQuota, RuntimeClass,
    ServiceAccount,
};
pub use affinity::{NodeSelectorTerm, PodAffinityTerm, PreferredTerm, Spread};
pub use assumed::{Assumed, ProfileSelector, glob};
pub use cluster::{Change, Cluster, Store};
pub use config_map::ConfigMap;
pub use csi_node::CsiNode;
pub use custom::Custom;
pub use de::{GoJson, non_empty};
pub use device_class::DeviceClass;
pub use event::Event;
pub use inventory::{DumpTime, Inventory, Listing, Snapshot};
pub use kind::{CustomKind, Kind, Kinds, Purpose};
pub use labels::{LabelSelector, Labels, Operator, Requirement};
pub use meta::{
    COMPUTE_TYPE_ANNOTATION, ENI_CONFIG_ANNOTATION, Key, LOGGING_ANNOTATION, Meta, Owner, Wire, keeps_annotation,
};
pub use node::{Condition, Node, NodeSoftware};
pub use object::{DecodeError, FieldPath, Object, RawObject, Segment, decode, parse};
pub use open_label::OpenLabel;
pub use pod::{ContainerState, ContainerStatus, Phase, Pod, PodStatus, Termination};
pub use pod_spec::{Container, ContainerRole, HostPort, PodSpec, Port};
pub use policy::Policy;
pub use probe::{Probe, ProbeKind};
pub use qos::Qos;
pub use quantity::{Quantity, QuantityError};
pub use resize::Resize;
pub use resources::{Requirements, Resources};
pub use service::Service;
pub use settings::{PoolStartupTaint, Settings};
pub use static_file::{StaticFile, StaticObject};
pub use taint::{Effect, Taint, Toleration, TolerationOperator};
pub use template::{RawTemplate, Template, digest};
pub use validation::Invalid;
pub use volume::{Claim, Volume};
pub use watch_decoder::WatchDecoder;
pub use webhook::WebhookConfiguration;
pub use workload::{
    ControllerRevision, DaemonSet, DaemonSetStatus, IntOrPercent, ReplicaSet, Replicated, UpdateStrategy, Workload,
};

/// Text that is cheap to clone: short strings are inline and long ones shared.
pub type Str = smol_str::SmolStr;

/// Keeps one copy of two equal values whose clones share their memory.
fn share<T: Clone + PartialEq>(mine: &mut T, theirs: &T) {
    if mine == theirs {
        mine.clone_from(theirs);
    }
}
