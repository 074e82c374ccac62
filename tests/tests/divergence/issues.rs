//! Small kernels whose issues can be counted on paper. Each is one block of four warps.

use crate::{QUARTERS, REGROUPING, additions, is_thin, pinned};
use warpsim_sim::Gpu;
use warpsim_sim::stats::Counters;
use warpsim_tests::{Case, PROLOGUE};

/// Instructions up to and including the branch: four choose the lanes.
const HEAD: u64 = PROLOGUE + 4 + 1;
const PATH: u64 = 20;
/// Instructions from the reconvergence point on.
const TAIL: u64 = 12;
/// The issues of the four warps outside the path.
const OUTSIDE: u64 = 4 * (HEAD + TAIL);

/// `choice` sets `%p0` in the lanes that jump over `path`.
fn skipping(choice: &str, path: &str) -> Case {
    let tail = additions("%r5", TAIL - 2);
    let body = format!("{choice}\n@%p0 bra JOIN;\n{path}\nJOIN:\n{tail}st.global.u32 [%rd1], %r5;");
    Case::kernel(1, 128, &body)
}

fn thin_path() -> Case {
    skipping(QUARTERS, &additions("%r5", PATH))
}

/// The path is taken by the same lanes of each warp: those whose number lacks `bit`.
fn same_lanes(bit: u32) -> Case {
    let padding = additions("%r6", 2);
    let choice = format!("{padding}and.b32 %r1, %r0, {bit};\nsetp.ne.u32 %p0, %r1, 0;");
    skipping(&choice, &additions("%r5", PATH))
}

fn run(case: &Case, preset: &str, overrides: &[&str]) -> Counters {
    case.simulate_warm(&pinned(preset, overrides)).stats.counters
}

#[test]
fn a_thin_path_in_each_warp() {
    let expected = [
        // Each warp runs the path for its own 8 threads.
        ("gtx480", OUTSIDE + 4 * PATH),
        ("gtx480-dual-path", OUTSIDE + 4 * PATH),
        ("gtx480-its", OUTSIDE + 4 * PATH),
        // One warp runs it for all 32, which then go home.
        ("gtx480-pwr", OUTSIDE + PATH),
        ("gtx480-tbc", OUTSIDE + PATH),
        // The 96 others run the tail as three warps, and the thin threads have a tail of their own.
        ("gtx480-dwf", OUTSIDE + PATH),
    ];
    let words: Vec<_> =
        (0..128).map(|thread| (TAIL - 2 + PATH * u64::from(is_thin(thread))) as u32).collect();
    for (preset, issues) in expected {
        let got = thin_path().simulate_warm(&pinned(preset, &[]));
        assert_eq!(got.stats.counters.warp_instructions, issues, "{preset}");
        assert_eq!(got.words()[..128], words, "{preset}");
    }
}

/// Thin threads run `PATH` instructions and a jump, and the others `PATH` of their own.
fn two_sides() -> Case {
    let (thin, wide) = (additions("%r5", PATH), additions("%r6", PATH));
    let body = format!("{QUARTERS}\n@%p0 bra ELSE;\n{thin}bra JOIN;\nELSE:\n{wide}JOIN:");
    Case::kernel(1, 128, &body)
}

#[test]
fn pwr_packs_only_the_thin_side_and_tbc_both() {
    // Outside the branch there is only the head and `ret`.
    let issues = |thin: u64, wide: u64| 4 * (HEAD + 1) + thin * (PATH + 1) + wide * PATH;
    let got = |preset, overrides| run(&two_sides(), preset, overrides).warp_instructions;
    assert_eq!(got("gtx480", &[]), issues(4, 4));
    assert_eq!(got("gtx480-pwr", &[]), issues(1, 4));
    // Each lane has three of the 96 other threads.
    assert_eq!(got("gtx480-tbc", &[]), issues(1, 3));
    assert_eq!(got("gtx480-pwr", &["divergence.pwr.threshold=24"]), issues(1, 3));
}

