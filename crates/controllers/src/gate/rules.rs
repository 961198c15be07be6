//! The rules of `check` for what stalls a NodeGate or leaves it without effect.

use std::collections::BTreeSet;

use everynode_control::check::{PolicyRule, PolicySearch, RuleInput, spelt_out};
use everynode_model::{FieldPath, Kind, Str};
use everynode_report::text::{distinct, is_slip_for};
use everynode_report::{Finding, Fix, Rule, Severity};

use super::api::NodeGate;
use super::{GateIndex, Stall, selects};

pub(super) static RULES: &[PolicyRule] = &[
    PolicyRule { rule: &KEY_SHARED, reason: Some("SharedTaintKey"), search: PolicySearch::Input(key_shared) },
    PolicyRule {
        rule: &DAEMON_INTOLERANT,
        reason: Some("TaintNotTolerated"),
        search: PolicySearch::After(daemon_intolerant),
    },
    PolicyRule { rule: &WITHOUT_NODES, reason: None, search: PolicySearch::Input(without_nodes) },
    PolicyRule { rule: &WITHOUT_DAEMONS, reason: None, search: PolicySearch::Input(without_daemons) },
    PolicyRule { rule: &WITHOUT_LIMIT, reason: None, search: PolicySearch::Input(without_limit) },
];

static KEY_SHARED: Rule = Rule {
    name: "gate-key-shared",
    severity: Severity::Error,
    summary: "Two NodeGates have the same taint key.",
    explanation: "A key belongs to the gate that had it first, even if the two select different nodes. The other is \
        Stalled and closes no node, so applications do not wait for its daemons. Two gates that leave \
        `taint` out share the default key.\n\n\
        Give each gate its own `taint.key`, and let the daemons of both tolerate both.",
};

fn key_shared(input: &RuleInput<'_>) -> Vec<Finding> {
    let findings = GateIndex::new(input.cluster).stalls().into_iter().filter_map(|(gate, stall)| {
        let Stall::SharedKey { key, owner } = stall else { return None };
        let owner = input.cluster.custom::<NodeGate>().named(&owner)?;
        let (loser, winner) = input.loser_and_winner(NodeGate::KIND, &gate.meta, &owner.meta);
        let message = format!("Gate {} has taint key {key} too, so this gate closes no node.", winner.name);
        let fix = Fix::advice("Give each gate its own taint.key.");
        Some(KEY_SHARED.finding((NodeGate::KIND, loser.key()), FieldPath::of("spec.taint.key"), message, fix))
    });
    findings.collect()
}

static DAEMON_INTOLERANT: Rule = Rule {
    name: "gate-daemon-intolerant",
    severity: Severity::Warning,
    summary: "A DaemonSet that a NodeGate names does not tolerate the gate's taint.",
    explanation: "The gate is Stalled. No node in the input is both behind the gate and for this daemon, or it would \
        be a `gate-cycle`. The first such node that joins stays closed.\n\n\
        Tolerate the taint in the DaemonSet, or take it out of `daemonSets`.",
};

fn daemon_intolerant(input: &RuleInput<'_>, found: &[Finding]) -> Vec<Finding> {
    let findings = GateIndex::new(input.cluster).stalls().into_iter().filter_map(|(gate, stall)| {
        let Stall::NotTolerated { set, key } = stall else { return None };
        let tolerate = format!("Tolerate {key}:");
        if found.iter().any(|known| known.key() == set && known.fix.summary.contains(&tolerate)) {
            return None;
        }
        let message =
            format!("DaemonSet {set} does not tolerate {key}, so the gate would hold any new node that it belongs on.");
        let fix = Fix::advice(format!("{tolerate}NoSchedule in that DaemonSet, or take it out of daemonSets."));
        Some(DAEMON_INTOLERANT.finding((NodeGate::KIND, gate.meta.key()), gate.field_naming(&set), message, fix))
    });
    findings.collect()
}

static WITHOUT_NODES: Rule = Rule {
    name: "gate-without-nodes",
    severity: Severity::Warning,
    summary: "A NodeGate selects no node.",
    explanation: "It holds nothing back, and still reports itself as Ready. Serverless nodes are never gated.\n\n\
        Correct `nodeSelector`. If the pool is only scaled to zero, add its eksctl or Karpenter definition \
        to the input, or ignore this.",
};

