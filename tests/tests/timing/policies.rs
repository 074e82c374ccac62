//! Policies of every kind, the table of an SM, and caches that are switched off.

use std::sync::Once;
use warpsim_sim::policy::{self, *};
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Error, Gpu, Options};
use warpsim_tests::generator::sized;
use warpsim_tests::{Case, assert_counters_add_up, config, seeds};

/// A policy of every kind. It does the simplest thing, or with `refuses` nothing at all.
struct Plain<const KIND: usize> {
    refuses: bool,
    calls: Count,
}

settings! {
    pub struct PlainSettings {
        /// Whether it does nothing.
        refuses: bool = false;
    }
}

const NAMES: [&str; 5] = ["Youngest", "FirstSm", "Mru", "Newest", "AlwaysTaken"];
const CALLS: [[Counter; 1]; 5] = [
    [Counter::new("youngest_calls", "calls", "")],
    [Counter::new("first_sm_calls", "calls", "")],
    [Counter::new("mru_calls", "calls", "")],
    [Counter::new("newest_calls", "calls", "")],
    [Counter::new("always_taken_calls", "calls", "")],
];

impl<const KIND: usize> Policy for Plain<KIND> {
    const NAME: &'static str = NAMES[KIND];
    type Settings = PlainSettings;
    const COUNTERS: &'static [Counter] = &CALLS[KIND];

    fn new(settings: &PlainSettings, setup: &Setup<'_>) -> Self {
        let [calls] = setup.counters();
        Self { refuses: settings.refuses, calls }
    }
}

impl WarpScheduler for Plain<0> {
    fn choose(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        self.calls.add(1);
        warps.ready.iter().last().filter(|_| !self.refuses)
    }
}

impl BlockScheduler for Plain<1> {
    fn dispatch(&mut self, gpu: &mut Dispatch<'_>) {
        self.calls.add(u64::from(!self.refuses && gpu.start(0, 0)));
    }
}

impl ReplacementPolicy for Plain<2> {
    fn insert(&mut self, line: &mut LineUse<'_>) {
        self.calls.add(1);
        line.ranks.iter_mut().for_each(|rank| *rank += u64::from(*rank > 0));
        line.ranks[line.way] = 1;
    }

    fn hit(&mut self, line: &mut LineUse<'_>) {
        self.insert(line);
    }
}

impl DramScheduler for Plain<3> {
    fn choose(&mut self, bank: &BankQueue<'_>) -> usize {
        self.calls.add(1);
        bank.requests.len() - 1
    }
}

impl ApproxUnit for Plain<4> {
    fn technique(&self) -> Technique {
        Technique::BranchHerding
    }

    fn steer(&mut self, _: &DivergentBranch) -> Option<bool> {
        self.calls.add(1);
        Some(true)
    }
}

fn machine(settings: &str) -> Config {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        policy::register_warp_scheduler::<Plain<0>>();
        policy::register_block_scheduler::<Plain<1>>();
        policy::register_replacement::<Plain<2>>();
        policy::register_dram_scheduler::<Plain<3>>();
        policy::register_approx_unit::<Plain<4>>();
    });
    config("gtx480", &Vec::from_iter(settings.split_whitespace()))
}

fn counters(case: &Case, settings: &str) -> Counters {
    case.simulate(&machine(settings), Options::default()).stats.counters
}

#[test]
fn no_exact_policy_changes_a_result_and_none_is_missed_while_an_sm_sleeps() {
    let small = "sm.count=3 sm.registers=262144 l1d.cache.sets=2 l1d.set_hash_bits=[] l2.cache.sets=1 dram.channels=1";
    let choices = [
        "sm.scheduler=Youngest block_scheduler=FirstSm l1d.cache.replacement=Mru dram.scheduler=Newest",
        "block_scheduler=Consecutive l1d.cache.replacement=Srrip l2.cache.replacement=Srrip l1d.prefetcher=NextLine",
        "l1d.bypass=Scattered policies.Scattered.lines=1 l2.cache.replacement=Mru",
        "l1d.enabled=false",
        "l2.enabled=false sm.sub_cores=2",
    ];
    for (seed, settings) in seeds(3_300_001, 10).zip(choices.iter().cycle()) {
        let (case, config, what) = (
            sized(seed, 7, 96),
            machine(&format!("{small} {settings}")),
            format!("seed {seed}, {settings}"),
        );
        let mut ticking = Options::default();
        ticking.tick_idle = true;
        let [expected, got] =
            [&machine(small), &config].map(|it| case.simulate(it, Options::default()));
        case.assert_same_buffers(&what, &got.buffers, &expected.buffers);
        assert_counters_add_up(&got.stats.counters, &config, &what);
        assert_ne!(got.stats.counters.cycles, expected.stats.counters.cycles, "{what}");
        assert_eq!(case.simulate(&config, ticking).stats, got.stats, "{what}");
    }
}