#[test]
fn dual_path_issues_as_much_but_overlaps_the_sides() {
    let [baseline, dual] =
        ["gtx480", "gtx480-dual-path"].map(|preset| run(&two_sides(), preset, &[]));
    assert_eq!((dual.warp_instructions, dual.dual_paths), (baseline.warp_instructions, 4));
    // A side is a chain of additions, 10 cycles apart. One of the two chains is hidden.
    let saved = baseline.cycles - dual.cycles;
    assert!(saved.abs_diff(10 * (PATH - 1)) <= 20, "{saved} cycles");
}

#[test]
fn a_loop_is_run_once_for_all_that_stay_in_it() {
    // Thin threads go round 6 times and the others once. A round is 3 instructions.
    let body = format!(
        "{QUARTERS}
        selp.u32 %r4, 1, 6, %p0;
        ROUND:
        sub.u32 %r4, %r4, 1;
        setp.ne.u32 %p1, %r4, 0;
        @%p1 bra ROUND;"
    );
    let issues = |warps: u64| 4 * (PROLOGUE + 5 + 3 + 1) + warps * 5 * 3;
    for (preset, warps) in [("gtx480", 4), ("gtx480-pwr", 1), ("gtx480-tbc", 1)] {
        let got = run(&Case::kernel(1, 128, &body), preset, &[]);
        assert_eq!(got.warp_instructions, issues(warps), "{preset}");
    }
}

#[test]
fn its_lets_a_lane_that_has_left_a_polling_loop_run_ahead() {
    // Lane 0 leaves at once and sets the flag. Lane 1 yields after `yield_after` rounds
    // alone, and leaves in the next. Each issues the store and `ret` alone.
    let body = "POLL:
        ld.volatile.global.u32 %r1, [%rd0];
        setp.lt.u32 %p0, %r1, %r0;
        @%p0 bra POLL;
        st.volatile.global.u32 [%rd0], 1;";
    for rounds in [1, 4, 9] {
        let setting = format!("divergence.its.yield_after={rounds}");
        let got = run(&Case::kernel(1, 2, body), "gtx480-its", &[&setting]);
        assert_eq!((got.warp_instructions, got.yields), (PROLOGUE + 3 * (rounds + 2) + 2 * 2, 1));
    }
}

#[test]
fn threads_in_the_same_lanes_share_a_warp_only_if_lanes_are_permuted() {
    // The bit that chooses the 16 lanes, the permutation, and the warps that run the path.
    let expected = [
        (1, "Identity", 4),
        (16, "Identity", 4),
        // Odd warps swap even and odd lanes, which leaves each in its half of the warp.
        (1, "OddEven", 2),
        (16, "OddEven", 4),
        // Odd warps are the mirror image of the one before.
        (1, "Balanced", 2),
        (16, "Balanced", 2),
    ];
    for (bit, permutation, warps) in expected {
        let setting = format!("divergence.lane_permutation={permutation}");
        for preset in ["gtx480-pwr", "gtx480-tbc"] {
            let (got, what) = (run(&same_lanes(bit), preset, &[&setting]), (preset, bit, &setting));
            assert_eq!(got.warp_instructions, OUTSIDE + warps * PATH, "{what:?}");
            assert!(warps == 2 || got.regroup_lane_conflicts > 0, "{what:?}");
        }
    }
    // Each warp but the last leaves 16 lanes empty while threads are waiting.
    assert_eq!(run(&same_lanes(1), "gtx480-tbc", &[]).regroup_lane_conflicts, 3 * 16);
}

#[test]
fn a_full_table_leaves_paths_to_the_stack() {
    let settings = ["divergence.pwr.table_entries=1"];
    // The first warp takes the entry, and the lanes that the others need.
    let got = run(&same_lanes(1), "gtx480-pwr", &settings);
    assert_eq!((got.regroup_paths, got.regroup_declined_full), (1, 3));
    assert_eq!(got.warp_instructions, OUTSIDE + 4 * PATH);
    // Paths that fit the entry need no other.
    let got = run(&thin_path(), "gtx480-pwr", &settings);
    assert_eq!((got.regroup_paths, got.regroup_declined_full, got.regroup_warps), (4, 0, 1));
}

