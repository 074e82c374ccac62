//! The streams and events that a program has made.

use std::collections::HashMap;

use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::refusal::Answer;

/// The handles up to this are the default streams: null, legacy, and each thread's own.
const LAST_DEFAULT_STREAM: Address = 2;

#[derive(Default)]
pub struct Streams {
    /// The flags of each.
    pub(crate) streams: HashMap<Address, u32>,
    pub(crate) events: HashMap<Address, Event>,
    handles: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub(crate) is_timed: bool,
    /// When it was last recorded.
    pub(crate) recorded: Option<Moment>,
}

#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) seconds: f64,
    pub(crate) untimed_launches: u64,
}

impl Streams {
    pub(crate) fn new_handle(&mut self) -> Address {
        self.handles += 1;
        self.handles << 8
    }

    pub(crate) fn event(&mut self, event: Address) -> Answer<&mut Event> {
        let unknown = || Status::InvalidResourceHandle.because("there is no such event");
        self.events.get_mut(&event).ok_or_else(unknown)
    }

    pub(crate) fn flags(&self, stream: Address) -> Answer<u32> {
        let default = (stream <= LAST_DEFAULT_STREAM).then_some(0);
        let unknown = || Status::InvalidResourceHandle.because("there is no such stream");
        self.streams.get(&stream).copied().or(default).ok_or_else(unknown)
    }
}
