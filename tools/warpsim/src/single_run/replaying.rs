//! Replays a trace to an outcome like that of a workload.

use warpsim_sim::Gpu;
use warpsim_traces::{Contents, Trace};
use warpsim_workloads::Outcome;

use crate::failure::Failure;
use crate::single_run::progress::ProgressDisplay;

pub fn replay(
    trace: &Trace,
    gpu: &mut Gpu,
    mut display: Option<ProgressDisplay>,
) -> Result<(Outcome, Contents), Failure> {
    let mut outcome = Outcome::default();
    let contents = trace.replay_with_progress(gpu, &mut |it| outcome.record(it), &mut |it| {
        if let Some(display) = &mut display {
            display.update(it);
        }
    })?;
    Ok((outcome, contents))
}
