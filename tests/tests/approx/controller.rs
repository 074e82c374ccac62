use crate::{machine, timed};
use warpsim_sim::approx::{TargetOutcome, TerminationSample, TerminationStats};
use warpsim_sim::stats::Counters;
use warpsim_sim::{Gpu, Options};
use warpsim_tests::{Case, Random};

/// Each thread makes up to 63 rounds of a loop; most make few. In blocks from `even_from` up to
/// `even_until` all make 20, so that nothing diverges.
fn loops(blocks: u32, even_from: u32, even_until: u32) -> Case {
    let body = format!(
        "mov.u32 %r3, %ctaid.x;
        mad.lo.u32 %r2, %r3, 7, %r0;
        and.b32 %r2, %r2, 2047;
        mad.wide.u32 %rd2, %r2, 4, %rd0;
        ld.global.u8 %r2, [%rd2+8192];
        mul.lo.u32 %r2, %r2, %r2;
        shr.u32 %r2, %r2, 10;
        setp.ge.u32 %p1, %r3, {even_from};
        setp.lt.and.u32 %p1, %r3, {even_until}, %p1;
        selp.u32 %r2, 20, %r2, %p1;
        mov.u32 %r1, 0;
        TOP: add.u32 %r1, %r1, 1;
        add.u32 %r4, %r1, 1;
        setp.lt.u32 %p0, %r1, %r2;
        @%p0 bra TOP;
        st.global.u32 [%rd1], %r1;"
    );
    let mut case = Case::kernel(blocks, 64, &body);
    case.buffers[0] = Random::new(1).bytes(16 << 10);
    case
}

fn steered(case: &Case, settings: &str) -> (Counters, TerminationStats) {
    let mut config = machine("gtx480-termination", &format!("termination=({settings})"));
    config.set("sm.count=2").unwrap();
    let stats = timed(case, &config).stats;
    (stats.counters, stats.termination.unwrap())
}

fn mean(samples: &[TerminationSample], of: impl Fn(&TerminationSample) -> f64) -> f64 {
    samples.iter().map(of).sum::<f64>() / samples.len() as f64
}

#[test]
fn it_reaches_a_simd_efficiency_by_moving_first_p_and_then_k() {
    let case = loops(400, 0, 0);
    assert!(timed(&case, &machine("gtx480", "")).stats.counters.simd_efficiency() < 0.45);
    for (target, needs_k) in [(0.5, false), (0.6, false), (0.75, true)] {
        let (counters, stats) = steered(&case, &format!("target:SimdEfficiency({target})"));
        let got = counters.simd_efficiency();
        assert!((got / target - 1.0).abs() < 0.05, "{got} for {target}");
        assert_eq!((stats.achieved, stats.outcome), (got, Some(TargetOutcome::Met)));
        assert_eq!(mean(&stats.samples, |it| it.instructions) < 24.0, needs_k, "{stats:?}");
    }
}

#[test]
fn it_spends_a_budget_and_never_more() {
    for budget in [0.05, 0.1, 0.3] {
        let (counters, stats) = steered(&loops(400, 0, 0), &format!("target:Budget({budget})"));
        let got = counters.terminated_threads as f64 / (400.0 * 64.0);
        assert!((0.95 * budget..=budget).contains(&got), "{got} for {budget}");
        assert_eq!((stats.achieved, stats.outcome), (got, Some(TargetOutcome::Met)));
    }
}

#[test]
fn it_follows_a_change_of_phase() {
    let (_, stats) = steered(&loops(1200, 400, 550), "target:SimdEfficiency(0.75)");
    // Only the even phase has this efficiency.
    let start = stats.samples.iter().position(|it| it.simd_efficiency > 0.99).unwrap();
    let end = stats.samples.iter().rposition(|it| it.simd_efficiency > 0.99).unwrap();
    assert_eq!((stats.samples[end].probability, stats.samples[end].instructions), (0.0, 32.0));
    for phase in [&stats.samples[2..start - 1], &stats.samples[stats.samples.len() - 8..]] {
        assert!(mean(phase, |it| it.probability) > 0.9, "{stats:?}");
    }
    assert!((stats.achieved / 0.75 - 1.0).abs() < 0.05, "{stats:?}");
}

#[test]
fn it_says_when_a_target_is_out_of_reach_or_the_launch_too_short() {
    for target in ["SimdEfficiency(0.99)", "Budget(3.0)"] {
        let (_, stats) = steered(&loops(200, 0, 0), &format!("target:{target}"));
        assert_eq!(stats.outcome, Some(TargetOutcome::OutOfReach));
        let last = stats.samples.last().unwrap();
        assert_eq!((last.probability, last.instructions), (1.0, 0.0));
    }
    let (_, stats) = steered(&loops(200, 0, 0), "target:SimdEfficiency(0.75),epoch:1000000");
    assert_eq!(stats.outcome, Some(TargetOutcome::Unsettled));
}

#[test]
fn the_samples_are_bounded_and_add_up() {
    let (counters, stats) = steered(&loops(400, 0, 0), "target:Fixed,probability:0.25");
    assert!((32..=TerminationStats::MAX_SAMPLES).contains(&stats.samples.len()));
    assert!(stats.samples.is_sorted_by(|a, b| a.cycle < b.cycle && b.cycle < counters.cycles));
    assert!(stats.samples.iter().all(|it| (it.probability, it.instructions) == (0.25, 32.0)));
    let terminated: u64 = stats.samples.iter().map(|it| it.terminated_threads).sum();
    assert_eq!((terminated, stats.outcome), (counters.terminated_threads, None));
}

#[test]
fn it_goes_on_from_the_last_launch_of_the_kernel() {
    let config = machine("gtx480-termination", "termination.target=SimdEfficiency(0.99)");
    let (case, mut gpu) = (loops(60, 0, 0), Gpu::with_options(config, Options::default()).unwrap());
    let mut first_probability =
        || case.run_on(&mut gpu).unwrap().stats.termination.unwrap().samples[0].probability;
    assert_eq!([first_probability(), first_probability()], [0.5, 1.0]);
}
