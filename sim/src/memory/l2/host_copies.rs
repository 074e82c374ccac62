//! What the host does to an idle slice.

use super::{Line, Slice};
use crate::base::cause::Cause;

impl Slice {
    /// A copy has written a whole line, which has this `number` in the slice. What it put out went to DRAM meanwhile.
    pub fn take_copy(&mut self, address: u64, number: u32) {
        let (home, parts) =
            self.whole.as_ref().map_or((0, 1), |it| (it.home(number), it.partitions));
        let (set, line) =
            (self.tags.set_in_part(number.into(), home, parts), self.tags.line_of(address));
        let index = self.tags.find(set, line).unwrap_or_else(|| self.tags.oldest(set));
        self.tags.install(index, line, Cause::default());
        self.lines[index] = Line { readable: 0b1111, dirty: 0b1111, ..Line::default() };
    }

    /// Forgets every line. The dirty ones have gone to DRAM meanwhile.
    pub fn flush(&mut self) {
        self.tags.clear();
        self.lines.as_mut_slice().fill(Line::default());
    }
}
