//! Watches the threads of an SM for a while, to prove that they go round in circles.
//!
//! A thread is *periodic* once it has gone the same way several times in a row, and has read the same
//! values from every register that matters. While memory stays as it is, it will do so for ever. Watching
//! is slow, and changes nothing; the watchdog says when to do it.

mod period;
mod slice;

use super::warp::Warp;
use crate::base::barriers::Barriers;
use crate::base::findings::{Finding, Place, Scope, Spin};
use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::base::program::{AccessKind, Flow, Members, OpClass, Pc, Poll};
use crate::base::source::{Access, Run};
use crate::base::threads::Threads;
use crate::exec::kernel::RegisterPlace;
use crate::exec::registers::Registers;
use crate::exec::warp::Kernel;
use period::{Period, mix};
use std::collections::BTreeSet;
use std::ops::Range;

/// A thread that makes so many runs without becoming periodic is at work.
const MAX_DOUBT: u32 = 1024;
/// So is one that, watched alone, comes to so many instructions.
const MAX_SCOUTED: usize = 2048;
/// The slice is made once so many runs in a row have brought no new instruction.
const SETTLED: u32 = 16;

pub(crate) struct Probe {
    scope: Scope,
    /// The block slot, warp and lane that [`Scope::OneThread`] has chosen.
    scout: Option<(usize, usize, LaneMask)>,
    /// Something has happened that cannot go on for ever.
    pub has_progressed: bool,
    seen: BTreeSet<Pc>,
    runs_without_news: u32,
    /// By pc. It is empty while `seen` grows.
    in_slice: Vec<bool>,
    /// By block slot.
    blocks: Vec<WatchedBlock>,
    spin: Option<Spin>,
}

#[derive(Clone, Default)]
struct WatchedBlock {
    /// By thread: its history, and its calls less its returns.
    threads: Vec<(Period, u64)>,
    periodic: Threads,
    /// By warp: the rounds that it has made since a thread of the block ran that is not periodic.
    calm_rounds: [u32; 32],
    /// Its shared memory when it was first watched.
    shared: Option<Vec<u8>>,
}

impl Probe {
    pub fn new(scope: Scope) -> Self {
        let (seen, in_slice, blocks) = Default::default();
        let (scout, spin) = (None, None);
        Self {
            scope,
            scout,
            has_progressed: false,
            seen,
            runs_without_news: 0,
            in_slice,
            blocks,
            spin,
        }
    }

    /// The lanes of a run that it watches.
    pub fn lanes(&mut self, run: &Run) -> LaneMask {
        let first = (run.block_slot, run.warp, 1 << run.lanes.trailing_zeros());
        match (self.scope, *self.scout.get_or_insert(first)) {
            _ if self.has_progressed => 0,
            (Scope::AllThreads, _) => run.lanes,
            (_, (slot, warp, lane)) if (slot, warp) == (run.block_slot, run.warp) => {
                lane & run.lanes
            }
            _ => 0,
        }
    }

    /// These `lanes` are about to compute the instructions `pcs`.
    pub(super) fn before(&mut self, warp: &Warp<'_>, pcs: Range<Pc>, mut lanes: LaneMask) {
        let (kernel, state) = (&*warp.invocation.kernel, &*warp.spaces.block);
        self.blocks.resize_with(self.blocks.len().max(state.slot + 1), WatchedBlock::default);
        let block = &mut self.blocks[state.slot];
        if self.scope == Scope::AllThreads && block.shared.is_none() {
            block.shared = Some(state.shared.clone());
        }
        for waiter in state.waiters.0.iter().filter(|it| it.warp == warp.index) {
            if waiter.collective.members == Members::Active {
                // It will give up waiting, and go on.
                block.calm_rounds.fill(0);
            }
            lanes &= !waiter.lanes;
        }
        // Waiters issue their collective again and again. If that counted as running it, a loop
        // that ends there would seem to be left in every round.
        if lanes == 0 {
            return;
        }
        self.note_seen(kernel, pcs.clone());
        let block = &mut self.blocks[state.slot];
        let in_slice = |&pc: &Pc| self.in_slice.get(pc as usize) == Some(&true);
        let Some(last) = pcs.clone().rfind(in_slice) else { return };

        // What the run itself writes follows from what it has read, and may be in no row yet.
        let (mut hashes, mut written) = ([mix(0, last.into()); WARP_SIZE], Vec::new());
        for op in pcs.filter(in_slice).map(|pc| &kernel.program().ops[pc as usize]) {
            for name in op.reads.iter().chain(&op.guard).filter(|name| !written.contains(name)) {
                let place = kernel.registers[name.id as usize];
                for lane in set_bits(lanes) {
                    hashes[lane] = mix(hashes[lane], value(&warp.registers, place, lane));
                }
            }
            written.extend(&op.writes);
        }

        let step = match kernel.program().ops[last as usize].flow {
            Flow::Call { .. } => 1,
            Flow::Return => -1,
            _ => 0,
        };
        let guard = warp.registers.predicate(kernel.ops[last as usize].guard);
        let first = warp.index * WARP_SIZE;
        block.threads.resize(block.threads.len().max(first + WARP_SIZE), Default::default());
        let (mut periodic, mut ends_round) = (0, false);
        for lane in set_bits(lanes) {
            let (period, depth) = &mut block.threads[first + lane];
            *depth = depth.wrapping_add_signed(step * i64::from(guard >> lane & 1));
            ends_round |= period.push(mix(hashes[lane], *depth));
            periodic |= LaneMask::from(period.is_periodic()) << lane;
            self.has_progressed |= period.doubt > MAX_DOUBT;
        }
        block.periodic.set(warp.index, block.periodic.lanes(warp.index) & !lanes | periodic);
        if periodic == lanes {
            block.calm_rounds[warp.index] += u32::from(ends_round);
            self.spin.get_or_insert(Spin { kernel: 0, pc: last, place: None });
        } else {
            block.calm_rounds.fill(0);
        }
    }

