//! Results do not depend on the host's threads or vector instructions, even with races.

use warpsim_sim::{Gpu, HostThreads, Options, VectorPath};
use warpsim_tests::{Case, config};

/// Every thread takes tickets, and reads and writes words that other blocks read and write too. What
/// it reads steers its branches and addresses.
const RACES: &str = "
    mov.u32 %r1, %ctaid.x;
    mad.lo.u32 %r2, %r1, 97, %r0;
    mov.u32 %r3, 0;
    LOOP:
    atom.global.add.u32 %r4, [%rd0], 1;
    mad.lo.u32 %r2, %r2, 31, %r4;
    and.b32 %r5, %r2, 1023;
    mad.wide.u32 %rd2, %r5, 4, %rd0;
    ld.global.u32 %r6, [%rd2+128];
    add.u32 %r2, %r2, %r6;
    and.b32 %r7, %r6, 1;
    setp.eq.u32 %p0, %r7, 0;
    @%p0 bra SKIP;
    atom.global.exch.b32 %r2, [%rd1+8192], %r2;
    SKIP:
    st.global.u32 [%rd2+132], %r2;
    st.global.u8 [%rd1+129], %r2;
    ld.global.u32 %r8, [%rd1+128];
    xor.b32 %r2, %r2, %r8;
    add.u32 %r3, %r3, 1;
    setp.lt.u32 %p1, %r3, 3;
    @%p1 bra LOOP;";

fn options(threads: usize, vector_path: VectorPath) -> Options {
    let mut options = Options::default();
    (options.threads, options.vector_path) = (HostThreads::Exactly(threads), vector_path);
    options
}

#[test]
fn a_program_with_races_and_atomics_gives_one_result() {
    let case = Case::kernel(24, 64, RACES);
    // Blocks have to wait for a slot, and the crossbar pushes back.
    let crowded = ["sm.count=5", "sm.blocks=2", "crossbar.router_flits=4"];
    for config in
        [config("gtx480", &[]), config("gtx480", &crowded), config("gtx480-pwr", &crowded)]
    {
        let one = case.simulate(&config, options(1, VectorPath::Portable));
        assert_eq!(one.words()[0], 24 * 64 * 3, "every ticket is taken once");
        for (threads, path) in (2..).zip(VectorPath::available()) {
            let many = case.simulate(&config, options(threads, path));
            case.assert_same_buffers(path.name(), &many.buffers, &one.buffers);
            assert_eq!(many.stats.counters, one.stats.counters);
            assert_eq!(many.stats.lines, one.stats.lines);
        }
    }
}

#[test]
fn a_thread_reads_what_its_sm_has_just_stored() {
    let body = "add.u32 %r1, %r0, 7;
        st.global.u32 [%rd1], %r1;
        st.global.u8 [%rd1+2], 1;
        bar.sync 0;
        xor.b64 %rd2, %rd1, 128;
        ld.global.u32 %r2, [%rd2];
        atom.global.add.u32 %r3, [%rd1+1024], %r2;
        st.global.u32 [%rd1+2048], %r2;";
    let words =
        Case::kernel(1, 64, body).simulate(&config("gtx480", &[]), Options::default()).words();
    let expected: Vec<u32> = (0..64).map(|thread| 0x1_0007 + (thread ^ 32)).collect();
    assert_eq!((&words[256..320], &words[512..576]), (&expected[..], &expected[..]));
}

#[test]
fn of_several_faults_the_same_one_is_reported() {
    let case = Case::kernel(15, 32, "st.global.u32 [%rd1+1000000], %r0;");
    let message = |threads| {
        let options = options(threads, VectorPath::best());
        let mut gpu = Gpu::with_options(config("gtx480", &[]), options).unwrap();
        case.run_on(&mut gpu).err().expect("a fault").to_string()
    };
    assert_eq!(message(4), message(1));
}
