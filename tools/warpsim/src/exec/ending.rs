//! Waits for the end of a program, and stops what it leaves running.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use warpsim_cuda::Running;
use warpsim_experiments::Failure;
use warpsim_experiments::files::claims::claim_input;

use super::Log;
use super::log::lock;
use super::plan::Plan;
use crate::signals;

/// How a program ended.
pub struct Ending {
    pub status: ExitStatus,
    /// The signal that we were sent, and whether a second one killed the program.
    pub received: Option<i32>,
    pub is_killed: bool,
    /// The number and the name of each process that is cut off.
    pub background: Vec<(i32, String)>,
}

impl Ending {
    /// `interrupt` is the flag of all its GPUs. On return, `log` has what they did.
    pub fn wait_for(
        mut program: Running,
        interrupt: &AtomicBool,
        log: &Mutex<Log>,
    ) -> Result<Self, Failure> {
        let (status, is_killed) = signals::pass_on(program.id(), || program.wait());
        let status =
            status.map_err(|it| Failure::Host(format!("cannot wait for the program: {it}")))?;
        let received = signals::received();
        if is_killed {
            program.kill_all();
        }
        let is_abrupt = received.is_some() || status.signal().is_some();
        let background = if is_abrupt { Vec::new() } else { program.background() };
        lock(log).is_ending = true;
        interrupt.store(true, Ordering::Relaxed);
        while lock(log).running_launches > 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
        // Only now is it known what a script ran, and which libraries were used.
        program.finish().iter().try_for_each(|file| claim_input(file))?;
        Ok(Self { status, received, is_killed, background })
    }

    /// Why the program did not come to its own end, if it did not.
    pub fn reason(&self) -> Option<String> {
        let Some(received) = self.received.map(signals::name) else {
            let signal = signals::name(self.status.signal()?);
            return Some(format!("the program was ended by {signal}"));
        };
        Some(match self.status.code() {
            Some(code) => {
                format!("interrupted by {received}; the program exited with status {code}")
            }
            None if self.is_killed => {
                format!("interrupted by {received}, which did not end the program; a second did")
            }
            None => format!("interrupted by {received}"),
        })
    }
}

impl Log {
    /// Notes how the program ended, and what was asked for but never came.
    pub fn close(&mut self, plan: &Plan, ending: &Ending) {
        (self.program.status, self.program.signal) = (ending.status.code(), ending.status.signal());
        self.killed_for = ending.received.filter(|_| ending.is_killed);
        let cut_off = ending.background.iter().map(|(id, name)| {
            format!(
                "the background process {id} (`{name}`) outlasted the program and is cut off, so any \
                 later launch of it is lost; have the script `wait` for it"
            )
        });
        let cut_off: Vec<_> = cut_off.chain(std::mem::take(&mut self.interrupted)).collect();
        if !cut_off.is_empty() {
            self.hidden_failure = Some("the program ended before its CUDA work did");
        }
        let reasons = self.stopped.take().into_iter().chain(ending.reason()).chain(cut_off.clone());
        self.stopped = reasons.reduce(|all, reason| format!("{all}\n{reason}"));
        cut_off.into_iter().for_each(|message| self.complain(message));
        if !self.is_reached && self.stopped.is_none() {
            self.warn("the program made no call to the CUDA runtime".to_owned());
        }
        if plan.timed.is_some() && self.launches == self.program.untimed_launches {
            self.warn(format!("--time chose no launch; {}", self.kernels()));
        }
        if plan.capture.is_some() && self.capture.is_none() {
            let message = format!("no launch was captured; {}", self.kernels());
            self.capture = Some(Err(Failure::Input(message)));
        }
    }
}
