//! First ready, first come, first served: the oldest request for the open row, or else the oldest.
//!
//! As it is the default, a bank has a second form of it within its inner loop.

use crate::policy::{BankQueue, DramScheduler, Policy, Setup};

pub struct FrFcfs;

impl Policy for FrFcfs {
    const NAME: &'static str = "FrFcfs";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self
    }
}

impl DramScheduler for FrFcfs {
    fn choose(&mut self, bank: &BankQueue<'_>) -> usize {
        bank.requests.iter().position(|request| Some(request.row) == bank.open_row).unwrap_or(0)
    }
}
