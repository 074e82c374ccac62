//! Scoreboards and memory requests follow threads from one slot to another.

use crate::{MECHANISMS, QUARTERS, REGROUPING, additions, is_thin, pinned};
use warpsim_tests::{Case, Simulated};

/// The latency of what [`SLOW_WRITES`] do, and far more than all else in these kernels takes.
const SLOW: u32 = 1000;
/// Each writes `%r5`. The load takes long only in the warp where `%p1` holds.
const SLOW_WRITES: [&str; 2] = ["@%p1 ld.global.cg.u32 %r5, [%rd1];", "div.u32 %r5, %r0, 3;"];

/// The cycles that the thin threads of warp `slow_warp` take over three pieces of code: before the
/// branch, on their own side of it, and after it.
fn elapsed(preset: &str, slow_warp: usize, [before, inside, after]: [&str; 3]) -> Vec<u32> {
    let body = format!(
        "{QUARTERS}
        setp.eq.u32 %p1, %r1, {slow_warp};
        mov.u32 %r10, %clock;
        {before}
        @%p0 bra ELSE;
        {inside}
        bra JOIN;
        ELSE: {}
        JOIN: {after}
        mov.u32 %r11, %clock;
        sub.u32 %r11, %r11, %r10;
        st.global.u32 [%rd1], %r11;",
        additions("%r7", 4)
    );
    let config = pinned(preset, &["l2.latency=1000", "sm.timing.integer.div.latency=1000"]);
    let got = Case::kernel(1, 128, &body).simulate_warm(&config);
    let counters = &got.stats.counters;
    assert!(counters.regroup_warps > 0 || !REGROUPING.contains(&preset), "{preset}");
    let words = got.words();
    let threads = (0..128).filter(|&thread| is_thin(thread) && thread / 32 == slow_warp);
    threads.map(|thread| words[thread]).collect()
}

/// `arrange` places a slow write and a read. That read waits if, and only if, it is of the result.
fn assert_only_the_reader_waits(arrange: for<'a> fn(&'a str, &'a str) -> [&'a str; 3]) {
    for preset in MECHANISMS {
        for (write, warp) in SLOW_WRITES.iter().flat_map(|write| (0..4).map(move |w| (write, w))) {
            let dependent = elapsed(preset, warp, arrange(write, "add.u32 %r8, %r5, 1;"));
            let independent = elapsed(preset, warp, arrange(write, "add.u32 %r8, %r6, 1;"));
            let what = format!("{preset}, warp {warp}, {write} {dependent:?} {independent:?}");
            assert!(dependent.iter().all(|cycles| (SLOW..SLOW * 3 / 2).contains(cycles)), "{what}");
            assert!(independent.iter().all(|&cycles| cycles < SLOW / 2), "{what}");
        }
    }
}

#[test]
fn a_write_before_the_branch_holds_up_its_reader_in_the_path() {
    assert_only_the_reader_waits(|write, read| [write, read, ""]);
}

#[test]
fn a_write_in_the_path_holds_up_its_reader_after_reconvergence() {
    assert_only_the_reader_waits(|write, read| ["", write, read]);
}

#[test]
fn a_write_before_the_branch_holds_up_its_reader_after_reconvergence() {
    assert_only_the_reader_waits(|write, read| [write, "add.u32 %r9, %r9, 1;", read]);
}

#[test]
fn a_write_in_the_path_holds_up_a_fence_after_reconvergence() {
    for (preset, write) in
        MECHANISMS.iter().flat_map(|preset| SLOW_WRITES.map(|write| (preset, write)))
    {
        let cycles = elapsed(preset, 1, ["", write, "membar.gl;"]);
        assert!(cycles.iter().all(|&cycles| cycles >= SLOW), "{preset}, {write} {cycles:?}");
    }
}

/// Runs `access` in the thin threads. Returns its issues and its requests or passes.
fn traffic(preset: &str, settings: &[&str], setup: &str, access: &str) -> ([u64; 2], Simulated) {
    let tail = additions("%r7", 10);
    let body = format!("{QUARTERS}\n{setup}\n@%p0 bra JOIN;\n{access} // this\nJOIN:\n{tail}");
    let case = Case::kernel_after(".shared .align 4 .u32 words[128];", 1, 128, &body);
    let got = case.simulate_warm(&pinned(preset, settings));
    let line = got.line(case.line("// this"));
    ([line.issues, line.memory_requests], got)
}

#[test]
fn coalescing_follows_the_threads() {
    let load = "ld.global.u32 %r5, [%rd2];";
    let by_thread = "mov.u64 %rd2, %rd1;";
    let by_lane = "mad.wide.u32 %rd2, %r2, 4, %rd0;";
    assert_eq!(traffic("gtx480", &[], by_lane, load).0, [4, 4]);
    for preset in REGROUPING {
        // Each home warp has a line of its own, or all have a quarter of the same.
        assert_eq!(traffic(preset, &[], by_thread, load).0, [1, 4], "{preset}");
        assert_eq!(traffic(preset, &[], by_lane, load).0, [1, 1], "{preset}");
    }
}

#[test]
fn bank_conflicts_follow_the_threads() {
    let load = "ld.shared.u32 %r5, [%r4];";
    let word = |index| format!("mov.u32 %r4, words; {index} mad.lo.u32 %r4, %r6, 4, %r4;");
    // Word 32 w + lane mod 8: the four warps use the same 8 banks. Word `tid`: 8 banks each.
    let (same_banks, apart) = (word("and.b32 %r6, %r0, 0x67;"), word("mov.u32 %r6, %r0;"));
    let passes = |preset, setup| {
        let (traffic, got) = traffic(preset, &[], setup, load);
        (traffic, got.stats.counters.shared_bank_conflicts)
    };
    assert_eq!(passes("gtx480", &same_banks), ([4, 4], 0));
    for preset in REGROUPING {
        assert_eq!(passes(preset, &same_banks), ([1, 4], 3), "{preset}");
        assert_eq!(passes(preset, &apart), ([1, 1], 0), "{preset}");
    }
}

#[test]
fn local_addresses_follow_the_threads() {
    // A word of local memory is a line for each home warp. The warps fetch these before the branch.
    let setup = ".local .u32 own; ld.local.u32 %r6, [own]; add.u32 %r6, %r6, 1; bar.sync 0;";
    for preset in REGROUPING {
        for permutation in ["Identity", "OddEven"] {
            let setting = format!("divergence.lane_permutation={permutation}");
            let (traffic, got) = traffic(preset, &[&setting], setup, "ld.local.u32 %r5, [own];");
            assert_eq!(traffic, [1, 4], "{preset}");
            assert_eq!(got.stats.counters.l1d_local_read_misses, 4, "{preset}");
        }
    }
}