#[test]
fn each_threshold_of_pwr_holds_at_its_edge() {
    // The setting; the warps that run the path of 8 threads and 20 instructions; paths that are
    // declined as wide and as short.
    let expected = [
        ("threshold=8", 1, [0, 0]),
        ("threshold=7", 4, [4, 0]),
        ("min_path_length=20", 1, [0, 0]),
        ("min_path_length=21", 4, [0, 4]),
        // Nobody waits for company.
        ("timeout=0", 4, [0, 0]),
    ];
    for (setting, warps, declined) in expected {
        let got = run(&thin_path(), "gtx480-pwr", &[&format!("divergence.pwr.{setting}")]);
        assert_eq!(got.warp_instructions, OUTSIDE + warps * PATH, "{setting}");
        assert_eq!([got.regroup_declined_wide, got.regroup_declined_short], declined, "{setting}");
    }
}

#[test]
fn a_region_that_needs_its_home_warp_is_not_regrouped() {
    let needs = [
        "vote.sync.ballot.b32 %r6, %p0, -1;",
        "shfl.sync.idx.b32 %r6, %r0, %r2, 31, -1;",
        "activemask.b32 %r6;",
        "bar.sync 0;",
        "membar.gl;",
    ];
    for (need, preset) in needs.iter().flat_map(|need| REGROUPING.map(|preset| (need, preset))) {
        let case = skipping(QUARTERS, &(additions("%r5", PATH - 1) + need));
        let got = run(&Case { ptx: case.ptx.replace("sm_70", "sm_52"), ..case }, preset, &[]);
        assert_eq!(got.warp_instructions, OUTSIDE + 4 * PATH, "{preset}: {need}");
        assert_eq!((got.regroup_declined_synchronising, got.regroup_warps), (4, 0), "{preset}");
    }
}

#[test]
fn dwf_merges_threads_that_come_at_different_times_only_if_it_holds_them() {
    // Warp w is late by w rounds of a loop that does not diverge. The thin threads are the taken side.
    let path = additions("%r5", PATH);
    let body = format!(
        "{QUARTERS} mul.lo.u32 %r4, %r1, 4;
        LATE: sub.s32 %r4, %r4, 1; setp.ge.s32 %p1, %r4, 0; @%p1 bra LATE;
        @!%p0 bra THIN; ret; THIN: {path}"
    );
    let issues = |busy: &str| {
        let setting = format!("divergence.dwf.min_busy_warps={busy}");
        run(&Case::kernel(1, 128, &body), "gtx480-dwf", &[&setting]).warp_instructions
    };
    // Held, the four thin paths and their `ret` run as one warp, and the `ret` of the others as three.
    assert_eq!(issues("128") - issues("0"), 3 * (PATH + 1) + 1);
}

#[test]
fn dwf_forms_one_warp_of_the_threads_of_four_blocks() {
    // Block b is one warp, whose lanes 8 b to 8 b + 7 are thin. They load their own word of shared memory.
    let path = additions("%r5", PATH);
    let body = format!(
        ".shared .u32 word; mov.u32 %r1, %ctaid.x; st.shared.u32 [word], %r1;
        mov.u32 %r2, %tid.x; shr.u32 %r3, %r2, 3; setp.ne.u32 %p0, %r1, %r3; @%p0 bra JOIN;
        ld.shared.u32 %r5, [word]; {path} st.global.u32 [%rd1], %r5;
        JOIN:"
    );
    let (case, config) = (Case::kernel(4, 32, &body), pinned("gtx480-dwf", &["sm.count=4"]));
    let mut four_sms = Gpu::new(config.clone()).unwrap();
    let [_, apart] = [(); 2].map(|()| case.run_on(&mut four_sms).unwrap());
    let together = case.simulate_warm(&config);
    assert_eq!(together.words()[..32], Vec::from_iter((0..32).map(|lane| lane / 8 + PATH as u32)));
    let (together, apart) = (together.stats.counters, apart.stats.counters);
    // The path runs once in place of four times. The two sides of a block may also meet at its `ret`.
    let saved = apart.warp_instructions - together.warp_instructions;
    assert!((3 * (PATH + 2)..=3 * (PATH + 2) + 4).contains(&saved), "{saved}");
    assert_eq!((together.regroup_guest_paths, apart.regroup_guest_paths), (3, 0));
    // The four words lie in one bank.
    assert_eq!((together.shared_bank_conflicts, apart.shared_bank_conflicts), (3, 0));
}

