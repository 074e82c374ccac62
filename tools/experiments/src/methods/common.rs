//! What the searches ask of a workload and a machine, and the limits that they share.

use std::fmt::Display;

use warpsim_sim::Config;
use warpsim_sim::config::Mechanism;
use warpsim_sim::stats::Counters;
use warpsim_workloads::Loaded;

use crate::failure::Failure;

/// Fermi's limit for a thread, past which an assembler would spill.
pub(super) const MOST_REGISTERS: u32 = 63;

/// The other inputs on which a choice must hold.
const DRAWS: u64 = 2;

/// Whether any output is a picture.
pub fn has_image(workload: &Loaded) -> bool {
    workload.workload().buffers.iter().any(|it| it.output && it.image.is_some())
}

/// The workload with other random inputs, if it has any, on which a choice must hold.
pub(super) fn other_inputs(workload: &Loaded, seed: u64) -> Vec<Loaded> {
    let draws = (1..=DRAWS).map(|draw| seed.wrapping_mul(DRAWS).wrapping_add(draw).max(1));
    draws.filter_map(|draw| workload.reseeded(draw)).collect()
}

/// As many timed runs as take about half a minute of one core. The host's time is guessed from the
/// counters and never read from a clock, so that every host makes the same search.
pub(super) fn default_budget(config: &Config, baseline: &Counters) -> usize {
    const ALL_WORK: u64 = 350_000_000;
    let requests = baseline.l1d_global_reads + baseline.l1d_local_reads + baseline.crossbar_packets;
    let is_plain = config.divergence.mechanism == Mechanism::Pdom;
    let work = (baseline.warp_instructions + 3 * requests) * if is_plain { 1 } else { 2 };
    (ALL_WORK / work.max(1)).clamp(24, 200) as usize
}

/// Fails unless `workload`, which the user calls `name`, has an output whose quality can be measured.
pub fn require_output(name: impl Display, workload: &Loaded) -> Result<(), Failure> {
    if !workload.workload().buffers.iter().any(|buffer| buffer.output && buffer.len > 0) {
        return Err(Failure::Input(format!(
            "{name} has no output buffer, so its quality cannot be measured or tuned; give a \
             buffer `output: true`"
        )));
    }
    Ok(())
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
