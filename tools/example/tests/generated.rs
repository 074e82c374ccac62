//! No policy changes what a program computes.

#[path = "../src/buddies.rs"]
mod buddies;
#[path = "../src/ccws.rs"]
mod ccws;
#[path = "../src/pc_bypass.rs"]
mod pc_bypass;
#[path = "../src/stride.rs"]
mod stride;

use warpsim_sim::{Options, policy};
use warpsim_tests::{assert_counters_add_up, config, generator, seeds};

#[test]
fn generated_programs_give_the_results_of_the_baseline() {
    policy::register_warp_scheduler::<ccws::Ccws>();
    policy::register_bypass::<pc_bypass::ByPc>();
    policy::register_prefetcher::<stride::Stride>();
    policy::register_mechanism::<buddies::Buddies>();
    let baseline = [
        "divergence.lane_permutation=OddEven",
        "sm.registers=262144",
        "l1d.cache.sets=1",
        "l1d.set_hash_bits=[]",
    ];
    let own = [
        "sm.scheduler=Ccws",
        "l1d.bypass=ByPc",
        "policies.ByPc.samples=4",
        "l1d.prefetcher=Stride",
        "divergence.mechanism=Buddies",
    ];
    let (baseline, own) =
        (config("gtx480", &baseline), config("gtx480", &[&baseline[..], &own].concat()));
    let mut merged = 0;
    for seed in seeds(8_000_001, 16) {
        let (case, what) = (generator::sized(seed, 2, 256), format!("seed {seed}"));
        let [expected, got] =
            [&baseline, &own].map(|config| case.simulate(config, Options::default()));
        case.assert_same_buffers(&what, &got.buffers, &expected.buffers);
        let counters = got.stats.counters;
        assert_eq!(counters.thread_instructions, expected.stats.counters.thread_instructions);
        assert_counters_add_up(&counters, &own, &what);
        merged += counters.regroup_paths - counters.regroup_warps;
    }
    assert!(merged > 0);
}
