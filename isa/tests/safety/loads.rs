//! Loads, and wrong values that travel through memory.

use warpsim_isa::safety::{Allocation, Safeguard, Safety, Technique};

use crate::{describe, kernel, launched, load, module};

/// A store whose allocation is not known.
const SCATTER: &str = "mul.wide.u32 %c, %y, 4; // address\nst.global.u32 [%c], 1; // scatter";

#[test]
fn a_value_is_safe_and_an_index_is_clamped() {
    assert_eq!(load("st.global.u32 [%b], %x;"), "safe");
    let gather = "mad.wide.u32 %c, %x, 4, %in;\nld.global.u32 %y, [%c]; // gather\n";
    assert_eq!(load(gather), "clamp gather");
    assert_eq!(load(&format!("{gather}{SCATTER}")), "Address by ? gather address scatter");
    assert_eq!(
        load("mad.wide.u32 %c, %x, 4, %out;\nred.global.add.u32 [%c], 1; // it"),
        "confine it"
    );
}

#[test]
fn a_clamp_names_the_allocation() {
    let module = module(&kernel(
        "k",
        "mad.wide.u32 %c, %x, 4, %out; ld.global.u32 %y, [%c];
        mov.u64 %c, table; mad.wide.u32 %c, %x, 4, %c; ld.const.u32 %y, [%c];
        selp.b64 %c, %in, %out, %p; ld.global.u32 %y, [%c];",
    ));
    let safety = launched(&module, &[("k", 0, 1)]);
    let allocations =
        safety.sites()[0].safeguards().unwrap().iter().map(|safeguard| match *safeguard {
            Safeguard::Clamp { allocation, .. } => allocation,
            _ => unreachable!(),
        });
    let table = Allocation::Variable(module.variable("table").unwrap());
    assert_eq!(
        allocations.collect::<Vec<_>>(),
        [Allocation::Argument(1), table, Allocation::Unknown]
    );
}

#[test]
fn only_plain_global_and_constant_loads_are_sites() {
    let body = "ld.volatile.global.u32 %y, [%a]; ld.shared.u32 %y, [tile]; ld.u32 %y, [tile];
        ld.const.u32 %y, [table]; ld.u32 %y, [%a];";
    let safety = Safety::new(&module(&kernel("k", body)));
    let indices: Vec<_> = safety.sites().iter().map(|site| site.place.instruction).collect();
    assert_eq!(indices, [6, 11, 12]);
}

#[test]
fn wrong_values_come_back_from_the_memory_that_they_went_to() {
    let through = |store, back| {
        load(&format!(".local .b32 stack[4];\n{store} // out\n{back} // back\n{SCATTER}"))
    };
    let harmful = "Address by out back address scatter";
    assert_eq!(through("st.shared.u32 [tile], %x;", "ld.shared.u32 %y, [tile+4];"), harmful);
    assert_eq!(through("st.shared.u32 [tile], %x;", "ld.shared.u32 %y, [other];"), "safe");
    assert_eq!(
        through("st.local.u32 [stack], %x;", "cvta.local.u64 %c, stack; ld.u32 %y, [%c];"),
        harmful
    );
    assert_eq!(through("red.global.add.u32 [%b], %x;", "ld.global.u32 %y, [%out];"), harmful);
    assert_eq!(through("st.global.u32 [%b], %x;", "ld.global.u32 %y, [%in];"), "safe");
    let anywhere = "ld.const.u64 %c, [table]; st.u32 [%c], %x;";
    assert_eq!(through(anywhere, "ld.shared.u32 %y, [other];"), harmful);
}

#[test]
fn they_reach_other_kernels_and_later_launches() {
    let (copy, scatter) =
        ("st.global.u32 [%b], %x; // copy", format!("mov.u32 %y, %x; // y\n{SCATTER}"));
    let module = module(&(kernel("copy", copy) + &kernel("scatter", &scatter)));
    let verdict = |safety| describe(&module, &safety, "x", Technique::DataHerding);
    let harmful = "Address by copy x y address scatter";
    assert_eq!(verdict(launched(&module, &[("copy", 0, 1), ("scatter", 1, 2)])), harmful);
    assert_eq!(verdict(launched(&module, &[("copy", 0, 1), ("scatter", 0, 2)])), "safe");
    assert_eq!(verdict(launched(&module, &[("copy", 0, 1)])), "safe");
    assert_eq!(verdict(Safety::new(&module)), harmful);

    let body = format!("ld.global.u32 %y, [%in]; // back\n{SCATTER}\n{copy}");
    let module = crate::module(&kernel("k", &body));
    let swapped = launched(&module, &[("k", 0, 1), ("k", 1, 0)]);
    assert_eq!(
        describe(&module, &swapped, "x", Technique::DataHerding),
        "Address by copy back address scatter"
    );
}

#[test]
fn wrong_data_may_be_shuffled_but_not_be_the_mask() {
    assert_eq!(load("shfl.sync.idx.b32 %y, %x, %x, 31, -1; st.global.u32 [%b], %y;"), "safe");
    assert_eq!(load("shfl.sync.idx.b32 %y, 0, 0, 31, %x; // it"), "Collective by it");
    assert_eq!(
        load(&format!("vote.ballot.b32 %y, %p; // vote\n{SCATTER}")),
        "Address by p vote address scatter"
    );
}

#[test]
fn an_index_whose_range_fits_its_variable_needs_no_safeguard() {
    let indexed = |index: &str, access: &str| {
        load(&format!("mov.u64 %c, tile; {index} mad.wide.s32 %c, %y, 4, %c;\n{access} // it"))
    };
    let (read, write) = ("ld.shared.u32 %y, [%c];", "st.shared.u32 [%c], 1;");
    for (index, fits) in [
        ("and.b32 %y, %x, 31;", true),
        ("and.b32 %y, %x, 32;", false),
        ("shr.u32 %y, %x, 27;", true),
        ("shr.s32 %y, %x, 27;", false),
        ("rem.u32 %y, %x, 32;", true),
        ("rem.s32 %y, %x, 32;", false),
        ("min.u32 %y, %x, 31;", true),
        ("min.s32 %y, %x, 31;", false),
        ("min.s32 %y, %x, 31; max.s32 %y, %y, 0;", true),
        ("and.b32 %y, %x, 15; add.s32 %y, %y, 16;", true),
        ("and.b32 %y, %x, 15; add.s32 %y, %y, 17;", false),
        ("mov.u32 %y, %x; @%p and.b32 %y, %x, 31;", false),
    ] {
        let expected = if fits { ["safe"; 2] } else { ["clamp it", "confine it"] };
        assert_eq!([indexed(index, read), indexed(index, write)], expected, "{index}");
    }
    assert_eq!(indexed("and.b32 %y, %x, 15;", "ld.shared.u32 %y, [%c+2];"), "clamp it");
}

#[test]
fn any_coordinates_of_a_texture_are_safe_and_its_handle_is_clamped() {
    let fetch = "tex.1d.v4.u32.s32 {%y, %i, %j, %n}, [%c, {%x}]; // it";
    assert_eq!(load(&format!("mov.u64 %c, 1;\n{fetch}")), "safe");
    assert_eq!(load(&format!("cvt.u64.u32 %c, %x;\n{fetch}")), "clamp it");
}
