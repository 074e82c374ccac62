//! Which sectors of each line a sectored L1D holds or awaits.

use crate::base::containers::Wrapping;
use crate::memory::{SEGMENT_SECTORS, Tags};

/// The masks have a bit for each sector.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub valid: u8,
    pub pending: u8,
    /// Of the pending ones.
    pub mshrs: [u16; SEGMENT_SECTORS],
}

pub struct Sectors {
    pub lines: Wrapping<Line>,
    /// By MSHR: the line and the sectors that it fills.
    pub fills: Wrapping<(u32, u8)>,
    /// Whether a line may have been installed since all were invalid.
    pub is_used: bool,
}

impl Sectors {
    pub fn new(lines: usize, mshrs: usize) -> Self {
        Self {
            lines: Wrapping::new(Line::default(), lines),
            fills: Wrapping::new((0, 0), mshrs),
            is_used: false,
        }
    }

    #[inline]
    pub fn fill(&mut self, mshr: u16) {
        let (index, sectors) = self.fills[usize::from(mshr)];
        let line = &mut self.lines[index as usize];
        (line.valid, line.pending) = (line.valid | sectors, line.pending & !sectors);
    }

    pub fn invalidate(&mut self, tags: &mut Tags) {
        for index in 0..tags.len() * usize::from(std::mem::take(&mut self.is_used)) {
            self.lines[index].valid = 0;
            if self.lines[index].pending == 0 {
                tags.invalidate(index);
            } else {
                self.is_used = true;
            }
        }
    }
}
