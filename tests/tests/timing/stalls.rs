//! Each lost issue slot is charged to its cause, at the line that could not issue.

use warpsim_sim::stats::{LineStats, Stall};
use warpsim_tests::{Case, config};

/// The profile of the line that is marked `// this`, on one SM with warm caches.
fn profile(threads: u32, body: &str) -> LineStats {
    // The prologue's results have arrived by the time that the body starts.
    let body = format!("mov.u64 %rd2, %rd1;\n{body}");
    let case = Case::kernel_after(".shared .u32 word;", 1, threads, &body);
    let got = case.simulate_warm(&config("gtx480", &[]));
    got.line(case.line("// this")).clone()
}

/// The causes that the line was charged with, and how often.
fn charges(line: &LineStats) -> Vec<(Stall, u64)> {
    let all = Stall::ALL.iter().map(|&cause| (cause, line.lost_slots(cause)));
    all.filter(|&(_, slots)| slots > 0).collect()
}

#[test]
fn waiting_for_arithmetic_is_a_data_hazard() {
    // It issues 145 + 6 cycles after the division, with which it was fetched.
    let line = profile(32, "div.s32 %r1, %r0, 3;\nadd.s32 %r2, %r1, 1; // this");
    assert_eq!(charges(&line), [(Stall::DataHazard, 150)]);
}

#[test]
fn waiting_for_a_load_an_atomic_or_a_fence_is_memory() {
    // Without a register to read, the load takes a cycle less than its usual 32.
    let line = profile(32, "ld.shared.u32 %r1, [word];\nadd.s32 %r2, %r1, 1; // this");
    assert_eq!(charges(&line), [(Stall::Memory, 30)]);
    for wait in ["atom.global.add.u32 %r1, [%rd1], 1;", "div.s32 %r1, %r0, 3; membar.gl;"] {
        let line = profile(32, &format!("{wait}\nmov.u32 %r2, 1; // this"));
        assert!(matches!(charges(&line)[..], [(Stall::Memory, 140..)]), "{wait} {line:?}");
    }
}

#[test]
fn waiting_for_another_warp_is_a_barrier() {
    // Warp 1 comes a division later. Warp 0 has issued the barrier, and waits at the next line.
    let body = "setp.lt.u32 %p0, %r0, 32;
        @%p0 bra MEET;
        div.s32 %r1, %r0, 3;
        add.s32 %r1, %r1, 1;
        MEET: bar.sync 0;
        mov.u32 %r2, 1; // this";
    let slots = profile(64, body).lost_slots(Stall::Barrier);
    assert!(slots.abs_diff(151) <= 5, "{slots}");
}

#[test]
fn waiting_for_room_in_a_pipeline_is_a_busy_unit() {
    // The unit, 2 latches and 8 collectors hold 11. Later ones enter as the unit takes the next.
    let divisions: String = (1..14).map(|n| format!("div.rn.f64 %fd{n}, %fd0, %fd0;\n")).collect();
    let line = profile(32, &format!("{divisions}div.rn.f64 %fd14, %fd0, %fd0; // this"));
    assert_eq!(charges(&line), [(Stall::UnitBusy, 130 - 1)]);
}

#[test]
fn waiting_for_the_target_of_a_branch_is_fetch() {
    // The scheduler drops the buffer in the cycle after the branch, and the fetch in that cycle is
    // decoded in the next.
    let line = profile(32, "bra TARGET;\nmov.u32 %r1, 1;\nTARGET: mov.u32 %r2, 1; // this");
    assert_eq!(charges(&line), [(Stall::Fetch, 2)]);
}

#[test]
fn a_scheduler_without_a_warp_is_idle() {
    let counters = |count: &str| {
        Case::kernel(1, 32, "").simulate_warm(&config("gtx480", &[count])).stats.counters
    };
    let (two, four) = (counters("sm.schedulers=2"), counters("sm.schedulers=4"));
    assert_eq!(four.cycles, two.cycles);
    assert_eq!(four.slots_idle - two.slots_idle, 2 * two.cycles);
}
