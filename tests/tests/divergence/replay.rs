//! A trace that was recorded under one mechanism gives, under any other, the statistics of a live run.

use crate::generated::{settings, size};
use crate::progress::spin_locks;
use crate::{MECHANISMS, pinned};
use tempfile::NamedTempFile;
use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{Config, Gpu, Options};
use warpsim_tests::generator::{sized, synchronising};
use warpsim_tests::{Case, config, seeds};
use warpsim_traces::{Recorder, Trace};

fn recording_gpu(config: Config, functional: bool) -> (Gpu, Recorder, NamedTempFile) {
    let (mut options, file) = (Options::default(), NamedTempFile::new().unwrap());
    options.functional = functional;
    let mut gpu = Gpu::with_options(config, options).unwrap();
    let recorder = Recorder::attach(&mut gpu, file.reopen().unwrap()).unwrap();
    (gpu, recorder, file)
}

fn record(case: &Case, config: Config, functional: bool) -> (NamedTempFile, LaunchStats) {
    let (mut gpu, recorder, file) = recording_gpu(config, functional);
    let stats = case.run_on(&mut gpu).unwrap().stats;
    recorder.finish().unwrap();
    (file, stats)
}

fn replay(file: &NamedTempFile, config: &Config) -> Vec<LaunchStats> {
    let (mut gpu, mut launches) = (Gpu::new(config.clone()).unwrap(), Vec::new());
    Trace::open(file).unwrap().replay(&mut gpu, &mut |it| launches.push(it)).unwrap();
    launches
}

fn presets() -> impl Iterator<Item = &'static str> + Clone {
    MECHANISMS.into_iter().chain(["gtx480"])
}

/// Each machine replays what a functional run recorded, and what the machine before it did.
fn assert_replays_as_it_runs(case: &Case, machines: impl Iterator<Item = Config>, what: &str) {
    let roomy = config("gtx480", &["sm.registers=262144"]);
    let (functional, mut before) = (record(case, roomy, true).0, None);
    for machine in machines {
        let (file, live) = record(case, machine.clone(), false);
        let mechanism = machine.divergence.mechanism;
        for file in [&functional].into_iter().chain(&before) {
            assert!(replay(file, &machine) == [live.clone()], "{what} under {mechanism:?}");
        }
        before = Some(file);
    }
}

#[test]
fn collectives_in_divergent_code_replay_under_every_mechanism() {
    let cases = seeds(0, 60).map(|seed| (seed, synchronising(seed, [52, 70][seed as usize % 2])));
    // How often a thread polls depends on the machine.
    let polls = |case: &Case| case.ptx.contains("atom") || case.ptx.contains("bfind");
    for (seed, case) in cases.filter(|(_, case)| !polls(case)) {
        let machines = presets().map(|preset| config(preset, &settings(seed)));
        assert_replays_as_it_runs(&case, machines, &format!("seed {seed}"));
    }
}

#[test]
fn generated_programs_replay_under_every_mechanism() {
    for seed in seeds(1, 7) {
        let (blocks, threads) = size(seed);
        let machines = presets().cycle().skip(seed as usize % 6).take(6);
        let machines = machines.map(|preset| config(preset, &settings(seed)));
        assert_replays_as_it_runs(&sized(seed, blocks, threads), machines, &format!("seed {seed}"));
    }
}

#[test]
fn threads_can_be_many_pages_apart() {
    let side = |label: &str, access: &str| {
        format!(
            "{label}: mad.lo.u32 %r2, %r2, 1664525, %r0;
            and.b32 %r3, %r2, 0x3ffc;
            cvt.u64.u32 %rd2, %r3;
            add.u64 %rd2, %rd2, %rd0;
            {access}
            sub.s32 %r1, %r1, 1;
            setp.gt.s32 %p1, %r1, 0;
            @%p1 bra {label};"
        )
    };
    let body = format!(
        "rem.u32 %r1, %r0, 5; mad.lo.u32 %r1, %r1, 60, 40;
        rem.u32 %r4, %r0, 3; setp.eq.u32 %p0, %r4, 0;
        @%p0 bra STORES; {} bra END; {} END:",
        side("LOADS", "ld.global.u32 %r5, [%rd2];"),
        side("STORES", "st.global.u32 [%rd2], %r0;"),
    );
    let case = Case::kernel(2, 70, &body);
    let (file, _) = record(&case, config("gtx480", &[]), true);
    assert!(file.as_file().metadata().unwrap().len() > 6 * 4 * 2048, "each warp has several pages");
    assert_replays_as_it_runs(&case, presets().map(|it| pinned(it, &["sm.count=1"])), "loops");
}

