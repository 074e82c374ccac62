//! Which lanes the addresses of a line belong to, in a file of version 3 or older.
//!
//! The mask of a line has the lanes that are active and whose guard holds. Some of those tracers
//! print an address for every active lane, whatever its guard, and do not say which lanes these are.

use warpsim_sim::divergence::LaneMask;

use super::line::{Fields, Mode};
use crate::addresses::lanes_of;

/// The last version whose tracer may print addresses for lanes outside the mask.
pub const LAST_VERSION: u32 = 3;

pub struct ActiveLanes {
    /// Whether the file is known to come from such a tracer.
    prints_all: bool,
    /// Whether its lines end in an immediate, which would pass for one more delta.
    has_immediates: bool,
    /// The lanes of the masks since control last changed, all of which are still active.
    active: LaneMask,
    /// Those that were active before that change.
    earlier: LaneMask,
}

impl ActiveLanes {
    pub fn new(version: u32) -> Self {
        Self { prints_all: version < LAST_VERSION, has_immediates: false, active: 0, earlier: 0 }
    }

    pub fn start_warp(&mut self) {
        (self.active, self.earlier) = (0, 0);
    }

    /// The lanes, `mask` among them, whose addresses start `fields`.
    pub fn with_addresses(&mut self, mode: Mode, fields: Fields<'_>, mask: LaneMask) -> LaneMask {
        if mode == Mode::Stride {
            // A stride is written only for an unbroken run of two lanes or more.
            self.prints_all |= mask.count_ones() == 1 || span(mask) != mask;
            return if self.prints_all { span(self.active | mask) } else { mask };
        }
        let has_immediate = match mode {
            Mode::List => !fields.ends_with_address(),
            _ => self.has_immediates,
        };
        let count = fields.count().saturating_sub(has_immediate.into());
        let extra = count.saturating_sub(mask.count_ones()) as usize;
        // A lone number too many may be an immediate, if no line has shown yet that there is none.
        self.prints_all |= extra > 1;
        let likeliest_first =
            [self.active, self.earlier & !self.active, !(self.earlier | self.active)];
        let others = likeliest_first.into_iter().flat_map(|lanes| lanes_of(lanes & !mask));
        others.take(extra).fold(mask, |lanes, lane| lanes | 1 << lane)
    }

    /// Takes note of a line, of which `rest` follows the addresses.
    pub fn pass(&mut self, mask: LaneMask, changes_control: bool, rest: Fields<'_>) {
        self.has_immediates |= rest.count() > 0;
        self.active |= mask;
        if changes_control && mask != 0 {
            self.earlier = std::mem::take(&mut self.active);
        }
    }
}

/// The lanes from the lowest of `lanes` to the highest.
fn span(lanes: LaneMask) -> LaneMask {
    match lanes {
        0 => 0,
        _ => LaneMask::MAX >> lanes.leading_zeros() & LaneMask::MAX << lanes.trailing_zeros(),
    }
}
