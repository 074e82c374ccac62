//! Launches on streams, and a GPU that is stepped through time.

use std::sync::{Arc, Mutex};
use warpsim_sim::policy::{Event, Observer};
use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{
    Arg, Buffer, Config, Error, FaultKind, Gpu, HostThreads, Launch, LoadedModule, Options,
};
use warpsim_tests::generator::sized;
use warpsim_tests::{Case, Random, config, functional, seeds};

/// A case whose module and buffers are on a GPU.
struct Placed {
    module: LoadedModule,
    launch: Launch,
    buffers: Vec<Buffer>,
}

impl Placed {
    fn new(gpu: &mut Gpu, case: &Case) -> Self {
        let place = |bytes: &Vec<u8>| {
            let buffer = gpu.memory_mut().allocate("buffer", bytes.len()).unwrap();
            gpu.memory_mut().bytes_mut(buffer).copy_from_slice(bytes);
            buffer
        };
        let (buffers, module) = (Vec::from_iter(case.buffers.iter().map(place)), case.module());
        let launch = Launch::new(&module.kernels().next().unwrap().name, case.grid, case.block);
        let launch =
            launch.shared_bytes(case.shared_bytes).args(buffers.iter().copied().map(Arg::Buffer));
        Self { module: gpu.load(module).unwrap(), launch, buffers }
    }

    fn queued(gpu: &mut Gpu, stream: usize, case: &Case) -> Self {
        let placed = Self::new(gpu, case);
        gpu.enqueue(stream, &placed.module, &placed.launch).unwrap();
        placed
    }

    fn contents(&self, gpu: &Gpu) -> Vec<Vec<u8>> {
        self.buffers.iter().map(|&it| gpu.memory().bytes(it).to_vec()).collect()
    }
}

fn counting(blocks: u32, threads: u32, rounds: u32) -> Case {
    let body = format!(
        "mov.u32 %r1, 0; AGAIN: add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, {rounds}; @%p0 bra AGAIN; st.global.u32 [%rd1], %r1;"
    );
    Case::kernel(blocks, threads, &body)
}

fn end(stats: &LaunchStats) -> u64 {
    stats.start_cycle + stats.counters.cycles
}

fn one_sm() -> Gpu {
    Gpu::new(config("gtx480", &["sm.count=1"])).unwrap()
}

/// The most launches that had blocks on an SM at a time.
#[derive(Default)]
struct Sharing {
    resident: Vec<u64>,
    most: usize,
}

impl Observer for Sharing {
    fn observe(&mut self, event: &Event) {
        match event {
            Event::BlockStart(block) => self.resident.push(block.launch),
            Event::BlockEnd(block) => {
                _ = self
                    .resident
                    .remove(self.resident.iter().position(|&it| it == block.launch).unwrap())
            }
            _ => return,
        }
        self.most = self.most.max(std::collections::BTreeSet::from_iter(&self.resident).len());
    }
}

#[test]
fn blocks_of_two_streams_share_an_sm_and_those_of_one_do_not() {
    for (streams, limit, most) in [([0, 1], 16, 2), ([5, 5], 16, 1), ([0, 1], 1, 1)] {
        let mut gpu =
            Gpu::new(config("gtx480", &["sm.count=1", &format!("concurrent_launches={limit}")]))
                .unwrap();
        let sharing = Arc::new(Mutex::new(Sharing::default()));
        gpu.add_observer(Arc::clone(&sharing));
        let placed = [(streams[0], 300), (streams[1], 200)]
            .map(|(stream, rounds)| Placed::queued(&mut gpu, stream, &counting(1, 64, rounds)));
        gpu.synchronize().unwrap();
        assert_eq!(placed.map(|it| gpu.memory().read::<u32>(it.buffers[0])[63]), [300, 200]);
        assert_eq!(sharing.lock().unwrap().most, most);
        let [first, second] = &gpu.take_finished()[..] else { panic!("two have ended") };
        assert_eq!(
            (first.number, second.start_cycle < end(first)),
            if most == 2 { (2, true) } else { (1, false) }
        );
        // Side by side, neither is slowed much.
        assert_eq!(
            gpu.counters().cycles < first.counters.cycles.max(second.counters.cycles) + 10,
            most == 2
        );
    }
}

#[test]
fn a_block_waits_for_the_resources_that_another_kernel_holds() {
    let mut gpu = one_sm();
    let mut greedy = counting(1, 32, 100);
    greedy.shared_bytes = 30_000;
    let _placed = [0, 1].map(|stream| Placed::queued(&mut gpu, stream, &greedy));
    gpu.synchronize().unwrap();
    let [first, second] = &gpu.take_finished()[..] else { panic!("two have ended") };
    assert!(second.start_cycle == 0 && second.counters.cycles > first.counters.cycles + 2000);
}

