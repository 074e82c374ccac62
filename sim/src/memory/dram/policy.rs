//! Which of the requests that wait for a bank goes next.

use serde::{Deserialize, Serialize};

/// How a DRAM bank chooses among its requests. Banks take turns under every policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DramPolicy {
    /// First ready, first come, first served: the oldest for the open row, or else the oldest.
    FrFcfs,
    /// The oldest.
    Fcfs,
}

impl DramPolicy {
    /// An index into `rows`, which are those of the bank's requests, oldest first. Requests for one
    /// row that came one after the other may count as one.
    #[inline(always)]
    pub(super) fn choose(
        self,
        mut rows: impl Iterator<Item = u64>,
        open_row: Option<u64>,
    ) -> usize {
        match self {
            Self::FrFcfs => rows.position(|row| Some(row) == open_row).unwrap_or(0),
            Self::Fcfs => 0,
        }
    }
}
