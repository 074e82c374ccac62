//! Device functions.

use crate::{branch_with, load_with};

const MEET: &str = "bar.sync %y; // meet";

#[test]
fn wrong_values_pass_through_registers_and_parameters() {
    let by_register =
        ".func (.reg .b32 r) first(.reg .b32 u, .reg .b32 v) { mov.u32 r, u; ret; } // copy\n";
    let call = |arguments| {
        load_with(by_register, &format!("call (%y), first, ({arguments}); // call\n{MEET}"))
    };
    assert_eq!(call("%x, %t"), "Barrier by call copy call meet");
    assert_eq!(call("%t, %x"), "safe");

    let by_variable = ".func (.param .b32 r) same(.param .b32 u) { .reg .b32 v;
        ld.param.b32 v, [u]; // take
        st.param.b32 [r], v; } // give\n";
    let body = format!(
        ".param .b32 u, r; st.param.b32 [u], %x; // pass
        call (r), same, (u); // call
        ld.param.b32 %y, [r]; // get\n{MEET}"
    );
    assert_eq!(load_with(by_variable, &body), "Barrier by pass call take give call get meet");
}

#[test]
fn a_call_on_one_side_is_forced_or_skipped_with_all_that_it_does() {
    let calling = |body: &str| {
        let functions = format!(
            ".func inner(.reg .b64 at) {{ .reg .b32 v;\n{body} // it\n}}
            .func outer(.reg .b64 at) {{ call inner, (at); }} // inner\n"
        );
        branch_with(&functions, "@%p bra END; // site\ncall outer, (%b); // outer\nEND: ret;")
    };
    assert_eq!(calling("mov.u32 v, 1;"), ["safe"; 2]);
    assert_eq!(calling("ld.global.u32 v, [at];"), ["clamp it", "safe"]);
    assert_eq!(calling("st.shared.u32 [at], 1;"), ["Address by outer inner it", "safe"]);
    assert_eq!(calling("bar.sync 0;"), ["Barrier by outer inner it"; 2]);
    assert_eq!(calling("exit;"), ["Call by outer inner it"; 2]);
}

#[test]
fn a_branch_in_a_function_answers_for_what_its_caller_does() {
    let function =
        ".func (.reg .b32 r) sign(.reg .b32 u) { .reg .pred q; setp.gt.s32 q, u, 0; mov.u32 r, 1;
        @q bra END; // site
        mov.u32 r, -1;
        END: ret; }\n";
    let call = "call (%y), sign, (%x); // call\n";
    assert_eq!(branch_with(function, &format!("{call}st.global.u32 [%b], %y;")), ["safe"; 2]);
    assert_eq!(branch_with(function, &format!("{call}{MEET}")), ["Barrier by call meet"; 2]);
}

#[test]
fn external_and_recursive_functions_are_not_followed() {
    for function in [".extern .func f(.reg .b32 u);\n", ".func f(.reg .b32 u) { call f, (u); }\n"] {
        assert_eq!(load_with(function, "call f, (%x); // call"), "Call by call");
    }
}
