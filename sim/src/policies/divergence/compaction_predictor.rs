//! CAPRI (Rhu and Erez, 2012): a warp waits at a branch only if it diverges, and compaction paid there last time.

use crate::base::program::Pc;
use crate::policy::divergence::{Event, FormingWarp, LanePermutation, Threads, WarpMask};

pub const ENTRIES: usize = 32;

struct Entry {
    pc: Pc,
    pays: bool,
    /// The threads of the warps that have diverged here since it was last judged.
    sides: [Threads; 2],
    /// The warps that have come since others last stopped waiting here.
    arrived: WarpMask,
}

impl Entry {
    /// Compaction pays if the sides fit fewer warps than they came from, whether or not they waited.
    fn judge(&mut self, permutation: LanePermutation) {
        let (mut paths, mut formed) = (0, 0);
        for side in &mut self.sides {
            paths += side.warps().count_ones();
            while !side.is_empty() {
                FormingWarp::default().take_from(side, permutation);
                formed += 1;
            }
        }
        self.pays = formed < paths;
    }
}

/// The branches that were seen last, oldest first.
#[derive(Default)]
pub struct Predictor(Vec<Entry>);

impl Predictor {
    /// Whether a home warp that has come to a branch should wait for the others.
    pub fn should_wait(&mut self, event: &Event<'_>, permutation: LanePermutation) -> bool {
        let index = self.0.iter().position(|it| it.pc == event.pc).unwrap_or_else(|| {
            self.0.drain(..self.0.len().saturating_sub(ENTRIES - 1));
            self.0.push(Entry { pc: event.pc, pays: true, sides: Default::default(), arrived: 0 });
            self.0.len() - 1
        });
        let entry = &mut self.0[index];
        entry.arrived |= event.threads.warps();
        if !event.diverges() {
            return false;
        }
        if entry.sides[0].warps() & event.threads.warps() != 0 {
            entry.judge(permutation);
        }
        entry.sides =
            [entry.sides[0] | *event.taken, entry.sides[1] | (*event.threads - *event.taken)];
        entry.pays
    }

    /// Whether all these warps have been at the branch.
    pub fn have_passed(&self, pc: Pc, warps: WarpMask) -> bool {
        self.0.iter().any(|it| it.pc == pc && warps & !it.arrived == 0)
    }

    /// Forgets who has been at this branch, or without one at any.
    pub fn forget_arrivals(&mut self, pc: Option<Pc>) {
        self.0
            .iter_mut()
            .filter(|it| pc.is_none_or(|pc| pc == it.pc))
            .for_each(|it| it.arrived = 0);
    }
}
