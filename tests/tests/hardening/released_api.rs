//! A program written against the first release, which must keep compiling and working.

use std::panic::{RefUnwindSafe, UnwindSafe};

use warpsim_isa::safety::Verdict;
use warpsim_isa::{Axis, Guard, Module, Parameter, RegId, SourceLocation};
use warpsim_sim::divergence::{Block, Divergence, Event, HomeWarps};
use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{Arg, Config, Error, Gpu, Launch, LoadedModule, Memory, Options};
use warpsim_workloads::{Loaded, Measurement, Number, Outcome, Step, Workload};

// A private field can take these traits away unnoticed.
const _: fn() = || {
    fn is_plain<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    is_plain::<(Module, Config, Options, Error, Launch, LaunchStats, LoadedModule, Memory)>();
    is_plain::<(Loaded, Measurement, Outcome, Workload)>();
    fn is_shared<T: Send + Sync>() {}
    is_shared::<Gpu>();
};

// These may be built and matched in full, so they can get no new field or variant.
const _: fn(Axis, Parameter, Number, Verdict) = |axis, parameter, number, verdict| {
    let (Axis::X | Axis::Y | Axis::Z) = axis;
    let (Parameter::Var(_) | Parameter::Reg(_)) = parameter;
    let (Number::Integer(_) | Number::Real(_)) = number;
    let (Verdict::Safe | Verdict::Guarded(_) | Verdict::Unsafe { .. }) = verdict;
    let _ = Guard { register: RegId(0), negated: false };
    let _ = SourceLocation { file: 1, line: 1, column: 1 };
    let (kernel, grid, block) = (String::new(), [1; 3], [1; 3]);
    let _ = Step::Launch { kernel, grid, block, registers: None, shared_bytes: 0, args: vec![] };
};

/// It has only the methods that were required.
#[derive(Default)]
struct Stacks(HomeWarps);

impl Divergence for Stacks {
    fn start(&mut self, block: &mut Block<'_>) {
        self.0.start(block);
    }

    fn resolve(&mut self, _slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let warp = self.0.claim(event).expect("no thread leaves its warp");
        self.0.apply(warp, event);
        self.0.resume(block);
    }
}

#[test]
fn a_mechanism_of_its_own_runs_a_kernel() -> Result<(), Box<dyn std::error::Error>> {
    const PTX: &str = "
        .version 7.8
        .target sm_70
        .address_size 64
        .entry count(.param .u64 total) {
            .reg .pred %p;
            .reg .b32 %r;
            .reg .b64 %address;
            mov.u32 %r, %tid.x;
            setp.ge.u32 %p, %r, 5;
            @%p bra DONE;
            ld.param.u64 %address, [total];
            red.global.add.u32 [%address], 1;
        DONE:
            ret;
        }";
    let mut gpu = Gpu::with_options(Config::preset("gtx480")?, Options::default())?;
    gpu.set_divergence(Stacks::default);
    let module = gpu.load(warpsim_isa::parse(PTX)?)?;
    let total = gpu.memory_mut().allocate("total", 4)?;
    let launch = Launch::new("count", [3, 1, 1], [32, 1, 1]).args([Arg::Buffer(total)]);
    let stats = gpu.launch(&module, &launch)?;
    assert_eq!(gpu.memory().read::<u32>(total), [15]);
    assert_eq!(stats.counters.divergent_branches, 3);
    Ok(())
}
