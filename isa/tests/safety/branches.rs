//! Branches that are not loops.

use warpsim_isa::safety::Technique;

use crate::{branch, describe, kernel, launched, module};

/// `arm` in the threads where `%p` fails, then `rest` in all.
fn skipping(arm: &str, rest: &str) -> [String; 2] {
    branch(&format!("mov.u32 %y, 0;\n@%p bra END; // site\n{arm}\nEND: {rest}\nret;"))
}

#[test]
fn a_value_that_only_feeds_an_output_is_safe() {
    assert_eq!(skipping("add.u32 %y, %x, 1;", "st.global.u32 [%b], %y;"), ["safe"; 2]);
}

#[test]
fn a_store_whose_address_it_feeds_is_confined() {
    let scatter = "mad.wide.u32 %c, %y, 4, %out; // address\nst.global.u32 [%c], 1; // store";
    assert_eq!(skipping("mov.u32 %y, 3;", scatter), ["confine store"; 2]);
    assert_eq!(skipping("mov.u32 %y, 3;", &format!("mov.u32 %y, %t;\n{scatter}")), ["safe"; 2]);
}

#[test]
fn a_store_on_one_side_may_be_skipped_and_is_confined_if_forced() {
    assert_eq!(skipping("st.global.u32 [%b], 1; // store", ""), ["confine store", "safe"]);
}

#[test]
fn an_access_is_valid_if_the_exact_run_makes_it_anyway() {
    assert_eq!(skipping("st.global.u32 [%a], 1;", ""), ["safe"; 2]);
    assert_eq!(skipping("st.global.u32 [%b], 1;", "st.global.u32 [%b], 2;"), ["safe"; 2]);
    assert_eq!(skipping("ld.const.u32 %y, [table+60];", ""), ["safe"; 2]);
    assert_eq!(skipping("ld.const.u32 %y, [table+64]; // past", "")[0], "clamp past");
    assert_eq!(skipping("st.global.u64 [%a], 1; // wider", "")[0], "confine wider");
    assert_eq!(
        skipping("st.global.u32 [%b], 1; // it", "@%p st.global.u32 [%b], 2;")[0],
        "confine it"
    );
}

#[test]
fn both_sides_may_store_to_one_place_that_each_computes() {
    let both = |offset: u32| {
        branch(&format!(
            "@%p bra ELSE; // site
            mad.wide.u32 %c, %t, 8, %out; st.global.u32 [%c+4], 1; // store
            bra END;
            ELSE: mad.wide.u32 %c, %t, 8, %out; add.s64 %c, %c, {offset}; st.global.u32 [%c], 2; // store
            END: ret;"
        ))
    };
    assert_eq!(both(4), ["safe"; 2]);
    assert_eq!(both(0)[0], "confine store, confine store");
}

#[test]
fn the_same_value_from_both_sides_is_right_unless_a_side_is_cut_short() {
    let verdicts = branch(
        "@%p bra ELSE; // site
        add.s64 %c, %b, 4; bra END;
        ELSE: add.s64 %c, %b, 4;
        END: st.global.u32 [%c], 1; // store",
    );
    assert_eq!(verdicts, ["safe", "confine store"]);
}

#[test]
fn a_forced_load_is_clamped() {
    let arm = "ld.global.u32 %y, [%a+4]; // next";
    assert_eq!(skipping(arm, "st.global.u32 [%b], %y;"), ["clamp next", "safe"]);
}

#[test]
fn a_test_of_the_position_before_an_access_is_a_bounds_guard() {
    let guarded =
        |arm| branch(&format!("setp.ge.u32 %q, %t, %n;\n@%q bra END; // site\n{arm}\nEND: ret;"));
    assert_eq!(guarded("ld.global.u32 %y, [%b]; // load"), ["BoundsGuard by load"; 2]);
    assert_eq!(guarded("add.u32 %y, %x, 1;"), ["safe"; 2]);
}

#[test]
fn a_wrong_value_misdirects_later_branches_and_guards() {
    let test = "setp.eq.u32 %q, %y, 0; // test\n";
    let by_branch = format!("{test}@%q bra OUT; // later\nst.global.u32 [%b], 1; // store\nOUT:");
    assert_eq!(skipping("mov.u32 %y, 3;", &by_branch), ["confine store"; 2]);
    let by_guard = format!("{test}@%q st.global.u32 [%b], 1; // store");
    assert_eq!(skipping("mov.u32 %y, 3;", &by_guard), ["confine store"; 2]);
    assert_eq!(
        skipping("mov.u32 %y, 3;", &format!("{test}@%q st.global.u32 [%a], 1;")),
        ["safe"; 2]
    );
}

#[test]
fn threads_must_still_meet() {
    for (arm, hazard) in [
        ("bar.sync 0;", "Barrier"),
        ("bar.warp.sync -1;", "Collective"),
        ("vote.any.pred %q, %p;", "Collective"),
        ("shfl.idx.b32 %y, %x, 0, 31;", "Collective"),
        ("activemask.b32 %y;", "Collective"),
        ("membar.gl;", "Synchronisation"),
        ("ld.volatile.global.u32 %y, [%a];", "Synchronisation"),
        ("atom.global.exch.b32 %i, [%a], 0;", "Synchronisation"),
    ] {
        assert_eq!(
            skipping(&format!("{arm} // it"), ""),
            [(); 2].map(|()| format!("{hazard} by it"))
        );
    }
    assert_eq!(skipping("mov.u32 %y, 1;", "bar.sync 0; shfl.idx.b32 %y, %y, 0, 31;"), ["safe"; 2]);
    assert_eq!(skipping("atom.global.add.u32 %i, [%a], 1;", ""), ["safe"; 2]);
}

#[test]
fn any_divisor_is_safe_but_a_trap_is_not() {
    assert_eq!(skipping("div.u32 %y, 7, %x; // it", ""), ["safe"; 2]);
    assert_eq!(skipping("mov.u32 %y, 1;", "rem.u32 %y, 7, %y; // it"), ["safe"; 2]);
    assert_eq!(skipping("trap; // it", ""), ["Trap by it", "safe"]);
}

#[test]
fn an_exit_also_loses_what_follows_the_branch() {
    let exiting = |rest: &str| {
        let module =
            module(&kernel("k", &format!("@%p bra END; // site\nmov.u32 %x, 1;\nEND: {rest}")));
        describe(&module, &launched(&module, &[("k", 0, 1)]), "site", Technique::TerminationByExit)
    };
    assert_eq!(exiting("st.global.u32 [%b], %x;"), "safe");
    assert_eq!(exiting("bar.sync 0; // it"), "Barrier by it");
}

#[test]
fn a_skipped_store_to_local_memory_matters_only_to_later_loads_of_that_thread() {
    let push = ".local .b32 stack[4]; st.local.u32 [stack], %t; // push\n";
    let pop = "ld.local.u32 %i, [stack]; // pop\nbar.sync %i; // meet\n";
    assert_eq!(
        skipping(&format!("{push}ld.local.u32 %i, [stack]; st.shared.u32 [%i], 0;"), "")[1],
        "safe"
    );
    assert_eq!(skipping(push, pop)[1], "Barrier by push pop meet");
}
