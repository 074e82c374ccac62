//! Brings an SM into the host's cache ahead of its run, on a chip of more than that can hold.

use super::Sm;
use crate::host::{prefetch, prefetch_all};
use crate::source::Source;

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Asks for the fields that each cycle uses.
    pub fn prefetch_fields(&self) {
        prefetch_all(&self.issue_ports[..2]);
        prefetch_all(&self.fetch);
        prefetch_all(&self.source);
        prefetch_all(&self.load_store);
        prefetch(&self.ages);
        prefetch(&self.ops);
        prefetch(&self.calendar);
        prefetch(&self.live);
        prefetch(&self.held);
    }

    /// Asks for the tables of issue. It reads those fields.
    pub fn prefetch_tables(&self) {
        let [sp, _, load_store] = &self.pipelines;
        prefetch_all(sp);
        prefetch_all(load_store);
        prefetch_all(&self.decoded);
        self.calendar.prefetch(self.clock);
        self.live.iter().for_each(|slot| prefetch(self.slot(slot)));
        for slot in (self.live - self.wait_for_load).iter() {
            self.scoreboard.prefetch(self.slot(slot).row);
        }
    }
}