#[test]
fn a_result_has_the_counters_and_the_settings_of_the_policies_in_use() {
    let counters = counters(&Case::kernel(5, 32, ""), "block_scheduler=FirstSm sm.count=1");
    assert_eq!(
        (counters.of_policy("first_sm_calls"), counters.of_policy("mru_calls")),
        (Some(5), None)
    );
    let text = machine("block_scheduler=FirstSm").to_ron();
    assert!(text.contains("FirstSm: (") && !text.contains("Mru"), "{text}");
    let error = machine("").set("sm.scheduler=Yungest").unwrap_err().to_string();
    assert!(error.contains("Youngest"), "{error}");
    let error = machine("").set("policies.NextLine.lines=9").unwrap_err().to_string();
    assert!(
        error.contains("`policies.NextLine.lines`") && error.contains("from 1 to 8"),
        "{error}"
    );
}

#[test]
fn a_scheduler_that_never_chooses_is_named_and_does_not_hang() {
    for (settings, expected) in [
        (
            "sm.scheduler=Youngest policies.Youngest.refuses=true",
            "its warp scheduler does not choose it",
        ),
        (
            "block_scheduler=FirstSm policies.FirstSm.refuses=true",
            "the block scheduler FirstSm starts no block",
        ),
    ] {
        let mut gpu = Gpu::new(machine(&format!("sm.count=1 {settings}"))).unwrap();
        let Err(Error::Fault(fault)) = Case::kernel(1, 32, "").run_on(&mut gpu) else {
            panic!("{settings}")
        };
        assert!(fault.message.contains(expected), "{fault}");
    }
}

#[test]
fn a_registered_unit_approximates_at_the_safe_sites() {
    let body = "mov.u32 %r1, 1; setp.eq.u32 %p0, %r0, 0; @%p0 bra JOIN; mov.u32 %r1, 2; JOIN: st.global.u32 [%rd1], %r1;";
    let config = machine("approx.units=[AlwaysTaken]");
    let [got, exact] = [&config, &config.exact()]
        .map(|it| Case::kernel(1, 32, body).simulate(it, Options::default()));
    assert_eq!((&got.words()[..3], &exact.words()[..3]), (&[1, 1, 1][..], &[1, 2, 2][..]));
    assert_eq!(
        (
            got.stats.counters.herded_branch_lanes,
            got.stats.counters.of_policy("always_taken_calls")
        ),
        (31, Some(1))
    );
}

#[test]
fn a_cache_that_is_off_serves_nothing() {
    let twice = Case::kernel(
        1,
        32,
        "ld.global.u32 %r1, [%rd1]; add.u32 %r1, %r1, 1; ld.global.u32 %r1, [%rd1]; st.global.u32 [%rd1], %r1;",
    );
    let [on, no_l1d, neither] = ["", "l1d.enabled=false", "l1d.enabled=false l2.enabled=false"]
        .map(|it| counters(&twice, it));
    assert_eq!([&on, &no_l1d].map(|it| it.l1d_global_reads), [2, 0]);
    assert_eq!(
        (no_l1d.l2_read_sectors - on.l2_read_sectors, no_l1d.dram_read_sectors),
        (4, on.dram_read_sectors)
    );
    assert_eq!((neither.dram_read_sectors - on.dram_read_sectors, on.dram_write_bursts), (4, 0));
    assert!(
        neither.dram_write_bursts > 0
            && on.cycles < no_l1d.cycles
            && no_l1d.cycles < neither.cycles
    );
}

#[test]
fn a_prefetched_line_hits() {
    let next_line = Case::kernel(
        1,
        32,
        "ld.global.u32 %r1, [%rd1]; mad.wide.u32 %rd2, %r1, 4, %rd1; ld.global.u32 %r1, [%rd2+128];",
    );
    let [without, with] = ["", "l1d.prefetcher=NextLine"].map(|it| counters(&next_line, it));
    assert_eq!(
        [&without, &with].map(|it| (it.l1d_global_read_misses, it.l1d_prefetches)),
        [(2, 0), (1, 1)]
    );
}

#[test]
fn the_config_gives_each_instruction_its_class_and_each_sub_core_its_units() {
    let cycles = |body: &str, threads, settings| {
        Case::kernel(1, threads, body).simulate_warm(&machine(settings)).stats.counters.cycles
    };
    let class = r#"sm.pipelines={"slow":(units:1,collectors:2,latch:1)} sm.classes={"wide":(opcodes:["cvt.f64"],timing:(latency:31,interval:1,pipeline:"slow"))}"#;
    for (instruction, added) in [("cvt.f64.f32 %fd1, %f1;", 30), ("cvt.rn.f32.u32 %f1, %r1;", 0)] {
        let chain = instruction.repeat(10);
        let longer = chain.repeat(2);
        let step = |settings| (cycles(&longer, 32, settings) - cycles(&chain, 32, settings)) / 10;
        assert_eq!(step(class), step("") + added, "{instruction}");
    }
    // Two warps keep one special function unit busy, or one each.
    let sines = (1..9).map(|it| format!("sin.approx.f32 %f{it}, %f0;")).collect::<String>();
    let step = |settings| {
        (cycles(&sines.repeat(8), 64, settings) - cycles(&sines.repeat(4), 64, settings)) / 32
    };
    assert_eq!([step(""), step("sm.sub_cores=2")], [16, 8]);
}
