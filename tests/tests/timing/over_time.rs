//! The series and the timeline agree with the counters, and change nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpsim_sim::stats::timeline::{Activity, Selection, Span, Timeline};
use warpsim_sim::stats::{LaunchStats, Stall};
use warpsim_sim::{Config, Gpu, Options};
use warpsim_tests::generator::{generate, sized};
use warpsim_tests::{Case, config, seeds};

/// Launches the case twice.
fn run(case: &Case, config: &Config, change: impl FnOnce(&mut Options)) -> (Gpu, [LaunchStats; 2]) {
    let mut options = Options::default();
    change(&mut options);
    let mut gpu = Gpu::with_options(config.clone(), options).unwrap();
    let stats = [(); 2].map(|()| case.run_on(&mut gpu).unwrap().stats);
    (gpu, stats)
}

fn watch(case: &Case, config: &Config, selection: Selection) -> (Timeline, [LaunchStats; 2]) {
    let (gpu, stats) = run(case, config, |options| options.timeline = Some(selection));
    (gpu.timeline().unwrap().clone(), stats)
}

fn cycles_of(spans: &[Span], line: u32, activity: Activity) -> u64 {
    let spans = spans.iter().filter(|span| (span.line, span.activity) == (line, activity));
    spans.map(|span| span.end - span.start).sum()
}

#[test]
fn the_series_adds_up_to_the_counters_with_and_without_idle_ticks() {
    let config = config("gtx480", &["sm.count=3"]);
    for seed in seeds(9_000_000, 4) {
        let case = generate(seed);
        let (gpu, stats) = run(&case, &config, |_| {});
        let (series, mut total) = (gpu.series().unwrap(), stats[0].counters.clone());
        total += &stats[1].counters;
        assert_eq!(series.thread_instructions.iter().sum::<u64>(), total.thread_instructions);
        let bursts = total.dram_read_bursts + total.dram_write_bursts;
        assert_eq!(series.dram_bursts.iter().sum::<u64>(), bursts);
        assert!(series.cycles >= total.cycles);
        assert_eq!(run(&case, &config, |it| it.tick_idle = true).0.series(), Some(series));
    }
}

#[test]
fn no_interval_has_more_instructions_than_the_machine_can_issue() {
    // Long runs of arithmetic are computed at once, long after most of them have issued.
    let body = "add.u32 %r1, %r0, 1; add.u32 %r2, %r0, 2; add.u32 %r3, %r0, 3;\n".repeat(60);
    let case = Case::kernel(1, 1024, &format!("{body} st.u32 [%rd1], %r1;"));
    let (gpu, _) = run(&case, &config("gtx480", &["sm.count=1"]), |_| {});
    let series = gpu.series().unwrap();
    let (busiest, peak) = (*series.thread_instructions.iter().max().unwrap(), 64 * series.interval);
    assert!((peak / 2..=peak).contains(&busiest), "{busiest} of {peak}");
}

#[test]
fn a_launch_that_is_stopped_has_its_counts_so_far() {
    let config = config("gtx480", &["sm.count=3"]);
    for seed in seeds(9_200_000, 6) {
        let case = sized(seed, 20, 64);
        let whole = case.simulate(&config, Options::default()).stats.counters;
        let mut options = Options::default();
        options.max_cycles = Some(whole.cycles * 3 / 4);
        let mut gpu = Gpu::with_options(config.clone(), options).unwrap();
        assert!(case.run_on(&mut gpu).is_err());
        let part = gpu.take_stopped_launch().unwrap().counters;
        assert_eq!(part.cycles, whole.cycles * 3 / 4);
        assert!((1..whole.warp_instructions).contains(&part.warp_instructions));
        assert!(part.blocks < whole.blocks);
        let series = gpu.series().unwrap().thread_instructions;
        assert_eq!(series.iter().sum::<u64>(), part.thread_instructions);
    }
}

#[test]
fn an_interrupt_says_where_the_warps_are() {
    let case = Case::kernel(1, 32, "AGAIN: add.u32 %r1, %r1, 1; st.u32 [%rd1], %r1; bra AGAIN;");
    for functional in [false, true] {
        let mut options = Options::default();
        (options.functional, options.interrupt) = (functional, Some(Arc::new(true.into())));
        let mut gpu = Gpu::with_options(config("gtx480", &[]), options).unwrap();
        let message = case.run_on(&mut gpu).err().unwrap().to_string();
        assert!(message.starts_with("kernel `kernel` was interrupted"), "{message}");
        assert!(message.contains("warp 0 (lanes 0-31) runs"), "{message}");
    }
}

