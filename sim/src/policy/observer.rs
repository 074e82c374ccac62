//! What the GPU does, event by event.

use super::slots::WarpSlots;
use crate::base::cause::Cause;
use crate::base::cycle::Cycle;
use crate::base::lanes::LaneMask;
use crate::base::program::Program;
use std::sync::{Arc, Mutex, PoisonError};

/// Hears of what a timed GPU does, in the order of the cycles and on the thread that runs it. An observer
/// changes no result, but makes a run several times slower.
pub trait Observer: Send {
    /// A launch starts. This may come before the last events of earlier cycles.
    fn start_launch(&mut self, launch: &LaunchInfo) {
        let _ = launch;
    }

    /// Something has happened.
    fn observe(&mut self, event: &Event);
}

/// Lets the caller keep a handle on an observer that it gives to a GPU.
impl<O: Observer> Observer for Arc<Mutex<O>> {
    fn start_launch(&mut self, launch: &LaunchInfo) {
        self.lock().unwrap_or_else(PoisonError::into_inner).start_launch(launch);
    }

    fn observe(&mut self, event: &Event) {
        self.lock().unwrap_or_else(PoisonError::into_inner).observe(event);
    }
}

/// A launch, for an observer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaunchInfo {
    /// What [`Cause::launch`] gives.
    pub number: u64,
    /// The cycle in which it starts.
    pub cycle: Cycle,
    /// Its kernel: the name, and by pc each instruction with its PTX line.
    pub program: Arc<Program>,
}

/// Something that happens in one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`cycle` and `cause` are the same throughout")]
pub enum Event {
    BlockStart(BlockEvent),
    /// Its cycle is the last in which the SM holds the block.
    BlockEnd(BlockEvent),
    /// The instructions from the pc of the cause on are in the buffer of its warp.
    Fetch {
        cycle: Cycle,
        cause: Cause,
    },
    /// A scheduler has chosen a warp whose buffer holds instructions from past a jump, and empties that.
    Flush {
        cycle: Cycle,
        cause: Cause,
    },
    Issue(Issue),
    /// A memory instruction that issues in this cycle enters the load/store unit in the cycle `start`.
    LoadStore {
        cycle: Cycle,
        cause: Cause,
        start: Cycle,
        completion: Completion,
    },
    /// A load or atomic whose time was not known as it issued has written its registers.
    LoadReturn {
        cycle: Cycle,
        cause: Cause,
    },
    /// An SM sends a request into the crossbar.
    Packet {
        cycle: Cycle,
        cause: Cause,
        request_type: RequestType,
        address: u64,
        slice: usize,
        flits: u32,
    },
    Cache(CacheAccess),
    Dram(DramCommand),
}

impl Event {
    /// When it happens, in core cycles since the GPU was made.
    pub fn cycle(&self) -> Cycle {
        match *self {
            Self::BlockStart(BlockEvent { cycle, .. })
            | Self::BlockEnd(BlockEvent { cycle, .. }) => cycle,
            Self::Fetch { cycle, .. }
            | Self::Flush { cycle, .. }
            | Self::LoadStore { cycle, .. }
            | Self::LoadReturn { cycle, .. }
            | Self::Packet { cycle, .. } => cycle,
            Self::Issue(Issue { cycle, .. }) | Self::Cache(CacheAccess { cycle, .. }) => cycle,
            Self::Dram(DramCommand { cycle, .. }) => cycle,
        }
    }
}

/// When a memory instruction is over, as far as that is known when it issues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completion {
    /// It writes its registers in this cycle, as a load from shared memory does.
    At(Cycle),
    /// An [`Event::LoadReturn`] will tell.
    OnReturn,
    /// Its warp does not wait for it, as for a store.
    Unawaited,
}

