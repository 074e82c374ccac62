//! What `exec` does with the launches of a CUDA program.

mod ending;
mod log;
mod plan;
mod recombine;
mod selection;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use plan::Plan;
use warpsim_cuda::{Driver, Event};
use warpsim_experiments::Failure;
use warpsim_experiments::files::folder::WorkloadFolder;
use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{Error, FaultKind, Gpu, Launch, LoadedModule};
use warpsim_workloads::Loaded;

use crate::show::notes;
pub use ending::Ending;
pub use log::{Log, lock, say};
use recombine::Rewritten;
use selection::Position;
pub use selection::Selection;

/// Runs the launches of one process. It holds the log only for moments, so that the results can be
/// written while a launch is running.
pub struct Runner {
    plan: Arc<Plan>,
    log: Arc<Mutex<Log>>,
    /// A trace is being written, but of another process.
    is_unrecorded: bool,
    is_profiling: bool,
    has_launched: bool,
    /// By module, kernel, block and dynamic shared memory.
    rewritten: HashMap<(usize, String, [u32; 3], u32), Option<Rewritten>>,
}

impl Runner {
    pub fn new(plan: &Arc<Plan>, log: &Arc<Mutex<Log>>, is_unrecorded: bool) -> Self {
        lock(log).is_reached = true;
        Self {
            plan: Arc::clone(plan),
            log: Arc::clone(log),
            is_unrecorded,
            is_profiling: false,
            has_launched: false,
            rewritten: HashMap::new(),
        }
    }

    fn start<'a>(&mut self, kernel: &'a str) -> Position<'a> {
        let mut log = lock(&self.log);
        if !std::mem::replace(&mut self.has_launched, true) {
            log.gpus += 1;
            if self.is_unrecorded {
                let why =
                    "the trace holds only the first process that calls CUDA, and another launches";
                log.warn(why.to_owned());
            }
        }
        log.running_launches += 1;
        let (number, of_kernel) = log.count(kernel);
        Position { number, kernel, of_kernel, is_profiling: self.is_profiling }
    }

    fn capture(
        &self,
        folder: &WorkloadFolder,
        number: u64,
        gpu: &Gpu,
        module: &LoadedModule,
        launch: &Launch,
    ) {
        if lock(&self.log).capture.is_some() {
            return;
        }
        let what = format!("launch {number} (`{}`)", launch.kernel);
        let captured = Loaded::capture(gpu, module, launch)
            .map_err(|why| Failure::Input(format!("cannot capture {what}: {why}")));
        // Under the lock, so that we do not exit with the folder half written.
        let mut log = lock(&self.log);
        let approximated = notes::units(gpu.config()).map(|units| {
            format!("This was captured from a run that {units} approximated, so its inputs may be inexact.")
        });
        let notes = [Vec::from_iter(approximated), log.notes(Some(&launch.kernel))].concat();
        log.capture.get_or_insert_with(|| {
            let mut captured = captured?;
            notes.into_iter().for_each(|note| captured.add_note(note));
            folder.write(&captured, gpu.config(), &[], &[])?;
            say(format_args!("Captured {what} in {}", folder.path().display()));
            Ok(())
        });
    }
}

impl Driver for Runner {
    fn launch(
        &mut self,
        gpu: &mut Gpu,
        id: usize,
        module: &LoadedModule,
        launch: &Launch,
    ) -> Result<LaunchStats, Error> {
        let position = self.start(&launch.kernel);
        if let Some((_, folder)) = self.plan.capture.as_ref().filter(|it| it.0.holds(position)) {
            self.capture(folder, position.number, gpu, module, launch);
        }
        let is_timed = self.plan.timed.as_ref().is_none_or(|timed| timed.holds(position));
        let log = &self.log;
        let rewritten = self.plan.workers.as_ref().filter(|_| is_timed).and_then(|workers| {
            let key = (id, launch.kernel.clone(), launch.block, launch.shared_bytes);
            let search = || recombine::search(gpu, module, launch, workers, log);
            self.rewritten.entry(key).or_insert_with(search).as_ref()
        });
        let (module, result) = match rewritten {
            Some(it) => (&it.module, gpu.launch(&it.module, &it.launch(launch))),
            None if is_timed => (module, gpu.launch(module, launch)),
            None => (module, gpu.launch_untimed(module, launch)),
        };

        let mut log = lock(log);
        log.running_launches -= 1;
        let stats = result.as_ref().ok().cloned().or_else(|| gpu.take_stopped_launch());
        if let Err(error) = &result {
            log.program.failed_launches += 1;
            log.program.stopped_launches += u64::from(stats.is_some());
            if let Error::Fault(fault) = error {
                match fault.kind {
                    FaultKind::Interrupted => log.interrupted.push(fault.message.clone()),
                    _ => _ = log.stopped.get_or_insert(fault.message.clone()),
                }
            }
        }
        match stats {
            Some(stats) if is_timed => log.add(position.number, stats, module, gpu),
            Some(stats) => log.add_untimed(&stats),
            None => {}
        }
        result
    }

    fn tell(&mut self, event: Event) {
        let mut log = lock(&self.log);
        match event {
            // The launch was interrupted for the program's end, which tells of that itself.
            Event::Error(_) | Event::Stopped(_) if log.is_ending => {}
            Event::Warning(message) => log.warn(message),
            Event::Error(message) => log.complain(message),
            Event::Stopped(message) => {
                log.complain(message);
                let why = "a kernel could not finish, so the program was stopped";
                log.failure = Some(Failure::Program(why.to_owned()));
            }
            Event::FewerRegisters { kernel, wanted, given } => {
                say(format_args!(
                    "warning: `{kernel}` has {wanted} registers for each thread: an SM has too few, \
                     so it runs with {given}, and without spills"
                ));
                let (_, fewest) = log.fewer_registers.entry(kernel).or_insert((wanted, given));
                *fewest = given.min(*fewest);
            }
            Event::EstimatedEventTime => {
                say(format_args!(
                    "warning: the program read an event time that is an estimate, since a launch in \
                     it was not timed"
                ));
                log.has_estimated_times = true;
            }
            Event::FaultUnseen => {
                log.hidden_failure = Some("a kernel failed, and the program never asked");
            }
            Event::Profiling(is_on) => self.is_profiling = is_on,
        }
    }
}
