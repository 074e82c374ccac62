use crate::{MECHANISMS, assert_words, machine, timed};
use warpsim_sim::VectorPath;
use warpsim_tests::{Case, Simulated, functional};

/// Runs a case with timing and without, which must agree.
fn herded(case: &Case, settings: &str) -> Simulated {
    let config = machine("gtx480-branch-herding", settings);
    let (got, untimed) =
        (timed(case, &config), case.simulate(&config, functional(VectorPath::best())));
    assert!(got.buffers == untimed.buffers);
    assert_eq!(got.stats.counters.herded_branch_lanes, untimed.stats.counters.herded_branch_lanes);
    got
}

/// Threads below `takers` take the branch and store 2. The others store 1.
fn fork(threads: u32, takers: u32) -> Case {
    let body = format!(
        "setp.lt.u32 %p0, %r0, {takers};
        @%p0 bra TAKEN;
        mov.u32 %r1, 1;
        bra.uni END;
        TAKEN: mov.u32 %r1, 2;
        END: st.global.u32 [%rd1], %r1;"
    );
    Case::kernel(1, threads, &body)
}

#[test]
fn all_lanes_follow_the_majority_at_no_extra_instruction() {
    for (takers, value, overruled, as_if) in [(17, 2, 15, 32), (15, 1, 15, 0), (1, 1, 1, 0)] {
        let got = herded(&fork(32, takers), "");
        assert_words(&got, 32, |_| value);
        let (counters, uniform) =
            (got.stats.counters, timed(&fork(32, as_if), &machine("gtx480", "")));
        assert_eq!((counters.herded_branches, counters.herded_branch_lanes), (1, overruled));
        assert_eq!(counters.divergent_branches, 0);
        assert_eq!(counters.warp_instructions, uniform.stats.counters.warp_instructions);
        assert_eq!(counters.cycles, uniform.stats.counters.cycles);
    }
}

#[test]
fn only_active_lanes_vote() {
    assert_words(&herded(&fork(5, 3), ""), 5, |_| 2);
    // The second warp has 8 threads, of which 3 take the branch.
    assert_words(&herded(&fork(40, 35), ""), 40, |thread| if thread < 32 { 2 } else { 1 });
}

#[test]
fn a_tie_outside_a_loop_falls_through() {
    assert_words(&herded(&fork(32, 16), ""), 32, |_| 1);
}

#[test]
fn a_tie_in_a_loop_exits_whichever_side_that_is() {
    // Half the threads want 3 rounds, and half want 9.
    for test in ["@%p0 bra TOP;", "@!%p0 bra END; bra.uni TOP;"] {
        let body = format!(
            "and.b32 %r2, %r0, 1;
            mad.lo.u32 %r2, %r2, 6, 3;
            mov.u32 %r1, 0;
            TOP: add.u32 %r1, %r1, 1;
            setp.lt.u32 %p0, %r1, %r2;
            {test}
            END: st.global.u32 [%rd1], %r1;"
        );
        assert_words(&herded(&Case::kernel(1, 32, &body), ""), 32, |_| 3);
        // With one more thread for 3 rounds or for 9, that side wins.
        assert_words(&herded(&Case::kernel(1, 31, &body), ""), 31, |_| 3);
        let swapped = body.replace("%r2, 6, 3", "%r2, -6, 9");
        assert_words(&herded(&Case::kernel(1, 31, &swapped), ""), 31, |_| 9);
    }
}

#[test]
fn a_threshold_leaves_weaker_majorities_alone() {
    let setting = "branch_herding.threshold=0.75";
    assert_words(&herded(&fork(32, 24), setting), 32, |_| 2);
    assert_words(&herded(&fork(32, 8), setting), 32, |_| 1);
    for takers in [9, 16, 23] {
        let exact = |thread| if thread < takers { 2 } else { 1 };
        assert_words(&herded(&fork(32, takers), setting), 32, exact);
    }
}

#[test]
fn a_regrouped_warp_votes_as_one() {
    // Of the inner branch's threads, warp 0 has lanes 0-2, which take it. Warp 1 has lanes 4-11,
    // which do not, and outvote them once they issue together.
    let case = Case::kernel(
        1,
        64,
        "sub.u32 %r2, %r0, 36;
        setp.ge.u32 %p1, %r2, 8;
        setp.ge.and.u32 %p1, %r0, 3, %p1;
        mov.u32 %r1, 0;
        @%p1 bra END;
        setp.lt.u32 %p0, %r0, 32;
        mov.u32 %r1, 2;
        @%p0 bra END; // inner
        mov.u32 %r1, 1;
        END: st.global.u32 [%rd1], %r1;",
    );
    let settings = format!("branch_herding=(enabled:true,sites:Only([{}]))", case.line("inner"));
    for (preset, first) in [(MECHANISMS[0], 2), ("gtx480-tbc", 1)] {
        let expected = |thread| match thread {
            0..3 => first,
            36..44 => 1,
            _ => 0,
        };
        assert_words(&timed(&case, &machine(preset, &settings)), 64, expected);
    }
}
