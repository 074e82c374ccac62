//! One simulation: of a workload, or of a trace.

use warpsim_sim::{Config, Gpu, Options};
use warpsim_traces::{Contents, Trace, TraceError};
use warpsim_workloads::{Loaded, Measurement, Outcome, Outputs, Quality};

use crate::failure::Failure;

/// What a workload did on a machine.
pub struct Run {
    /// Its counters: in total, by launch and by kernel.
    pub outcome: Outcome,
    /// The contents of its output buffers.
    pub outputs: Outputs,
    /// The time that it takes on the simulated machine.
    pub seconds: f64,
    /// Its outputs against those of an exact run, if the machine approximates.
    pub quality: Option<Quality>,
}

/// Runs `workload` on a new GPU, and once more without approximation if `config` approximates.
pub fn run(workload: &Loaded, config: &Config, options: &Options) -> Result<Run, Failure> {
    let Measurement { outcome, outputs, .. } = workload.measure(config, options)?;
    let exact = config.approximates().then(|| exact_outputs(workload, config, options));
    let quality = exact.transpose()?.map(|exact| outputs.quality(&exact));
    let seconds = outcome.total.cycles as f64 / (f64::from(config.clock_mhz) * 1e6);
    Ok(Run { outcome, outputs, seconds, quality })
}

/// The outputs that an approximated run is compared with. The run stays out of the log.
pub fn exact_outputs(
    workload: &Loaded,
    config: &Config,
    options: &Options,
) -> Result<Outputs, Failure> {
    let silence = tracing::subscriber::NoSubscriber::new();
    tracing::subscriber::with_default(silence, || workload.exact_outputs(config, options))
        .map_err(|error| Failure::from(error).during("in the exact run"))
}

/// Times a trace on `gpu`. After a failure, the outcome has the counters so far.
pub fn replay(
    trace: &Trace,
    gpu: &mut Gpu,
    progress: &mut dyn FnMut(warpsim_traces::Progress<'_>),
) -> (Outcome, Result<Contents, TraceError>) {
    let mut outcome = Outcome::default();
    let contents = trace.replay_with_progress(gpu, &mut |it| outcome.record(it), progress);
    if let Some(stopped) = gpu.take_stopped_launch() {
        outcome.record(stopped);
    }
    (outcome, contents)
}
