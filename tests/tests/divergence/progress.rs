//! Threads that wait for each other: who gets on, and what is said when nobody can.

use crate::{MECHANISMS, every_way, pinned};
use warpsim_sim::{Config, Error, Fault, FaultKind, Gpu, Options};
use warpsim_tests::{Case, config};

/// The lock is word 0 of the buffer, and guards the count in word 1.
pub const ACQUIRE: &str = "SPIN:
    atom.global.cas.b32 %r1, [%rd0], 0, 1;
    setp.ne.u32 %p1, %r1, 0;
    @%p1 bra SPIN;";
const COUNT: &str = "ld.volatile.global.u32 %r2, [%rd0+4];
    add.u32 %r2, %r2, 1;
    st.volatile.global.u32 [%rd0+4], %r2;";
const RELEASE: &str = "membar.gl; atom.global.exch.b32 %r2, [%rd0], 0;";

/// A loop of up to 7 rounds, by lane, that any mechanism may regroup.
fn divergent_work(label: &str) -> String {
    format!(
        "and.b32 %r9, %r0, 7;
        {label}: sub.s32 %r9, %r9, 1;
        setp.gt.s32 %p3, %r9, 0;
        @%p3 bra {label};"
    )
}

/// A function of the buffer's address, which it has in `%rd0`.
fn function(name: &str, body: &str) -> String {
    format!(
        ".func {name}(.param .u64 address) {{
        .reg .pred %p<4>; .reg .b32 %r<10>; .reg .b64 %rd0;
        ld.param.u64 %rd0, [address];
        {body}
        ret;
        }}\n"
    )
}

fn call(name: &str) -> String {
    format!("{{ .param .u64 address; st.param.u64 [address], %rd0; call {name}, (address); }}")
}

fn options(functional: bool, max_cycles: u64) -> Options {
    let mut options = Options::default();
    (options.functional, options.max_cycles) = (functional, Some(max_cycles));
    options
}

pub fn fault(case: &Case, config: Config, options: Options) -> Fault {
    match case.run_on(&mut Gpu::with_options(config, options).unwrap()) {
        Err(Error::Fault(fault)) => *fault,
        Err(error) => panic!("{error}"),
        Ok(_) => panic!("it ended"),
    }
}

/// Ways in which each of 40 threads counts itself under the lock.
pub fn spin_locks() -> Vec<(&'static str, Case)> {
    let whole = format!("{ACQUIRE}\n{COUNT}\n{RELEASE}");
    let functions =
        function("acquire", ACQUIRE) + &function("release", RELEASE) + &function("whole", &whole);
    let parts = format!("{}\n{COUNT}\n{}", call("acquire"), call("release"));
    let odd = "and.b32 %r3, %r0, 1; setp.eq.u32 %p2, %r3, 1;";
    let bodies = [
        ("plain", whole.clone()),
        ("in a function", call("whole")),
        ("taken and released by functions", parts.clone()),
        ("with a loop inside", format!("{ACQUIRE} {} {COUNT} {RELEASE}", divergent_work("WORK"))),
        ("on both sides", format!("{odd} @%p2 bra ELSE; {whole} bra END; ELSE: {parts} END:")),
    ];
    // After the barrier the count is complete, and the whole warp is together.
    let meeting = "bar.sync 0;
        ld.volatile.global.u32 %r4, [%rd0+4];
        activemask.b32 %r5;
        popc.b32 %r5, %r5;
        mad.lo.u32 %r4, %r4, 100, %r5;
        st.global.u32 [%rd1+8], %r4;";
    let case = |body: &str| Case::kernel_after(&functions, 1, 40, body);
    let both = |(name, body): &(_, String)| {
        [(*name, case(body)), (*name, case(&format!("{body}\n{meeting}")))]
    };
    bodies.iter().flat_map(both).collect()
}

#[test]
fn a_spin_lock_within_a_warp_ends_under_every_mechanism() {
    for (name, case) in spin_locks() {
        for (what, config, options) in every_way() {
            let got = case.simulate(&config, options);
            let words = got.words();
            assert_eq!(words[..2], [0, 40], "{name} {what}");
            assert!(got.stats.counters.yields > 0, "{name} {what}");
            if case.ptx.contains("bar.sync") {
                assert_eq!(words[2..42], [&[4032; 32][..], &[4008; 8]].concat(), "{name} {what}");
            }
        }
    }
}

