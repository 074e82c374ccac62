//! Generated programs give the same results however they are run.

use std::ops::Range;

use warpsim_sim::{Config, Options, VectorPath};
use warpsim_tests::generator::generate;
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{CRAMPED, assert_counters_add_up, config, functional, seeds};

fn machines() -> Vec<Config> {
    vec![
        config("gtx480", &CRAMPED.split(' ').collect::<Vec<_>>()),
        config("gtx480", &[]),
        config("gtx480-card", &["sm.count=2"]),
        config("gtx480", &["sm.count=1", "sm.scheduler=Lrr", "dram.channels=1", "sm.blocks=2"]),
        config("gtx480", &["sm.count=3", "sm.scheduler=TwoLevel", "dram.channels=5"]),
        config("gtx480", &["sm.count=1", "sm.scheduler=TwoLevel", "sm.two_level_active=1"]),
        config(
            "gtx480",
            &["sm.count=7", "sm.schedulers=3", "dram.channels=7", "dram.clock_mhz=311"],
        ),
    ]
}

#[test]
fn functional_runs_match_the_interpreter_on_every_vector_path() {
    let config = config("gtx480", &[]);
    let (mut branches, mut divergent) = (0, 0);
    for seed in seeds(0, 150) {
        let case = generate(seed);
        let expected = interpret(&case);
        for path in VectorPath::available() {
            let what = format!("seed {seed} on {}", path.name());
            let got = case.simulate(&config, functional(path));
            case.assert_same_buffers(&what, &got.buffers, &expected.buffers);
            let counters = got.stats.counters;
            assert_eq!(counters.thread_instructions, expected.thread_instructions, "{what}");
            branches += counters.branches;
            divergent += counters.divergent_branches;
        }
    }
    assert!(divergent * 5 > branches, "the programs hardly diverge: {divergent} of {branches}");
}

#[test]
fn timed_runs_match_the_interpreter_and_functional_runs() {
    let machines = machines();
    for seed in seeds(1_000_000, 40) {
        let case = generate(seed);
        let expected = interpret(&case);
        let untimed = case.simulate(&machines[0], functional(VectorPath::best())).stats.counters;
        for (index, config) in machines.iter().enumerate() {
            let what = format!("seed {seed} on machine {index}");
            let got = case.simulate(config, Options::default());
            case.assert_same_buffers(&what, &got.buffers, &expected.buffers);
            let counters = got.stats.counters;
            assert_eq!(counters.thread_instructions, expected.thread_instructions, "{what}");
            assert_eq!(counters.warp_instructions, untimed.warp_instructions, "{what}");
            assert_eq!(counters.active_lanes, untimed.active_lanes, "{what}");
            assert_eq!(counters.divergent_branches, untimed.divergent_branches, "{what}");
            assert_counters_add_up(&counters, config, &what);
        }
    }
}

/// Timed runs with these options have every statistic of runs with the default ones.
fn assert_same_statistics(seeds: Range<u64>, options: Options) {
    for (seed, config) in seeds.zip(machines().iter().cycle()) {
        let case = generate(seed);
        let expected = case.simulate(config, Options::default());
        let got = case.simulate(config, options.clone());
        case.assert_same_buffers(&format!("seed {seed}"), &got.buffers, &expected.buffers);
        assert_eq!(got.stats.counters, expected.stats.counters, "seed {seed}");
        assert_eq!(got.stats.lines, expected.stats.lines, "seed {seed}");
    }
}

#[test]
fn skipping_idle_cycles_equals_ticking_them() {
    let mut options = Options::default();
    options.tick_idle = true;
    assert_same_statistics(seeds(2_000_000, 28), options);
}

#[test]
fn timing_is_the_same_on_every_vector_path() {
    for path in VectorPath::available() {
        let mut options = Options::default();
        options.vector_path = path;
        assert_same_statistics(seeds(3_000_000, 7), options);
    }
}
