use crate::{MECHANISMS, assert_words, machine, timed};
use warpsim_tests::{Case, Simulated};

/// With P at 1 and fixed, every mechanism must give the same outputs. Returns the baseline's run.
#[track_caller]
fn terminated(case: &Case, settings: &str) -> Simulated {
    let settings = format!("termination=(enabled:true,probability:1.0,{settings})");
    let [baseline, others @ ..] = MECHANISMS.map(|preset| timed(case, &machine(preset, &settings)));
    for (got, preset) in others.iter().zip(&MECHANISMS[1..]) {
        case.assert_same_buffers(preset, &got.buffers, &baseline.buffers);
    }
    baseline
}

/// The lanes below `takers` of each of two warps count to 6 in as many instructions. The others
/// count to 600 in steps of 100. All then add 1000.
fn fork(takers: u32) -> Case {
    let [ones, hundreds] = [1, 100].map(|step| format!("add.u32 %r1, %r1, {step};\n").repeat(6));
    let body = format!(
        "mov.u32 %r1, 0;
        and.b32 %r2, %r0, 31;
        setp.lt.u32 %p0, %r2, {takers};
        @%p0 bra TAKEN;
        {hundreds} bra.uni END;
        TAKEN: {ones}
        END: add.u32 %r1, %r1, 1000;
        st.global.u32 [%rd1], %r1;"
    );
    Case::kernel(1, 64, &body)
}

#[test]
fn the_minority_runs_k_instructions_and_then_skips_to_the_reconvergence_point() {
    let exact = timed(&fork(5), &machine("gtx480", "")).stats.counters;
    for k in 0..8 {
        let got = terminated(&fork(5), &format!("instructions:{k}"));
        assert_words(&got, 64, |thread| if thread % 32 < 5 { 1000 + k.min(6) } else { 1600 });
        let (counters, skipped) = (got.stats.counters, u64::from(6 - k.min(6)));
        assert_eq!(counters.warp_instructions, exact.warp_instructions - 2 * skipped);
        assert_eq!(counters.thread_instructions, exact.thread_instructions - 10 * skipped);
        assert_eq!(counters.termination_chosen_threads, 10);
        assert_eq!(counters.terminated_threads, if k < 6 { 10 } else { 0 });
    }
}

#[test]
fn the_minority_is_the_smaller_side_and_in_a_tie_the_one_not_taken() {
    for takers in [16, 29] {
        let expected = |thread| if thread % 32 < takers { 1006 } else { 1200 };
        assert_words(&terminated(&fork(takers), "instructions:2"), 64, expected);
    }
}

#[test]
fn a_side_wider_than_max_lanes_is_no_minority() {
    for (max_lanes, value) in [(4, 1006), (5, 1002)] {
        let got = terminated(&fork(5), &format!("instructions:2,max_lanes:{max_lanes}"));
        assert_words(&got, 64, |thread| if thread % 32 < 5 { value } else { 1600 });
    }
}

#[test]
fn with_exit_a_terminated_thread_does_nothing_more() {
    for (k, value) in [(0, 0), (5, 0), (6, 1006)] {
        let got = terminated(&fork(5), &format!("instructions:{k},action:Exit"));
        assert_words(&got, 64, |thread| if thread % 32 < 5 { value } else { 1600 });
    }
}

#[test]
fn the_last_threads_in_a_loop_are_its_minority() {
    // Thread t makes t + 1 rounds of 3 instructions. After round 28, four threads are left.
    let case = Case::kernel(
        1,
        32,
        "mov.u32 %r1, 0;
        TOP: add.u32 %r1, %r1, 1;
        setp.le.u32 %p0, %r1, %r0;
        @%p0 bra TOP;
        st.global.u32 [%rd1], %r1;",
    );
    for (k, most) in [(0, 28), (1, 29), (3, 29), (4, 30), (9, 31), (10, 32)] {
        let got = terminated(&case, &format!("instructions:{k},max_lanes:4"));
        assert_words(&got, 32, |thread| most.min(thread + 1));
    }
}

