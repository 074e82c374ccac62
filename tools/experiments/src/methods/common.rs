//! What the searches ask of a workload and a machine, and the limits that they share.

use std::fmt::Display;

use std::sync::Arc;
use warpsim_sim::config::Mechanism;
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Options};
use warpsim_workloads::{Measurement, Outputs, Picture};

use crate::failure::Failure;
use crate::subject::{Shared, Stop, Subject};
use crate::workers::Workers;

/// Fermi's limit for a thread, past which an assembler would spill.
pub(super) const MOST_REGISTERS: u32 = 63;

/// The other inputs on which a choice must hold.
const DRAWS: u64 = 2;

/// [`other_inputs`], with the random inputs of the subject drawn anew.
pub(super) fn confirming_inputs(
    subject: &dyn Subject,
    (config, options): (&Config, &Options),
    workers: &Workers,
) -> Result<Vec<(Shared, Measurement)>, Failure> {
    let draws = (1..=DRAWS).map(|draw| options.seed.wrapping_mul(DRAWS).wrapping_add(draw).max(1));
    let reseeded = draws.filter_map(|draw| subject.reseeded(draw)).collect();
    other_inputs(subject, reseeded, (config, options), workers)
}

/// The inputs on which a choice must hold, each with its baseline: those that the user gave, and those of
/// `reseeded` on which the exact program does not fail.
pub(super) fn other_inputs(
    subject: &dyn Subject,
    reseeded: Vec<Shared>,
    (config, options): (&Config, &Options),
    workers: &Workers,
) -> Result<Vec<(Shared, Measurement)>, Failure> {
    let given = subject.confirmations().into_iter().zip((1..).map(Some));
    let inputs = Vec::from_iter(given.chain(reseeded.into_iter().map(|it| (it, None))));
    let runs = workers.map("running other inputs", &inputs, |(input, number)| {
        match (input.baseline(config, options), number) {
            (Err(stop), Some(number)) => {
                Err(Failure::from(stop).during(format!("`confirm` input {number}")))
            }
            (run, _) => Ok(run.ok().map(|run| (Arc::clone(input), run))),
        }
    });
    Ok(runs?.into_iter().flatten().collect())
}

/// The baseline of a search that needs outputs to judge.
pub(crate) fn judged_baseline(
    subject: &dyn Subject,
    config: &Config,
    options: &Options,
) -> Result<Measurement, Failure> {
    subject.require_output("the workload")?;
    let baseline = subject.baseline(config, options)?;
    if baseline.outputs.is_empty() {
        let why = "the program copies nothing back from the device, so its quality cannot be measured; name \
                   its results in `outputs`, or with --output";
        return Err(Failure::Input(why.to_owned()));
    }
    Ok(baseline)
}

/// The run of a candidate, or `None` if that is rejected.
pub(crate) fn tried(run: Result<Measurement, Stop>) -> Result<Option<Measurement>, Failure> {
    match run {
        Err(stop @ Stop::Host(_)) => Err(stop.into()),
        run => Ok(run.ok()),
    }
}

/// The exact, approximate and difference pictures of each image that `subject` makes on this machine.
pub fn pictures(
    subject: &dyn Subject,
    config: &Config,
    options: &Options,
    exact: &Outputs,
) -> Result<Vec<Picture>, Failure> {
    if !exact.has_image() {
        return Ok(Vec::new());
    }
    Ok(subject.measure(config, options)?.outputs.pictures(exact))
}

/// As many timed runs as take about half a minute of one core. The host's time is guessed from the
/// counters and never read from a clock, so that every host makes the same search.
pub(super) fn default_budget(subject: &dyn Subject, config: &Config, baseline: &Counters) -> usize {
    const ALL_WORK: u64 = 350_000_000;
    let requests = baseline.l1d_global_reads + baseline.l1d_local_reads + baseline.crossbar_packets;
    let is_plain = config.divergence.mechanism == Mechanism::Pdom;
    let work = (baseline.warp_instructions + 3 * requests) * if is_plain { 1 } else { 2 };
    (ALL_WORK / (work + subject.overhead()).max(1)).clamp(24, 200) as usize
}

/// Fails if `config`, which the user calls `name`, approximates. `method` names the rewriter.
pub fn require_exact(name: impl Display, config: &Config, method: &str) -> Result<(), Failure> {
    if config.approximates() {
        return Err(Failure::Input(format!(
            "{name} approximates in hardware, and `{method}` needs an exact machine; use `tune` \
             for that config"
        )));
    }
    Ok(())
}

/// Fails unless `config`, which the user calls `name`, has an approximating unit to tune.
pub fn require_approximation(name: impl Display, config: &Config) -> Result<(), Failure> {
    if !config.approximates() {
        return Err(Failure::Input(format!(
            "{name} approximates nothing, so there is nothing to tune; use --config with \
             gtx480-branch-herding, gtx480-data-herding or gtx480-termination"
        )));
    }
    Ok(())
}
