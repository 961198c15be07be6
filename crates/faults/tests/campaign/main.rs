//! All policies at once in the embedded cluster, while its nodes, its API server and the controller fail.
//!
//! `EVERYNODE_SEEDS=1..5000` runs more seeds. A single seed, such as `7`, also prints all that happens.

mod ending;
mod evictions;
mod install;
mod kubelets;
mod leader;
mod observer;
mod scene;
mod server;
mod sizes;
mod term;
mod trial;
mod verdict;
mod world;

use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::{env, panic, thread};

use verdict::{Invariant, Verdict};

const SEEDS: RangeInclusive<u64> = 1..=24;

/// A campaign that met none of one of these has not tested what it says.
const MUST_HAPPEN: &[&str] = &[
    "an application is bound to a node that joined closed",
    "a node joins past the webhook",
    "maxClosed is reached",
    "maxUnavailable is reached",
    "a pod is moved to the pool",
    "a sidecar is injected",
    "a good version is promoted",
    "a bad version is rolled back",
    "a change is reverted",
    "a failed template is left",
    "a stable pod gets the copy of its ConfigMap",
    "an old pod stays beside its successor",
    "a node is in doubt",
    "a version fails for its node's condition",
    "a paced install ends",
    "a paced install is halted",
    "a gate is lifted out of turn",
    "a rollout waits for its window",
    "a pod is resized",
    "a pod is replaced for its size",
    "a replacement misses its size",
    "an impossible size is refused",
    "a size fails in its waves",
    "a patch meets moved taints",
    "a node reboots",
    "a node dies",
    "the leader is killed",
    "the leader is frozen",
    "a write arrives that nobody awaits",
    "the API server is away",
    "a watch expires",
    "a watch is late",
    "an answer is lost",
    "a write is throttled",
    "a write is forbidden",
];

fn chosen_seeds() -> Option<RangeInclusive<u64>> {
    let text = env::var("EVERYNODE_SEEDS").ok()?;
    let (first, last) = text.split_once("..").unwrap_or((&text, &text));
    let [first, last] = [first, last].map(|seed| seed.parse().expect("EVERYNODE_SEEDS is like 7 or 1..5000"));
    assert!(first <= last, "EVERYNODE_SEEDS names no seed");
    Some(first..=last)
}

#[test]
fn the_invariants_hold_under_every_fault() {
    let seeds = chosen_seeds().unwrap_or(SEEDS);
    let (count, is_told) = (seeds.clone().count(), seeds.start() == seeds.end());
    let (left, verdicts) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let work = || {
        for seed in std::iter::from_fn(|| left.lock().unwrap().next()) {
            let verdict = panic::catch_unwind(|| trial::run(seed, is_told)).unwrap_or_else(|_| {
                let mut verdict = Verdict::default();
                verdict.broken.insert(Invariant::NoPanic, "see above".into());
                verdict
            });
            // At once, so that a long run can be stopped. `scripts/remove_guards.py` reads these lines.
            verdict.broken.iter().for_each(|(invariant, how)| println!("seed {seed} breaks {invariant:?}: {how}"));
            if seed % 500 == 0 {
                println!("Seed {seed} is done.");
            }
            verdicts.lock().unwrap().push(verdict);
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });

    let mut all = Verdict::default();
    for verdict in verdicts.into_inner().unwrap() {
        verdict.seen.into_iter().for_each(|(what, times)| *all.seen.entry(what).or_default() += times);
        all.broken.extend(verdict.broken);
    }
    println!("In {count} seeds:");
    all.seen.iter().for_each(|(what, times)| println!("{times:>10} {what}"));
    assert!(all.broken.is_empty(), "broken: {:?}", all.broken.keys());
    if count >= SEEDS.count() {
        let missed: Vec<_> = MUST_HAPPEN.iter().filter(|what| !all.seen.contains_key(**what)).collect();
        assert!(missed.is_empty(), "never happened: {missed:?}");
    }
}

#[test]
fn the_seeds_that_have_found_a_fault_pass() {
    // A changed pod keeps its share of the budget through a new or refused formula, a taint, a second pod and a lost answer.
    let resizes = [119, 354, 1462, 1592, 5196, 5272, 6100, 7947];
    // The harm that a failed revision has left does not excuse the next.
    let guards = [1115];
    // No sidecar gets an unproven version once the stable revision has been trimmed away.
    let sidecars = [4679];
    // A canary that missed the webhook does not prove a new size.
    let canaries = [9365];
    for seed in resizes.into_iter().chain(guards).chain(sidecars).chain(canaries) {
        let verdict = trial::run(seed, false);
        assert!(verdict.broken.is_empty(), "seed {seed}: {:?}", verdict.broken);
    }
}
