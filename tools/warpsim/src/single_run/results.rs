//! Where the result of one run goes.

use std::io::{self, Write};
use std::path::Path;

use warpsim_experiments::Failure;
use warpsim_experiments::files::destination::Destination;

use super::timeline::{TimelineFile, TimelineOptions};
use crate::show::{self, Report};
use crate::signals;

/// Destinations that were found writable before the run.
pub struct Results {
    json: Option<Destination>,
    timeline: Option<TimelineFile>,
    profile: bool,
}

impl Results {
    pub fn open(
        json: Option<&Path>,
        profile: bool,
        timeline: &TimelineOptions,
        sm_count: u32,
    ) -> Result<Self, Failure> {
        let json = json.map(Destination::open).transpose()?;
        let timeline = timeline.open(sm_count)?;
        if profile && json.as_ref().is_some_and(Destination::is_stdout) {
            let message = "--profile and the JSON cannot both go to standard output; the JSON has \
                           the same figures under `kernels`";
            return Err(Failure::Input(message.to_owned()));
        }
        Ok(Self { json, timeline, profile })
    }

    /// Whether nothing else may go to standard output.
    pub fn is_json_only(&self) -> bool {
        self.json.as_ref().is_some_and(Destination::is_stdout)
    }

    /// Writes the files, and prints the summary unless the JSON takes its place.
    pub fn write(self, report: &Report<'_>) -> Result<(), Failure> {
        let json_only = self.is_json_only();
        if let Some(timeline) = self.timeline {
            timeline.write(report)?;
        }
        if let Some(json) = self.json {
            json.write(|out| show::json::write(out, report))?;
        }
        let summary = |out: &mut dyn Write| {
            show::summary::write(out, report)?;
            if self.profile { show::profile::write(out, report) } else { Ok(()) }
        };
        match report.stopped {
            _ if json_only => Ok(()),
            None => Destination::Stdout.write(|out| summary(out)),
            // Standard output is for finished runs, and after a fault its message is what matters.
            Some(_) if self.profile || signals::received().is_some() => {
                _ = summary(&mut io::stderr().lock());
                Ok(())
            }
            Some(_) => Ok(()),
        }
    }
}
