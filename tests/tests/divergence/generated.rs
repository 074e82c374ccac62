//! Every mechanism, in many settings, on generated programs.

use crate::MECHANISMS;
use warpsim_sim::stats::{Counters, Value};
use warpsim_sim::{Config, Options, VectorPath};
use warpsim_tests::generator::{sized, unruly};
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{CRAMPED, Case, Random, assert_counters_add_up, config, functional, seeds};

/// One of each row is applied. The first of a row leaves the preset as it is.
const SETTINGS: &[&[&str]] = &[
    &["", "sm.count=1", "sm.count=1", "sm.count=1 sm.warps=64 sm.schedulers=3", CRAMPED],
    &[
        "",
        "sm.scheduler=Lrr",
        "sm.scheduler=TwoLevel",
        "sm.scheduler=TwoLevel sm.two_level_active=1",
    ],
    &["", "", "sm.fetch_width=1", "sm.fetch_width=5"],
    &[
        "",
        "divergence.lane_permutation=Identity",
        "divergence.lane_permutation=OddEven",
        "divergence.lane_permutation=Balanced",
    ],
    &["", "divergence.pwr.threshold=32", "divergence.pwr.threshold=3"],
    &["", "divergence.pwr.min_path_length=0"],
    &[
        "",
        "divergence.pwr.min_busy_warps=0",
        "divergence.pwr.min_busy_warps=0 divergence.pwr.full_at=32",
    ],
    &["", "divergence.pwr.table_entries=1", "divergence.pwr.table_entries=256"],
    &["", "divergence.pwr.timeout=0", "divergence.pwr.timeout=7", "divergence.pwr.timeout=1000000"],
    &[
        "",
        "divergence.pwr.extra_slots=0",
        "divergence.pwr.extra_slots=1",
        "divergence.pwr.extra_slots=32",
    ],
    &["", "divergence.dwf.lookup_entries=1"],
    &["divergence.its.yield_after=1", "divergence.its.yield_after=2"],
];

/// The settings of a seed. There are registers enough for two of the largest blocks.
pub fn settings(seed: u64) -> Vec<&'static str> {
    let mut random = Random::new(!seed);
    let chosen = SETTINGS.iter().flat_map(|row| random.pick(row).split_whitespace());
    chosen.chain(["sm.registers=262144"]).collect()
}

/// Blocks and their threads. The last two can fill all warps of an SM, and as many extra slots.
pub fn size(seed: u64) -> (u32, u32) {
    let small = [(3, 64), (2, 100), (1, 256), (10, 45), (2, 160), (1, 20), (1, 384)];
    match seed % 16 {
        0 => (2, 1024),
        8 => (3, 500),
        _ => Random::new(seed ^ 1).pick(&small),
    }
}

type Totals = [Counters; MECHANISMS.len()];

/// Runs a case under each mechanism, and adds to its total.
fn check(case: &Case, seed: u64, buffers: &[Vec<u8>], instructions: u64, totals: &mut Totals) {
    let settings = settings(seed);
    for (preset, total) in MECHANISMS.iter().zip(totals) {
        let (config, what) =
            (config(preset, &settings), format!("seed {seed}, {preset} {settings:?}"));
        // Shown if the simulator panics.
        println!("{what}");
        let got = case.simulate(&config, Options::default());
        case.assert_same_buffers(&what, &got.buffers, buffers);
        assert_eq!(got.stats.counters.thread_instructions, instructions, "{what}");
        assert_counters_add_up(&got.stats.counters, &config, &what);
        *total += &got.stats.counters;
    }
}

/// The programs made each mechanism do what it is for. `baseline` is the issues without one.
fn assert_all_were_at_work(totals: &Totals, baseline: u64) {
    let [pwr, dwf, tbc, dual_path, ..] = totals;
    for regrouping in [pwr, dwf, tbc] {
        assert!(regrouping.regroup_paths > regrouping.regroup_warps, "{regrouping:?}");
        assert!(regrouping.regroup_lane_conflicts > 0);
        assert!(regrouping.regroup_declined_synchronising > 0);
    }
    assert!(pwr.warp_instructions < baseline && tbc.warp_instructions < baseline);
    assert!(pwr.regroup_declined_full > 0 && pwr.regroup_declined_wide > 0);
    assert!(dual_path.dual_paths > 0 && dwf.regroup_guest_paths > 0);
    assert_eq!(dual_path.warp_instructions, baseline);
}

fn untimed(case: &Case) -> warpsim_tests::Simulated {
    case.simulate(&config("gtx480", &["sm.registers=262144"]), functional(VectorPath::best()))
}

#[test]
fn every_mechanism_matches_the_interpreter() {
    let (mut totals, mut baseline) = (Totals::default(), 0);
    for seed in seeds(4_000_000, 32) {
        let (blocks, threads) = size(seed);
        let case = sized(seed, blocks, threads);
        let expected = interpret(&case);
        check(&case, seed, &expected.buffers, expected.thread_instructions, &mut totals);
        baseline += untimed(&case).stats.counters.warp_instructions;
    }
    assert_all_were_at_work(&totals, baseline);
}

#[test]
fn every_mechanism_matches_the_baseline_where_divergent_code_votes_and_waits() {
    let (mut totals, mut baseline) = (Totals::default(), 0);
    for seed in seeds(5_000_000, 24) {
        let (blocks, threads) = size(seed);
        let case = unruly(seed, blocks, threads);
        let expected = untimed(&case);
        let counters = &expected.stats.counters;
        check(&case, seed, &expected.buffers, counters.thread_instructions, &mut totals);
        baseline += counters.warp_instructions;
    }
    assert_all_were_at_work(&totals, baseline);
}

pub fn either_kind(seed: u64) -> Case {
    let (blocks, threads) = size(seed);
    if seed.is_multiple_of(3) {
        unruly(seed, blocks, threads)
    } else {
        sized(seed, blocks, threads)
    }
}

#[test]
fn skipping_idle_cycles_equals_ticking_them() {
    let mut ticking = Options::default();
    ticking.tick_idle = true;
    for seed in seeds(6_000_001, 8) {
        let (case, settings) = (either_kind(seed), settings(seed));
        for preset in MECHANISMS {
            let config = config(preset, &settings);
            let expected = case.simulate(&config, Options::default()).stats;
            let got = case.simulate(&config, ticking.clone()).stats;
            assert_eq!(got, expected, "seed {seed}, {preset} {settings:?}");
        }
    }
}

/// The baseline, and PWR with threshold 0.
pub fn baseline_and_idle_pwr(settings: &[&str]) -> [Config; 2] {
    let mut pwr = config("gtx480-pwr", settings);
    pwr.set("divergence.pwr.threshold=0").unwrap();
    [config("gtx480", settings), pwr]
}

/// All counters but those of the paths that were turned down.
pub fn costs(counters: &Counters) -> Vec<(&'static str, Value)> {
    let named = counters.values().map(|(counter, value)| (counter.name, value));
    named.filter(|(name, _)| !name.starts_with("regroup_declined")).collect()
}

#[test]
fn pwr_with_threshold_0_is_the_baseline() {
    for seed in seeds(7_000_000, 24) {
        let (case, settings) = (either_kind(seed), settings(seed));
        let [expected, got] = baseline_and_idle_pwr(&settings)
            .map(|config| case.simulate(&config, Options::default()).stats);
        assert_eq!(costs(&got.counters), costs(&expected.counters), "seed {seed}, {settings:?}");
        assert_eq!(got.lines, expected.lines, "seed {seed}, {settings:?}");
    }
}
