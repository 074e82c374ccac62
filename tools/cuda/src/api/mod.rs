//! The runtime API, as one process sees it. `abi/calls.rs` says which method answers which call.
//!
//! Work is done at once, in the order in which it is issued. That is a valid order for any streams
//! and events. What a program can see of a kernel's end, its output and its failure, is held back
//! until a card would show it.

mod arrays;
mod copies;
mod device;
mod host_memory;
mod kernels;
mod launch;
mod managed;
mod memory;
mod modules;
mod properties;
mod ptxas;
mod refusal;
mod streams;
mod targets;
mod textures;

use std::collections::{HashMap, HashSet};
use std::io;

use warpsim_sim::Gpu;

use crate::abi::calls::{Call, Kind, for_all_calls};
use crate::abi::status::{Status, describe};
use crate::abi::wire::{Address, Argument};
use crate::arena::Arena;
use crate::driver::{Driver, Event};
use refusal::{Answer, Refusal, ensure};

/// The status with which a process is ended when its kernel cannot finish.
const STOPPED: u8 = 3;

/// The memory and the standard output of the process that calls. No address is null.
pub(crate) trait Process {
    fn read(&mut self, parts: &mut [(Address, &mut [u8])]) -> io::Result<()>;
    fn read_text(&mut self, address: Address) -> io::Result<String>;
    fn write(&mut self, address: Address, bytes: &[u8]) -> io::Result<()>;
    fn print(&mut self, text: &[u8]) -> io::Result<()>;
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    None,
    Status(u32),
    Exit(u8),
}

pub(crate) struct Context<P> {
    pub process: P,
    gpu: Gpu,
    driver: Box<dyn Driver>,
    arena: Arena,
    /// The program's version of CUDA, which decides the layout of some structs.
    major: u64,
    registry: modules::Registry,
    state: State,
    /// The thread that is calling.
    thread: u64,
    /// By thread.
    last_errors: HashMap<u64, Status>,
    /// What the user has been told, so that a loop does not say it again.
    told: HashSet<Event>,
    /// Simulated time, which events record.
    seconds: f64,
    /// How many launches have added an estimate to `seconds`.
    untimed_launches: u64,
}

/// What `cudaDeviceReset` clears.
#[derive(Default)]
struct State {
    allocations: memory::Allocations,
    arrays: HashMap<Address, arrays::Array>,
    textures: HashMap<u64, textures::Description>,
    streams: streams::Streams,
    /// What `cudaFuncSetAttribute` has set, by the host's function.
    kernel_settings: HashMap<Address, kernels::Settings>,
    /// Whether a kernel that can call `printf` has been launched.
    has_used_printf: bool,
    settings: device::Settings,
    /// What kernels have printed since the host last waited.
    output: Vec<u8>,
    /// The failure of a kernel, which all later calls return.
    fault: Option<Status>,
    is_fault_seen: bool,
    /// A launch that only the simulator refused. A program written for a card need not ask for the
    /// last error, so unless it does, it gets this when it next waits.
    unseen_refusal: Option<Status>,
}

/// Refuses a null place for a result.
fn check_out(out: Address) -> Answer {
    ensure(out != 0, Status::InvalidValue, "the place for its result is a null pointer")
}

/// Refuses flags outside those that are `known`.
fn check_flags(flags: u32, known: u32) -> Answer {
    let why = format_args!("it does not take the flags {:#x}", flags & !known);
    ensure(flags & !known == 0, Status::InvalidValue, why)
}

macro_rules! dispatch {
    ($($kind:ident { $(
        $name:ident => $method:ident($($argument:ident: $type:ty),* $(; $stream:ident)?);
    )* })*) => {
        impl<P: Process> Context<P> {
            fn dispatch(&mut self, call: Call, words: &mut impl Iterator<Item = u64>) -> Answer {
                match call {$($(
                    Call::$name => {
                        $(let $argument = Argument::take(words);)*
                        $(let $stream = Argument::take(words); self.check_stream($stream)?;)?
                        self.$method($($argument),*)
                    }
                )*)*}
            }
        }
    };
}

for_all_calls!(dispatch);

impl<P: Process> Context<P> {
    pub fn new(process: P, gpu: Gpu, driver: Box<dyn Driver>, arena: Arena, major: u64) -> Self {
        Self {
            process,
            gpu,
            driver,
            arena,
            major,
            registry: modules::Registry::default(),
            state: State::default(),
            thread: 0,
            last_errors: HashMap::new(),
            told: HashSet::new(),
            seconds: 0.0,
            untimed_launches: 0,
        }
    }