#[test]
fn the_predictor_of_tbc_lets_warps_pass_where_compaction_cannot_pay() {
    let formed = |case: Case, predictor: bool| {
        let settings = [&format!("divergence.tbc.predictor={predictor}"), "sm.blocks=1"];
        run(&Case { grid: [5, 1, 1], ..case }, "gtx480-tbc", &settings).regroup_warps
    };
    let uniform = || skipping("setp.gt.u32 %p0, %r0, 999;", &additions("%r5", PATH));
    assert_eq!([formed(uniform(), false), formed(uniform(), true)], [5 * 4, 0]);
    // Only the first block waits in vain.
    assert_eq!([formed(same_lanes(1), false), formed(same_lanes(1), true)], [5 * 4, 4]);
    assert_eq!([formed(thin_path(), false), formed(thin_path(), true)], [5, 5]);
}

#[test]
fn under_the_ideal_four_issues_of_eight_lanes_take_one_slot() {
    let got = run(&thin_path(), "gtx480-ideal", &[]);
    assert_eq!((got.warp_instructions, got.free_issues), (OUTSIDE + 4 * PATH, 3 * PATH));
    let full = skipping("setp.gt.u32 %p0, %r0, 999;", &additions("%r5", PATH));
    assert_eq!(run(&full, "gtx480-ideal", &[]).cycles, run(&full, "gtx480", &[]).cycles);
}

#[test]
fn occupancy_is_the_share_of_warp_slots_in_use_and_names_its_limit() {
    let long = additions("%r5", 200);
    let got = run(&Case::kernel(1, 128, &long), "gtx480", &[]);
    assert!(
        (got.occupancy() - 4.0 / 48.0).abs() < 0.002 && got.cycles_limited_by_grid == got.cycles
    );
    let got = run(&Case::kernel(16, 32, &long), "gtx480", &[]);
    assert!(
        (got.occupancy() - 8.0 / 48.0).abs() < 0.005 && got.cycles_limited_by_blocks == got.cycles
    );
    let got = run(&Case { shared_bytes: 20_000, ..Case::kernel(16, 32, &long) }, "gtx480", &[]);
    assert_eq!(got.cycles_limited_by_shared, got.cycles);
}

#[test]
fn under_tbc_the_sides_of_a_branch_with_a_break_meet_in_each_round() {
    // Each of four rounds parts the lanes by another bit. One side could leave the loop, but stays.
    let rest = additions("%r5", PATH);
    let body = format!(
        "mov.u32 %r4, 16;
        ROUND: and.b32 %r1, %r0, %r4; setp.ne.u32 %p0, %r1, 0; @%p0 bra REST;
        setp.gt.u32 %p2, %r0, 999; @%p2 bra OUT;
        REST: {rest}
        shr.u32 %r4, %r4, 1; setp.gt.u32 %p1, %r4, 1; @%p1 bra ROUND;
        OUT:"
    );
    // The four warps have the same lanes, so compaction saves nothing.
    let issues = |paths: u64| 4 * (PROLOGUE + 1 + 1 + paths * (3 + 2 + 2 * (PATH + 3)));
    for (preset, paths) in [("gtx480", 1 + 2 + 4 + 8), ("gtx480-tbc", 4)] {
        assert_eq!(run(&Case::kernel(1, 128, &body), preset, &[]).warp_instructions, issues(paths));
    }
}
