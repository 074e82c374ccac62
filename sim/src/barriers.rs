//! The barriers of one block.

use crate::lanes::{LaneMask, Threads};
use crate::program::Pc;

/// As on Fermi, a barrier counts warps: one arrives as a whole when any of its lanes does, and is
/// no longer waited for once all its lanes have exited.
#[derive(Clone, Debug, Default)]
pub(crate) struct Barriers {
    /// The lanes of each warp that have not exited.
    lanes: Vec<LaneMask>,
    /// Warps that have such lanes.
    live: u64,
    /// The warps that wait at each barrier.
    arrived: [u64; 16],
    /// The barrier instruction that each warp issued last.
    pcs: Vec<Pc>,
}

impl Barriers {
    pub fn reset(&mut self, warps: &[LaneMask]) {
        self.lanes.clear();
        self.lanes.extend_from_slice(warps);
        self.live = u64::MAX >> (64 - warps.len());
        self.arrived = [0; 16];
        self.pcs.resize(warps.len(), 0);
    }

    pub fn all_exited(&self) -> bool {
        self.live == 0
    }

    /// Whether the arrival of `warp` opens the barrier, for all that wait.
    pub fn arrive(&mut self, barrier: u8, warp: usize, pc: Pc) -> bool {
        self.pcs[warp] = pc;
        self.arrived[usize::from(barrier)] |= 1 << warp;
        self.open(usize::from(barrier))
    }

    /// Whether the exit of `threads` opens a barrier, for all that wait.
    pub fn exit(&mut self, threads: &Threads) -> bool {
        for (warp, lanes) in threads.by_home() {
            self.lanes[warp] &= !lanes;
            self.live &= !(u64::from(self.lanes[warp] == 0) << warp);
        }
        (0..self.arrived.len()).any(|barrier| self.arrived[barrier] != 0 && self.open(barrier))
    }

    fn open(&mut self, barrier: usize) -> bool {
        let complete = self.live & !self.arrived[barrier] == 0;
        if complete {
            self.arrived[barrier] = 0;
        }
        complete
    }

    /// Where `warp` waits and for whom, if it is at a barrier.
    pub fn describe_wait(&self, warp: usize) -> Option<(Pc, String)> {
        let barrier = self.arrived.iter().position(|warps| warps >> warp & 1 != 0)?;
        let missing = self.live & !self.arrived[barrier];
        let plural = if missing.count_ones() == 1 { "" } else { "s" };
        let missing = crate::stuck::ranges(missing);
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
        assert!(!barriers.arrive(0, 0, 7));
        assert_eq!(barriers.describe_wait(0), Some((7, "waits at barrier 0 for warps 1-2".into())));
        assert!(!barriers.arrive(0, 2, 7));
        assert!(!barriers.exit(&Threads::of_warp(1, 0b01)));
        assert!(barriers.exit(&Threads::of_warp(1, 0b10)));
        assert_eq!(barriers.describe_wait(0), None);

        assert!(!barriers.arrive(0, 0, 7));
        assert!(!barriers.arrive(1, 2, 7), "another barrier does not count");
    }
}
