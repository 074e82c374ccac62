//! First come, first served.

use crate::policy::{BankQueue, DramScheduler, Policy, Setup};

pub struct Fcfs;

impl Policy for Fcfs {
    const NAME: &'static str = "Fcfs";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self
    }
}

impl DramScheduler for Fcfs {
    fn choose(&mut self, _: &BankQueue<'_>) -> usize {
        0
    }
}
