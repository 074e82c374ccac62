//! Large modules.

use warpsim_isa::safety::{Hazard, Verdict};

use crate::{kernel, launched, load, module};

fn verdicts(body: &str) -> Vec<Verdict> {
    let safety = launched(&module(&kernel("k", body)), &[("k", 0, 1)]);
    safety.sites().iter().map(|site| site.verdict.clone()).collect()
}

#[test]
fn a_long_kernel_is_analysed_in_full() {
    let step =
        |at| format!("setp.gt.s32 %p, %x, {at}; @%p bra L{at}; mul.lo.u32 %x, %x, 3; L{at}:\n");
    let verdicts =
        verdicts(&((0..5_000).map(step).collect::<String>() + "st.global.u32 [%b], %x;"));
    assert_eq!(verdicts.len(), 1 + 3 * 5_000);
    assert!(verdicts.iter().all(|verdict| *verdict == Verdict::Safe));
}

#[test]
fn quadratic_work_is_given_up() {
    let verdicts = verdicts(&("@%p bra END; mul.lo.u32 %x, %x, 3;\n".repeat(5_000) + "END: ret;"));
    assert_eq!(verdicts.len(), 1 + 3 * 5_000);
    assert!(
        verdicts.iter().all(|it| matches!(it, Verdict::Unsafe { hazard: Hazard::TooLarge, .. }))
    );
}

#[test]
fn chains_and_lists_of_safeguards_are_bounded() {
    let chain = load(&("add.u32 %x, %x, 1; // add\n".repeat(100) + "bar.sync %x; // meet"));
    assert_eq!(chain, format!("Barrier by{} meet", " add".repeat(30)));
    let chase =
        |count| load(&"mad.wide.u32 %c, %x, 4, %in; ld.global.u32 %x, [%c];\n".repeat(count));
    assert_eq!(chase(256).matches("clamp").count(), 256);
    assert_eq!(chase(257), "TooLarge by");
}
