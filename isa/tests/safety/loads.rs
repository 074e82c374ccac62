//! Loads, and wrong values that travel through memory.

use warpsim_isa::safety::{Allocation, Safeguard, Safety, Technique};

use crate::{describe, kernel, launched, load, module};

const SCATTER: &str = "mad.wide.u32 %c, %y, 4, %out; // address\nst.global.u32 [%c], 1; // scatter";

#[test]
fn a_value_is_safe_and_an_index_is_clamped() {
    assert_eq!(load("st.global.u32 [%b], %x;"), "safe");
    let gather = "mad.wide.u32 %c, %x, 4, %in;\nld.global.u32 %y, [%c]; // gather\n";
    assert_eq!(load(gather), "clamp gather");
    assert_eq!(load(&format!("{gather}{SCATTER}")), "Address by ? gather address scatter");
    assert_eq!(
        load("mad.wide.u32 %c, %x, 4, %out;\nred.global.add.u32 [%c], 1; // it"),
        "Address by ? it"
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
