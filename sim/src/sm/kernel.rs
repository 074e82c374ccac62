//! What all blocks of a launch have in common. Each resident block holds on to it.

use super::config::SmSpec;
use super::decode::{Code, Demands};
use super::load_store::goes_past_l1d;
use crate::base::lanes::LaneMask;
use crate::base::lowering::Lowering;
use crate::base::program::{OpClass, OpInfo, Pc, Program};
use crate::policy::divergence::{ControlFlow, Divergence, Membership};
use std::ops::Range;
use std::sync::Arc;

/// Gives an instruction's opcode with its modifiers.
type Mnemonic<'a> = dyn Fn(&OpInfo) -> String + 'a;

/// Where a launch stands among the running ones, and what each of its blocks needs.
#[derive(Clone, Copy, Debug)]
pub struct KernelShape {
    /// The number of the launch.
    pub number: u64,
    /// Its place among the running ones, below 64.
    pub index: usize,
    /// Where its instructions start in the [`Code`].
    pub base: Pc,
    /// The most blocks that an SM gets at a time: what it can hold, or its share of a small grid.
    pub blocks_per_sm: usize,
    pub registers: u32,
    pub shared_bytes: u32,
    /// What its blocks on an SM take of the memory that L1D shares with them.
    pub carve_out: u32,
    /// Whether an approximating unit acts. Those look after one block at a time.
    pub approximates: bool,
}

pub struct KernelContext {
    pub shape: KernelShape,
    /// What the SM times, and what its source computes. They differ for machine-like code.
    pub program: Arc<Program>,
    pub(super) computed: Arc<Program>,
    pub(super) is_lowered: bool,
    pub(super) warp_lanes: Vec<LaneMask>,
    pub(super) demands: Demands,
    pub(super) control_flow: ControlFlow,
    pub(super) membership: Membership,
    /// See the methods of [`Divergence`] with these names.
    pub(super) moves_threads: bool,
    pub(super) needs_uniform_branches: bool,
    pub(super) extra_slots: usize,
}

impl KernelContext {
    /// Adds the kernel to `code`. `mechanism` is one of those that its blocks will get.
    pub fn new(
        config: &SmSpec,
        code: &mut Code,
        shape: KernelShape,
        (computed, lowering, mnemonic): (&Arc<Program>, Option<&Arc<Lowering>>, &Mnemonic<'_>),
        warp_lanes: Vec<LaneMask>,
        mechanism: &dyn Divergence,
    ) -> Self {
        let program = lowering.map_or(computed, |it| &it.program);
        // A class of the config may name an instruction as the PTX or as the machine does.
        let names = |pc: usize| match lowering.map(|it| it.ops[pc]) {
            None => vec![mnemonic(&program.ops[pc])],
            Some(op) => {
                let in_ptx = op.is_whole.then(|| mnemonic(&computed.ops[op.origin as usize]));
                in_ptx.into_iter().chain([op.opcode.to_owned()]).collect()
            }
        };
        code.set_lowering(shape.index, lowering);
        Self {
            shape,
            computed: Arc::clone(computed),
            is_lowered: lowering.is_some(),
            program: Arc::clone(program),
            demands: code.add(config, program, shape.base, &names),
            control_flow: ControlFlow::new(Arc::clone(program)),
            membership: Membership::new(Arc::clone(program)),
            moves_threads: mechanism.moves_threads(),
            needs_uniform_branches: mechanism.needs_uniform_branches(),
            extra_slots: mechanism.extra_slots(warp_lanes.len()).min(warp_lanes.len()),
            warp_lanes,
        }
    }

    /// Its pcs in the [`Code`], with one to spare for the counting. The counts of the PTX follow those of machine code.
    pub fn pcs(&self) -> Range<usize> {
        let ptx = if self.is_lowered { self.computed.ops.len() + 1 } else { 0 };
        self.shape.base as usize..self.shape.base as usize + self.program.ops.len() + 1 + ptx
    }
}

impl SmSpec {
    /// Whether no reply to a kernel can have to wait at an SM. Only those that go past L1D can: they
    /// share the write-back of the load/store unit.
    pub fn takes_replies_promptly(&self, program: &Program) -> bool {
        let goes_past =
            |op: &OpInfo| matches!(op.class, OpClass::Memory(op) if goes_past_l1d(op, &self.l1d));
        self.l1d.enabled && self.l1d.bypass.is_none() && !program.ops.iter().any(goes_past)
    }
}
