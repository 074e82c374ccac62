//! Named barriers and `mbarrier`, under every mechanism.

use warpsim_sim::{Error, FaultKind};
use warpsim_tests::Case;

use crate::{assert_words, failures};

/// A loop whose length differs by lane and warp, which mechanisms regroup. It leaves `%r9` zero.
const DAWDLE: &str = "{ mul.lo.u32 %r9, %r0, 7; rem.u32 %r9, %r9, 23;
    AGAIN: setp.eq.u32 %p7, %r9, 0; @%p7 bra DONE; sub.u32 %r9, %r9, 1; bra AGAIN; DONE: }";

/// `%r1` is the warp, `%r2` the lane, and `%r3` the address of that lane's word of `mail`.
fn case(threads: u32, body: &str) -> Case {
    let start = "shr.u32 %r1, %r0, 5; mov.u32 %r2, %laneid;
        mov.u32 %r3, mail; mad.lo.u32 %r3, %r2, 4, %r3;";
    let body = format!("{start} {} st.u32 [%rd1], %r4;", body.replace("DAWDLE", DAWDLE));
    Case::kernel_after(".shared .b32 mail[128]; .shared .b64 gate;", 5, threads, &body)
}

#[test]
fn two_pairs_of_warps_hand_over_values_in_turn() {
    // Even warps produce and odd ones consume. Each pair has two barriers, named by registers.
    let body = "and.b32 %r5, %r1, 2; add.u32 %r6, %r5, 1; mad.lo.u32 %r3, %r5, 64, %r3;
        and.b32 %r7, %r1, 1; setp.eq.u32 %p0, %r7, 1; mov.u32 %r7, 64; mov.u32 %r8, 1;
        ROUND: DAWDLE @%p0 bra CONSUME;
        mul.lo.u32 %r10, %r8, %r0; st.shared.u32 [%r3], %r10;
        bar.arrive %r5, %r7; bar.sync %r6, 64; bra NEXT;
        CONSUME: barrier.sync %r5, %r7;
        ld.shared.u32 %r10, [%r3]; mad.lo.u32 %r4, %r4, 10, %r10; barrier.cta.arrive %r6, 64;
        NEXT: add.u32 %r8, %r8, 1; setp.le.u32 %p1, %r8, 4; @%p1 bra ROUND;";
    assert_words(&case(128, body), 128, |t| if t / 32 % 2 == 1 { 1234 * (t - 32) } else { 0 });
}

#[test]
fn reductions_count_the_threads_that_have_not_exited() {
    let body = "DAWDLE setp.ge.u32 %p0, %r0, 90; @%p0 exit;
        rem.u32 %r5, %r0, 3; setp.eq.u32 %p1, %r5, 0; bar.red.popc.u32 %r4, 0, !%p1;
        bar.red.popc.u32 %r5, 0, %p1; mad.lo.u32 %r4, %r4, 100, %r5;
        barrier.red.and.pred %p2, 0, !%p0; @%p2 add.u32 %r4, %r4, 10000;
        setp.eq.u32 %p1, %r0, 70; bar.red.and.pred %p2, 1, !%p1; @%p2 trap;
        bar.red.or.pred %p2, 1, %p0; @%p2 trap;
        bar.red.or.pred %p1, 15, %p1; @%p1 add.u32 %r4, %r4, 100000;";
    assert_words(&case(140, body), 140, |t| if t < 90 { 116_030 } else { 0 });
}

#[test]
fn a_reduction_ends_when_the_last_warp_exits() {
    let body = "setp.lt.u32 %p0, %r0, 64; @%p0 bra WAIT; DAWDLE DAWDLE exit;
        WAIT: bar.red.popc.u32 %r4, 2, %p0;";
    assert_words(&case(96, body), 96, |t| if t < 64 { 64 } else { 0 });
}

#[test]
fn reductions_at_different_barriers_are_apart() {
    let body = "DAWDLE and.b32 %r5, %r1, 1; setp.lt.u32 %p0, %r2, %r1;
        bar.red.popc.u32 %r4, %r5, 64, %p0;";
    assert_words(&case(128, body), 128, |t| [2, 1 + 3][t as usize / 32 % 2]);
}

#[test]
fn a_count_that_is_never_reached_is_a_deadlock() {
    for error in failures(&case(64, "bar.sync 3, 96;")) {
        assert!(error.to_string().contains("waits at barrier 3 for 32 of 96 threads"), "{error}");
    }
}

#[test]
fn bad_operands_in_registers_are_faults() {
    let cases = [
        ("mov.u32 %r5, 16; bar.sync %r5;", "at most 15"),
        ("mov.u32 %r5, 40; bar.sync 1, %r5;", "multiple of 32"),
        ("mov.u32 %r5, 0; bar.arrive 1, %r5;", "above 0"),
        ("and.b32 %r5, %r2, 1; bar.sync %r5;", "different barriers"),
    ];
    for (body, rule) in cases {
        for error in failures(&case(64, body)) {
            let Error::Fault(fault) = &error else { panic!("{error}") };
            assert!(fault.kind == FaultKind::BadOperand && fault.message.contains(rule), "{error}");
        }
    }
}

#[test]
fn an_mbarrier_goes_through_its_phases() {
    // The last warp drops out in the first phase. The others read a word of each other twice.
    let body = "setp.eq.u32 %p0, %r0, 0; @%p0 mbarrier.init.shared.b64 [gate], 96; bar.sync 0;
        mad.lo.u32 %r5, %r1, 128, %r3; xor.b32 %r6, %r1, 1; mad.lo.u32 %r6, %r6, 128, %r3;
        DAWDLE setp.eq.u32 %p1, %r1, 2;
        @%p1 mbarrier.arrive_drop.shared.b64 _, [gate]; @%p1 exit;
        st.shared.u32 [%r5], %r0; mbarrier.arrive.shared.b64 %rd2, [gate];
        FIRST: mbarrier.test_wait.shared.b64 %p2, [gate], %rd2; @!%p2 bra FIRST;
        ld.shared.u32 %r4, [%r6];
        cvta.shared.u64 %rd3, gate; mbarrier.arrive.b64 %rd2, [%rd3];
        SECOND: nanosleep.u32 20; mbarrier.test_wait.parity.b64 %p2, [%rd3], 1; @!%p2 bra SECOND;
        bar.sync 0; @%p0 mbarrier.arrive.noComplete.b64 %rd2, [%rd3], 10;
        @%p0 mbarrier.arrive.noComplete.b64 %rd2, [%rd3], 1;
        @%p0 mbarrier.pending_count.b64 %r4, %rd2; @%p0 mbarrier.inval.b64 [%rd3];";
    assert_words(&case(96, body), 96, |t| match t {
        0 => 54,
        1..64 => t ^ 32,
        _ => 0,
    });
}
