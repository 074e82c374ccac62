//! A DRAM bank, with the requests that wait for it.

use super::DramPolicy;
use super::timing::Command;
use crate::containers::Ring;

/// All of a request but its address: from the lowest byte up its sectors, its slice, whether it is
/// a write, and then its line. One word is much quicker to pass on than those fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Errand(u64);

impl Errand {
    const WRITE: u64 = 1 << 16;

    #[inline(always)]
    pub fn read(sectors: u8, line: u32) -> Self {
        Self(u64::from(line) << 32 | u64::from(sectors))
    }

    #[inline(always)]
    pub fn write(sectors: u8) -> Self {
        Self(Self::WRITE | u64::from(sectors))
    }

    #[inline(always)]
    pub fn of_slice(self, slice: usize) -> Self {
        Self(self.0 | (slice as u64) << 8)
    }

    pub fn with_sectors(self, more: u8) -> Self {
        Self(self.0 | u64::from(more))
    }

    /// Which sectors of a segment.
    #[inline(always)]
    pub fn sectors(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    pub fn is_write(self) -> bool {
        self.0 & Self::WRITE != 0
    }

    /// Who gets the data of a read: the slice, counted within the channel, and its line.
    #[inline(always)]
    pub fn slice(self) -> usize {
        usize::from((self.0 >> 8) as u8)
    }

    #[inline(always)]
    pub fn line(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

const RUN: usize = 8;

/// Requests for one row that came one after the other. They make the queue short to search.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    row: u64,
    /// Those from `first` up to `end` wait.
    errands: [Errand; RUN],
    first: u8,
    end: u8,
}

#[derive(Clone, Debug)]
#[repr(align(128))]
pub(super) struct Bank {
    /// Oldest first.
    queue: Ring<Run>,
    pub open_row: Option<u64>,
    /// While the bank is busy: the request that it works on, its row, and what it still needs.
    pub errand: Errand,
    pub row: u64,
    pub command: Command,
    pub bursts: u32,
}

impl Bank {
    pub fn new() -> Self {
        let (queue, errand) = Default::default();
        Self { queue, open_row: None, errand, row: 0, command: Command::Activate, bursts: 0 }
    }

    #[inline(always)]
    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, row: u64, errand: Errand) {
        match self.queue.last_mut() {
            Some(run) if (run.row == row) & (usize::from(run.end) < RUN) => {
                run.errands[usize::from(run.end) % RUN] = errand;
                run.end += 1;
            }
            _ => self.queue.push(Run { row, errands: [errand; RUN], first: 0, end: 1 }),
        }
    }

    /// Starts on the request that the policy chooses.
    #[inline(always)]
    pub fn start_next(&mut self, policy: DramPolicy) {
        let choice = policy.choose(self.queue.iter().map(|run| run.row), self.open_row);
        let run = self.queue.at_mut(choice);
        (self.row, self.errand) = (run.row, run.errands[usize::from(run.first) % RUN]);
        run.first += 1;
        if run.first == run.end {
            self.queue.take(choice);
        }
        self.command = self.next_command();
    }

    #[inline(always)]
    pub fn next_command(&self) -> Command {
        match self.open_row {
            None => Command::Activate,
            Some(row) if row != self.row => Command::Precharge,
            Some(_) if self.errand.is_write() => Command::Write,
            Some(_) => Command::Read,
        }
    }
}