/// A block on an SM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockEvent {
    /// The cycle.
    pub cycle: Cycle,
    /// The number of its launch.
    pub launch: u64,
    /// Its number in the grid, in which x runs fastest.
    pub block: u64,
    /// The SM.
    pub sm: usize,
    /// Its warp slots.
    pub slots: WarpSlots,
}

/// A warp issues an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issue {
    /// The cycle.
    pub cycle: Cycle,
    /// The instruction and its warp.
    pub cause: Cause,
    /// The block's number in the grid.
    pub block: u64,
    /// The active lanes.
    pub lanes: LaneMask,
}

/// A request reaches the tags of a cache, or goes past L1D. A test can start from the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheAccess {
    /// The cycle.
    pub cycle: Cycle,
    /// The instruction and its warp.
    pub cause: Cause,
    /// The cache.
    pub level: Level,
    /// The SM of the cache or, for L2, the slice, counted over the chip.
    pub unit: usize,
    /// What is asked of it.
    pub request_type: RequestType,
    /// The device address of the first sector. L2 has an access for each sector.
    pub address: u64,
    /// What came of it.
    pub outcome: Outcome,
    /// The address of the line that a miss has put out of L1D.
    pub evicted: Option<u64>,
}

/// A cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Level {
    Constant,
    Texture,
    #[default]
    L1d,
    L2,
}

/// What came of a cache access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The data was there.
    #[default]
    Hit,
    /// It was not, and a read fetches it.
    Miss,
    /// It is on its way for an earlier miss.
    Merged,
    /// The request went past the cache.
    Bypass,
}

/// Why a request was sent. It decides what L2 does, and who gets the reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum RequestType {
    #[default]
    Instruction,
    Constant,
    Texture,
    LocalLoad,
    GlobalLoad,
    /// A load that bypasses L1D.
    UncachedLoad,
    Atomic,
    Store,
    /// A dirty line from L1D. It alone gets no reply.
    WriteBack,
    /// A line that the prefetcher of L1D has asked for.
    Prefetch,
}

impl RequestType {
    #[inline]
    pub(crate) fn is_write(self) -> bool {
        matches!(self, Self::Store | Self::WriteBack)
    }

    /// Whether the request carries data, and so makes its sectors dirty.
    #[inline]
    pub(crate) fn has_data(self) -> bool {
        self.is_write() || self == Self::Atomic
    }

    #[inline]
    pub(crate) fn is_global_read(self) -> bool {
        matches!(self, Self::GlobalLoad | Self::UncachedLoad | Self::Atomic)
    }
}

/// A DRAM controller sends a command to a bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DramCommand {
    /// The core cycle.
    pub cycle: Cycle,
    /// The DRAM clock.
    pub clock: Cycle,
    /// The instruction that missed in L2, or that evicted the line.
    pub cause: Cause,
    /// The channel.
    pub channel: usize,
    /// The bank, within the channel.
    pub bank: usize,
    /// The row of the request that it serves.
    pub row: u64,
    /// The command. A read or write moves one burst.
    pub command: Command,
}

/// What a DRAM bank is told to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Command {
    Activate,
    Precharge,
    Read,
    Write,
}

impl Command {
    #[inline]
    pub(crate) fn changes_row(self) -> bool {
        matches!(self, Self::Activate | Self::Precharge)
    }
}

/// The events of one part of the GPU, until they are collected. Without an observer it holds none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Events(Option<Vec<Event>>);

impl Events {
    pub fn turn_on(&mut self) {
        self.0.get_or_insert_default();
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// All that stays in the caller is one test.
    #[inline(always)]
    pub fn add(&mut self, event: impl FnOnce() -> Event) {
        #[cold]
        #[inline(never)]
        fn push(events: &mut Vec<Event>, event: impl FnOnce() -> Event) {
            events.push(event());
        }
        if let Some(events) = &mut self.0 {
            push(events, event);
        }
    }

    pub fn take(&mut self) -> impl Iterator<Item = Event> {
        self.0.iter_mut().flat_map(|events| events.drain(..))
    }
}
