//! The safeguard of loops that approximation might keep from ending.

use crate::base::lanes::{WARP_SIZE, set_bits};
use crate::base::threads::Threads;

/// The exit of a capped loop.
#[derive(Clone, Copy, Debug)]
pub struct Cap {
    /// Its number among those of the kernel.
    pub index: usize,
    pub exit_is_taken: bool,
}

impl Cap {
    /// Of `group`, those that leave if `taken` take the branch, and also the reverse.
    fn leaving(self, group: &Threads, taken: &Threads) -> Threads {
        if self.exit_is_taken { *taken } else { *group - *taken }
    }
}

/// The threads of a block in one capped loop.
#[derive(Clone, Default)]
pub(super) struct CappedLoop {
    /// By thread: its rounds since it last left by this exit.
    rounds: Vec<u32>,
    /// Those that wanted to leave and were herded on. A test such as `i != n` would never tell them
    /// to leave again, and the whole warp would run into the cap.
    overdue: Threads,
}

impl CappedLoop {
    /// Makes overdue threads vote for leaving.
    pub fn before_vote(&mut self, cap: Cap, group: &Threads, taken: &mut Threads) {
        self.overdue = self.overdue | cap.leaving(group, taken);
        *taken = cap.leaving(group, &(*group & self.overdue));
    }

    /// Makes threads leave in their round number `limit`. Returns how many had to be made to.
    pub fn after_vote(
        &mut self,
        cap: Cap,
        limit: u32,
        group: &Threads,
        taken: &mut Threads,
    ) -> u64 {
        let (mut leaving, mut forced) = (cap.leaving(group, taken), 0);
        for (warp, mut lanes) in group.by_warp() {
            self.rounds.resize(self.rounds.len().max((warp + 1) * WARP_SIZE), 0);
            for lane in set_bits(lanes) {
                let rounds = &mut self.rounds[warp * WARP_SIZE + lane];
                let stays = leaving.lanes(warp) >> lane & 1 == 0;
                *rounds = if stays { (*rounds + 1) % limit } else { 0 };
                forced += u64::from(stays && *rounds == 0);
                lanes &= !(u32::from(*rounds != 0) << lane);
            }
            leaving.set(warp, lanes);
        }
        self.overdue = self.overdue - leaving;
        *taken = cap.leaving(group, &leaving);
        forced
    }
}
