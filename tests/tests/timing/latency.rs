//! What one more instruction costs a lone warp.

use warpsim_tests::{Case, config};

const SHARED: &str = ".shared .align 4 .u32 words[1024];";

/// The cycles that each further `step` adds to a kernel. `step` is given its number.
fn cycles_each(settings: &[&str], setup: &str, step: impl Fn(usize) -> String) -> f64 {
    let cycles = |steps| {
        let steps: Vec<_> = (0..steps).map(&step).collect();
        let case = Case::kernel_after(SHARED, 1, 32, &format!("{setup}\n{}", steps.join("\n")));
        case.simulate_warm(&config("gtx480", settings)).stats.counters.cycles
    };
    (cycles(48) - cycles(24)) as f64 / 24.0
}

fn chain(settings: &[&str], setup: &str, instruction: &str) -> f64 {
    cycles_each(settings, setup, |_| instruction.to_owned())
}

#[test]
fn a_dependent_instruction_issues_six_cycles_after_the_latency() {
    // Issue, collector, register read, latch; then the unit; then the result latch and the write.
    let arithmetic = [
        ("s32", "%r", [("add", 4), ("max", 13), ("mul.lo", 4), ("mad.lo", 5), ("div", 145)]),
        ("f32", "%f", [("add", 4), ("max", 13), ("mul", 4), ("fma.rn", 5), ("div.rn", 39)]),
        ("f64", "%fd", [("add", 8), ("max", 19), ("mul", 8), ("fma.rn", 8), ("div.rn", 330)]),
    ];
    let arithmetic = arithmetic.iter().flat_map(|(ty, r, ops)| {
        ops.map(|(op, latency)| {
            let third =
                if op == "mad.lo" || op == "fma.rn" { format!(", {r}3") } else { "".into() };
            (format!("{op}.{ty} {r}1, {r}1, {r}2{third};"), latency)
        })
    });
    let others = [
        ("sin.approx.f32 %f1, %f1;", 8),
        ("sqrt.rn.f32 %f1, %f1;", 8),
        ("shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1;", 32),
        ("xor.b32 %r1, %r1, 5;", 1),
        ("cvt.rni.f32.f32 %f1, %f1;", 1),
    ];
    for (instruction, latency) in arithmetic.chain(others.map(|(text, n)| (text.to_owned(), n))) {
        assert_eq!(chain(&[], "", &instruction), f64::from(latency + 6), "{instruction}");
    }
}

#[test]
fn sources_in_one_register_bank_take_a_cycle_each() {
    // Registers 1, 17 and 33 share one of the 16 banks.
    assert_eq!(chain(&[], "", "mad.lo.s32 %r1, %r1, %r17, %r3;"), 11.0 + 1.0);
    assert_eq!(chain(&[], "", "mad.lo.s32 %r1, %r1, %r17, %r33;"), 11.0 + 2.0);
    assert_eq!(chain(&[], "", "mad.lo.s32 %r1, %r1, %r1, %r1;"), 11.0);
}

#[test]
fn independent_instructions_follow_at_the_interval_of_the_sfu() {
    let sine = |step| format!("sin.approx.f32 %f{}, %f0;", 1 + step % 12);
    assert_eq!(cycles_each(&[], "", sine), 8.0);
    assert_eq!(cycles_each(&["sm.sfu.units=2"], "", sine), 4.0);
    let division = |step| format!("div.rn.f64 %fd{}, %fd0, %fd0;", 1 + step % 12);
    assert_eq!(cycles_each(&[], "", division), 130.0);
}

#[test]
fn a_lone_warp_issues_what_it_fetches() {
    // The fetch follows the issue of the last in the buffer, and decoding takes the next cycle.
    let independent = |step| format!("mov.u32 %r{}, 1;", 1 + step);
    assert_eq!(cycles_each(&[], "", independent), 3.0 / 2.0);
    assert_eq!(cycles_each(&["sm.fetch_width=4"], "", independent), 5.0 / 4.0);
}

#[test]
fn a_shared_load_takes_its_latency_and_a_cycle_for_each_conflict() {
    // Each lane chases a pointer to itself. It reaches the banks in cycle 5, and its result is
    // written a cycle after the latency.
    for (stride, passes) in [(0, 1), (1, 1), (2, 2), (32, 32)] {
        let setup = format!(
            "mov.u32 %r1, words; mad.lo.u32 %r1, %r0, {}, %r1; st.shared.u32 [%r1], %r1;",
            4 * stride
        );
        let cycles = chain(&[], &setup, "ld.shared.u32 %r1, [%r1];");
        assert_eq!(cycles, f64::from(5 + (passes - 1) + 26 + 1), "stride {stride}");
    }
}

#[test]
fn a_hit_in_l1_takes_its_queue_and_a_cycle_for_each_further_line() {
    // The first request leaves the unit in cycle 5, and a hit frees its register at once.
    for (stride, lines) in [(0, 1), (16, 4)] {
        let setup = format!("mad.wide.u32 %rd2, %r0, {stride}, %rd0; st.global.u64 [%rd2], %rd2;");
        for (setting, latency) in [("l1d.latency=35", 35), ("l1d.latency=20", 20)] {
            let cycles = chain(&[setting], &setup, "ld.global.u64 %rd2, [%rd2];");
            assert_eq!(cycles, f64::from(5 + latency + (lines - 1)), "stride {stride}");
        }
    }
}

#[test]
fn a_fence_waits_for_pending_writes_and_empties_l1() {
    let fenced = |step| format!("div.s32 %r{}, %r0, 3; membar.gl;", 1 + step);
    assert_eq!(cycles_each(&[], "", fenced), 145.0 + 6.0);

    let misses = |between| {
        let load = "ld.global.u32 %r1, [%rd1];";
        let case = Case::kernel(1, 32, &format!("{load} {between} {load}"));
        case.simulate_warm(&config("gtx480", &[])).stats.counters.l1d_global_read_misses
    };
    assert_eq!([misses(""), misses("membar.gl;")], [1, 2]);
}
