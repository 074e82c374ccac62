//! `warpsim recombine`.

use std::path::PathBuf;

use warpsim_experiments::methods::by_module;
use warpsim_experiments::methods::recombination::recombine;
use warpsim_experiments::subject::Code;
use warpsim_experiments::{Failure, Subject};
use warpsim_rewrite::recombine::{Layout, Settings};

use super::improving::{Task, TaskOptions};
use crate::show::recombination::summary;

/// Rewrite the PTX so that threads on the same arm of a branch share warps; outputs stay exact
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim recombine particles --out recombined")]
pub struct Recombine {
    /// The folder for the rewritten workload and its config.ron
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Try only this way of giving warps to arms [default: both]
    #[arg(long, value_enum)]
    layout: Option<LayoutName>,
    /// The standard deviations of an arm's threads for which reserved warps have room
    #[arg(long, value_name = "Z", default_value_t = Settings::default().margin)]
    #[arg(value_parser = parse_margin, allow_negative_numbers = true)]
    margin: f64,
    /// Recombine one branch of each kernel even if that is slower
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    task: TaskOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LayoutName {
    /// Each arm has warps of its own, some of them redundant
    Reserved,
    /// The arms lie end to end in the block's warps
    Packed,
}

fn parse_margin(text: &str) -> Result<f64, &'static str> {
    let margin = text.parse().ok().filter(|margin| (0.0..=10.0).contains(margin));
    margin.ok_or("expected a number from 0 to 10")
}

impl Recombine {
    pub fn execute(self) -> Result<(), Failure> {
        let task = Task::load(&self.task, &self.out)?;
        task.require_exact_machine("recombine")?;
        let (workers, folder) = &task.start(&[])?;

        let Task { config, options, .. } = &task;
        let search = |it: &dyn Subject, code: &Code| {
            recombine(it, code, config, options, workers, self.settings())
        };
        let found =
            by_module(&*task.workload, (config, options), search, |it| it.workload.clone())?;
        task.finish(folder, &found, (&[], &[]), |title, _, it| summary(title, it))
    }

    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        (settings.margin, settings.is_forced) = (self.margin, self.force);
        settings.layout = self.layout.map(|name| match name {
            LayoutName::Reserved => Layout::Reserved,
            LayoutName::Packed => Layout::Packed,
        });
        settings
    }
}
