//! Loops: which stay bounded, and which need a cap.

use warpsim_isa::safety::{Safeguard, Technique};

use crate::{branch, kernel, launched, load, module};

/// A loop from `%i = start` whose one exit goes round again if `%q` holds after `round`.
fn until(start: &str, round: &str) -> [String; 2] {
    branch(&format!(
        "mov.u32 %i, {start};
        TOP: mul.lo.u32 %x, %x, %x; setp.gt.s32 %p, %x, 0; {round}
        @%q bra TOP; // site
        st.global.u32 [%b], %i;"
    ))
}

#[test]
fn an_escape_loop_with_a_limit_is_safe() {
    for test in [
        "setp.lt.s32 %q, %i, %n; and.pred %q, %q, %p;",
        "setp.gt.and.u32 %q, 100, %i, %p;",
        "setp.ge.s32 %q, %i, %n; or.pred %q, %q, %p; not.pred %q, %q;",
    ] {
        assert_eq!(until("0", &format!("add.s32 %i, %i, 1; {test}")), ["safe"; 2], "{test}");
    }
    assert_eq!(until("%n", "sub.s32 %i, %i, 2; setp.gt.and.s32 %q, %i, 0, %p;"), ["safe"; 2]);
}

#[test]
fn a_loop_that_may_be_herded_past_its_end_is_capped() {
    for round in [
        "mov.pred %q, %p;",
        "add.s32 %i, %i, 1; setp.lt.or.s32 %q, %i, %n, %p;",
        "add.s32 %i, %i, 1; setp.ne.and.s32 %q, %i, 8, %p;",
        "add.s32 %i, %i, -1; setp.lt.and.s32 %q, %i, %n, %p;",
        "add.s32 %i, %i, -1; setp.gt.and.u32 %q, %i, 0, %p;",
        "add.s32 %i, %i, 1; setp.lt.and.s32 %q, %i, 2000000000, %p;",
        "@%p add.s32 %i, %i, 1; setp.lt.s32 %q, %i, %n;",
        "add.s32 %i, %i, 1; setp.lt.s32 %q, %i, %x;",
    ] {
        assert_eq!(until("0", round), ["cap site", "safe"], "{round}");
    }
}

#[test]
fn a_cap_names_its_exit_and_header() {
    let module = module(&kernel(
        "k",
        "TOP: shr.u32 %x, %x, 1; setp.eq.u32 %p, %x, 0; @%p bra END; bra TOP; END:",
    ));
    let safety = launched(&module, &[("k", 0, 1)]);
    let site = safety.site(module.function("k").unwrap(), 10, Technique::BranchHerding).unwrap();
    let cap = Safeguard::Cap { exit: site.place, exit_is_taken: true, header: 8 };
    assert_eq!(site.loop_header, Some(8));
    assert_eq!((site.exit_is_taken, site.safeguards()), (Some(true), Some(&[cap][..])));
}

/// A loop from 0 that goes round again while `test` sets `%q`.
fn counted(before: &str, round: &str, test: &str) -> [String; 2] {
    branch(&format!(
        "{before}\nmov.u32 %i, 0;\nTOP: {round}\n{test}\n@%q bra TOP; // latch\nEND: ret;"
    ))
}

#[test]
fn a_counter_bounds_the_other_exits_if_it_arrives() {
    let breaking = |test| counted("", "@%p bra END; // site\nadd.s32 %i, %i, 2;", test);
    assert_eq!(breaking("setp.ne.s32 %q, %i, 8;"), ["safe"; 2]);
    assert_eq!(breaking("setp.ne.s32 %q, %i, 7;"), ["cap latch", "safe"]);
    assert_eq!(breaking("setp.lt.s32 %q, %i, %x;"), ["cap latch", "safe"]);
}

#[test]
fn a_thread_that_is_forced_into_a_loop_needs_a_limit_that_all_share() {
    let entering = |test| counted("@%p bra END; // site", "add.s32 %i, %i, 1;", test);
    assert_eq!(entering("setp.lt.s32 %q, %i, %n;"), ["safe"; 2]);
    assert_eq!(entering("setp.lt.u32 %q, %i, %x;"), ["cap latch", "safe"]);
}

#[test]
fn a_step_that_may_be_skipped_does_not_count() {
    let test = "setp.lt.s32 %q, %i, %n;";
    let beside = "@%p bra ON; // site\nadd.s32 %x, %x, 1;\nON: add.s32 %i, %i, 1;";
    assert_eq!(counted("", beside, test), ["safe"; 2]);
    let in_both =
        "@%p bra ELSE; // site\nadd.s32 %i, %i, 1; bra ON;\nELSE: add.s32 %i, %i, 1;\nON:";
    assert_eq!(counted("", in_both, test), ["safe", "cap latch"]);
    let in_one = "@%p bra ON; // site\nadd.s32 %i, %i, 1;\nON:";
    assert_eq!(counted("", in_one, test), ["cap latch"; 2]);
}

#[test]
fn extra_rounds_walk_off_an_array() {
    let walking = |access: &str| {
        let round = format!("mad.wide.u32 %c, %i, 4, %out; // address\n{access} // access\n");
        until("0", &format!("{round}add.s32 %i, %i, 1; setp.lt.and.s32 %q, %i, %n, %p;"))
    };
    assert_eq!(walking("ld.global.u32 %y, [%c];"), ["clamp access", "safe"]);
    assert_eq!(walking("st.global.u32 [%c], 0;"), ["confine access", "safe"]);
}

#[test]
fn a_store_of_a_later_round_proves_nothing_for_this_one() {
    let verdicts = branch(
        "mov.u32 %i, 0;
        TOP: mad.wide.u32 %c, %i, 4, %out; add.s32 %i, %i, 1; setp.lt.s32 %q, %i, %n;
        @%p bra ON; // site
        st.global.u32 [%c], 0; // early
        ON: @%q bra TOP;
        st.global.u32 [%c], 1;",
    );
    assert_eq!(verdicts[0], "confine early");
}

#[test]
fn a_wrong_limit_needs_a_cap() {
    let body =
        "mov.u32 %i, 0;\nTOP: add.s32 %i, %i, 1; setp.lt.s32 %q, %i, %x;\n@%q bra TOP; // latch";
    assert_eq!(load(body), "cap latch");
}

#[test]
fn a_loop_without_an_exit_to_cap_is_unsafe() {
    for cycle in [
        "TOP: bra TOP; // it",
        "@%q bra B;\nA: @%p bra END; // it\nB: @%q bra A; // it",
        "TOP: @%q bra B; @%p bra END; bra TOP; // it\nB: @%p bra END; bra TOP; // it",
    ] {
        let verdicts = branch(&format!("@%p bra END; // site\n{cycle}\nEND: ret;"));
        assert_eq!(verdicts[0], "EndlessLoop by it", "{cycle}");
    }
}

#[test]
fn the_end_of_a_grid_stride_loop_is_a_bounds_guard_for_herding() {
    let round = "mad.wide.u32 %c, %i, 4, %out; st.global.u32 [%c], 0; // store
        add.s32 %i, %i, 32; setp.lt.s32 %q, %i, %n;";
    assert_eq!(until("%t", round), ["BoundsGuard by store", "safe"]);
    assert_eq!(until("%x", round), ["confine store", "safe"]);
}
