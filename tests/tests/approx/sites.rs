//! Choosing sites, and the safeguards at run time.

use crate::{assert_words, attempt, machine, timed};
use warpsim_sim::{Error, FaultKind, Options, VectorPath};
use warpsim_tests::{Case, functional};

/// Two branches that add 1 and 10 in threads 0-2, and a guard that lets only threads 0-19 store.
fn branches() -> Case {
    Case::kernel(
        1,
        32,
        "mov.u32 %r1, 100;
        setp.ge.u32 %p0, %r0, 3;
        @%p0 bra SECOND; // first
        add.u32 %r1, %r1, 1;
        SECOND: @%p0 bra GUARD; // second
        add.u32 %r1, %r1, 10;
        GUARD: setp.ge.u32 %p1, %r0, 20;
        @%p1 bra END; // guard
        st.global.u32 [%rd1], %r1;
        mad.wide.u32 %rd2, %r0, 800, %rd0;
        st.global.u32 [%rd2+512], %r1;
        END:",
    )
}

fn refusal(case: &Case, preset: &str, settings: &str, options: Options) -> String {
    match attempt(case, &machine(preset, settings), options) {
        Err(Error::Input(message)) => message,
        other => panic!("not refused: {:?}", other.err()),
    }
}

#[test]
fn a_unit_acts_at_the_chosen_lines_and_by_default_at_all_safe_ones() {
    let case = branches();
    let only = |text| format!("Only([{}])", case.line(text));
    let choices = [(only("first"), 110), (only("second"), 101), ("Only([])".into(), 111)];
    for (sites, value) in choices.into_iter().chain([("All".into(), 100)]) {
        for unit in [
            format!("branch_herding=(enabled:true,sites:{sites})"),
            format!("termination=(enabled:true,probability:1.0,instructions:0,sites:{sites})"),
        ] {
            let expected = |thread| match thread {
                0..3 => value,
                3..20 => 100,
                _ => 0,
            };
            assert_words(&timed(&case, &machine("gtx480", &unit)), 32, expected);
        }
    }
}

#[test]
fn a_line_that_is_no_site_or_an_unsafe_one_is_refused_with_the_reason() {
    let case = branches();
    let (first, guard) = (case.line("first"), case.line("guard"));
    for (unit, line, expected) in [
        (
            "branch_herding",
            first - 1,
            format!("not a conditional branch in a kernel that runs; the nearest is at {first}"),
        ),
        ("termination", 9999, "not a conditional branch".to_owned()),
        ("data_herding", first, "not a load".to_owned()),
        (
            "branch_herding",
            guard,
            format!("unsafe: it may defeat a bounds guard (lines {guard} ->"),
        ),
    ] {
        let settings = format!("{unit}=(enabled:true,sites:Only([{line}]))");
        let message = refusal(&case, "gtx480", &settings, Options::default());
        let start = format!("`approx.{unit}.sites` has PTX line {line}, which is {expected}");
        assert!(message.starts_with(&start), "{message}");
    }
}

#[test]
fn a_forced_site_can_fault_and_the_fault_names_the_approximation() {
    let config = machine("gtx480-branch-herding", "allow_unsafe=true data_herding.enabled=true");
    for options in [Options::default(), functional(VectorPath::best())] {
        let Err(Error::Fault(fault)) = attempt(&branches(), &config, options) else { panic!() };
        assert_eq!(fault.kind, FaultKind::BadAddress);
        let note = "with branch herding and data herding on, at unsafe sites too";
        assert!(fault.message.contains(note), "{fault}");
    }
}

#[test]
fn functional_mode_refuses_what_depends_on_timing() {
    for (preset, settings, unit) in [
        ("gtx480-termination", "", "termination"),
        ("gtx480-pwr", "branch_herding.enabled=true", "branch_herding"),
        ("gtx480-dwf", "data_herding.enabled=true", "data_herding"),
    ] {
        let message = refusal(&branches(), preset, settings, functional(VectorPath::best()));
        assert!(message.starts_with(&format!("`approx.{unit}` cannot run in functional mode")));
    }
}

#[test]
fn a_load_whose_index_went_wrong_is_clamped() {
    // Herding keeps thread 0 from repairing its wild index, which is -9 or 99.
    for (space, fill) in
        [("const", ""), ("global", ""), ("shared", "st.shared.v4.u32 [table], {11, 22, 33, 44};")]
    {
        let values = if fill.is_empty() { " = {11, 22, 33, 44}" } else { "" };
        for (wild, nearest) in [(-9, 11), (99, 44)] {
            let body = format!(
                "{fill}
                setp.ne.u32 %p0, %r0, 0;
                selp.s32 %r2, 1, {wild}, %p0;
                @%p0 bra READ;
                mov.u32 %r2, 2;
                READ: mov.u64 %rd2, table;
                mad.wide.s32 %rd2, %r2, 4, %rd2;
                ld.{space}.u32 %r1, [%rd2];
                st.global.u32 [%rd1], %r1;"
            );
            let table = format!(".{space} .align 16 .u32 table[4]{values};");
            let got = timed(
                &Case::kernel_after(&table, 1, 32, &body),
                &machine("gtx480-branch-herding", ""),
            );
            assert_words(&got, 32, |thread| if thread == 0 { nearest } else { 22 });
            assert_eq!(got.stats.counters.clamped_lanes, 1);
        }
    }
}

