//! What a launch leaves apart from memory: text, warnings, and the heap's books.
//!
//! Each SM writes only to its own [`Journal`]. They are merged when the launch ends.

use super::fault::Culprit;
use super::heap::Arena;
use super::invocation::Invocation;
use super::memory::Memory;
use super::module::LoadedModule;
use super::warp::{BlockValue, Warp};
use crate::error::{Error, FaultKind, Warning};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The most text that one SM prints in a launch.
const SM_TEXT_BYTES: usize = 16 << 20;
/// Text that waits to be taken is not added to past this.
const WAITING_TEXT_BYTES: usize = 256 << 20;

/// What launches have printed and been warned of, until it is taken.
#[derive(Default)]
pub(crate) struct Messages {
    pub printed: Vec<u8>,
    pub warnings: Vec<Warning>,
}

#[derive(Default)]
pub(super) struct Journal {
    /// Runs of text, each of one block.
    printed: Vec<([u32; 3], Vec<u8>)>,
    printed_bytes: usize,
    /// The first on each PTX line.
    warnings: BTreeMap<u32, (Culprit, String)>,
    pub arena: Arena,
    /// Addresses in the arenas of other SMs, which are freed when the launch ends.
    pub foreign_frees: Vec<(u64, Culprit)>,
}

impl Journal {
    pub fn print(&mut self, by: Culprit, text: Vec<u8>) {
        if self.printed_bytes + text.len() > SM_TEXT_BYTES {
            let limit = SM_TEXT_BYTES >> 20;
            return self
                .warn(by, || format!("text is lost: an SM prints at most {limit} MiB a launch"));
        }
        self.printed_bytes += text.len();
        match self.printed.last_mut() {
            Some((block, run)) if *block == by.block => run.extend(text),
            _ => self.printed.push((by.block, text)),
        }
    }

    pub fn warn(&mut self, culprit: Culprit, what: impl FnOnce() -> String) {
        self.warnings.entry(culprit.line).or_insert_with(|| (culprit, what()));
    }
}

impl<'a> Warp<'a> {
    /// That of its SM.
    pub(super) fn journal(&self) -> MutexGuard<'a, Journal> {
        let sm = self.spaces.block.values[BlockValue::SmId as usize];
        self.invocation.journals[sm as usize].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Invocation<'_> {
    /// Before the launch: gives each SM a journal, if it may need one.
    pub fn open_journals(&mut self, memory: &mut Memory, sms: usize) -> Result<(), Error> {
        let externals = self.kernel.externals;
        if externals.uses_heap {
            let journal = |arena| Mutex::new(Journal { arena, ..Journal::default() });
            self.journals = memory.take_arenas(sms)?.into_iter().map(journal).collect();
        } else if externals.prints || self.lenient_reads {
            self.journals.resize_with(sms, Mutex::default);
        }
        Ok(())
    }

    /// After the launch, however it ended. Fails if a `free` turns out to have been wrong.
    pub fn close_journals(
        &self,
        memory: &mut Memory,
        module: &LoadedModule,
        messages: &mut Messages,
    ) -> Result<(), Error> {
        let (mut runs, mut warnings, mut frees) = (Vec::new(), Vec::new(), Vec::new());
        for journal in &self.journals {
            let journal =
                std::mem::take(&mut *journal.lock().unwrap_or_else(PoisonError::into_inner));
            runs.extend(journal.printed);
            warnings.extend(journal.warnings.into_values());
            frees.extend(journal.foreign_frees);
            memory.arenas.extend(self.kernel.externals.uses_heap.then_some(journal.arena));
        }

        let grid_order = |[x, y, z]: [u32; 3]| [z, y, x];
        runs.sort_by_key(|&(block, _)| grid_order(block));
        if messages.printed.len() < WAITING_TEXT_BYTES {
            messages.printed.extend(runs.into_iter().flat_map(|(_, text)| text));
        }
        warnings.sort_by_key(|(culprit, _)| (culprit.line, grid_order(culprit.block)));
        let new = warnings.into_iter().filter(|(culprit, _)| module.is_first_warning(culprit.line));
        messages.warnings.extend(new.map(|(culprit, what)| Warning {
            kernel: self.kernel.program().name.clone(),
            line: culprit.line,
            message: culprit.describe(self.kernel, &what),
        }));

        frees.into_iter().try_for_each(|(address, culprit)| {
            let is_freed = memory.arenas.iter_mut().any(|arena| arena.free(address));
            let fault = || culprit.fault(self.kernel, FaultKind::BadAddress, &wrong_free(address));
            is_freed.then_some(()).ok_or_else(fault)
        })
    }
}

pub(super) fn wrong_free(address: u64) -> String {
    format!("bad address: `free` of {address:#x}, which `malloc` did not give or is already free")
}