#[test]
fn the_cycle_limit_shows_lanes_that_wait_for_a_path_without_end() {
    let body = "and.b32 %r1, %r0, 1;
        setp.eq.u32 %p0, %r1, 1;
        @%p0 bra FOREVER;
        mov.u32 %r2, 7;
        ret;
        FOREVER: bra FOREVER;";
    let case = Case::kernel(1, 2, body);
    let waiting = format!("(lanes 0) waits for other lanes, at PTX line {}", case.line("%r2, 7"));
    for preset in ["gtx480", "gtx480-tbc"] {
        let message = fault(&case, config(preset, &[]), options(false, 5000)).message;
        assert!(message.contains("(lanes 1) runs") && message.contains(&waiting), "{message}");
    }
}

#[test]
fn warps_that_spin_do_not_starve_the_one_that_they_wait_for() {
    // The youngest warp has work to do first, and a scheduler may prefer any other.
    let body = format!(
        "mov.u64 %rd2, flag; setp.lt.u32 %p0, %r0, 992; @%p0 bra POLL;
        {} st.volatile.shared.u32 [%rd2], 1;
        POLL: ld.volatile.shared.u32 %r1, [%rd2]; setp.eq.u32 %p1, %r1, 0; @%p1 bra POLL;
        red.global.add.u32 [%rd0+4], 1;",
        crate::additions("%r5", 200)
    );
    let case = Case::kernel_after(".shared .u32 flag;", 1, 1024, &body);
    for scheduler in ["Gto", "Lrr", "TwoLevel"] {
        let setting = format!("sm.scheduler={scheduler}");
        let config = config("gtx480", &[&setting, "sm.two_level_active=2"]);
        assert_eq!(case.simulate(&config, options(false, 1_000_000)).words()[1], 1024);
    }
}

/// The count in word 1 ends at `expected` under every mechanism, and without timing.
fn assert_ends_everywhere(name: &str, case: &Case, expected: u32) {
    let eager = ["divergence.pwr.threshold=32", "divergence.pwr.timeout=300", "sm.count=1"];
    for preset in MECHANISMS.into_iter().chain(["gtx480"]) {
        for config in [config(preset, &[]), pinned(preset, &eager)] {
            let got = case.simulate(&config, options(false, 1_000_000));
            assert_eq!(got.words()[1], expected, "{name} on {preset}");
        }
    }
    let got = case.simulate(&config("gtx480", &[]), options(true, 1_000_000));
    assert_eq!(got.words()[1], expected, "{name} without timing");
}

#[test]
fn warps_and_blocks_that_poll_for_their_turn_all_get_it() {
    // The last of the six warps goes first. `%r4` is the count that a warp waits for.
    let turn = "mov.u32 %r4, %ctaid.x; mov.u32 %r5, %ntid.x;
        mad.lo.u32 %r4, %r4, %r5, %r0; shr.u32 %r4, %r4, 5; sub.u32 %r4, 5, %r4;";
    let (before, within, after) =
        (divergent_work("BEFORE"), divergent_work("WITHIN"), divergent_work("AFTER"));
    let (load, test) = ("ld.volatile.global.u32 %r1, [%rd0+4];", "setp.ne.u32 %p1, %r1, %r4;");
    let polls = [
        ("volatile", format!("POLL: {load} {test} @%p1 bra POLL;")),
        ("atomic", format!("POLL: atom.global.or.b32 %r1, [%rd0+4], 0; {test} @%p1 bra POLL;")),
        ("acquiring", format!("POLL: ld.acquire.gpu.u32 %r1, [%rd0+4]; {test} @%p1 bra POLL;")),
        ("uncached", format!("POLL: ld.global.cg.u32 %r1, [%rd0+4]; {test} @%p1 bra POLL;")),
        ("tested first", format!("POLL: {load} {test} @!%p1 bra GO; bra POLL; GO:")),
        ("working meanwhile", format!("POLL: {within} {load} {test} @%p1 bra POLL;")),
        (
            "out of line",
            format!("POLL: bra FAR; BACK: @%p1 bra POLL; bra GO; FAR: {load} {test} bra BACK; GO:"),
        ),
    ];
    for (name, poll) in polls {
        let pass_on = "add.u32 %r4, %r4, 1; st.volatile.global.u32 [%rd0+4], %r4;";
        let body = format!("{turn}\n{before}\n{poll}\n{after}\n{pass_on}");
        for (blocks, threads) in [(1, 192), (3, 64)] {
            assert_ends_everywhere(name, &Case::kernel(blocks, threads, &body), 6);
        }
    }
}