/// The counters charge each lost slot to the right warp where there is only one.
#[test]
fn the_waits_of_a_lone_warp_are_the_stalls_of_its_lines() {
    for seed in seeds(9_100_000, 6) {
        let (timeline, stats) =
            watch(&sized(seed, 1, 32), &config("gtx480", &[]), Selection::default());
        assert_eq!(timeline.launches.len(), 2);
        for (launch, stats) in timeline.launches.iter().zip(&stats) {
            for line in &stats.lines {
                for &cause in Stall::ALL {
                    let waited = cycles_of(&launch.spans, line.line, Activity::Wait(cause));
                    assert_eq!(waited, line.lost_slots(cause), "seed {seed}, {cause:?} {line:?}");
                }
            }
        }
    }
}

#[test]
fn a_timeline_has_every_issue_once_under_every_mechanism() {
    let presets = ["gtx480", "gtx480-pwr", "gtx480-dwf", "gtx480-tbc", "gtx480-dual-path"];
    for (seed, preset) in seeds(9_200_000, 5).zip(presets) {
        let (case, config) = (sized(seed, 3, 96), config(preset, &["sm.count=2"]));
        let (timeline, stats) = watch(&case, &config, Selection::default());
        assert_eq!(stats, run(&case, &config, |_| {}).1, "watching changed the run");
        let (ticked, _) = run(&case, &config, |options| {
            (options.timeline, options.tick_idle) = (Some(Selection::default()), true);
        });
        assert!(ticked.timeline() == Some(&timeline), "seed {seed}: idle ticks changed it");

        let spans = &timeline.launches[1].spans;
        for line in &stats[1].lines {
            assert_eq!(cycles_of(spans, line.line, Activity::Issue), line.issues, "seed {seed}");
        }
        let issues = spans.iter().filter(|span| span.activity == Activity::Issue);
        let lanes: u64 = issues.map(|span| u64::from(span.lanes.count_ones())).sum();
        assert_eq!(lanes, stats[1].counters.lane_instructions, "seed {seed}");
        let mut ends = BTreeMap::new();
        for span in spans {
            let end = ends.insert((span.block, span.slot), span.end).unwrap_or(span.start);
            assert!(end == span.start || end < span.start && preset != "gtx480", "{span:?}");
        }
    }
}

#[test]
fn a_selection_shows_that_part_of_the_whole() {
    let (case, config) = (sized(9_300_000, 4, 96), config("gtx480", &["sm.count=2"]));
    let (whole, stats) = watch(&case, &config, Selection::default());
    let (first, last) = (stats[0].counters.cycles / 3, stats[0].counters.cycles / 2);
    let mut selection = Selection::default();
    (selection.sms, selection.blocks, selection.warps) = (vec![1..=1], vec![0..=1], vec![1..=2]);
    selection.cycles = first..=last;

    let mut expected = whole.launches[0].spans.clone();
    expected.retain_mut(|span| {
        (span.start, span.end) = (span.start.max(first), span.end.min(last + 1));
        span.sm == 1 && span.block <= 1 && span.slot >= 1 && span.start < span.end
    });
    expected.sort_by_key(|span| (span.start, span.slot));
    let (part, _) = watch(&case, &config, selection);
    assert!(!expected.is_empty() && part.launches.len() == 1);
    assert_eq!(part.launches[0].spans, expected);
}

/// A shared load books the write-back of one cycle, and no later one, however long its SM then sleeps.
#[test]
fn a_line_that_returns_after_a_long_sleep_finds_the_write_back_free() {
    let config = config("gtx480", &["sm.count=1", "shared_memory.latency=1", "l2.latency=400"]);
    let shared: String = (3..11).map(|to| format!("ld.shared.u32 %r{to}, [word];\n")).collect();
    for delay in 0..80 {
        let wait = "mov.u32 %r2, %r2;\n".repeat(delay);
        let body = format!("ld.global.u32 %r1, [%rd1];\n{wait}{shared}add.u32 %r1, %r1, 1;");
        let case = Case::kernel_after(".shared .u32 word;", 1, 1, &body);
        let [asleep, ticked] = [false, true]
            .map(|tick| run(&case, &config, |it| it.tick_idle = tick).1.map(|it| it.counters));
        assert_eq!(asleep, ticked, "{delay}");
    }
}
