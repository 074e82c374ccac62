//! Which of the requests that wait for a DRAM bank goes next.

use crate::base::cause::Cause;
use crate::base::cycle::Cycle;

/// A DRAM scheduler. Each channel has a value of its own. The banks take turns under every policy.
pub trait DramScheduler: Send {
    /// An index into the `requests` of a bank that has become free.
    fn choose(&mut self, bank: &BankQueue<'_>) -> usize;
}

/// A bank and the requests that wait for it. A test can start from the default.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct BankQueue<'a> {
    /// The DRAM clock.
    pub now: Cycle,
    /// The bank, within its channel.
    pub bank: usize,
    /// The row that is open, if any is.
    pub open_row: Option<u64>,
    /// Oldest first, and never empty.
    pub requests: &'a [WaitingRequest],
}

/// A read or write that waits for its bank.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct WaitingRequest {
    /// Its row.
    pub row: u64,
    /// Whether it writes a line back.
    pub is_write: bool,
    /// The instruction that missed in L2, or that evicted the line.
    pub cause: Cause,
}
