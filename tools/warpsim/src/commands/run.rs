//! `warpsim run`.

use warpsim_experiments::Failure;
use warpsim_experiments::files::kind::Kind;

use crate::single_run::options::{RunOptions, ValueOptions};
use crate::single_run::{trace, workload};
use crate::subjects::OneSubject;

/// Simulate a workload or a CUDA program, and print a summary
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim run mandelbrot --set sm.scheduler=Lrr --dump out\n  \
    warpsim run --config gtx480-termination --output out.pgm -- ./app 512")]
pub struct Run {
    #[command(flatten)]
    values: ValueOptions,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    subject: OneSubject,
}

impl Run {
    pub fn execute(self) -> Result<(), Failure> {
        let Self { values, options, subject } = &self;
        let Some(path) = &subject.workload else { return self.run_program() };
        match Kind::of_subject(path)? {
            Kind::Program => self.run_program(),
            Kind::Trace
                if values.dump.is_some() || values.functional || values.record.is_some() =>
            {
                let name = path.display();
                Err(Failure::Input(format!(
                    "{name} is a trace, which has no values for --dump, --functional or --record"
                )))
            }
            Kind::Trace => trace::run(path, None, options),
            _ => workload::run(path, options, values),
        }
    }

    #[cfg(target_os = "linux")]
    fn run_program(&self) -> Result<(), Failure> {
        let (name, program) = match &self.subject.workload {
            Some(path) => {
                (path.display().to_string(), warpsim_experiments::program::Program::load(path)?)
            }
            None => {
                (self.subject.program.name(), self.subject.program.program(&Default::default())?)
            }
        };
        crate::single_run::program::run(&name, &program, &self.options, &self.values)
    }

    #[cfg(not(target_os = "linux"))]
    fn run_program(&self) -> Result<(), Failure> {
        self.subject.load(&Default::default()).map(drop)
    }
}
