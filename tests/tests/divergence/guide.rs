//! The mechanism that docs/adding-a-mechanism.md shows works, from outside the simulator.

use crate::buddies::Buddies;
use crate::generated::either_kind;
use crate::{QUARTERS, additions};
use warpsim_sim::{Config, Gpu, Options};
use warpsim_tests::{Case, PROLOGUE, Simulated, assert_counters_add_up, config, seeds};

fn with_buddies(case: &Case, config: Config) -> Simulated {
    let mut options = Options::default();
    options.max_cycles = Some(10_000_000);
    let mut gpu = Gpu::with_options(config, options).unwrap();
    gpu.set_divergence(Buddies::default);
    case.run_on(&mut gpu).unwrap()
}

#[test]
fn the_guide_shows_the_code_that_is_tested() {
    let [guide, code] =
        [include_str!("../../../docs/adding-a-mechanism.md"), include_str!("buddies.rs")]
            .map(|text| text.replace('\r', ""));
    assert!(guide.contains(&format!("```rust\n{code}```")), "copy buddies.rs into the guide");
}

#[test]
fn four_thin_paths_become_two() {
    let body = format!("{QUARTERS}\n@%p0 bra JOIN;\n{}JOIN:", additions("%r5", 20));
    let got = with_buddies(&Case::kernel(1, 128, &body), config("gtx480", &[]));
    assert_eq!(got.stats.counters.warp_instructions, 4 * (PROLOGUE + 5 + 1) + 2 * 20);
}

#[test]
fn it_gives_the_results_of_the_baseline() {
    let config = config("gtx480", &["divergence.lane_permutation=OddEven", "sm.registers=262144"]);
    let mut merged = 0;
    for seed in seeds(8_000_001, 16) {
        let (case, what) = (either_kind(seed), format!("seed {seed}"));
        let expected = case.simulate(&config, Options::default());
        let Simulated { buffers, stats } = with_buddies(&case, config.clone());
        case.assert_same_buffers(&what, &buffers, &expected.buffers);
        let counters = stats.counters;
        assert_eq!(counters.thread_instructions, expected.stats.counters.thread_instructions);
        assert_counters_add_up(&counters, &config, &what);
        merged += counters.regroup_paths - counters.regroup_warps;
    }
    assert!(merged > 0);
}
