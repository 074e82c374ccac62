//! Streams, which are only names, and events, which read the simulated time.

use std::collections::HashMap;

use super::refusal::{Answer, ensure};
use super::{Context, Process, check_flags};
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::driver;

/// The handles up to this are the default streams: null, legacy, and each thread's own.
const LAST_DEFAULT_STREAM: Address = 2;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

#[derive(Default)]
pub(super) struct Streams {
    /// The flags of each.
    streams: HashMap<Address, u32>,
    events: HashMap<Address, Event>,
    handles: u64,
}

#[derive(Clone, Copy)]
struct Event {
    is_timed: bool,
    /// When it was last recorded.
    recorded: Option<Moment>,
}

#[derive(Clone, Copy)]
struct Moment {
    seconds: f64,
    untimed_launches: u64,
}

impl Streams {
    fn new_handle(&mut self) -> Address {
        self.handles += 1;
        self.handles << 8
    }

    fn event(&mut self, event: Address) -> Answer<&mut Event> {
        let unknown = || Status::InvalidResourceHandle.because("there is no such event");
        self.events.get_mut(&event).ok_or_else(unknown)
    }

    fn flags(&self, stream: Address) -> Answer<u32> {
        let default = (stream <= LAST_DEFAULT_STREAM).then_some(0);
        let unknown = || Status::InvalidResourceHandle.because("there is no such stream");
        self.streams.get(&stream).copied().or(default).ok_or_else(unknown)
    }
}

/// The only flag of a record or a wait makes it an external node of a graph.
fn check_not_external(flags: u32) -> Answer {
    check_flags(flags, 1)?;
    ensure(flags == 0, Status::IllegalState, "an event can be external only in stream capture")
}

impl<P: Process> Context<P> {
    pub(super) fn check_stream(&mut self, stream: Address) -> Answer {
        self.state.streams.flags(stream).map(drop)
    }

    pub(super) fn create_stream(&mut self, out: Address) -> Answer {
        self.create_stream_with(out, 0)
    }

    pub(super) fn create_stream_with(&mut self, out: Address, flags: u32) -> Answer {
        check_flags(flags, 1)?;
        let handle = self.state.streams.new_handle();
        self.state.streams.streams.insert(handle, flags);
        self.give_u64(out, handle)
    }

    pub(super) fn destroy_stream(&mut self, stream: Address) -> Answer {
        let found = self.state.streams.streams.remove(&stream).is_some();
        ensure(found, Status::InvalidResourceHandle, "the program has made no such stream")
    }

    pub(super) fn get_stream_flags(&mut self, stream: Address, out: Address) -> Answer {
        self.give_u32(out, self.state.streams.flags(stream)?)
    }

    pub(super) fn get_stream_id(&mut self, stream: Address, out: Address) -> Answer {
        self.check_stream(stream)?;
        self.give_u64(out, stream)
    }

    /// Every stream has priority 0, is on device 0, and is not being captured.
    pub(super) fn get_stream_zero(&mut self, stream: Address, out: Address) -> Answer {
        self.check_stream(stream)?;
        self.give_u32(out, 0)
    }

    pub(super) fn get_priority_range(&mut self, least: Address, greatest: Address) -> Answer {
        let mut wanted = [least, greatest].into_iter().filter(|&out| out != 0);
        wanted.try_for_each(|out| self.give_u32(out, 0))
    }

    pub(super) fn wait_for_event(&mut self, stream: Address, event: Address, flags: u32) -> Answer {
        check_not_external(flags)?;
        self.check_stream(stream)?;
        self.check_event(event)
    }

    pub(super) fn check_event(&mut self, event: Address) -> Answer {
        self.state.streams.event(event).map(drop)
    }

    pub(super) fn create_event(&mut self, out: Address) -> Answer {
        self.create_event_with(out, 0)
    }

    pub(super) fn create_event_with(&mut self, out: Address, flags: u32) -> Answer {
        check_flags(flags, 7)?;
        let why = "cudaEventInterprocess needs cudaEventDisableTiming";
        ensure(flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS, Status::InvalidValue, why)?;
        let handle = self.state.streams.new_handle();
        let event = Event { is_timed: flags & DISABLE_TIMING == 0, recorded: None };
        self.state.streams.events.insert(handle, event);
        self.give_u64(out, handle)
    }

    pub(super) fn destroy_event(&mut self, event: Address) -> Answer {
        self.check_event(event)?;
        self.state.streams.events.remove(&event);
        Ok(())
    }

    pub(super) fn record_event(&mut self, event: Address) -> Answer {
        let now = Moment { seconds: self.seconds, untimed_launches: self.untimed_launches };
        self.state.streams.event(event)?.recorded = Some(now);
        Ok(())
    }

    pub(super) fn record_event_with(
        &mut self,
        event: Address,
        stream: Address,
        flags: u32,
    ) -> Answer {
        check_not_external(flags)?;
        self.check_stream(stream)?;
        self.record_event(event)
    }

    pub(super) fn get_elapsed_time(
        &mut self,
        out: Address,
        start: Address,
        end: Address,
    ) -> Answer {
        let mut moment = |event| {
            let Event { is_timed, recorded } = *self.state.streams.event(event)?;
            let why = "an event has not been recorded, or was made without timing";
            recorded.filter(|_| is_timed).ok_or_else(|| Status::InvalidResourceHandle.because(why))
        };
        let (start, end) = (moment(start)?, moment(end)?);
        if start.untimed_launches != end.untimed_launches {
            self.tell_once(driver::Event::EstimatedEventTime);
        }
        let milliseconds = (end.seconds - start.seconds) * 1e3;
        self.give(out, (milliseconds as f32).to_le_bytes())
    }
}
