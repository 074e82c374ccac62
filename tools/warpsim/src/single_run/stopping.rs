//! How `run` and `replay` end when their simulation was stopped.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use warpsim_experiments::Failure;
use warpsim_experiments::files::drafts;
use warpsim_sim::Options;

use crate::signals;
use crate::terminal::report;

/// Lets Ctrl-C stop a simulation, so that its result so far can be written.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// For the GPU that gets these `options`.
    pub fn attach(options: &mut Options) -> Self {
        Self(Arc::clone(options.interrupt.insert(Arc::default())))
    }

    /// To be called as the simulation starts. Until then a signal ends the process at once.
    pub fn allow(self) {
        signals::defer(self.0);
    }
}

/// The ending of a run that was `stopped` or not, and whose results were `written` or not.
pub fn conclude(stopped: Option<Failure>, written: Result<(), Failure>) -> Result<(), Failure> {
    let ending = match (stopped, written) {
        (None, written) => written,
        (Some(stop), Ok(()) | Err(Failure::ClosedPipe)) => Err(stop),
        (Some(stop), Err(unwritten)) => {
            report(stop);
            Err(unwritten)
        }
    };
    let Some(signal) = signals::received() else { return ending };
    if let Err(failure) = ending {
        report(failure);
    }
    drafts::die_of(signal)
}