    pub fn call(&mut self, call: Call, thread: u64, arguments: &[u64]) -> io::Result<Reply> {
        self.thread = thread;
        let ready = match call.kind() {
            Kind::Registration | Kind::Always => Ok(()),
            Kind::Queued => self.check_fault(),
            Kind::Waits => self.wait(),
        };
        let answer = ready.and_then(|()| self.dispatch(call, &mut arguments.iter().copied()));
        let reply = self.reply(&call, answer)?;
        Ok(if call.kind() == Kind::Registration { Reply::None } else { reply })
    }

    /// Answers a call that the runtime lacks.
    pub fn call_missing(&mut self, name: &str, thread: u64) -> io::Result<Reply> {
        self.thread = thread;
        let refusal = refusal::missing(name);
        // As for any launch, a program written for a card need not ask whether it was refused.
        if name.contains("Launch") {
            self.state.unseen_refusal = Some(Status::NotSupported);
        }
        self.reply(&format_args!("{name}"), Err(refusal))
    }

    fn reply(&mut self, call: &dyn std::fmt::Debug, answer: Answer) -> io::Result<Reply> {
        let failed = |status: Status| {
            let name = describe(status as u32).0.to_string_lossy();
            format!("{} returned {name}", format!("{call:?}").trim_start_matches('_'))
        };
        let status = match answer {
            Ok(()) => return Ok(Reply::Status(0)),
            Err(Refusal::Asked(status)) => return Ok(Reply::Status(status as u32)),
            Err(Refusal::Lost(error)) => return Err(error),
            Err(Refusal::Stop) => return Ok(Reply::Exit(STOPPED)),
            Err(Refusal::Earlier(status)) => status,
            Err(Refusal::Invalid(status, why)) => {
                self.warn_once(failed(status), &why);
                status
            }
            Err(Refusal::Lacking(status, why)) => {
                self.tell_once(Event::Error(format!("{}: {why}", failed(status))));
                status
            }
        };
        self.last_errors.insert(self.thread, status);
        Ok(Reply::Status(status as u32))
    }

    fn tell_once(&mut self, event: Event) {
        if self.told.insert(event.clone()) {
            self.driver.tell(event);
        }
    }

    fn warn_once(&mut self, topic: String, details: &str) {
        if self.told.insert(Event::Warning(topic.clone())) {
            self.driver.tell(Event::Warning(format!("{topic}: {details}")));
        }
    }

    fn print_output(&mut self) -> Answer {
        let output = std::mem::take(&mut self.state.output);
        if !output.is_empty() {
            self.process.print(&output)?;
        }
        Ok(())
    }

    fn check_fault(&mut self) -> Answer {
        let Some(status) = self.state.fault else { return Ok(()) };
        self.state.is_fault_seen = true;
        Err(Refusal::Earlier(status))
    }

    fn wait(&mut self) -> Answer {
        self.print_output()?;
        self.check_fault()?;
        self.state.unseen_refusal.take().map_or(Ok(()), |status| Err(Refusal::Earlier(status)))
    }

    fn nothing(&mut self) -> Answer {
        Ok(())
    }

    /// The process is ending, or is closing a library.
    fn leave(&mut self) -> Answer {
        if self.state.fault.is_some() && !self.state.is_fault_seen {
            self.driver.tell(Event::FaultUnseen);
        }
        self.print_output()
    }

    fn peek_at_last_error(&mut self) -> Answer {
        let last = self.last_errors.get(&self.thread).copied();
        self.state.unseen_refusal.take_if(|status| Some(*status) == last);
        let sticky = self.state.fault.filter(|_| self.state.is_fault_seen);
        sticky.or(last).map_or(Ok(()), |status| Err(Refusal::Asked(status)))
    }

    fn get_last_error(&mut self) -> Answer {
        let answer = self.peek_at_last_error();
        self.last_errors.remove(&self.thread);
        answer
    }

    /// The bytes that an argument points at.
    fn fetch(&mut self, address: Address, count: usize) -> Answer<Vec<u8>> {
        ensure(address != 0, Status::InvalidValue, "an argument is a null pointer")?;
        let mut bytes = vec![0; count];
        self.process.read(&mut [(address, &mut bytes)])?;
        Ok(bytes)
    }

    /// Stores a result where an argument points.
    fn give(&mut self, out: Address, bytes: impl AsRef<[u8]>) -> Answer {
        check_out(out)?;
        Ok(self.process.write(out, bytes.as_ref())?)
    }

    fn give_u32(&mut self, out: Address, value: u32) -> Answer {
        self.give(out, value.to_le_bytes())
    }

    fn give_u64(&mut self, out: Address, value: u64) -> Answer {
        self.give(out, value.to_le_bytes())
    }
}