#[test]
fn each_thread_counts_its_own_instructions_through_nested_branches() {
    // Of threads 0-3, the odd ones run two instructions more before all meet at INNER.
    let case = Case::kernel(
        1,
        32,
        "mov.u32 %r1, 0;
        and.b32 %r2, %r0, 1;
        setp.eq.u32 %p1, %r2, 0;
        setp.ge.u32 %p0, %r0, 4;
        @%p0 bra END;
        @%p1 bra INNER;
        add.u32 %r1, %r1, 10;
        add.u32 %r1, %r1, 10;
        INNER: add.u32 %r1, %r1, 1;
        add.u32 %r1, %r1, 1;
        add.u32 %r1, %r1, 1;
        END: st.global.u32 [%rd1], %r1;",
    );
    for (k, even, odd) in [(1, 0, 0), (2, 1, 10), (3, 2, 20), (4, 3, 21), (5, 3, 22), (6, 3, 23)] {
        let got = terminated(&case, &format!("instructions:{k}"));
        assert_words(
            &got,
            32,
            |thread| if thread < 4 { [even, odd][thread as usize % 2] } else { 0 },
        );
    }
}

#[test]
fn a_register_that_the_path_would_have_overwritten_keeps_its_value() {
    // %r1 is dead from its first write on, so an allocator would give its place to %r3.
    let case = Case::kernel(
        1,
        32,
        "mov.u32 %r1, 7;
        add.u32 %r3, %r0, 50;
        setp.lt.u32 %p0, %r3, 53;
        @%p0 bra TAKEN;
        mov.u32 %r1, 1;
        bra.uni END;
        TAKEN: add.u32 %r1, %r3, 2;
        END: st.global.u32 [%rd1], %r1;",
    );
    assert_words(&terminated(&case, "instructions:0"), 32, |thread| if thread < 3 { 7 } else { 1 });
}

const BUMP: &str = ".func (.reg .b32 %out) bump(.reg .b32 %in) {
    .reg .pred %q;
    add.u32 %out, %in, 10;
    setp.ge.u32 %q, %in, 2;
    @%q bra MANY; // within
    add.u32 %out, %out, 100;
    add.u32 %out, %out, 100;
    ret;
    MANY: add.u32 %out, %out, 1000;
    ret;
    }";

#[test]
fn a_call_that_has_begun_runs_to_its_end() {
    let body = "mov.u32 %r1, 5;
        setp.ge.u32 %p0, %r0, 2;
        @%p0 bra END;
        call (%r1), bump, (%r0);
        add.u32 %r1, %r1, 1;
        END: st.global.u32 [%rd1], %r1;";
    let case = Case::kernel_after(BUMP, 1, 32, body);
    for (k, values) in [(0, [5, 5]), (1, [210, 211]), (7, [210, 211]), (8, [211, 212])] {
        let got = terminated(&case, &format!("instructions:{k}"));
        assert_words(&got, 32, |thread| *values.get(thread as usize).unwrap_or(&5));
    }
}

#[test]
fn where_paths_meet_only_in_the_caller_a_terminated_thread_returns() {
    let case =
        Case::kernel_after(BUMP, 1, 32, "call (%r1), bump, (%r0); st.global.u32 [%rd1], %r1;");
    let got = terminated(&case, "instructions:1");
    assert_words(&got, 32, |thread| thread + if thread < 2 { 110 } else { 1010 });
    let exit = "termination=(enabled:true,probability:1.0,instructions:1,action:Exit)";
    let got = timed(&case, &machine("gtx480", &format!("{exit} allow_unsafe=true")));
    assert_words(&got, 32, |thread| if thread < 2 { 0 } else { thread + 1010 });
}

#[test]
fn the_probability_is_the_share_of_minorities_that_are_chosen() {
    let mut case = fork(1);
    case.grid = [1000, 1, 1];
    for probability in [0.1, 0.5, 0.9] {
        let settings = format!("termination=(enabled:true,probability:{probability})");
        let chosen = timed(&case, &machine("gtx480", &settings)).stats.counters;
        let share = chosen.termination_chosen_threads as f64 / 2000.0;
        assert!((share - probability).abs() < 0.04, "{share} for {probability}");
    }
}
