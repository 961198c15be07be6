//! A pod gets a new size from the webhook, so a soak without the webhook proves nothing about that size.

use everynode_control::HookState;
use everynode_model::Template;
use jiff::Timestamp;

use super::state_machine::RolloutStateMachine;

/// On a template, the formula that a DaemonResources has the rollout take through its waves.
pub(crate) const SIZE_ANNOTATION: &str = "everynode.dev/resources";

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WebhookOutage {
    is_going_on: bool,
    /// When the last one was last seen, or seen to have ended.
    seen: Option<Timestamp>,
}

impl WebhookOutage {
    pub(super) fn follow(&mut self, hook: &HookState, now: Timestamp) {
        let was_going_on = std::mem::replace(&mut self.is_going_on, matches!(hook, HookState::Unproven(_)));
        if was_going_on || self.is_going_on {
            self.seen = Some(now);
        }
    }

    /// The time before which a soak shows nothing, if the rollout brings a new size.
    pub(super) fn soak_from(self, machine: &RolloutStateMachine<'_>) -> Option<Timestamp> {
        let seen = self.seen.filter(|_| machine.status.phase.is_under_way())?;
        let size = machine.revisions.set.template().annotations.get(SIZE_ANNOTATION)?;
        let stable = machine.revisions.template(&machine.status.stable_revision).and_then(Template::from_raw);
        stable.is_none_or(|stable| !stable.annotations.has(SIZE_ANNOTATION, size)).then_some(seen)
    }
}
