//! Collects the samples of a cut from functional runs.

use warpsim_isa::print;
use warpsim_rewrite::neural::{Cut, Recorder};
use warpsim_train::{Objective, Problem};
use warpsim_workloads::Metric;

use super::evaluator::{Draw, Evaluator};
use super::settings::NeuralSearch;
use crate::failure::Failure;
use crate::subject::Subject;

const MOST_SAMPLES: usize = 40_960;
/// With fewer samples than this, more seeds are drawn.
const ENOUGH_SAMPLES: usize = 8192;
const MOST_DRAWS: u64 = 8;
/// The most passes of a run that are sampled. Where inputs do not change with the seed, the rest
/// are all that the network has not seen.
const MOST_SHARE: f64 = 1.0 / 3.0;

pub struct Samples {
    pub problem: Problem,
    pub count: usize,
    /// The passes through the cut in all runs that were sampled.
    pub passes: u64,
    /// Those of one run.
    pub passes_in_a_run: u64,
}

/// The error is a reason to decline the cut.
pub fn collect(evaluator: &Evaluator, cut: &Cut) -> Result<Samples, String> {
    let (settings, recorder) = (evaluator.settings, Recorder { cut, capacity: MOST_SAMPLES });
    let (mut samples, mut passes, mut draws) = (Vec::new(), 0, 0);
    while draws < MOST_DRAWS && recorder.count(&samples) < ENOUGH_SAMPLES {
        let drawn = settings.draw(Draw::Training(draws)).filter(|_| evaluator.is_reseeded());
        let input = drawn.as_deref().unwrap_or(settings.workload);
        let failed = |it: Failure| {
            format!("it cannot be sampled: {}", it.message().lines().next().unwrap_or(""))
        };
        let mut buffer = record(settings, input, &recorder, MOST_SHARE).map_err(failed)?;
        // A full buffer holds only the first blocks.
        let share = MOST_SAMPLES as f64 / recorder.passes(&buffer) as f64;
        if share < MOST_SHARE {
            buffer = record(settings, input, &recorder, share).map_err(failed)?;
        }
        // The same samples again would end up on both sides of the split.
        if draws > 0 && samples.starts_with(recorder.samples(&buffer)) {
            break;
        }
        samples.extend(recorder.samples(&buffer));
        (passes, draws) = (passes + recorder.passes(&buffer), draws + 1);
    }
    let (inputs, outputs) = recorder.columns(&samples);
    let problem =
        Problem::new(&inputs, &outputs, objective(evaluator.metric()), settings.options.seed);
    let problem = problem.map_err(|it| it.to_string())?;
    Ok(Samples {
        problem,
        count: recorder.count(&samples),
        passes,
        passes_in_a_run: passes / draws,
    })
}

fn record(
    settings: &NeuralSearch,
    input: &dyn Subject,
    recorder: &Recorder,
    share: f64,
) -> Result<Vec<u8>, Failure> {
    let instrument = |address| print(&recorder.instrument(&settings.code.module, address, share));
    let mut options = settings.options.clone();
    (options.functional, options.max_cycles) = (true, None);
    Ok(input.sample(settings.code, (settings.config, &options), recorder.bytes(), &instrument)?)
}

/// What comes nearest to the metric of the workload's outputs.
fn objective(metric: Metric) -> Objective {
    match metric {
        Metric::MeanRelativeError => Objective::Relative,
        Metric::NormalisedRmse | Metric::Psnr => Objective::Squared,
        _ => Objective::Absolute,
    }
}
