//! Streams, which are only names, and events, which read the simulated time.

use super::context::Context;
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::driver;
use crate::objects::streams::{Event, Moment};
use crate::process::Process;
use crate::refusal::{Answer, check_flags, ensure};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

/// The only flag of a record or a wait makes it an external node of a graph.
fn check_not_external(flags: u32) -> Answer {
    check_flags(flags, 1)?;
    ensure(flags == 0, Status::IllegalState, "an event can be external only in stream capture")
}

impl<P: Process> Context<P> {
    pub fn check_stream(&mut self, stream: Address) -> Answer {
        self.state.streams.flags(stream).map(drop)
    }

    pub fn create_stream(&mut self) -> Answer<Address> {
        self.create_stream_with(0)
    }

    pub fn create_stream_with(&mut self, flags: u32) -> Answer<Address> {
        check_flags(flags, 1)?;
        let handle = self.state.streams.new_handle();
        self.state.streams.streams.insert(handle, flags);
        Ok(handle)
    }

    pub fn destroy_stream(&mut self, stream: Address) -> Answer {
        let found = self.state.streams.streams.remove(&stream).is_some();
        ensure(found, Status::InvalidResourceHandle, "the program has made no such stream")
    }

    pub fn get_stream_flags(&mut self, stream: Address) -> Answer<u32> {
        self.state.streams.flags(stream)
    }

    pub fn get_stream_id(&mut self, stream: Address) -> Answer<u64> {
        self.check_stream(stream)?;
        Ok(stream)
    }

    /// Every stream has priority 0, is on device 0, and is not being captured.
    pub fn get_stream_zero(&mut self, stream: Address) -> Answer<u32> {
        self.check_stream(stream)?;
        Ok(0)
    }

    pub fn wait_for_event(&mut self, stream: Address, event: Address, flags: u32) -> Answer {
        check_not_external(flags)?;
        self.check_stream(stream)?;
        self.check_event(event)
    }

    pub fn check_event(&mut self, event: Address) -> Answer {
        self.state.streams.event(event).map(drop)
    }

    pub fn create_event(&mut self) -> Answer<Address> {
        self.create_event_with(0)
    }

    pub fn create_event_with(&mut self, flags: u32) -> Answer<Address> {
        check_flags(flags, 7)?;
        let why = "cudaEventInterprocess needs cudaEventDisableTiming";
        ensure(flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS, Status::InvalidValue, why)?;
        let handle = self.state.streams.new_handle();
        let event = Event { is_timed: flags & DISABLE_TIMING == 0, recorded: None };
        self.state.streams.events.insert(handle, event);
        Ok(handle)
    }

    pub fn destroy_event(&mut self, event: Address) -> Answer {
        self.check_event(event)?;
        self.state.streams.events.remove(&event);
        Ok(())
    }

    pub fn record_event(&mut self, event: Address) -> Answer {
        let now = Moment { seconds: self.seconds, untimed_launches: self.untimed_launches };
        self.state.streams.event(event)?.recorded = Some(now);
        Ok(())
    }

    pub fn record_event_with(&mut self, event: Address, stream: Address, flags: u32) -> Answer {
        check_not_external(flags)?;
        self.check_stream(stream)?;
        self.record_event(event)
    }

    pub fn get_elapsed_time(&mut self, start: Address, end: Address) -> Answer<f32> {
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
        Ok(milliseconds as f32)
    }
}