#[test]
fn a_constant_is_a_broadcast_for_whichever_lanes_agree_on_it() {
    let body = "and.b32 %r1, %r0, 1; setp.eq.u32 %p0, %r1, 0;
        mov.u64 %rd2, first; mov.u64 %rd3, second; selp.u64 %rd2, %rd2, %rd3, %p0;
        cvta.const.u64 %rd3, %rd2; mov.u32 %r2, 8;
        AGAIN: @%p0 bra JOIN; add.u32 %r5, %r5, 1;
        JOIN: ld.const.u32 %r3, [%rd2]; ld.u32 %r4, [%rd3];
        sub.s32 %r2, %r2, 1; setp.gt.s32 %p1, %r2, 0; @%p1 bra AGAIN;";
    let case = Case::kernel_after(".const .u32 first; .const .u32 second;", 1, 32, body);
    assert_replays_as_it_runs(&case, presets().map(|it| config(it, &[])), "constants");
}

#[test]
fn paths_that_wait_for_each_other_wait_again() {
    let side = "shfl.sync.bfly.b32 %r2, %r0, 1, 31, -1; barrier.sync 1, 64; st.u32 [%rd1], %r2;";
    let body = format!(
        "and.b32 %r1, %r0, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra EVEN; {side} bra END; EVEN: {side} END:"
    );
    let machines = presets().map(|it| config(it, &[]));
    assert_replays_as_it_runs(&Case::kernel(2, 64, &body), machines, "rendezvous");
}

#[test]
fn named_barriers_keep_their_operands() {
    let body = "shr.u32 %r1, %r0, 6; add.u32 %r1, %r1, 9; and.b32 %r2, %r0, 32; setp.eq.u32 %p0, %r2, 0;
        @%p0 bra PRODUCER; bar.sync %r1, 64; bra END;
        PRODUCER: ld.global.u32 %r3, [%rd1]; div.u32 %r3, %r3, %r1; mov.u32 %r4, %r3; bar.arrive %r1, 64;
        END: bar.red.popc.u32 %r5, 0, %p0;";
    let machines = presets().map(|it| config(it, &[]));
    assert_replays_as_it_runs(&Case::kernel(2, 128, body), machines, "barriers");
}

#[test]
fn threads_spin_as_often_as_they_did_even_where_a_live_run_would_hang() {
    for (name, case) in spin_locks().into_iter().take(2) {
        let (file, live) = record(&case, pinned("gtx480-its", &[]), false);
        for preset in presets() {
            let replayed = &replay(&file, &pinned(preset, &[]))[0].counters;
            assert_eq!(replayed.thread_instructions, live.counters.thread_instructions, "{name}");
        }
    }
}

#[test]
fn a_trace_keeps_the_launches_that_finished_and_their_modules() {
    let machine = config("gtx480", &[]);
    let (mut gpu, recorder, file) = recording_gpu(machine.clone(), true);
    let long = "mov.u32 %r1, 40000; L: sub.u32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra L;";
    let (first, last) = (Case::kernel(3, 40, ""), Case::kernel(1, 32, "add.u32 %r1, %r0, 1;"));
    let first = first.run_on(&mut gpu).unwrap().stats;
    assert!(Case::kernel(2, 32, &format!("{long} trap;")).run_on(&mut gpu).is_err());
    let last = last.run_on(&mut gpu).unwrap().stats;
    recorder.finish().unwrap();
    let issues = |launch: &LaunchStats| launch.counters.warp_instructions;
    assert!(replay(&file, &machine).iter().map(issues).eq([first, last].iter().map(issues)));
}
