//! Random valid machines run generated programs to the end, rightly, and alike in every mode.

use std::panic::{AssertUnwindSafe, catch_unwind};

use warpsim_sim::config::CacheConfig;
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Gpu, HostThreads, Options, VectorPath};
use warpsim_tests::generator::sized;
use warpsim_tests::{Case, Random, Simulated, assert_counters_add_up, config, functional, seeds};

use crate::random_config::RandomConfigs;

/// Scattered accesses to every space, without races.
fn traffic(blocks: u32, threads: u32) -> Case {
    let declarations = ".const .align 4 .b8 table[4096]; .shared .align 16 .b8 tile[512];";
    let body = ".local .align 4 .b8 frame[64];
        mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mad.lo.u32 %r1, %r1, %r2, %r0;
        mad.wide.u32 %rd4, %r1, 8, %rd0; mov.u64 %rd3, 1;
        ROUND:
        mad.lo.u32 %r1, %r1, 0x9e3779b1, 12345; shr.u32 %r2, %r1, 22;
        mad.wide.u32 %rd2, %r2, 16, %rd0;
        ld.global.v4.u32 {%r4, %r5, %r6, %r7}, [%rd2]; ld.volatile.global.u32 %r8, [%rd1];
        tex.1d.v4.u32.s32 {%r9, %r10, %r11, %r12}, [%rd3, {%r2}];
        and.b32 %r13, %r2, 60; mov.u32 %r14, frame; add.u32 %r14, %r14, %r13;
        st.local.u32 [%r14], %r4; ld.local.u32 %r15, [%r14];
        and.b32 %r13, %r2, 0x30c; mov.u32 %r14, table; add.u32 %r14, %r14, %r13;
        ld.const.u32 %r16, [%r14];
        and.b32 %r13, %r2, 0x1f0; mov.u32 %r14, tile; add.u32 %r14, %r14, %r13;
        atom.shared.add.u32 %r17, [%r14], 1; ld.shared.v2.u64 {%rd5, %rd6}, [%r14];
        red.global.add.u32 [%rd2+16384], %r15;
        add.u32 %r18, %r8, %r9; add.u32 %r18, %r18, %r16; st.global.u32 [%rd4+32768], %r18;
        and.b32 %r13, %r1, 0x100; setp.eq.u32 %p1, %r13, 0; @%p1 bra NEXT;
        membar.gl; ld.global.u32 %r19, [%rd4+32768]; st.global.u8 [%rd4+32773], %r19;
        NEXT:
        add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, 2; @%p0 bra ROUND;";
    let mut case = Case::kernel_after(declarations, blocks, threads, body);
    case.buffers[0] = Random::new(0).bytes(32768 + 8 * (blocks * threads) as usize);
    case
}

/// A program whose blocks have no more warps than an SM.
fn program(config: &Config, random: &mut Random) -> Case {
    let (blocks, threads) = match config.sm.count {
        count @ 64.. if slowest_step(config) < 2000 => return traffic(count + 3, 1),
        _ if cost(config) > MOST_COST / 10 => (2, 5),
        _ => random.pick(&[(1, 20), (5, 45), (2, 160), (9, 32), (1, 300)]),
    };
    let threads = threads.min(32 * config.sm.warps);
    if random.one_in(2) { sized(random.bits(), blocks, threads) } else { traffic(blocks, threads) }
}

/// Any one field can be at its extreme below this. With many at once a program takes minutes.
const MOST_COST: u64 = 3_000_000;

/// A guess at the host's time for a small program.
fn cost(config: &Config) -> u64 {
    let (c, slices) = (config, config.dram.channels * config.l2.slices_per_channel);
    let entries = |it: &CacheConfig| u64::from(it.sets * it.ways + it.mshrs * it.mshr_merges);
    let of_sm = [&c.instruction_cache, &c.constant_cache, &c.texture.cache, &c.l1d.cache];
    let tables = of_sm.map(entries).iter().sum::<u64>() * u64::from(c.sm.count)
        + entries(&c.l2.cache) * u64::from(slices);
    let windows = slowest_step(c) / window(c).min(20);
    tables / 4 + 20 * windows * u64::from(c.sm.count + slices) + 100 * dram_clocks(c)
}

/// The cycles that an SM runs alone, at most.
fn window(config: &Config) -> u64 {
    let crossbar = &config.crossbar;
    let reply_flits = (32 + crossbar.header_bytes).div_ceil(crossbar.flit_bytes);
    (crossbar.ejection_flits / reply_flits).min(config.l2.latency).into()
}

fn dram_clocks(config: &Config) -> u64 {
    let timing = serde_json::to_value(&config.dram.timing).unwrap();
    128 + timing.as_object().unwrap().values().filter_map(|it| it.as_u64()).sum::<u64>()
}

/// The longest that one step of a request or an instruction can take, in cycles.
fn slowest_step(config: &Config) -> u64 {
    let dram = dram_clocks(config) * u64::from(config.clock_mhz) / u64::from(config.dram.clock_mhz);
    let memory = config.l1d.latency + config.crossbar.latency + config.l2.latency;
    dram + u64::from(memory + config.dram.latency + config.texture.latency) + 1000
}

