//! A launch that can never end is reported, and a long one that will end is not.

use crate::every_way;
use crate::progress::{ACQUIRE, fault};
use warpsim_sim::{Fault, FaultKind, Options, VectorPath};
use warpsim_tests::{Case, config, functional};

const POLL: &str = "POLL: ld.volatile.global.u32 %r1, [%rd0+8];
    setp.eq.u32 %p1, %r1, 0;";

/// The baseline, with and without timing, reports a deadlock whose message has all `parts`.
fn assert_reported(case: &Case, parts: &[&str]) {
    for mut options in [Options::default(), functional(VectorPath::best())] {
        options.max_cycles = Some(30_000_000);
        let Fault { kind, message, .. } = fault(case, config("gtx480", &["sm.count=2"]), options);
        assert_eq!(kind, FaultKind::Deadlock, "{message}");
        parts.iter().for_each(|part| assert!(message.contains(part), "{part}: {message}"));
    }
}

#[test]
fn a_spin_on_a_flag_is_reported_with_its_line_and_address_under_every_mechanism() {
    let case = Case::kernel(2, 40, &format!("{POLL} @%p1 bra POLL;"));
    for (name, config, options) in every_way() {
        let Fault { kind, message, line, .. } = fault(&case, config, options);
        assert_eq!((kind, line), (FaultKind::Deadlock, case.line("ld.volatile")), "{name}");
        for part in ["kernel `kernel`", "(byte 8 of `buffer0`), which holds 0x0", "the host"] {
            assert!(message.contains(part), "{name}: {message}");
        }
    }
}

#[test]
fn what_a_loop_does_on_the_side_does_not_hide_it() {
    let counting = "add.u32 %r2, %r2, 1; @%p1 bra POLL; st.global.u32 [%rd1], %r2;";
    let sleeping = "nanosleep.u32 100; @%p1 bra POLL;";
    let storing = "st.global.u32 [%rd1+64], 5; @%p1 bra POLL;";
    let together = "bar.sync 0; @%p1 bra POLL;";
    for rest in [counting, sleeping, storing, together] {
        assert_reported(&Case::kernel(1, 64, &format!("{POLL}\n{rest}")), &["spins on memory"]);
    }
    assert_reported(&Case::kernel(1, 3, "AGAIN: bra AGAIN;"), &["a loop that can never end"]);
}

#[test]
fn one_lane_that_spins_while_its_warp_waits_at_a_collective_is_reported() {
    for collective in ["bar.sync 0;", "bar.warp.sync -1;", "shfl.sync.idx.b32 %r2, %r0, 0, 31, -1;"]
    {
        let body = format!(
            "setp.ne.u32 %p0, %r0, 0; @%p0 bra MEET; {POLL} @%p1 bra POLL; MEET: {collective} st.global.u32 [%rd1], %r2;"
        );
        assert_reported(&Case::kernel(1, 64, &body), &["spins on memory"]);
    }
}

#[test]
fn the_likely_cause_is_named() {
    assert_reported(&Case::kernel(2, 32, ACQUIRE), &["likely cause: a lock was never released"]);

    let arrive = "setp.eq.u32 %p0, %r0, 0; @%p0 red.global.add.u32 [%rd0], 1;
        POLL: ld.volatile.global.u32 %r1, [%rd0]; setp.lt.u32 %p1, %r1, 40; @%p1 bra POLL;";
    assert_reported(&Case::kernel(40, 32, arrive), &["24 blocks that cannot start"]);

    let set = "st.volatile.global.u32 [%rd0+8], 1;";
    let behind_barrier = format!(
        "setp.lt.u32 %p0, %r0, 32; @%p0 bra MEET; {POLL} @%p1 bra POLL; MEET: bar.sync 0; {set}"
    );
    assert_reported(&Case::kernel(1, 64, &behind_barrier), &["waits for it at a barrier"]);

    let own_warp =
        format!("setp.eq.u32 %p0, %r0, 0; @%p0 bra JOIN; {POLL} @%p1 bra POLL; JOIN: {set}");
    let case = Case::kernel(1, 32, &own_warp);
    assert_eq!(case.simulate(&config("gtx480", &[]), Options::default()).words()[2], 1);
    let old = Case { ptx: case.ptx.replace("sm_70", "sm_52"), ..case };
    assert_reported(&old, &["compile for sm_70"]);
}

#[test]
fn a_long_wait_that_ends_is_no_deadlock() {
    let count = "AGAIN: add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 300000;";
    let set = "st.volatile.global.u32 [%rd0+8], 1;";
    let worker = |index| {
        format!(
            "mov.u32 %r3, {index}; setp.eq.u32 %p0, %r3, 1; @!%p0 bra POLL;
            {count} @%p2 bra AGAIN; {set} {POLL} @%p1 bra POLL;"
        )
    };
    let timeout = format!("{count} {POLL} and.pred %p1, %p1, %p2; @%p1 bra AGAIN; {set}");
    let clock = format!(
        "{POLL} mov.u32 %r2, %clock; setp.lt.and.u32 %p1, %r2, 4000000, %p1; @%p1 bra POLL; {set}"
    );
    // Only memory tells one round from the next.
    let in_memory = format!(
        "AGAIN: red.global.add.u32 [%rd0], 1; ld.volatile.global.u8 %r1, [%rd0+2];
        setp.lt.u32 %p1, %r1, 3; @%p1 bra AGAIN; {set}"
    );
    let cases = [
        (2, 32, worker("%ctaid.x")),
        (1, 64, worker("%warpid")),
        (1, 2, worker("%tid.x")),
        (1, 1, timeout),
        (1, 1, clock),
        (1, 1, in_memory),
    ];
    for (blocks, threads, body) in cases {
        for mut options in [Options::default(), functional(VectorPath::best())] {
            options.max_cycles = Some(1 << 30);
            let case = Case::kernel(blocks, threads, &body);
            assert_eq!(case.simulate(&config("gtx480", &["sm.count=2"]), options).words()[2], 1);
        }
    }
}