/// Three streams of two generated programs each. Gives their buffers and statistics.
fn three_streams(
    seed: u64,
    config: &Config,
    options: Options,
    step: Option<u64>,
) -> (Vec<Case>, Vec<Vec<Vec<u8>>>, Vec<LaunchStats>) {
    let (mut gpu, mut random) =
        (Gpu::with_options(config.clone(), options).unwrap(), Random::new(seed));
    let cases = Vec::from_iter(
        (0..6).map(|it| sized(6 * seed + it, random.pick(&[1, 3, 7]), random.pick(&[32, 96, 256]))),
    );
    let placed = Vec::from_iter(
        cases.iter().enumerate().map(|(index, case)| Placed::queued(&mut gpu, index % 3, case)),
    );
    let mut before = gpu.counters();
    while let Some(step) = step.filter(|_| !gpu.is_idle()) {
        gpu.run_until(gpu.cycle() + step).unwrap();
        let now = gpu.counters();
        assert!(
            now.cycles >= before.cycles
                && now.warp_instructions >= before.warp_instructions
                && now.blocks >= before.blocks
        );
        before = now;
    }
    gpu.synchronize().unwrap();
    let (mut stats, total) = (gpu.take_finished(), gpu.counters());
    stats.sort_by_key(|it| it.number);
    assert_eq!(
        total.warp_instructions,
        stats.iter().map(|it| it.counters.warp_instructions).sum::<u64>()
    );
    assert_eq!(total.issue_slots, total.cycles * u64::from(config.sm.count * config.sm.schedulers));
    (cases, placed.iter().map(|it| it.contents(&gpu)).collect(), stats)
}

#[test]
fn overlapping_launches_compute_what_each_does_alone_however_the_gpu_is_driven() {
    let presets = ["gtx480", "gtx480-pwr", "gtx480-dual-path", "gtx480-tbc", "gtx480-dwf"];
    for (seed, preset) in seeds(2_600_001, 5).zip(presets.iter().cycle()) {
        let config = config(preset, &["sm.count=2", "sm.registers=262144"]);
        let (cases, buffers, stats) = three_streams(seed, &config, Options::default(), None);
        for ((case, buffers), stats) in cases.iter().zip(&buffers).zip(&stats) {
            let alone = case.simulate(&config, functional(Options::default().vector_path));
            case.assert_same_buffers(&format!("seed {seed}"), buffers, &alone.buffers);
            assert_eq!(
                stats.counters.thread_instructions,
                alone.stats.counters.thread_instructions
            );
        }
        assert!(
            (0..3).all(|stream| end(&stats[stream]) <= stats[stream + 3].start_cycle),
            "seed {seed}"
        );
        let mut others = [Options::default(), Options::default(), Options::default()];
        (others[0].threads, others[1].tick_idle) = (HostThreads::Exactly(2), true);
        for (options, step) in others.into_iter().zip([None, None, Some(37)]) {
            let timing = |stats: &[LaunchStats]| {
                Vec::from_iter(stats.iter().map(|it| (it.start_cycle, end(it), it.lines.clone())))
            };
            let what = format!("seed {seed}, {options:?}, {step:?}");
            assert!(
                timing(&three_streams(seed, &config, options, step).2) == timing(&stats),
                "{what}"
            );
        }
    }
}

#[test]
fn stepping_changes_no_figure_of_a_launch() {
    let (case, config) = (sized(3, 9, 128), config("gtx480", &["sm.count=2"]));
    let mut gpu = Gpu::new(config.clone()).unwrap();
    let _placed = Placed::queued(&mut gpu, 0, &case);
    gpu.run_until(500).unwrap();
    let midway = gpu.counters();
    assert_eq!((gpu.cycle(), midway.cycles, midway.issue_slots), (500, 500, 500 * 4));
    assert!(midway.warp_instructions > 0 && gpu.take_finished().is_empty());
    while !gpu.is_idle() {
        gpu.run_until(gpu.cycle() + 101).unwrap();
    }
    assert_eq!(gpu.take_finished(), [case.simulate(&config, Options::default()).stats]);
}

fn waiting_for_a_flag() -> Case {
    Case::kernel(
        1,
        32,
        "WAIT: ld.volatile.global.u32 %r1, [%rd0]; setp.eq.u32 %p0, %r1, 0; @%p0 bra WAIT;",
    )
}

#[test]
fn the_host_or_another_stream_can_release_a_kernel_that_waits() {
    for by_host in [true, false] {
        let mut gpu = one_sm();
        let flag = Placed::queued(&mut gpu, 0, &waiting_for_a_flag()).buffers[0];
        gpu.run_until(20_000).unwrap();
        assert!(!gpu.is_idle());
        if by_host {
            gpu.memory_mut().bytes_mut(flag)[0] = 1;
        } else {
            let Placed { module, mut launch, .. } = Placed::new(&mut gpu, &counting(1, 32, 10));
            launch.args = vec![Arg::Buffer(flag)];
            gpu.enqueue(1, &module, &launch).unwrap();
        }
        gpu.synchronize().unwrap();
        assert!((20_000..23_000).contains(&gpu.counters().cycles));
    }
}

#[test]
fn a_failure_names_its_launch_drops_the_others_and_leaves_a_gpu_that_works() {
    for (failing, kind) in [
        (Case::kernel(1, 32, "trap;"), FaultKind::Trap),
        (waiting_for_a_flag(), FaultKind::Deadlock),
    ] {
        let mut gpu = one_sm();
        let mut failing = failing;
        failing.ptx = failing.ptx.replace("entry kernel", "entry failing");
        let _placed = [(0, &counting(1, 32, 1000)), (1, &failing), (1, &counting(1, 32, 1))]
            .map(|(stream, case)| Placed::queued(&mut gpu, stream, case));
        let Err(Error::Fault(fault)) = gpu.synchronize() else { panic!("it fails") };
        assert_eq!(
            (fault.kind, &*fault.kernel, gpu.take_stopped_launch().unwrap().number),
            (kind, "failing", 2)
        );
        assert!(gpu.is_idle() && gpu.take_finished().iter().all(|it| it.number == 1));
        assert_eq!(counting(1, 32, 7).run_on(&mut gpu).unwrap().words()[0], 7);
    }
}
