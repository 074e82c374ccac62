//! DRAM schedulers.

pub mod fcfs;
pub mod fr_fcfs;
