//! Writes the launches of a GPU to a file as they run.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};

use warpsim_isa::Module;
use warpsim_sim::trace::{Listener, Program, Tap};
use warpsim_sim::{Gpu, Launch};

use super::frame::{FrameWriter, Kind};
use super::launch;
use super::site::{Site, sites};
use super::tap::{Outbox, Sealed, SmTap};
use crate::bytes::{lock, put_signed, put_varint};
use crate::error::TraceError;

/// Short blocks share a frame, until it has so many bytes or blocks.
const TAILS_BYTES: usize = 1 << 15;
const TAILS_BLOCKS: usize = 1024;

/// Records every launch of a GPU, timed or functional.
pub struct Recorder(Arc<Shared>);

struct Shared(Mutex<State>);

struct State {
    /// After the first error nothing more is written.
    writer: io::Result<FrameWriter>,
    modules: Vec<Arc<Module>>,
    /// Of the launches that have finished.
    launches: u64,
    blocks: u64,
    current: Current,
}

/// The launch that is running.
#[derive(Default)]
struct Current {
    /// Where its frames start, until it has ended.
    offset: Option<u64>,
    blocks: u64,
    block_threads: u32,
    sites: Arc<[Option<Site>]>,
    /// By SM.
    outboxes: Vec<Outbox>,
    /// The next frame of tails.
    ended_blocks: Vec<u64>,
    tails: Vec<u8>,
}

impl Recorder {
    /// Records what `gpu` launches from now on in `file`, which must be empty. It can be a pipe.
    pub fn attach(gpu: &mut Gpu, file: File) -> Result<Self, TraceError> {
        if gpu.config().approximates() {
            return Err(TraceError::Input(
                "a run under a config that approximates cannot be recorded, since its paths and \
                 addresses are not the program's: turn off the units under `approx`"
                    .to_owned(),
            ));
        }
        let (writer, modules, current) = (FrameWriter::new(file), Vec::new(), Current::default());
        let state = State { writer, modules, launches: 0, blocks: 0, current };
        let shared = Arc::new(Shared(Mutex::new(state)));
        gpu.set_listener(shared.clone());
        Ok(Self(shared))
    }

    /// Ends the trace, or gives the first error in writing it. It holds the launches that have
    /// finished, and none that failed or is still running. Without this call it is cut short, and
    /// will be refused.
    pub fn finish(self) -> io::Result<()> {
        let mut state = lock(&self.0.0);
        state.drop_unfinished();
        let key = [state.launches, state.blocks].map(u64::to_le_bytes);
        let ended = Err(io::Error::other("the trace has ended"));
        let mut writer = std::mem::replace(&mut state.writer, ended)?;
        writer.write(Kind::End, key.as_flattened(), &[])?;
        writer.flush()
    }
}

impl State {
    fn attempt(&mut self, work: impl FnOnce(&mut FrameWriter, &mut Current) -> io::Result<()>) {
        if let Ok(writer) = &mut self.writer
            && let Err(error) = work(writer, &mut self.current)
        {
            self.writer = Err(error);
        }
    }

    fn drop_unfinished(&mut self) {
        if let Some(offset) = self.current.offset.take() {
            self.attempt(|writer, _| writer.rewind(offset));
        }
    }

    fn empty_outboxes(&mut self) {
        for sm in 0..self.current.outboxes.len() {
            let sealed = std::mem::take(&mut *lock(&self.current.outboxes[sm]));
            self.attempt(|writer, current| {
                sealed.iter().try_for_each(|it| current.write(writer, it))
            });
        }
    }
}

impl Current {
    fn write(&mut self, writer: &mut FrameWriter, sealed: &Sealed) -> io::Result<()> {
        match sealed {
            Sealed::Page { block, warp, bytes } => {
                let mut key = vec![*warp];
                put_varint(&mut key, *block);
                writer.write(Kind::Page, &key, bytes)
            }
            Sealed::Tails { block, bytes } => {
                self.ended_blocks.push(*block);
                self.tails.extend(bytes);
                let full =
                    self.tails.len() >= TAILS_BYTES || self.ended_blocks.len() >= TAILS_BLOCKS;
                if full { self.write_tails(writer) } else { Ok(()) }
            }
        }
    }

    fn write_tails(&mut self, writer: &mut FrameWriter) -> io::Result<()> {
        if self.ended_blocks.is_empty() {
            return Ok(());
        }
        let (mut key, mut before) = (Vec::new(), 0);
        for block in self.ended_blocks.drain(..) {
            put_signed(&mut key, block.wrapping_sub(std::mem::replace(&mut before, block)));
        }
        writer.write(Kind::Tails, &key, &self.tails)?;
        self.tails.clear();
        Ok(())
    }
}

impl Listener for Shared {
    fn start_launch(&self, module: &Arc<Module>, program: &Program, launch: &Launch) {
        let mut state = lock(&self.0);
        state.current = Current {
            blocks: launch::blocks(launch),
            block_threads: launch::block_threads(launch),
            sites: sites(program, super::frame::VERSION).into(),
            ..Current::default()
        };
        let known = state.modules.iter().position(|it| Arc::ptr_eq(it, module));
        let index = known.unwrap_or_else(|| {
            state.attempt(|writer, _| writer.write(Kind::Module, &[], module.text().as_bytes()));
            state.modules.push(Arc::clone(module));
            state.modules.len() - 1
        });
        state.attempt(|writer, current| {
            current.offset = Some(writer.offset);
            writer.write(Kind::Launch, &[], &launch::encode(index, launch))
        });
    }

    fn tap(&self, sm: usize) -> Box<dyn Tap> {
        let Current { outboxes, sites, block_threads, .. } = &mut lock(&self.0).current;
        outboxes.resize_with(outboxes.len().max(sm + 1), Outbox::default);
        Box::new(SmTap::new(Arc::clone(sites), *block_threads, Arc::clone(&outboxes[sm])))
    }

    fn pause(&self) {
        lock(&self.0).empty_outboxes();
    }

    fn end_launch(&self, finished: bool) {
        let mut state = lock(&self.0);
        if finished {
            state.empty_outboxes();
            state.attempt(|writer, current| current.write_tails(writer));
            state.launches += 1;
            state.blocks += state.current.blocks;
            state.current.offset = None;
        } else {
            state.drop_unfinished();
        }
    }
}
