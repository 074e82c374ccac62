//! The DRAM clock against the core's.

use crate::base::cycle::Cycle;
use crate::memory::config::MemorySpec;

/// Converts between the two by multiplying with their ratios, which have 64 bits after the point.
/// That is exact for the first 2^49 cycles.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockRatio {
    clocks_per_cycle: u128,
    cycles_per_clock: u128,
}

impl ClockRatio {
    pub fn new(config: &MemorySpec) -> Self {
        let (core, dram) = (u128::from(config.clock_mhz), u128::from(config.dram.clock_mhz));
        Self {
            clocks_per_cycle: (dram << 64).div_ceil(core),
            // A little low, so that a clock which ends with a cycle lies within it.
            cycles_per_clock: (core << 64).div_ceil(dram) - 1,
        }
    }

    /// The first DRAM clock that falls in a core cycle, or in a later one.
    #[inline]
    pub fn first_clock(self, cycle: Cycle) -> Cycle {
        (u128::from(cycle).wrapping_mul(self.clocks_per_cycle) >> 64) as Cycle
    }

    /// The core cycle in which a DRAM clock falls.
    #[inline]
    pub fn cycle(self, clock: Cycle) -> Cycle {
        (u128::from(clock + 1).wrapping_mul(self.cycles_per_clock) >> 64) as Cycle
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn it_agrees_with_a_division(core in 10u32..20_000, dram in 10u32..20_000, periods in 0u64..1 << 33) {
            let mut config = crate::Config::gtx480().memory_spec();
            (config.clock_mhz, config.dram.clock_mhz) = (core, dram);
            let ratio = ClockRatio::new(&config);
            // Rounding could only fail where the two clocks meet.
            for cycle in (periods * u64::from(core)..).take(3) {
                let exact = |cycle: u64| cycle * u64::from(dram) / u64::from(core);
                prop_assert_eq!(ratio.first_clock(cycle), exact(cycle));
                for clock in [exact(cycle), exact(cycle).saturating_sub(1)] {
                    let found = ratio.cycle(clock);
                    prop_assert!((exact(found)..exact(found + 1)).contains(&clock));
                }
            }
        }
    }
}
