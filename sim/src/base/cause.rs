//! Which instruction a memory request or an event comes from.

use super::program::Pc;
use std::fmt;

/// The launch, SM, warp and instruction that caused something. It is one word, since every memory
/// request carries it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Cause(u64);

impl Cause {
    // From the lowest bit up: the pc, the warp slot, the SM and the launch.
    const SLOT: u32 = 24;
    const SM: u32 = Self::SLOT + 7;
    const LAUNCH: u32 = Self::SM + 10;

    /// For the tests of a policy.
    #[inline]
    pub fn new(launch: u64, sm: usize, warp_slot: usize, pc: Pc) -> Self {
        Self(launch << Self::LAUNCH | (sm as u64) << Self::SM).at(warp_slot, pc)
    }

    /// Fills in the warp slot and the pc, which must be 0 so far.
    #[inline]
    pub(crate) fn at(self, warp_slot: usize, pc: Pc) -> Self {
        Self(self.0 | (warp_slot as u64) << Self::SLOT | u64::from(pc))
    }

    /// The number of the launch on its GPU, from 1 and modulo 2²³.
    pub fn launch(self) -> u64 {
        self.0 >> Self::LAUNCH
    }

    /// The SM, from 0.
    pub fn sm(self) -> usize {
        ((self.0 % (1 << Self::LAUNCH)) >> Self::SM) as usize
    }

    /// The place of the warp in its SM, as a warp scheduler numbers them.
    pub fn warp_slot(self) -> usize {
        ((self.0 % (1 << Self::SM)) >> Self::SLOT) as usize
    }

    /// The number of the instruction in its kernel.
    pub fn pc(self) -> Pc {
        (self.0 % (1 << Self::SLOT)) as Pc
    }
}

impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (launch, sm, warp, pc) = (self.launch(), self.sm(), self.warp_slot(), self.pc());
        write!(f, "(launch {launch}, SM {sm}, warp slot {warp}, pc {pc})")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_largest_machine_fits() {
        let cause = super::Cause::new(5, 1023, 127, (1 << 24) - 1);
        let parts = (cause.launch(), cause.sm(), cause.warp_slot(), cause.pc());
        assert_eq!(parts, (5, 1023, 127, (1 << 24) - 1));
    }
}
