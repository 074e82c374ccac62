//! What cannot be done exactly, or would not pay, is declined with its reason.

use warpsim_rewrite::recombine::Decline;
use warpsim_tests::Case;
use warpsim_tests::interpreter::interpret;

use super::Subject;

/// Odd threads run `arm` and then a loop, between `before` and `after`.
fn kernel(declarations: &str, before: &str, arm: &str, after: &str) -> Subject {
    let body = format!(
        "and.b32 %r1, %r0, 1; setp.eq.u32 %p0, %r1, 0; mov.u32 %r2, %r0;
        {before}
        @%p0 bra END;
        {arm}
        mov.u32 %r3, 0;
        TOP: mad.lo.u32 %r2, %r2, 3, %r3; add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, 90; @%p1 bra TOP;
        END: {after}
        st.global.u32 [%rd1], %r2;"
    );
    Subject::new(Case::kernel_after(declarations, 1, 256, &body))
}

fn verdict(subject: &Subject) -> Option<Decline> {
    let line = subject.case.line("@%p0 bra END");
    subject.branches(false).into_iter().find(|branch| branch.line == line).unwrap().plans.err()
}

#[test]
fn each_hazard_is_named_with_its_line() {
    assert_eq!(verdict(&kernel("", "", "", "")), None);
    let functions = ".func place() { .reg .u32 a; mov.u32 a, %tid.x; }
        .func meet() { bar.sync 1; }";
    let frame = "{ .local .u32 own; st.local.u32 [own], %r0; }";
    type Expected = fn(u32) -> Decline;
    let cases: [(&str, &str, &str, Expected); 11] = [
        ("", "bar.warp.sync 0xaaaaaaaa;", "bar.warp", Decline::MeetsInArm),
        ("", "st.volatile.shared.u32 [word], %r0;", "volatile", Decline::MeetsInArm),
        ("", "call place;", "call place", Decline::Pinned),
        ("call meet;", "", "bar.sync 1", Decline::MeetsInCall),
        ("activemask.b32 %r2;", "", "activemask", Decline::SeesActiveLanes),
        ("", "mov.u32 %r2, %clock;", "%clock", Decline::ReadsMachine),
        ("", "atom.global.add.u32 %r2, [%rd0], 1;", "atom", Decline::DependsOnOrder),
        ("red.global.add.f32 [%rd0], 1.0;", "", "red.global", Decline::DependsOnOrder),
        ("add.cc.u32 %r4, %r0, -9;", "addc.u32 %r2, %r2, 0;", "addc", Decline::Carry),
        ("membar.gl;", "", "membar", Decline::Synchronises),
        (frame, "st.u32 [%rd1], %r0;", "st.local", Decline::LocalMemory),
    ];
    for (before, arm, culprit, expected) in cases {
        let subject = kernel(&format!(".shared .u32 word; {functions}"), before, arm, "");
        assert_eq!(verdict(&subject), Some(expected(subject.case.line(culprit))));
    }
}

#[test]
fn threads_that_wait_at_the_exchange_must_not_be_awaited_elsewhere() {
    let leave = "setp.gt.u32 %p2, %r0, 200; @%p2 ret;";
    let vote = kernel("", &format!("{leave}\nvote.sync.any.pred %p3, %p0, -1;"), "", "");
    assert_eq!(verdict(&vote), Some(Decline::MeetsBefore(vote.case.line("vote"))));
    assert_eq!(verdict(&kernel("", leave, "", "vote.sync.any.pred %p3, %p0, -1;")), None);

    let two_barriers = "setp.lt.u32 %p2, %r0, 64; @%p2 bra LOW;
        bar.sync 0; bra ON; LOW: bar.sync 0; ON:";
    let split = kernel("", two_barriers, "", "");
    assert_eq!(verdict(&split), Some(Decline::DivergentBarrier(split.case.line("bra LOW"))));
}

#[test]
fn the_cost_model_and_the_limits_decline_too() {
    let mut subject = kernel("", "", "", "");
    subject.case.shared_bytes = 48 << 10;
    assert!(matches!(verdict(&subject), Some(Decline::SharedMemory { .. })));

    let with = |old, new| {
        Subject::new(Case {
            ptx: subject.case.ptx.replace(old, new),
            shared_bytes: 0,
            ..subject.case.clone()
        })
    };
    assert!(matches!(verdict(&with("%r3, 90", "%r3, 3")), Some(Decline::TooShort { .. })));
    assert_eq!(verdict(&with("%r1, %r0, 1", "%r1, %r0, 32")), Some(Decline::Convergent));
}

#[test]
fn an_arm_that_may_return_is_recombined_before_a_barrier() {
    let after =
        "st.shared.u32 [word], 7; bar.sync 0; ld.shared.u32 %r4, [word]; add.u32 %r2, %r2, %r4;";
    let arm = "setp.gt.u32 %p2, %r0, 200; @%p2 ret;";
    let original = kernel(".shared .u32 word;", "", arm, after);
    assert_eq!(verdict(&original), None);
    let expected = interpret(&original.case).buffers;
    for case in original.plans().iter().map(|plan| original.with(plan).case) {
        case.assert_same_buffers("the interpreter", &interpret(&case).buffers, &expected);
    }
}
