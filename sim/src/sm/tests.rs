//! One SM between a scripted source and a mock memory.

use super::{Code, KernelContext, KernelShape, LaunchSource, Outside, Sm};
use crate::Config;
use crate::base::cycle::Cycle;
use crate::base::error::Error;
use crate::base::host::Host;
use crate::base::lanes::LaneMask;
use crate::base::program::{AccessKind, Caching, Flow, MemoryOp, OpClass, OpInfo, Pc, Program};
use crate::base::source::{Access, Run, Source};
use crate::base::stats::Tally;
use crate::memory::mock::MockMemory;
use std::sync::{Arc, Mutex};

/// Every guard holds, and lane `i` accesses line `i`. Its device is a log of the runs.
struct Scripted;

impl Source for Scripted {
    type Device = Mutex<Vec<(Cycle, Pc, Pc)>>;

    fn start_block(&mut self, _: usize, _: u64) {}

    fn advance(
        &mut self,
        log: &Self::Device,
        run: Run,
        access: &mut Access,
    ) -> Result<LaneMask, Box<Error>> {
        log.lock().unwrap().push((run.clock, *run.pcs.start(), *run.pcs.end()));
        let addresses = std::array::from_fn(|lane| 128 * lane as u64);
        *access = Access { global: run.lanes, addresses, ..Access::default() };
        Ok(run.lanes)
    }

    fn open_barriers(&mut self, _: usize, _: crate::base::barriers::BarrierSet) {}

    fn has_writes(&self) -> bool {
        false
    }

    fn commit(&mut self, _: &mut Self::Device) {}

    fn allocation(&self, _: &Self::Device, _: u64) -> std::ops::Range<u64> {
        unreachable!("nothing is herded")
    }

    fn reload(&mut self, _: &Self::Device, _: Run, _: &[u64; 32]) -> Result<(), Error> {
        unreachable!("nothing is herded")
    }
}

/// Runs `ops` and an exit on so many threads. Returns each run that the SM had computed, as its
/// cycle and its first and last pc, and the cycle after the block ended. Cycles count from the first run.
fn run(mut ops: Vec<OpInfo>, threads: u32, memory_latency: Cycle) -> (Vec<(Cycle, Pc, Pc)>, Cycle) {
    ops.push(OpInfo { flow: Flow::Exit, ..observed(&[], &[]) });
    let (config, program) = (Config::gtx480(), Arc::new(Program::of(ops)));
    let (spec, policies, mut code) =
        (Arc::new(config.sm_spec()), Arc::new(config.test_policies()), Code::default());
    let mechanism = || policies.build(config.divergence.mechanism, 0);
    let shape = KernelShape {
        approximates: false,
        carve_out: 0,
        number: 1,
        index: 0,
        base: 0,
        blocks_per_sm: 1,
        registers: 0,
        shared_bytes: 0,
    };
    let lanes = vec![LaneMask::MAX >> (32 - threads)];
    let kernel = KernelContext::new(
        &spec,
        &mut code,
        shape,
        (&program, None, &|_| String::new()),
        lanes,
        &*mechanism(),
    );
    let (log, mut tally, mut memory) =
        (Mutex::default(), Tally::default(), MockMemory::new(memory_latency));
    tally.make_room(0, kernel.pcs().end);
    let (mut sm, mut source) = (
        Sm::<1>::new(0, &spec, &policies, Host::default(), false),
        LaunchSource { source: Scripted, herder: None },
    );
    sm.wake(0, None);
    sm.start_block((&Arc::new(kernel), &code), 0, &mut source, &mechanism, &mut tally);
    let mut sources = [Some(source)];
    while !sm.is_empty() {
        let now = sm.clock;
        assert!(now < 10_000, "the block does not end");
        sm.run(
            now + 1,
            false,
            &mut Outside {
                port: memory.port(),
                device: &log,
                tally: &mut tally,
                code: &code,
                sources: &mut sources,
            },
        )
        .unwrap();
        memory.tick(now);
    }
    let log = log.into_inner().unwrap();
    let start = log[0].0;
    (
        log.iter().map(|&(cycle, first, last)| (cycle - start, first, last)).collect(),
        sm.busy_until() - start,
    )
}

fn observed(writes: &[u32], reads: &[u32]) -> OpInfo {
    OpInfo { silent: false, ..OpInfo::simple(writes, reads) }
}

fn memory(kind: AccessKind, writes: &[u32]) -> OpInfo {
    OpInfo {
        class: OpClass::Memory(MemoryOp { kind, bytes: 4, caching: Caching::Normal }),
        ..observed(writes, &[9])
    }
}

#[test]
fn silent_instructions_are_computed_with_the_next_that_is_not() {
    let ops = vec![
        observed(&[1], &[0]),
        OpInfo::simple(&[2], &[1]),
        OpInfo::simple(&[3], &[2]),
        observed(&[4], &[3]),
    ];
    // Each waits 1 + 6 cycles for the one before. The exit needs a new fetch, and no operand.
    assert_eq!(run(ops, 32, 50), (vec![(0, 0, 0), (21, 1, 3), (23, 4, 4)], 30));
}

#[test]
fn a_load_holds_up_its_first_use_until_its_last_line_is_back() {
    let use_after = |threads, latency| {
        let (log, _) = run(
            vec![memory(AccessKind::Load, &[1]), observed(&[2], &[0]), observed(&[3], &[1])],
            threads,
            latency,
        );
        assert_eq!(log[1].0, 1, "an independent instruction goes on");
        log[2].0
    };
    // To the unit, to the tags, to the crossbar, across, the mock, back, and the write-back.
    assert_eq!(use_after(1, 100), 5 + 35 + 1 + 5 + 100 + 11 + 2);
    assert_eq!(use_after(1, 300) - use_after(1, 100), 200);
    assert_eq!(use_after(8, 100) - use_after(1, 100), 7 * 4, "a port takes a sector a cycle");
}

#[test]
fn an_access_can_end_its_warp() {
    let store = memory(AccessKind::Store, &[]);
    let (log, end) = run(vec![OpInfo { flow: Flow::Exit, ..store.clone() }], 1, 100);
    assert_eq!((log, end), (vec![(0, 0, 0)], run(vec![store], 1, 100).1));
}

#[test]
fn a_block_ends_only_once_its_stores_are_acknowledged() {
    let (log, end) = run(vec![memory(AccessKind::Store, &[])], 1, 100);
    assert_eq!((log[1].0, end), (1, 5 + 35 + 1 + 5 + 100 + 8 + 1));
}
