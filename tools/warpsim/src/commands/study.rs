//! `warpsim study`.

use std::io::Write;
use std::path::{Path, PathBuf};

use warpsim_experiments::files::destination::{Destination, create_folder};
use warpsim_experiments::files::folder::{claim_file, starts_with};
use warpsim_experiments::text::counted;
use warpsim_experiments::{Failure, study};
use warpsim_report::names::labels;
use warpsim_sim::Config;
use warpsim_workloads::BUILTINS;

use super::improving::parse_loss;
use crate::options::{MachineOptions, SimulationOptions};
use crate::show::study as report;
use crate::show::text::percent;
use crate::subjects::{ConfirmOptions, ProgramOptions};
use crate::terminal::print;

/// Run every mechanism and rewriter over the built-in suite or a program, and compare them with their papers
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  warpsim study --out study\n  warpsim study --out study --output out.pgm -- ./app 512"
)]
pub struct Study {
    /// Built-in names, .ron files, traces, or folders of them [default: the whole suite, which takes minutes]
    workloads: Vec<PathBuf>,
    /// The folder for report.html, results.csv, speed.svg and energy.svg
    #[arg(long, value_name = "DIR", default_value = "study")]
    out: PathBuf,
    /// The most quality that a method may lose, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = 0.05)]
    #[arg(value_parser = parse_loss, allow_negative_numbers = true)]
    max_loss: f64,
    /// The timed runs that tuning or herding may take on a workload; fewer find less, sooner [default: as for `tune`]
    #[arg(long, value_name = "RUNS")]
    #[arg(value_parser = clap::value_parser!(u16).range(12..=5000))]
    budget: Option<u16>,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    confirm: ConfirmOptions,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
}

impl Study {
    pub fn execute(mut self) -> Result<(), Failure> {
        let (config, options) = (self.machine.load()?, self.simulation.options());
        study::require_baseline(self.machine.describe(), &config)?;
        let takes_suite = self.workloads.is_empty() && !self.program.is_given();
        let is_suite = takes_suite && config == Config::preset("gtx480")?;
        if takes_suite {
            self.workloads.extend(BUILTINS.iter().map(|builtin| builtin.name.into()));
        }
        let paths = self.workloads.iter().map(|it| members(it)).collect::<Result<Vec<_>, _>>()?;
        let workloads = &self.program.load(&paths.concat(), &self.confirm)?;
        workloads
            .iter()
            .filter(|it| it.1.has_values())
            .try_for_each(|(name, it)| it.require_output(name))?;
        let [page, csv, speed, energy] = open_files(&self.out)?;

        let (workers, limit) = (&self.simulation.start_workers()?, self.max_loss);
        let results = &mut study::Study {
            workloads,
            config: &config,
            options: &options,
            workers,
            limit,
            budget: self.budget.map(usize::from),
        }
        .run()?;
        let title = format!(
            "{} on {}, within {} loss",
            counted(workloads.len() as u64, "workload"),
            self.machine.describe(),
            percent(limit)
        );
        csv.write(|out| report::write_csv(out, results))?;
        let labels = labels(results.subjects.iter().map(|it| &*it.name));
        results.subjects.iter_mut().zip(labels).for_each(|(subject, label)| subject.name = label);
        speed.write(|out| out.write_all(report::speed_chart(results).svg().as_bytes()))?;
        energy.write(|out| out.write_all(report::energy_chart(results).svg().as_bytes()))?;
        page.write(|out| out.write_all(report::page(&title, results, is_suite).as_bytes()))?;
        let path = self.out.join("report.html");
        print(&format!("{}\nThe report is {}.\n", report::summary(&title, results), path.display()))
    }
}

/// The `.ron` files of a folder that is no workload itself, or else `path` alone.
fn members(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    if path.is_dir() && !path.join("workload.ron").exists() {
        let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let entries = entries
            .map_err(|error| Failure::Input(format!("cannot read {}: {error}", path.display())))?;
        files.extend(
            entries
                .iter()
                .map(|it| it.path())
                .filter(|it| it.extension().is_some_and(|it| it == "ron")),
        );
    }
    files.sort();
    Ok(if files.is_empty() { vec![path.to_owned()] } else { files })
}

/// Where the page, the table and the two charts go. Those of an earlier study are replaced.
fn open_files(folder: &Path) -> Result<[Destination; 4], Failure> {
    let names @ [page, csv, charts @ ..] =
        ["report.html", "results.csv", "speed.svg", "energy.svg"];
    let text = |path: &Path| std::fs::read_to_string(path).ok();
    let old_page = text(&folder.join(page)).unwrap_or_default();
    let is_in_page = |chart: &Path| text(chart).is_some_and(|it| old_page.contains(&it));
    claim_file(folder, page, |_| old_page.contains("<footer>Written by warpsim"))?;
    claim_file(folder, csv, |it| starts_with(it, "workload,baseline_simd_efficiency,method,"))?;
    charts.into_iter().try_for_each(|chart| claim_file(folder, chart, is_in_page))?;
    create_folder(folder)?;
    let [page, csv, speed, energy] = names.map(|it| Destination::open_claimed(&folder.join(it)));
    Ok([page?, csv?, speed?, energy?])
}
