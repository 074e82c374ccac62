use super::*;
use crate::lanes::Homes;

/// Runs a kernel without branches as three groups that each take every third lane from each of three
/// warps, in runs that are as long as they can be. Returns each group's last access.
fn run_regrouped(bench: &mut Bench) -> Vec<Access> {
    bench.launch.block = [96, 1, 1];
    let invocation = Invocation::new(&bench.kernel, &bench.launch).unwrap();
    let mut executor = Executor::new(&invocation, 0, 1, 2);
    executor.start_block(1, 0);
    let run_group = |group| {
        let homes = Homes::Mixed(std::array::from_fn(|lane| ((lane + group) % 3) as u8));
        let (threads, mut access, mut first) =
            (&Threads { mask: u32::MAX, homes }, Access::default(), 0);
        for (pc, _) in (0..).zip(&bench.kernel.program().ops).filter(|(_, info)| !info.silent) {
            let run = Run { block_slot: 1, threads, pcs: first..=pc, clock: 0 };
            executor.advance(&mut bench.memory, run, &mut access).unwrap();
            first = pc + 1;
        }
        access
    };
    (0..3).map(run_group).collect()
}

#[test]
fn regrouped_threads_keep_their_own_registers_and_addresses() {
    let body = ".local .u32 own; ld.global.u32 %r0, [%xt]; st.local.u32 [own], %t;
        setp.lt.u32 %p0, %t, 70; ld.local.u32 %r1, [own]; mad.lo.u32 %r0, %r1, 2, %r0;
        @%p0 st.global.u32 [%yt], %r0;";
    let mut bench = Bench::new("", body);
    let accesses = run_regrouped(&mut bench);
    let expected: Vec<_> = (0..96).map(|t| if t < 70 { 1000 + 3 * t } else { 0 }).collect();
    assert_eq!(bench.memory.read::<u32>(bench.y)[..96], expected);

    let thread = |lane: usize| lane % 3 * 32 + lane;
    assert_eq!(accesses[0].global, mask_of(32, |lane| thread(lane) < 70));
    for lane in set_bits(accesses[0].global) {
        assert_eq!(accesses[0].addresses[lane], bench.y.address() + 4 * thread(lane) as u64);
    }
}

#[test]
fn a_regrouped_thread_sees_only_its_home_warp() {
    let mut bench = Bench::new("", "activemask.b32 %r0; st.global.u32 [%yt], %r0;");
    run_regrouped(&mut bench);
    let expected: Vec<_> = (0..96).map(|t| mask_of(32, |lane| lane % 3 == t % 32 % 3)).collect();
    assert_eq!(bench.memory.read::<u32>(bench.y)[..96], expected);
}
