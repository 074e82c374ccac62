//! Where the instructions of an SM come from: execution, perhaps with a listener, or a trace.

use crate::barriers::BarrierSet;
use crate::error::Error;
use crate::exec::{Executor, Memory};
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::source::{Access, Run, Source};
use crate::trace::{Feed, Tap};
use std::ops::Range;

/// Every kind of source as one type, since the SM is compiled again for each type.
pub(super) enum AnySource<'a> {
    Executed(Executor<'a>, Option<Box<dyn Tap>>),
    Replayed(Box<dyn Feed + 'a>),
}

impl AnySource<'_> {
    /// Keeps all but plain execution out of the SM's code.
    #[inline(never)]
    fn advance_apart(
        &mut self,
        device: &Memory,
        run: &Run,
        access: &mut Access,
    ) -> Result<LaneMask, Box<Error>> {
        match self {
            Self::Executed(executor, tap) => {
                let taken = executor.advance(device, run.clone(), access)?;
                tap.iter_mut().for_each(|tap| tap.note(run, taken, access));
                Ok(taken)
            }
            Self::Replayed(feed) => Ok(feed.advance(run, access)?),
        }
    }
}

impl Source for AnySource<'_> {
    type Device = Memory;
    type Fault = Error;

    fn start_block(&mut self, block_slot: usize, block: u64) {
        match self {
            Self::Executed(executor, tap) => {
                executor.start_block(block_slot, block);
                if let Some(tap) = tap {
                    tap.start_block(block_slot, block);
                }
            }
            Self::Replayed(feed) => feed.start_block(block_slot, block),
        }
    }

    #[inline(always)]
    fn advance(
        &mut self,
        device: &Memory,
        run: Run,
        access: &mut Access,
    ) -> Result<LaneMask, Box<Error>> {
        match self {
            Self::Executed(executor, None) => executor.advance(device, run, access),
            _ => self.advance_apart(device, &run.clone(), access),
        }
    }

    #[inline]
    fn has_writes(&self) -> bool {
        matches!(self, Self::Executed(executor, _) if executor.has_writes())
    }

    fn commit(&mut self, device: &mut Memory) {
        if let Self::Executed(executor, _) = self {
            executor.commit(device);
        }
    }

    fn open_barriers(&mut self, block_slot: usize, barriers: BarrierSet) {
        if let Self::Executed(executor, _) = self {
            executor.open_barriers(block_slot, barriers);
        }
    }

    fn allocation(&self, device: &Memory, address: u64) -> Range<u64> {
        match self {
            Self::Executed(executor, _) => executor.allocation(device, address),
            Self::Replayed(_) => 0..0,
        }
    }

    fn reload(
        &mut self,
        device: &Memory,
        run: Run,
        addresses: &[u64; WARP_SIZE],
    ) -> Result<(), Error> {
        match self {
            Self::Executed(executor, _) => executor.reload(device, run, addresses),
            Self::Replayed(_) => unreachable!("a replay does not approximate"),
        }
    }
}