#[test]
fn atomics_that_fill_the_crossbar_do_not_keep_the_holder_of_their_lock_from_its_code() {
    let code = "add.u32 %r9, %r9, 1;".repeat(40);
    let body = format!(
        "LOCK: atom.global.cas.b32 %r1, [%rd0+4], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra LOCK;
        {code} st.volatile.global.u32 [%rd0], 1; trap;"
    );
    let Fault { kind, message, .. } =
        fault(&Case::kernel(4, 256, &body), config("gtx480", &[]), options(false, 300_000));
    assert_eq!(kind, FaultKind::Trap, "{message}");
}

#[test]
fn a_lane_that_polls_with_a_plain_load_and_a_fence_lets_the_others_run() {
    let body = "setp.ne.u32 %p0, %r0, 0; @%p0 bra JOIN;
        POLL: call fence, (); ld.global.u32 %r1, [%rd0+4]; setp.eq.u32 %p1, %r1, 0; @%p1 bra POLL;
        JOIN: setp.eq.u32 %p0, %r0, 9; @%p0 st.volatile.global.u32 [%rd0+4], 7;";
    let case = Case::kernel_after(".func fence() { membar.gl; ret; }", 1, 32, body);
    assert_ends_everywhere("a fence behind a call", &case, 7);
}

#[test]
fn a_lock_that_one_lane_of_each_warp_takes_is_passed_round() {
    let work = divergent_work("WORK");
    let body = format!(
        "and.b32 %r3, %r0, 31; setp.ne.u32 %p2, %r3, 0;
        @%p2 bra HELD; {} HELD:
        {work}
        @%p2 bra RELEASED; {COUNT} {RELEASE} RELEASED:
        bar.sync 0;",
        call("acquire")
    );
    let case = Case::kernel_after(&function("acquire", ACQUIRE), 2, 128, &body);
    assert_ends_everywhere("a lock", &case, 8);
}

#[test]
fn warps_at_different_barriers_are_a_deadlock() {
    let body = format!(
        "{}
        setp.lt.u32 %p0, %r0, 32;
        @%p0 bra FIRST;
        bar.sync 2;
        ret;
        FIRST:
        bar.sync 1;",
        divergent_work("WORK")
    );
    let case = Case::kernel(1, 96, &body);
    let (one, two) = (case.line("bar.sync 1"), case.line("bar.sync 2"));
    let expected = format!(
        "kernel `kernel` is deadlocked: no warp can go on
block (0, 0, 0):
  warp 0 (lanes 0-31) waits at barrier 1 for warps 1-2, at PTX line {one}: bar.sync 1;
  warp 1 (lanes 0-31) waits at barrier 2 for warp 0, at PTX line {two}: bar.sync 2;
  warp 2 (lanes 0-31) waits at barrier 2 for warp 0, at PTX line {two}: bar.sync 2;"
    );
    let timed = MECHANISMS.into_iter().chain(["gtx480"]).map(|preset| (preset, false));
    for (preset, functional) in timed.chain([("gtx480", true)]) {
        let got = fault(&case, config(preset, &[]), options(functional, 1_000_000));
        assert_eq!((got.kind, &got.message), (FaultKind::Deadlock, &expected), "{preset}");
    }
}

#[test]
fn a_setting_that_cannot_work_is_refused_with_its_range() {
    let refused = [
        ("pwr.threshold=33", "from 0 to 32"),
        ("pwr.table_entries=0", "from 1 to"),
        ("pwr.timeout=4000000000", "from 0 to"),
        ("pwr.extra_slots=33", "from 0 to 32"),
        ("dwf.lookup_entries=0", "from 1 to"),
        ("its.yield_after=0", "from 1 to"),
        ("mechanism=Stack", "DualPath"),
        ("lane_permutation=Random", "Balanced"),
    ];
    for (setting, range) in refused {
        let error = config("gtx480", &[]).set(&format!("divergence.{setting}")).unwrap_err();
        assert!(error.to_string().contains(range), "{error}");
    }
    let mut config = config("gtx480-pwr", &[]);
    config.divergence.pwr.threshold = 33;
    let error = Gpu::new(config).err().expect("a refusal");
    assert_eq!(error.to_string(), "`divergence.pwr.threshold` is 33, but must be from 0 to 32");
}
