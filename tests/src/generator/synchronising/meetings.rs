//! The statements in which threads depend on each other.

use super::language::Test;
use super::{BLOCK_SUMS, LOCK, Present, SUM, Scope, Writer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meeting {
    Ballot,
    Any,
    Match,
    /// Each with a distance to the thread whose value it takes.
    Shuffle(usize),
    WarpExchange(usize),
    BlockExchange {
        distance: usize,
        is_aligned: bool,
    },
    /// `__syncthreads_count`.
    Count,
    /// Lanes spin until others of their warp have posted a value.
    Wait {
        is_chain: bool,
    },
}

impl Writer {
    pub(super) fn choose_meeting(&mut self, scope: Scope, has_copies: bool) -> Meeting {
        let distance = 1 + self.random.below(31);
        match self.random.below(10) {
            0..3 if scope.present == Present::Block => {
                Meeting::BlockExchange { distance, is_aligned: !has_copies }
            }
            3 if scope.present == Present::Block && !has_copies => Meeting::Count,
            4 if self.is_independent => Meeting::Wait { is_chain: self.random.one_in(3) },
            5 if self.is_independent => Meeting::Match,
            0 | 6 => Meeting::WarpExchange(distance),
            1 | 7 => Meeting::Ballot,
            2 => Meeting::Any,
            _ => Meeting::Shuffle(distance),
        }
    }

    pub(super) fn meet(&mut self, scope: Scope, meeting: Meeting) {
        let mask = &scope.mask();
        self.text.shift_right("%u", "%v", 30);
        match meeting {
            Meeting::Ballot => self.text.ballot("%t", mask, ("%u", Test::Equal, 1)),
            Meeting::Any => self.text.any("%t", mask, ("%u", Test::Equal, 1)),
            Meeting::Match => self.text.matching("%t", mask, "%u"),
            Meeting::Count => self.text.count("%t", ("%u", Test::Equal, 1)),
            Meeting::Shuffle(distance) => {
                self.find_partner(mask, distance);
                self.text.shuffle("%t", mask, "%v", "%x");
            }
            Meeting::WarpExchange(distance) => {
                self.find_partner(mask, distance);
                self.text.post("%thread", "%v");
                self.text.sync_warp(mask);
                self.text.collect("%t", "%x");
                self.text.sync_warp(mask);
            }
            Meeting::BlockExchange { distance, is_aligned } => {
                self.text.post("%thread", "%v");
                self.text.barrier(is_aligned);
                self.text.add("%x", "%thread", 3 * distance);
                self.text.remainder("%x", "%x", self.threads);
                self.text.collect("%t", "%x");
                self.text.barrier(is_aligned);
            }
            Meeting::Wait { is_chain } => self.wait(mask, is_chain),
        }
        self.mix("%t");
    }

    /// Sets `%x` to the thread at `distance` if that has not exited and is in the mask, or else to itself.
    fn find_partner(&mut self, mask: &str, distance: usize) {
        self.text.ballot("%t", mask, ("%u", Test::Unequal, 4));
        self.text.xor("%x", "%thread", distance);
        self.text.and("%u", "%x", 31);
        self.text.shift_right("%t", "%t", "%u");
        self.text.and("%t", "%t", 1);
        self.text.select("%x", "%x", "%thread", ("%t", Test::Equal, 1));
    }

    /// Each lane waits for the one before it, or for the last of all, and leaves what it got in `%t`.
    fn wait(&mut self, mask: &str, is_chain: bool) {
        let (spin, done) = (self.text.label(), self.text.label());
        self.text.post("%thread", 0);
        self.text.ballot("%u", mask, ("%u", Test::Unequal, 4));
        self.text.sync_warp(mask);
        if is_chain {
            self.text.and("%u", "%u", "%earlier");
        }
        self.text.add("%t", "%v", 0);
        self.text.jump_if(("%u", Test::Equal, 0), done);
        self.text.highest_bit("%x", "%u");
        self.text.and("%u", "%thread", !31_u32);
        self.text.add("%x", "%x", "%u");
        self.text.jump_if(("%x", Test::Equal, "%thread"), done);
        self.text.place(spin);
        self.text.collect("%t", "%x");
        self.text.jump_if(("%t", Test::Equal, 0), spin);
        self.text.place(done);
        self.text.multiply_add("%u", "%t", 2, 1);
        self.text.post("%thread", "%u");
        self.text.sync_warp(mask);
    }

    /// Some threads add their values to a sum, under a lock of the block or of the grid.
    pub(super) fn lock(&mut self) {
        let [retry, release, done] = [(); 3].map(|()| self.text.label());
        let of_block = self.random.one_in(2);
        let lock = (!of_block).then_some(LOCK);
        self.rarely("%t");
        self.text.jump_if(("%t", Test::Equal, 0), done);
        self.text.multiply_add(
            "%x",
            "%block",
            u32::from(of_block),
            [SUM, BLOCK_SUMS][of_block as usize],
        );
        self.text.place(retry);
        self.text.try_lock("%u", lock);
        // Before sm_70, programmers keep the critical section within the loop.
        let failed = if self.random.one_in(2) { retry } else { self.text.label() };
        self.text.jump_if(("%u", Test::Unequal, 0), failed);
        self.text.and("%t", "%v", 256);
        self.text.jump_if(("%t", Test::Equal, 0), release);
        self.compute();
        self.text.place(release);
        self.text.add_to_word("%x", "%v");
        self.text.unlock(lock);
        if failed != retry {
            self.text.place(failed);
            self.text.jump_if(("%u", Test::Unequal, 0), retry);
        }
        self.text.place(done);
    }
}
