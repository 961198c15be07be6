//! The mutations: of a guarded DaemonSet as it is written, and of its pods as they are created.

use everynode_control::DaemonSetPatch;
use everynode_control::conditions::sample;
use everynode_engine::scheduling::eligibility::{daemon_pod_spec, eligibility};
use everynode_model::{Cluster, DaemonSet, Kind, PodSpec, Str, Template, UpdateStrategy};

use super::api::GuardedRollout;
use super::config_maps::with_copies;
use super::gate_toleration::dropped_toleration;
use super::guard_of;
use super::leftovers::{Leftovers, Writer};
use super::manifest_requests::is_retry_asked;
use super::patch::holding;
use super::revisions::Revisions;
use super::rollback::is_compared_with_live;

/// What becomes of a write to a DaemonSet.
#[derive(Clone, Debug, Default)]
pub(super) struct ChangeReview {
    pub(super) patch: DaemonSetPatch,
    pub(super) warning: Option<String>,
    pub(super) refusal: Option<String>,
}

/// `old` is `None` for a creation.
pub(super) fn review_change(
    cluster: &Cluster,
    old: Option<&DaemonSet>,
    written: &DaemonSet,
    writer: &Writer,
) -> ChangeReview {
    let Some(policy) = guard_of(cluster, &written.meta().key()) else { return ChangeReview::default() };
    let mut review = ChangeReview { patch: holding(written, old), ..ChangeReview::default() };
    let meant = writer.meant(written);
    review.patch.template = meant.as_ref().map(|meant| meant.template().raw.clone());
    let new = meant.as_ref().unwrap_or(written);
    review.patch.record = Leftovers::change(new, writer.record_after(old, new));
    review.warning = writer.warning(new);
    let (revisions, status) = (Revisions { cluster, set: new, policy }, &policy.status);
    let changed = old.filter(|old| old.template().raw.digest() != new.template().raw.digest());
    let Some(old) = changed.filter(|_| !revisions.is_template(&status.stable_revision)) else { return review };
    let stable = revisions.template(&status.stable_revision);
    let failed = revisions.failed_before(status).filter(|_| !is_retry_asked(new, status));
    if let Some((failed, stable)) = failed.zip(stable) {
        let before = Revisions { set: old, ..revisions };
        let is_left = before.failed_before(status).is_some_and(|earlier| earlier.revision == failed.revision);
        let done = if is_left && writer.is_edit() {
            review.patch.template = Some(old.template().raw.clone());
            "left the template as it was"
        } else if is_compared_with_live(new) && revisions.reaches_same_nodes(stable) {
            "gives no pod this template"
        } else {
            // Keeping it out here, and not rolling it back afterwards, leaves a GitOps controller nothing to fight with.
            let is_restarting =
                before.has_content_of(&status.stable_revision) && before.failed_before(status).is_none();
            let stable = if is_restarting { &old.template().raw } else { stable };
            let mut record = Leftovers::of(old).unwrap_or_default().restoring(stable, &new.template().raw);
            record.refused = failed.revision.clone();
            (review.patch.template, review.patch.record) = (Some(stable.clone()), Leftovers::change(new, Some(record)));
            "kept the stable template"
        };
        review.warning = Some(format!(
            "everynode {done}: this one is revision {}, which failed ({}). To try it again, give the DaemonSet's \
             annotation {} a new value, or run: everynode rollout retry ds/{} -n {}",
            failed.revision,
            failed.reason,
            GuardedRollout::RETRY,
            new.meta().name,
            new.meta().namespace
        ));
    } else {
        let untolerated = dropped_toleration(cluster, stable.unwrap_or(&old.template().raw), new)
            .map(|why| format!("GuardedRollout {} refuses this change: {why}", policy.meta.key()));
        review.refusal = untolerated.or_else(|| narrowing(cluster, policy, old, new));
    }
    review
}

