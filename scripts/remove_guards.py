#!/usr/bin/env python3
"""Shows that each check of the fault campaign can fail.

For each invariant it takes one guard out of a copy of the source, runs the campaign, and demands that this invariant
breaks and no other. Arguments name invariants, and the default is all. EVERYNODE_SEEDS chooses the seeds.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target/guards"
CRATES = COPY / "crates"

# The file, the guard, and what takes its place.
GUARDS = {
    "DaemonsFirst": (
        "controllers/src/gate/record.rs",
        "pod.is_serving() && pod.node_name.is_some()",
        "!pod.is_terminating() && pod.node_name.is_some()",
    ),
    "MaxClosed": ("controllers/src/gate/reconcile_node.rs", "counts.room(object, Some(name)) > 0", "true"),
    "MaxUnavailable": ("controllers/src/rollout/waves.rs", ".clamp(1, MOST_AT_ONCE)", ".max(MOST_AT_ONCE)"),
    "RollingUpdate": ("controllers/src/daemonset/set/mod.rs", "self.index.total(Count::Disrupted) < budget && ", ""),
    "OneMove": ("controllers/src/pool/controller.rs", "return Some(moving);", "return None;"),
    "ForeignTaints": ("control/src/node_patch.rs", 'test("/spec/taints", Value::Null), ', ""),
    "Canary": ("controllers/src/rollout/admission.rs", " && is_in_wave)", ")"),
    "StableConfig": (
        "controllers/src/rollout/config_maps.rs",
        "kept.revision == status.stable_revision",
        "kept.revision != status.stable_revision",
    ),
    "FirstInstall": (
        "controllers/src/rollout/held_pods.rs",
        "!waits_for_a_wave(cluster, set, pod)",
        "set.meta().generation > 0",
    ),
    "Windows": ("controllers/src/rollout/waves.rs", " || !spec.windows.is_open(self.now)", ""),
    "SizeBudget": ("controllers/src/resources/changes.rs", "self.budget.saturating_sub(busy.len())", "MOST_AT_ONCE"),
    "SizeLoop": ("controllers/src/resources/pass.rs", "paused_until(status)? > self.now", "false"),
    "SizeRefused": ("controllers/src/resources/preflight.rs", "{ sized? }", "{ sized.unwrap_or_default() }"),
    "SizeWaves": ("controllers/src/resources/pass.rs", "guard.is_none() || is_idle()", "true || is_idle()"),
    "Converges": (
        "controllers/src/rollout/waves.rs",
        "self.room(index).min(self.room_to_return(index))",
        "0",
    ),
    "Quiet": ("controllers/src/sidecar/controller.rs", "let is_new = status != *old;", "let is_new = true;"),
}


def copy_sources() -> None:
    """Writes only what differs, so that cargo builds only that again."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "Cargo.*", "crates", "deploy"]
    names = subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split("\0")
    for name in names:
        source, copy = ROOT / name, COPY / name
        if source.is_file() and not (copy.is_file() and copy.read_bytes() == source.read_bytes()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source.read_bytes())


def breaches() -> dict[str, list[str]]:
    """Each invariant that the campaign finds broken, with the seeds."""
    # Its own target folder, so that no later build can pick up a controller without a guard.
    command = ["cargo", "test", "--quiet", "--target-dir", "target", "-p", "everynode-faults", "--", "--nocapture"]
    run = subprocess.run(command, cwd=COPY, check=False, capture_output=True, text=True)
    found: dict[str, list[str]] = {}
    for seed, invariant in re.findall(r"^seed (\d+) breaks (\w+):", run.stdout, re.MULTILINE):
        found.setdefault(invariant, []).append(seed)
    if run.returncode != 0 and not found:
        sys.exit(f"The campaign gave no verdict:\n{run.stdout}{run.stderr}")
    return found


def is_caught(invariant: str) -> bool:
    file, guard, replacement = GUARDS[invariant]
    text = (CRATES / file).read_text()
    if text.count(guard) != 1:
        print(f"{invariant}: FAILED, {file} has `{guard}` {text.count(guard)} times, and not once")
        return False
    (CRATES / file).write_text(text.replace(guard, replacement))
    found = breaches()
    (CRATES / file).write_text(text)
    if list(found) != [invariant]:
        print(f"{invariant}: FAILED, without its guard the campaign finds {found or 'nothing'}", flush=True)
        return False
    print(f"{invariant}: caught by seed {found[invariant][0]}, and by {len(found[invariant])} in all", flush=True)
    return True


def main() -> None:
    wanted = sys.argv[1:] or list(GUARDS)
    if not set(wanted) <= set(GUARDS):
        sys.exit(f"The invariants are {', '.join(GUARDS)}.")
    copy_sources()
    if found := breaches():
        sys.exit(f"With every guard in place, the campaign already finds {found}.")
    missed = [invariant for invariant in wanted if not is_caught(invariant)]
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
