//! A trace as a subject.

use std::path::PathBuf;

use warpsim_sim::{Config, Gpu, Options};
use warpsim_traces::Trace;
use warpsim_workloads::{Measurement, Outcome, Outputs};

use super::interface::Subject;
use super::stop::Stop;
use crate::failure::Failure;

impl Subject for Trace {
    fn check(&self, config: &Config) -> Result<Vec<String>, Failure> {
        Ok(self.check(&mut Gpu::new(config.clone())?)?.warnings)
    }

    fn measure(&self, config: &Config, options: &Options) -> Result<Measurement, Stop> {
        let mut gpu = Gpu::with_options(config.clone(), options.clone()).map_err(Failure::from)?;
        let mut outcome = Outcome::default();
        self.replay(&mut gpu, &mut |launch| outcome.record(launch)).map_err(Failure::from)?;
        Ok(Measurement::new(outcome, Outputs::default()))
    }

    fn files(&self) -> Vec<PathBuf> {
        self.files()
    }
}