/// OnDelete does not stop the DaemonSet controller from deleting the pods of nodes that are no longer eligible.
fn narrowing(cluster: &Cluster, policy: &GuardedRollout, old: &DaemonSet, new: &DaemonSet) -> Option<String> {
    let [before, after] = [old, new].map(|set| daemon_pod_spec(&set.template().spec));
    let pods = cluster.pods_owned_by(Kind::DaemonSet, old.meta());
    let running: Vec<_> = pods
        .filter(|pod| !pod.is_terminating() && !pod.is_finished())
        .filter_map(|pod| cluster.nodes.named(pod.node_name.as_ref()?))
        .filter(|node| eligibility(&before, node).should_continue)
        .collect();
    let losing = running.iter().filter(|node| !eligibility(&after, node).should_continue);
    let mut nodes: Vec<&Str> = losing.map(|node| node.name()).collect();
    nodes.sort();
    let allowed = match new.meta().annotations.get(GuardedRollout::ALLOW_DELETIONS).map(Str::as_str) {
        Some("true") => usize::MAX,
        other => other.and_then(|count| count.parse().ok()).unwrap_or(0),
    };
    let count = nodes.len();
    (count > allowed).then(|| {
        format!(
            "GuardedRollout {} refuses this change: it would delete {count} of the {} running pods at once, because their \
             nodes would no longer be eligible ({}). If that is meant, give the DaemonSet the annotation {}={count}",
            policy.meta.key(),
            running.len(),
            sample(nodes.iter().map(ToString::to_string), count),
            GuardedRollout::ALLOW_DELETIONS,
        )
    })
}

/// What a daemon pod is made from in place of its DaemonSet's template.
#[derive(Clone, Debug)]
pub struct StablePod {
    pub template: Template,
    pub hash: Str,
}

/// For a pod of revision `hash` that is being created for `node`. `None` lets it be.
pub fn stable_pod(cluster: &Cluster, set: &DaemonSet, hash: &str, node: &Str) -> Option<StablePod> {
    let policy = guard_of(cluster, &set.meta().key())?;
    let status = &policy.status;
    let is_last_wave = status.wave == status.waves && !policy.spec.paused;
    let is_in_wave = is_last_wave || status.replacing.contains(node) || status.canaries.contains(node);
    let revisions = Revisions { cluster, set, policy };
    if set.meta().uid.as_ref() != Some(&status.daemon_set_uid)
        || (status.phase.is_under_way() && hash == status.update_revision && is_in_wave)
    {
        return None;
    }
    let copies = revisions.copies_for_pods(status);
    if (hash == status.stable_revision && copies.is_empty())
        || (status.phase.is_under_way() && revisions.lack(status).is_some())
    {
        return None;
    }
    let template = with_copies(revisions.template(&status.stable_revision)?, &copies)?;
    // A node that only the new template reaches has no stable version.
    let is_only_for_the_new = cluster.nodes.named(node).is_some_and(|node| {
        let runs = |spec: &PodSpec| eligibility(&daemon_pod_spec(spec), node).should_run;
        runs(&set.template().spec) && !runs(&template.spec)
    });
    // The DaemonSet would disown a pod that its selector misses, and create the next, without end.
    let is_selected = set.workload.selector.matches(&template.labels);
    (is_selected && !is_only_for_the_new).then(|| StablePod { template, hash: status.stable_revision.clone() })
}

/// Under RollingUpdate, Kubernetes would delete a stable pod as outdated and ask for the next, without end. A node that
/// waits for its pod also uses up the budget, so that no other pod goes.
pub(super) fn pod_refusal(set: &DaemonSet, hash: &str, stable: &StablePod) -> Option<String> {
    (set.strategy != UpdateStrategy::OnDelete && stable.hash != hash).then(|| {
        format!(
            "revision {hash} is not the stable one, and this guarded DaemonSet was taken off OnDelete while everynode \
             was down. The node gets a stable pod once everynode's controller has put it back"
        )
    })
}

/// Whether a guarded DaemonSet's template is unproven, and the stable one is no longer among its revisions.
pub(crate) fn has_no_proven_template(cluster: &Cluster, set: &DaemonSet) -> bool {
    guard_of(cluster, &set.meta().key()).is_some_and(|policy| {
        let (revisions, status) = (Revisions { cluster, set, policy }, &policy.status);
        // A dump may have no revisions at all.
        let [has_stable, has_update] =
            [&status.stable_revision, &status.update_revision].map(|hash| revisions.template(hash).is_some());
        !status.stable_revision.is_empty() && !has_stable && has_update
    })
}

/// A guarded DaemonSet's stable revision, while the DaemonSet has another template or its ConfigMaps have changed.
pub(crate) fn stable_template(cluster: &Cluster, set: &DaemonSet) -> Option<Template> {
    let policy = guard_of(cluster, &set.meta().key())?;
    let revisions = Revisions { cluster, set, policy };
    let stable = revisions.template(&policy.status.stable_revision)?;
    let copies = revisions.copies_of_changed(&policy.status);
    (stable.digest() != set.template().raw.digest() || !copies.is_empty()).then(|| with_copies(stable, &copies))?
}