/// What one level of the memory system sends, the next receives.
fn assert_no_request_is_lost(c: &Counters, config: &Config) {
    let fills = [
        (c.instruction_misses, &config.instruction_cache),
        (c.constant_misses, &config.constant_cache),
        (c.texture_misses, &config.texture.cache),
        (c.l1d_local_read_misses + c.l1d_prefetches, &config.l1d.cache),
    ];
    let sectors = fills.iter().map(|(lines, cache)| lines * u64::from(cache.line_bytes / 32));
    // A miss of a sectored cache can be for one sector of the four.
    let spared = if config.l1d.sectored { 3 } else { 0 };
    let unread = sectors.sum::<u64>() - (c.l2_read_sectors - c.l2_global_read_sectors);
    assert!(unread <= spared * fills[3].0);
    let missed = c.l1d_global_read_misses * u64::from(config.l1d.cache.line_bytes / 32);
    let least = missed - spared * c.l1d_global_read_misses;
    assert!((least..=missed + 4 * c.l1d_bypasses).contains(&c.l2_global_read_sectors));
    assert_eq!(c.dram_read_sectors, c.l2_read_misses);
    assert!(c.l2_write_sectors >= c.l1d_global_writes + c.l1d_write_backs);
    assert!(c.dram_write_bursts >= c.l2_write_backs);
    assert!(c.dram_busy_clocks <= c.dram_clocks);
}

/// The second launch finds what the first has left in caches and queues.
fn twice(case: &Case, config: &Config, options: Options) -> [Simulated; 2] {
    let mut gpu = Gpu::with_options(config.clone(), options).unwrap();
    [(); 2].map(|()| case.run_on(&mut gpu).unwrap_or_else(|error| panic!("{error}")))
}

fn check(mut config: Config, baseline: &Config, random: &mut Random) {
    let case = program(&config, random);
    let expected = case.simulate(baseline, functional(VectorPath::best()));
    // The block is made to fit, though only just.
    let registers = expected.stats.registers.next_multiple_of(config.sm.register_granule);
    config.sm.registers = config.sm.registers.max(registers * case.block[0].next_multiple_of(32));
    let shared = &mut config.shared_memory;
    let needed = 2 * case.shared_bytes + 1024;
    shared.bytes = shared.bytes.max(needed);
    shared.reserved_bytes = shared.reserved_bytes.min(shared.bytes - needed);

    let mut options = Options::default();
    // A launch that takes longer makes no progress.
    let steps = 4 * expected.stats.counters.lane_instructions;
    options.max_cycles = Some(steps * slowest_step(&config));
    let runs = twice(&case, &config, options.clone());
    for Simulated { buffers, stats } in &runs {
        assert_counters_add_up(&stats.counters, &config, "");
        assert_no_request_is_lost(&stats.counters, &config);
        if !config.approximates() {
            assert!(*buffers == expected.buffers, "the outputs are wrong");
            let executed = expected.stats.counters.thread_instructions;
            assert_eq!(stats.counters.thread_instructions, executed);
        }
    }

    let parts = config.sm.count + config.dram.channels * config.l2.slices_per_channel;
    let cycles = runs[0].stats.counters.cycles;
    let ticks = cycles * u64::from(parts) + runs[0].stats.counters.dram_clocks;
    // Ticking shortens the windows, which a program with races can tell, and data herding makes races.
    let may_tick = ticks < 1_000_000 && !config.approx.data_herding.enabled;
    options.tick_idle = may_tick && random.one_in(2);
    if !options.tick_idle {
        // Threads meet in each window, which is slow on a busy host.
        if cycles / window(&config) > 1000 {
            return;
        }
        options.threads = HostThreads::Exactly(2 + random.below(2));
    }
    let mode = if options.tick_idle { "ticking idle cycles" } else { "host threads" };
    for (got, first) in twice(&case, &config, options).iter().zip(&runs) {
        assert_eq!(got.stats.counters, first.stats.counters, "{mode}");
        assert!(got.buffers == first.buffers, "{mode}: the outputs differ");
        assert_eq!(got.stats.lines.len(), first.stats.lines.len(), "{mode}");
        for (got, first) in got.stats.lines.iter().zip(&first.stats.lines) {
            assert_eq!(got, first, "{mode}");
        }
    }
}

#[test]
fn every_valid_machine_works() {
    let (configs, baseline) = (RandomConfigs::new(), config("gtx480", &[]));
    let fails = |&seed: &u64| {
        let mut random = Random::new(seed);
        let mut drawn = std::iter::repeat_with(|| configs.draw(&mut random));
        let (config, differences) = drawn.find(|it| cost(&it.0) < MOST_COST).unwrap();
        println!("seed {seed}: {differences}");
        catch_unwind(AssertUnwindSafe(|| check(config, &baseline, &mut random))).is_err()
    };
    let failed: Vec<_> = seeds(0, 24).filter(fails).collect();
    assert!(failed.is_empty(), "the seeds {failed:?} failed");
}
