use warpsim_isa::{Cfg, Function, RegId, parse};

use super::{Region, Regions};

fn function(body: &str) -> Function {
    let text = format!(
        ".version 7.0\n.target sm_52\n.address_size 64\n.entry k() {{\n\
         .reg .pred p, q; .reg .u32 a, b, c, i; .reg .u64 out;\n{body}\n}}"
    );
    parse(&text).unwrap().functions.remove(0)
}

fn describe(function: &Function, region: &Region) -> String {
    let names = |registers: &[RegId]| {
        let mut names: Vec<_> = registers.iter().map(|&id| &function[id].name[..]).collect();
        names.sort_unstable();
        names.concat()
    };
    let (inputs, outputs) = (names(&region.inputs), names(&region.outputs));
    format!("{}..{} {inputs}->{outputs}", region.start, region.end)
}

fn all(body: &str) -> Vec<String> {
    let function = function(body);
    let cfg = Cfg::new(&function);
    Regions::new(&function, &cfg).all().iter().map(|it| describe(&function, it)).collect()
}

#[test]
fn an_output_that_one_side_keeps_is_an_input() {
    let both = "@p bra L; mov.u32 b, a; bra M; L: mov.u32 b, 1; M: st.global.u32 [out], b;";
    assert_eq!(all(both), ["0..4 ap->b"]);
    assert_eq!(all("@p bra M; mov.u32 b, a; M: st.global.u32 [out], b;"), ["0..2 abp->b"]);
}

#[test]
fn loops_nest_with_their_branches_and_take_in_all_their_exits() {
    let body = "mov.u32 i, 0;
        OUTER: mov.u32 c, 0;
        INNER: @p bra SKIP; add.u32 a, a, b;
        SKIP: add.u32 c, c, 1; setp.lt.u32 q, c, a; @q bra INNER;
        setp.eq.u32 q, a, 9; @q bra END;
        add.u32 i, i, 1; setp.lt.u32 q, i, 5; @q bra OUTER;
        END: st.global.u32 [out], a;";
    assert_eq!(all(body), ["1..12 abip->a", "2..7 abcp->a", "2..4 abp->a"]);
}

#[test]
fn a_side_entry_or_a_return_leaves_no_region() {
    let shared_arm = "@p bra L; @q bra M; L: mov.u32 a, 1; M: st.global.u32 [out], a;";
    assert_eq!(all(shared_arm), ["0..3 apq->a"]);
    assert!(all("@p bra M; @q ret; M: st.global.u32 [out], a;").is_empty());
}

#[test]
fn a_region_can_start_and_end_inside_a_block() {
    let function =
        function("mov.u32 a, 1; add.u32 b, a, i; add.u32 c, b, b; st.global.u32 [out], c;");
    let cfg = Cfg::new(&function);
    let region = Regions::new(&function, &cfg).between(1, 3).unwrap();
    assert_eq!(describe(&function, &region), "1..3 ai->c");
}
