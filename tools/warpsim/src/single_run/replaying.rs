//! Replays a trace to an outcome like that of a workload.

use warpsim_sim::Gpu;
use warpsim_traces::{Contents, Trace, TraceError};
use warpsim_workloads::Outcome;

use crate::single_run::progress::ProgressDisplay;

/// After a failure, the outcome has the counters so far.
pub fn replay(
    trace: &Trace,
    gpu: &mut Gpu,
    mut display: Option<ProgressDisplay>,
) -> (Outcome, Result<Contents, TraceError>) {
    let mut outcome = Outcome::default();
    let contents = trace.replay_with_progress(gpu, &mut |it| outcome.record(it), &mut |it| {
        if let Some(display) = &mut display {
            display.update(it);
        }
    });
    if let Some(stopped) = gpu.take_stopped_launch() {
        outcome.record(stopped);
    }
    (outcome, contents)
}
