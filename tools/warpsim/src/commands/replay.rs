//! `warpsim replay`.

use std::path::PathBuf;

use warpsim_experiments::Failure;
use warpsim_experiments::selection::Selection;

use crate::single_run::options::RunOptions;
use crate::single_run::trace;

const EXAMPLES: &str = "\
Examples:
  warpsim run mandelbrot --functional --record mandelbrot.trace
  warpsim replay mandelbrot.trace --config gtx480-pwr
  warpsim replay traces/kernelslist.g --config v100";

/// Time a recorded trace, or the SASS traces of Accel-Sim, and print a summary
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Replay {
    /// A file that --record wrote, or of Accel-Sim's a kernelslist.g, its folder or one kernel file
    trace: PathBuf,
    /// Time only these launches, and pass over the rest; `warpsim exec --help` has the form
    #[arg(long, value_name = "LAUNCHES")]
    time: Option<Selection>,
    #[command(flatten)]
    options: RunOptions,
}

impl Replay {
    pub fn execute(self) -> Result<(), Failure> {
        if self.time.as_ref().is_some_and(Selection::needs_profiler) {
            return Err(Failure::Input(
                "--time: a trace does not say where the profiler was on".to_owned(),
            ));
        }
        trace::run(&self.trace, self.time.as_ref(), &self.options)
    }
}
