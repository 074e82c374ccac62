//! From sm_70, the paths of a warp meet at different copies of a `.sync` instruction or barrier.

use warpsim_tests::Case;

use crate::assert_words;

/// Threads whose number is 0, 1 and 2 modulo 3 each run their own copy of `side`, in which `N` is
/// that number. It leaves its result in `%r1`.
fn three_ways(threads: u32, before: &str, side: &str) -> Case {
    let [a, b, c] = ["0", "1", "2"].map(|number| side.replace('N', number));
    let body = format!(
        "{before} rem.u32 %r2, %r0, 3; setp.eq.u32 %p0, %r2, 0; @%p0 bra a;
        setp.eq.u32 %p0, %r2, 1; @%p0 bra b;
        {c} bra join; a: {a} bra join; b: {b} join: st.u32 [%rd1], %r1;"
    );
    let function = ".func (.reg .b32 y) swap(.reg .b32 x) { shfl.sync.bfly.b32 y, x, 1, 31, -1; }";
    Case::kernel_after(&format!(".shared .b32 mail[80]; {function}"), 3, threads, &body)
}

#[test]
fn shuffles_exchange_across_paths() {
    let tagged = |t: u32| 10 * t + t % 3;
    let twice = "mad.lo.u32 %r1N, %r0, 10, N; shfl.sync.bfly.b32 %r2N, %r1N, 1, 31, -1;
        shfl.sync.down.b32 %r1|%p1, %r2N, 2, 31, -1; @!%p1 mov.u32 %r1, 7;";
    let expected = |t| if t % 32 < 30 { tagged((t + 2) ^ 1) } else { 7 };
    assert_words(&three_ways(64, "", twice), 64, expected);
    let called = "mad.lo.u32 %r1N, %r0, 10, N; call (%r1), swap, (%r1N);";
    assert_words(&three_ways(40, "", called), 40, |t| tagged(t ^ 1));
}

#[test]
fn lanes_that_have_exited_are_not_waited_for() {
    let leave = "setp.ge.u32 %p1, %r0, 20; @%p1 exit;";
    let side = "setp.ne.u32 %p2, N, 1; vote.sync.ballot.b32 %r3, %p2, -1;
        redux.sync.add.u32 %r4, N, -1; match.any.sync.b64 %r5, N, -1;
        popc.b32 %r5, %r5; mad.lo.u32 %r4, %r5, 32, %r4; mad.lo.u32 %r1, %r4, 0x100000, %r3;";
    let ballot: u32 = (0..20).filter(|t| t % 3 != 1).map(|t| 1 << t).sum();
    let expected = |t: u32| ([7, 7, 6][t as usize % 3] * 32 + 19) << 20 | ballot;
    assert_words(&three_ways(32, leave, side), 20, expected);
}

#[test]
fn a_meeting_of_one_path_does_not_release_the_others() {
    let side =
        "activemask.b32 %r3; redux.sync.add.u32 %r4, 1, %r3; redux.sync.add.u32 %r1, %r4, -1;";
    assert_words(&three_ways(32, "", side), 32, |_| 11 * 11 + 11 * 11 + 10 * 10);
}

#[test]
fn barriers_order_the_stores_of_all_paths() {
    for (barrier, distance) in
        [("bar.warp.sync -1;", 1), ("barrier.sync 0;", 33), ("barrier.sync 1, 64;", 33)]
    {
        let side = format!(
            "mov.u32 %r3, mail; mad.lo.u32 %r4, %r0, 4, %r3; st.shared.u32 [%r4], %r0; {barrier}
            xor.b32 %r5, %r0, {distance}; mad.lo.u32 %r5, %r5, 4, %r3; ld.shared.u32 %r1, [%r5];
            {barrier} st.shared.u32 [%r4], 999;"
        );
        assert_words(&three_ways(64, "", &side), 64, |t| t ^ distance);
    }
    let count = "setp.eq.u32 %p2, N, 0; barrier.red.popc.u32 %r1N, 0, %p2; add.u32 %r1, %r1N, N;";
    assert_words(&three_ways(80, "", count), 80, |t| 27 + t % 3);
}