    fn note_seen(&mut self, kernel: &Kernel, pcs: Range<Pc>) {
        let known = self.seen.len();
        self.seen.extend(pcs);
        self.runs_without_news = self.runs_without_news.saturating_add(1);
        if self.seen.len() > known {
            self.has_progressed |= self.scope == Scope::OneThread && known > MAX_SCOUTED;
            (self.runs_without_news, self.spin) = (0, None);
            if !std::mem::take(&mut self.in_slice).is_empty() {
                for block in &mut self.blocks {
                    *block =
                        WatchedBlock { shared: block.shared.take(), ..WatchedBlock::default() };
                }
            }
        } else if self.runs_without_news == SETTLED {
            self.in_slice = vec![false; kernel.program().ops.len()];
            for pc in slice::slice(kernel, &self.seen) {
                self.in_slice[pc as usize] = true;
                self.has_progressed |= kernel.instruction(pc).is_some_and(|it| it.reads_clock());
            }
        }
    }

    /// The instruction at `warp.last_pc` has been computed, and its guard held in `taken`.
    pub(super) fn after(&mut self, warp: &Warp<'_>, taken: LaneMask) {
        let (ops, pc) = (&warp.invocation.kernel.program().ops, warp.last_pc);
        self.has_progressed |= ops[pc as usize].flow == Flow::Exit && taken != 0;
        let OpClass::Memory(memory) = ops[pc as usize].class else { return };
        let (access, state) = (&*warp.spaces.access, &*warp.spaces.block);
        let block = &self.blocks[state.slot];
        if let Some(before) = block.shared.as_ref().filter(|_| memory.kind != AccessKind::Load) {
            for lane in set_bits(access.shared & taken) {
                let start = address(access, lane) as usize;
                let bytes = start..start + usize::from(memory.bytes);
                self.has_progressed |= before.get(bytes.clone()) != state.shared.get(bytes);
            }
        }
        // For the message: a poll if there is one, or else any read that matters.
        let is_poll = |pc: Pc| matches!(ops[pc as usize].flow, Flow::Poll(_));
        let readers = (access.global | access.shared) & taken & block.periodic.lanes(warp.index);
        if let Some(lane) = set_bits(readers).next()
            && memory.kind != AccessKind::Store
            && self.in_slice.get(pc as usize) == Some(&true)
            && self.spin.is_none_or(|it| it.place.is_none() || is_poll(pc) && !is_poll(it.pc))
        {
            let space = if access.shared >> lane & 1 != 0 { Place::Shared } else { Place::Device };
            self.spin = Some(Spin { kernel: 0, pc, place: Some(space(address(access, lane))) });
        }
    }

    /// What it has found of the resident `blocks`, whose polling paths yield after `patience` rounds.
    pub(super) fn review(
        &self,
        kernel: &Kernel,
        blocks: &[(usize, &Barriers)],
        patience: u32,
    ) -> Finding {
        if self.has_progressed {
            return Finding::Progress;
        }
        if self.scope == Scope::OneThread {
            return if self.spin.is_some() { Finding::Stuck(None) } else { Finding::Undecided };
        }
        // By then each lane that is to get a turn has had it, and a counted barrier has filled up.
        let is_patient = |&pc: &Pc| {
            let flow = kernel.program().ops[pc as usize].flow;
            matches!(flow, Flow::Poll(poll) if poll.patience == Poll::PATIENT)
        };
        let long_wait = if self.seen.iter().any(is_patient) { Poll::PATIENT } else { 0 };
        let rounds = long_wait + (WARP_SIZE as u32 + 2) * patience;
        let unwatched = WatchedBlock::default();
        let is_stuck = |&(slot, barriers): &(usize, &Barriers)| {
            let block = self.blocks.get(slot).unwrap_or(&unwatched);
            let spins = |warp| barriers.live_lanes(warp) & !block.periodic.lanes(warp) == 0;
            let is_calm = |warp| match block.calm_rounds[warp] {
                0 => barriers.waiting() >> warp & 1 != 0 && block.periodic.lanes(warp) == 0,
                calm => calm >= rounds,
            };
            let warps = || set_bits(barriers.live());
            barriers.live() != 0 && (warps().all(spins) || warps().all(is_calm))
        };
        if blocks.iter().all(is_stuck) { Finding::Stuck(self.spin) } else { Finding::Undecided }
    }
}

fn address(access: &Access, lane: usize) -> u64 {
    access.addresses[if access.uniform { 0 } else { lane }]
}

fn value(
    registers: &Registers<'_>,
    RegisterPlace { reg, bits, .. }: RegisterPlace,
    lane: usize,
) -> u64 {
    match bits {
        1 => (registers.predicate(reg) >> lane & 1).into(),
        64 => registers.wide(reg, lane),
        _ => u64::from(registers.row(reg)[lane]) & ((1 << bits) - 1),
    }
}