fn without_nodes(input: &RuleInput<'_>) -> Vec<Finding> {
    let nodes = &input.cluster.nodes;
    let gates =
        input.cluster.custom::<NodeGate>().iter().filter(|gate| gate.meta.deleted.is_none() && !nodes.is_empty());
    let findings = gates.filter(|gate| !nodes.iter().any(|node| selects(gate, node))).map(|gate| {
        let selector = &gate.spec.node_selector;
        let (why, advice) = match nodes.iter().any(|node| selector.matches(&node.meta.labels)) {
            true => ("It selects only serverless nodes".into(), "Select nodes that run daemons, or delete the gate."),
            false => (
                format!("No node has {}", spelt_out(selector)),
                "Correct nodeSelector, unless its nodes are yet to come.",
            ),
        };
        let (about, message) = ((NodeGate::KIND, gate.meta.key()), format!("{why}, so the gate holds nothing back."));
        WITHOUT_NODES.finding(about, FieldPath::of("spec.nodeSelector"), message, Fix::advice(advice))
    });
    findings.collect()
}

static WITHOUT_DAEMONS: Rule = Rule {
    name: "gate-without-daemons",
    severity: Severity::Warning,
    summary: "A namespace in a NodeGate's daemonSetNamespaces has no DaemonSet.",
    explanation: "The gate waits for nothing there, and still reports itself as Ready. If the name is misspelt, new nodes \
        open before that namespace's daemons have started.\n\n\
        Correct the entry. It is reported if a namespace with a similar name has DaemonSets. In a cluster or a snapshot, \
        it is also reported if that leaves the gate with nothing to wait for.",
};

fn without_daemons(input: &RuleInput<'_>) -> Vec<Finding> {
    let (cluster, mut found) = (input.cluster, Vec::new());
    let with_daemons: BTreeSet<&Str> = cluster.daemon_sets.keys().map(|key| &key.namespace).collect();
    for gate in cluster.custom::<NodeGate>().iter().filter(|gate| gate.meta.deleted.is_none()) {
        let listed = gate.spec.daemon_set_namespaces.as_deref().unwrap_or_default();
        let is_empty =
            |name: &Str| !with_daemons.contains(name) && cluster.inventory.covers(Kind::DaemonSet, name) == Some(true);
        let waits_for_nothing = gate.spec.daemon_sets.iter().flatten().next().is_none() && listed.iter().all(is_empty);
        for (at, name) in listed.iter().enumerate().filter(|(_, name)| !with_daemons.contains(name)) {
            // A namespace that exists is no slip.
            let mut similar = with_daemons.iter().filter(|_| cluster.namespaces.named(name).is_none());
            let meant =
                similar.find(|other| !listed.contains(other) && (is_slip_for(name, other) || is_slip_for(other, name)));
            let advice = match meant {
                Some(meant) => format!("Did you mean {meant}? Correct the entry."),
                None if waits_for_nothing => "List the namespaces of your daemons, unless they are yet to come.".into(),
                None => continue,
            };
            let message = format!("No DaemonSet is in namespace {name}, so the gate waits for nothing there.");
            let field = FieldPath::of(&format!("spec.daemonSetNamespaces[{at}]"));
            found.push(WITHOUT_DAEMONS.finding((NodeGate::KIND, gate.meta.key()), field, message, Fix::advice(advice)));
        }
    }
    found
}

static WITHOUT_LIMIT: Rule = Rule {
    name: "gate-without-limit",
    severity: Severity::Warning,
    summary: "A NodeGate waits for the DaemonSets of every namespace.",
    explanation: "It has neither `daemonSets` nor `daemonSetNamespaces`, so it waits for each DaemonSet that tolerates its \
        taint. Anyone who may create a DaemonSet can tolerate every taint. If that DaemonSet crashes, every new node \
        stays closed.\n\n\
        List the namespaces of your own daemons in `daemonSetNamespaces`, or name the daemons in `daemonSets`.",
};

fn without_limit(input: &RuleInput<'_>) -> Vec<Finding> {
    let index = GateIndex::new(input.cluster);
    let gates = input.cluster.custom::<NodeGate>().iter().filter(|gate| {
        gate.meta.deleted.is_none() && gate.spec.daemon_sets.is_none() && gate.spec.daemon_set_namespaces.is_none()
    });
    let findings = gates.map(|gate| {
        let message = "It waits for any DaemonSet that tolerates its taint, in any namespace, so one tenant's crashing \
                       DaemonSet can keep every new node closed.";
        let now = distinct(index.unnamed(gate).map(|daemon| daemon.key().namespace), 8);
        let now = if now.is_empty() { now } else { format!(" It now waits for DaemonSets in {now}.") };
        let fix = Fix::advice(format!("List the namespaces that you trust in daemonSetNamespaces.{now}"));
        WITHOUT_LIMIT.finding((NodeGate::KIND, gate.meta.key()), FieldPath::of("spec"), message.to_owned(), fix)
    });
    findings.collect()
}
