//! Data herding (Sartori and Kumar): the coalescer serves a load from its most popular blocks.

use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::policy::{ApproxUnit, Policy, ScatteredLoad, Setup, Sites, Technique, settings};
use std::cmp::Reverse;

const BLOCK_BYTES: u64 = 128;

settings! {
    /// Data herding.
    pub struct DataHerdingConfig {
        /// Whether the unit is there.
        enabled: bool = false;
        /// The loads that it acts on.
        sites: Sites = Sites::All;
        /// The 128-byte blocks that a load keeps.
        blocks: u32 = 1, in 1..=32;
    }
}

pub struct DataHerding(DataHerdingConfig);

impl Policy for DataHerding {
    const NAME: &'static str = "DataHerding";
    type Settings = DataHerdingConfig;
    const SECTION: Option<&'static str> = Some("approx.data_herding");

    fn new(config: &DataHerdingConfig, _: &Setup<'_>) -> Self {
        Self(config.clone())
    }
}

impl ApproxUnit for DataHerding {
    fn technique(&self) -> Technique {
        Technique::DataHerding
    }

    fn sites(&self) -> Sites {
        self.0.sites.clone()
    }

    /// Moves each lane that is outside the most popular blocks to the nearest of them, at its own offset. A
    /// lane stays if that would take it out of its buffer.
    fn redirect(&mut self, load: &mut ScatteredLoad<'_>) {
        let (mut blocks, mut count) = ([(0, 0 as LaneMask); WARP_SIZE], 0);
        for lane in set_bits(load.lanes()) {
            let start = load.address(lane) / BLOCK_BYTES * BLOCK_BYTES;
            let index = blocks[..count].iter().rposition(|block| block.0 == start).unwrap_or(count);
            count = count.max(index + 1);
            blocks[index] = (start, blocks[index].1 | 1 << lane);
        }
        // Among equals, the block of the lowest lane stays first.
        blocks[..count].sort_by_key(|block| Reverse(block.1.count_ones()));
        let (popular, others) = blocks[..count].split_at(count.min(self.0.blocks as usize));
        for lane in set_bits(others.iter().fold(0, |lanes, block| lanes | block.1)) {
            let address = load.address(lane);
            let places = popular.iter().map(|block| block.0 + address % BLOCK_BYTES);
            let allowed = places.filter(|&place| load.allows(lane, place));
            if let Some(place) = allowed.min_by_key(|it| it.abs_diff(address)) {
                load.move_lane(lane, place);
            }
        }
    }
}