/// Counts in `%r1` until that equals `%r2`, which `setup` sets.
fn count_up_to(setup: &str) -> Case {
    let body = format!(
        "{setup}
        mov.u32 %r1, 0;
        TOP: add.u32 %r1, %r1, 1;
        setp.ne.u32 %p0, %r1, %r2;
        @%p0 bra TOP;
        st.global.u32 [%rd1], %r1;"
    );
    Case::kernel(3, 32, &body)
}

#[test]
fn a_loop_that_no_longer_ends_is_capped() {
    // Herding keeps thread 0 from repairing its bound of 0.
    let case = count_up_to(
        "min.u32 %r2, %r0, 9;
        setp.ne.u32 %p1, %r2, 0;
        @%p1 bra READY; // repair
        mov.u32 %r2, 1;
        READY:",
    );
    for cap in [9, 50] {
        let settings =
            format!("loop_cap={cap} branch_herding.sites=Only([{}])", case.line("repair"));
        let mut config = machine("gtx480-branch-herding", &settings);
        config.set_all(&["sm.count=1", "sm.blocks=1"]).unwrap();
        for options in [Options::default(), functional(VectorPath::best())] {
            let got = case.simulate(&config, options);
            assert_words(&got, 32, |thread| if thread == 0 { cap } else { thread.min(9) });
            assert_eq!(got.stats.counters.capped_threads, 3);
        }
    }
}

#[test]
fn a_thread_that_was_herded_past_its_exit_goes_on_voting_for_it() {
    // One thread wants to leave in each round, so half of them do by round 16.
    let got = timed(&count_up_to("add.u32 %r2, %r0, 1;"), &machine("gtx480-branch-herding", ""));
    assert_words(&got, 32, |_| 16);
    assert_eq!(got.stats.counters.capped_threads, 0);
}

/// Threads 20 to 31 skip an access to the word of their number, which for them is outside `array`.
fn overrunning(declarations: &str, access: &str, after: &str) -> Case {
    let body = format!(
        "cvt.rn.f32.u32 %f0, %r0; setp.ge.f32 %p0, %f0, 20.0;
        @%p0 bra END; {access} END: bar.sync 0; {after} st.global.u32 [%rd1], %r1;"
    );
    Case::kernel_after(declarations, 1, 32, &body)
}

#[test]
fn a_forced_write_stays_in_its_variable_and_spares_the_next() {
    for (space, write) in [
        ("shared", "st.shared.u32 [%rd2], 7;"),
        ("shared", "atom.shared.add.u32 %r2, [%rd2], 7;"),
        ("shared", "cvta.shared.u64 %rd2, %rd2; st.u32 [%rd2], 7;"),
        ("local", "st.local.u32 [%rd2], 7;"),
        ("global", "red.global.add.u32 [%rd2], 7;"),
    ] {
        let arrays = format!(".{space} .align 4 .u32 array[20], next[12];");
        let (outside, inside) = if space == "local" { ("", &*arrays) } else { (&*arrays, "") };
        let word = |name| format!("mov.u64 %rd2, {name}; mad.wide.u32 %rd2, %r3, 4, %rd2;");
        let read = format!(
            "rem.u32 %r3, %r0, 20; {} @%p0 mov.u64 %rd2, next; @%p0 mad.wide.u32 %rd2, %r3, 4, %rd2;
            ld.{space}.u32 %r1, [%rd2];",
            word("array")
        );
        let case = overrunning(
            outside,
            &format!("{inside} mov.u32 %r3, %r0; {} {write}", word("array")),
            &read,
        );
        for options in [Options::default(), functional(VectorPath::best())] {
            let got = case.simulate(&machine("gtx480-branch-herding", ""), options);
            assert_words(&got, 32, |thread| if thread < 20 { 7 } else { 0 });
            assert_eq!(got.stats.counters.dropped_lanes, 12, "{write}");
        }
    }
}

#[test]
fn a_forced_store_stays_in_the_buffer_of_its_argument() {
    let mut case =
        overrunning("", "mad.wide.u32 %rd2, %r0, 8, %rd0; st.global.u32 [%rd2+128], 7;", "");
    case.buffers[0].truncate(128 + 20 * 8);
    let got = timed(&case, &machine("gtx480-branch-herding", ""));
    assert_eq!(got.words()[32..], [7, 0].repeat(20));
    assert_eq!(got.stats.counters.dropped_lanes, 12);
}

#[test]
fn sites_are_counted_by_what_became_of_them_and_units_pay_for_their_work() {
    let got = timed(&branches(), &machine("gtx480-branch-herding", "")).stats.counters;
    assert_eq!(
        (got.approximable_issues, got.refused_bounds_guard, got.approx_decisions),
        (2, 1, 2)
    );
    assert_eq!(got.energy_approximation, 2 * 190);
    let case = overrunning("", "st.global.u32 [%rd1+128], 7;", "");
    let got = timed(&case, &machine("gtx480-branch-herding", "")).stats.counters;
    assert_eq!((got.approx_lane_checks, got.energy_approximation), (32, 190 + 32 * 38));
}
