//! A DRAM bank, with the requests that wait for it.

use super::request::DramRequest;
use crate::base::containers::Ring;
use crate::base::cycle::{Cycle, NEVER};
use crate::policy::{Command, WaitingRequest};

const RUN: usize = 8;

/// Requests for one row that came one after the other. They make the queue short to search.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    row: u64,
    /// Those from `first` up to `end` wait.
    requests: [DramRequest; RUN],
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
    pub request: DramRequest,
    pub row: u64,
    pub command: Command,
    pub bursts: u32,
    /// When its next refresh is due.
    pub refresh: Cycle,
}

impl Bank {
    pub fn new() -> Self {
        let (queue, request) = Default::default();
        Self {
            queue,
            open_row: None,
            request,
            row: 0,
            command: Command::Activate,
            bursts: 0,
            refresh: NEVER,
        }
    }

    #[inline]
    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Without `joins`, each request is a run of its own.
    #[inline(always)]
    pub fn push(&mut self, row: u64, request: DramRequest, joins: bool) {
        match self.queue.last_mut() {
            Some(run) if joins & (run.row == row) & (usize::from(run.end) < RUN) => {
                run.requests[usize::from(run.end) % RUN] = request;
                run.end += 1;
            }
            _ => self.queue.push(Run { row, requests: [request; RUN], first: 0, end: 1 }),
        }
    }

    /// The first request of each run.
    pub fn waiting(&self) -> impl Iterator<Item = WaitingRequest> {
        self.queue.iter().map(|run| {
            let request = run.requests[usize::from(run.first) % RUN];
            WaitingRequest { row: run.row, is_write: request.is_write(), cause: request.cause() }
        })
    }

    /// The run that FR-FCFS takes.
    #[inline]
    pub fn first_ready(&self) -> usize {
        self.queue.iter().position(|run| Some(run.row) == self.open_row).unwrap_or(0)
    }

    /// Starts on the first request of a run.
    #[inline(always)]
    pub fn start_next(&mut self, choice: usize) {
        let run = self.queue.at_mut(choice);
        (self.row, self.request) = (run.row, run.requests[usize::from(run.first) % RUN]);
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
            Some(_) if self.request.is_write() => Command::Write,
            Some(_) => Command::Read,
        }
    }
}
