//! The barriers of one block.

use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::base::program::Pc;
use crate::base::threads::{Threads, WarpMask};

/// Bit `i` stands for barrier `i`.
pub(crate) type BarrierSet = u16;

/// A warp arrives once its lanes have gathered at the instruction, and counts as 32 threads. A barrier
/// without a count no longer waits for a warp once all its lanes have exited.
#[derive(Clone, Debug, Default)]
pub(crate) struct Barriers {
    /// The threads that have not exited.
    live: Threads,
    /// The warps that wait at any barrier.
    waiting: WarpMask,
    barriers: [Barrier; BarrierSet::BITS as usize],
    /// The barrier instruction that each warp issued last.
    pcs: [Pc; WarpMask::BITS as usize],
}

/// A barrier since it last opened.
#[derive(Clone, Copy, Debug, Default)]
struct Barrier {
    arrived: WarpMask,
    waiting: WarpMask,
    /// A warp that does not wait can count more than once.
    arrivals: u8,
    /// As [`Arrival::warps`].
    expected: u8,
}

impl Barriers {
    pub fn reset(&mut self, warps: &[LaneMask]) {
        *self = Self::default();
        warps.iter().enumerate().for_each(|(warp, &lanes)| self.live.set(warp, lanes));
    }

    /// The warps that have threads left.
    #[inline]
    pub fn live(&self) -> WarpMask {
        self.live.warps()
    }

    #[inline]
    pub fn live_lanes(&self, warp: usize) -> LaneMask {
        self.live.lanes(warp)
    }

    #[inline]
    pub fn waiting(&self) -> WarpMask {
        self.waiting
    }

    /// Returns the barrier if the arrival of `warps` opens it.
    #[inline]
    pub fn arrive(&mut self, arrival: Arrival, warps: WarpMask, pc: Pc) -> BarrierSet {
        if arrival == Arrival::NONE {
            return 0;
        }
        set_bits(warps).for_each(|warp| self.pcs[warp] = pc);
        let waiting = if arrival.waits { warps } else { 0 };
        self.waiting |= waiting;
        let barrier = &mut self.barriers[usize::from(arrival.barrier)];
        barrier.arrived |= warps;
        barrier.waiting |= waiting;
        barrier.arrivals = barrier.arrivals.saturating_add(warps.count_ones() as u8);
        barrier.expected = arrival.warps;
        self.open(arrival.barrier.into())
    }

    /// Returns the barriers that the exit of these lanes of these warps opens.
    #[inline]
    pub fn exit(&mut self, threads: impl IntoIterator<Item = (usize, LaneMask)>) -> BarrierSet {
        for (warp, lanes) in threads {
            self.live.set(warp, self.live.lanes(warp) & !lanes);
        }
        if self.waiting == 0 {
            return 0;
        }
        (0..self.barriers.len()).map(|index| self.open(index)).sum()
    }

    #[inline]
    fn open(&mut self, index: usize) -> BarrierSet {
        let barrier = self.barriers[index];
        let is_complete = match barrier.expected {
            0 => self.live() & !barrier.arrived == 0,
            expected => barrier.arrivals >= expected,
        };
        if is_complete {
            self.waiting &= !barrier.waiting;
            self.barriers[index] = Barrier::default();
        }
        BarrierSet::from(is_complete) << index
    }

    /// Where `warp` waits and for whom, if it is at a barrier.
    pub fn describe_wait(&self, warp: usize) -> Option<(Pc, String)> {
        let index = self.barriers.iter().position(|barrier| barrier.waiting >> warp & 1 != 0)?;
        let Barrier { arrived, arrivals, expected, .. } = self.barriers[index];
        let whom = if expected == 0 {
            let missing = self.live() & !arrived;
            let plural = if missing.count_ones() == 1 { "" } else { "s" };
            format!("warp{plural} {}", crate::base::lanes::ranges(missing.into()))
        } else {
            let threads = |warps| usize::from(warps) * WARP_SIZE;
            format!("{} of {} threads", threads(expected - arrivals), threads(expected))
        };
        Some((self.pcs[warp], format!("waits at barrier {index} for {whom}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_barrier_opens_when_every_live_warp_is_at_it() {
        let mut barriers = Barriers::default();
        barriers.reset(&[0b11; 3]);
        assert_eq!(barriers.arrive(Arrival::of_block(0), 0b001, 7), 0);
        assert_eq!(barriers.describe_wait(0), Some((7, "waits at barrier 0 for warps 1-2".into())));
        assert_eq!(barriers.arrive(Arrival::of_block(0), 0b100, 7), 0);
        assert_eq!(barriers.exit([(1, 0b01)]), 0);
        assert_eq!(barriers.exit([(1, 0b10)]), 1);
        assert_eq!(barriers.describe_wait(0), None);

        assert_eq!(barriers.arrive(Arrival::of_block(0), 0b001, 7), 0);
        assert_eq!(barriers.arrive(Arrival::of_block(1), 0b100, 9), 0, "another does not count");
    }

    #[test]
    fn a_counted_barrier_releases_only_those_that_wait_at_it() {
        let mut barriers = Barriers::default();
        barriers.reset(&[0b11; 4]);
        let at = |barrier, waits| Arrival { barrier, warps: 3, waits };
        assert_eq!(barriers.arrive(at(3, false), 0b0001, 5), 0);
        assert_eq!(barriers.arrive(at(4, true), 0b0001, 6), 0);
        assert_eq!(barriers.arrive(at(3, true), 0b0010, 7), 0);
        let wait = "waits at barrier 3 for 32 of 96 threads";
        assert_eq!(barriers.describe_wait(1), Some((7, wait.into())));
        assert_eq!(barriers.exit([(3, 0b11)]), 0, "an exit is no arrival");
        assert_eq!(barriers.arrive(at(3, false), 0b0100, 5), 1 << 3);
        assert_eq!(barriers.waiting(), 0b0001);
    }
}

/// A warp's arrival at a barrier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arrival {
    /// Below 16.
    pub barrier: u8,
    /// How many arrivals open it, or 0 for one of each warp that has not exited.
    pub warps: u8,
    /// False for `bar.arrive`.
    pub waits: bool,
}

impl Arrival {
    /// Of a [`Flow::Rendezvous`] that does not bring its warp to a barrier.
    pub const NONE: Self = Self { barrier: 0, warps: 0, waits: false };

    /// That of a plain `bar.sync`.
    pub fn of_block(barrier: u8) -> Self {
        Self { barrier, warps: 0, waits: true }
    }
}
