//! What the tests of generated programs have in common.

use std::ops::Range;

use warpsim_sim::Config;
use warpsim_sim::stats::Counters;

/// `WARPSIM_TEST_SCALE=100 cargo test` tries a hundred times as many programs.
/// `WARPSIM_TEST_SEED=5000` starts that many seeds later.
pub fn seeds(first: u64, count: u64) -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = first + number("WARPSIM_TEST_SEED", 0);
    first..first + count * number("WARPSIM_TEST_SCALE", 1)
}

/// Queues and caches so small that they are always full.
pub const CRAMPED: &str = "sm.count=3 sm.result_buses=1 sm.register_banks=3 sm.sp.collectors=1 \
    sm.sfu.collectors=1 sm.load_store.collectors=1 instruction_cache.sets=1 \
    instruction_cache.mshrs=1 instruction_cache.mshr_merges=1 constant_cache.mshrs=1 \
    constant_cache.mshr_merges=1 l1d.cache.sets=2 l1d.cache.ways=1 l1d.set_hash_bits=[] \
    l1d.cache.mshrs=2 l1d.cache.mshr_merges=1 l1d.miss_queue=2 crossbar.injection_flits=4 \
    crossbar.router_flits=4 crossbar.ejection_flits=4 l2.cache.sets=2 l2.cache.ways=2 \
    l2.cache.mshrs=4 l2.cache.mshr_merges=1 l2.queue=4 l2.latency=9 dram.channels=1 dram.latency=7 \
    dram.in_flight=4 dram.queue=2 dram.return_queue=2";

/// Every issue slot is used or lost, and every issue is in the histogram.
pub fn assert_counters_add_up(counters: &Counters, config: &Config, what: &str) {
    let c = counters;
    let lost = c.slots_data_hazard
        + c.slots_memory
        + c.slots_barrier
        + c.slots_unit_busy
        + c.slots_fetch
        + c.slots_idle;
    let slots = c.cycles * u64::from(config.sm.count * config.sm.schedulers);
    assert_eq!(
        (c.issue_slots, c.machine_instructions - c.free_issues + lost),
        (slots, slots),
        "{what}"
    );
    assert_eq!(c.active_lanes.iter().sum::<u64>(), c.warp_instructions, "{what}");
    let lanes: u64 = c.active_lanes.iter().zip(0..).map(|(issues, lanes)| issues * lanes).sum();
    assert_eq!(lanes, c.lane_instructions, "{what}");
}
