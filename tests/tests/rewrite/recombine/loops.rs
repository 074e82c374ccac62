//! Loops with uneven trip counts, whose running threads are gathered every few rounds.

use warpsim_rewrite::recombine::{Decline, Model, Plan};
use warpsim_sim::Options;
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{Case, config};

use super::Subject;
use super::generated::MACHINES;

/// One thread in eight runs `long` rounds of over 20 instructions, and the others run two.
fn uneven(long: u32, in_round: &str, after: &str) -> Subject {
    let work = "mad.lo.u32 %r2, %r2, 3, %r3;".repeat(20);
    let body = format!(
        "and.b32 %r1, %r0, 7; setp.eq.u32 %p0, %r1, 0; selp.u32 %r3, {long}, 2, %p0; mov.u32 %r2, %r0;
        TOP: {work}
        {in_round}
        sub.u32 %r3, %r3, 1; setp.ne.u32 %p1, %r3, 0; @%p1 bra TOP;
        {after}
        st.global.u32 [%rd1], %r2;"
    );
    Subject::new(Case::kernel(1, 256, &body))
}

fn of_loop(subject: &Subject) -> Result<Vec<Plan>, Decline> {
    let line = subject.case.line("bra TOP");
    let branch = subject.branches(false).into_iter().find(|it| it.line == line).unwrap();
    assert_eq!(branch.model, Model::Loop);
    branch.plans
}

#[test]
fn after_the_first_strip_one_warp_runs_the_long_threads_of_eight() {
    let original = uneven(400, "", "");
    let plans = of_loop(&original).unwrap();
    assert_eq!(plans.len(), 2);
    for plan in plans {
        let rounds = u64::from(plan.strips.unwrap().rounds);
        let case = original.with(&plan).case;
        let stats = case.simulate(&config("gtx480", &[]), Options::default()).stats;
        let text: Vec<_> = case.ptx.lines().collect();
        let is_work = |line: u32| {
            text[line as usize - 1].contains("mad.lo.u32")
                && text[line as usize - 1].contains(", 3, ")
        };
        let issues: u64 =
            stats.lines.iter().filter(|it| is_work(it.line)).map(|it| it.issues).sum();
        assert_eq!(issues, 20 * (8 * rounds + (400 - rounds)));
    }
}

#[test]
fn threads_may_return_from_the_loop_or_meet_after_it() {
    let leaves = "setp.eq.u32 %p2, %r3, %r0; @%p2 ret;";
    let meets = "bar.sync 0; vote.sync.ballot.b32 %r4, %p0, -1; add.u32 %r2, %r2, %r4;";
    for original in [uneven(150, leaves, ""), uneven(150, "", meets), uneven(150, leaves, meets)] {
        let expected = interpret(&original.case).buffers;
        let plans: Vec<_> = original.plans().into_iter().filter(|it| it.strips.is_some()).collect();
        assert!(!plans.is_empty());
        for case in plans.iter().map(|plan| original.with(plan).case) {
            case.assert_same_buffers("the interpreter", &interpret(&case).buffers, &expected);
            for machine in MACHINES {
                let run = case.simulate(&config(machine, &["sm.count=1"]), Options::default());
                case.assert_same_buffers(machine, &run.buffers, &expected);
            }
        }
    }
}

#[test]
fn a_short_loop_and_one_with_a_vote_are_declined() {
    assert!(matches!(of_loop(&uneven(5, "", "")), Err(Decline::TooShort { .. })));
    let votes = uneven(400, "@%p0 bar.warp.sync 0x01010101;", "");
    assert_eq!(of_loop(&votes).err(), Some(Decline::MeetsInArm(votes.case.line("bar.warp"))));
}

#[test]
fn an_inner_loop_is_exact_whether_or_not_the_block_runs_the_outer_one_together() {
    for (rounds, added_barriers) in [("3", 1), ("%r6", 0)] {
        let body = format!(
            "and.b32 %r6, %r0, 3; mov.u32 %r5, 0; mov.u32 %r2, %r0;
            OUTER: and.b32 %r3, %r2, 31; add.u32 %r3, %r3, 1;
            TOP: mad.lo.u32 %r2, %r2, 5, %r3; sub.u32 %r3, %r3, 1; setp.ne.u32 %p1, %r3, 0;
            @%p1 bra TOP;
            add.u32 %r5, %r5, 1; setp.lt.u32 %p2, %r5, {rounds}; @%p2 bra OUTER;
            vote.sync.ballot.b32 %r4, %p2, -1; add.u32 %r2, %r2, %r4; st.global.u32 [%rd1], %r2;"
        );
        let original = Subject::new(Case::kernel(2, 96, &body));
        let (expected, line) = (interpret(&original.case).buffers, original.case.line("TOP:"));
        let plans = original.plans();
        let plan = plans.iter().find(|it| it.strips.is_some_and(|it| it.line == line)).unwrap();
        let case = original.with(plan).case;
        // One barrier starts the kernel, and an exchange has three.
        assert_eq!(case.ptx.matches("barrier.sync").count(), 4 + added_barriers);
        case.assert_same_buffers("the interpreter", &interpret(&case).buffers, &expected);
        let run = case.simulate(&config("gtx480", &[]), Options::default());
        case.assert_same_buffers("gtx480", &run.buffers, &expected);
    }
}
