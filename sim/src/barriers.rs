//! The barriers of one block.

use crate::divergence::{Threads, WarpMask};
use crate::lanes::{LaneMask, set_bits};
use crate::program::Pc;

/// As on Fermi, a barrier counts warps: one arrives as a whole when any of its lanes does, and is
/// no longer waited for once all its lanes have exited.
#[derive(Clone, Debug, Default)]
pub(crate) struct Barriers {
    /// The threads that have not exited.
    live: Threads,
    /// The warps that wait at any barrier, and at each.
    waiting: WarpMask,
    arrived: [WarpMask; 16],
    /// The barrier instruction that each warp issued last.
    pcs: [Pc; WarpMask::BITS as usize],
}

impl Barriers {
    pub fn reset(&mut self, warps: &[LaneMask]) {
        *self = Self::default();
        warps.iter().enumerate().for_each(|(warp, &lanes)| self.live.set(warp, lanes));
    }

    /// The warps that have threads left.
    pub fn live(&self) -> WarpMask {
        self.live.warps()
    }

    pub fn waiting(&self) -> WarpMask {
        self.waiting
    }

    /// Whether the arrival of `warps` opens the barrier, for all that wait.
    pub fn arrive(&mut self, barrier: u8, warps: WarpMask, pc: Pc) -> bool {
        set_bits(warps).for_each(|warp| self.pcs[warp] = pc);
        self.arrived[usize::from(barrier)] |= warps;
        self.waiting |= warps;
        self.open()
    }

    /// Whether the exit of `threads` opens a barrier, for all that wait.
    pub fn exit(&mut self, threads: &Threads) -> bool {
        threads
            .by_warp()
            .for_each(|(warp, lanes)| self.live.set(warp, self.live.lanes(warp) & !lanes));
        self.waiting != 0 && self.open()
    }

    fn open(&mut self) -> bool {
        let complete = self.live() & !self.waiting == 0 && self.arrived.contains(&self.waiting);
        if complete {
            (self.waiting, self.arrived) = (0, [0; 16]);
        }
        complete
    }

    /// Where `warp` waits and for whom, if it is at a barrier.
    pub fn describe_wait(&self, warp: usize) -> Option<(Pc, String)> {
        let barrier = self.arrived.iter().position(|warps| warps >> warp & 1 != 0)?;
        let missing = self.live() & !self.arrived[barrier];
        let plural = if missing.count_ones() == 1 { "" } else { "s" };
        let missing = crate::stuck::ranges(missing.into());
        Some((self.pcs[warp], format!("waits at barrier {barrier} for warp{plural} {missing}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_barrier_opens_when_every_live_warp_is_at_it() {
        let mut barriers = Barriers::default();
        barriers.reset(&[0b11; 3]);
        assert!(!barriers.arrive(0, 0b001, 7));
        assert_eq!(barriers.describe_wait(0), Some((7, "waits at barrier 0 for warps 1-2".into())));
        assert!(!barriers.arrive(0, 0b100, 7));
        assert!(!barriers.exit(&Threads::of_warp(1, 0b01)));
        assert!(barriers.exit(&Threads::of_warp(1, 0b10)));
        assert_eq!(barriers.describe_wait(0), None);

        assert!(!barriers.arrive(0, 0b001, 7));
        assert!(!barriers.arrive(1, 0b100, 9), "another barrier does not count");
    }
}
