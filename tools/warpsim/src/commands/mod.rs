//! The subcommands, one in each file but for `improving`.

mod check;
mod compare;
mod completions;
mod config;
#[cfg(target_os = "linux")]
mod exec;
mod herd;
mod improving;
mod list;
mod neuralize;
mod recombine;
mod replay;
mod report;
mod run;
mod study;
mod sweep;
mod tune;

use clap::{Args, FromArgMatches};

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Run),
    Replay(replay::Replay),
    #[cfg(target_os = "linux")]
    Exec(exec::Exec),
    Compare(compare::Compare),
    Sweep(sweep::Sweep),
    #[command(hide = true)]
    SweepTask(sweep::SweepTask),
    Report(report::WriteReport),
    Tune(tune::Tune),
    Herd(herd::Herd),
    Recombine(recombine::Recombine),
    Neuralize(neuralize::Neuralize),
    Study(study::Study),
    Check(check::Check),
    List(list::List),
    Config(config::PrintConfig),
    Completions(completions::Completions),
}

impl Command {
    /// The command line, if it is a valid `run`. That is often over in milliseconds, of which
    /// describing all other commands to the parser would take a share.
    pub fn plain_run() -> Option<Self> {
        let arguments = || std::env::args_os().skip(1);
        arguments().next().filter(|name| name == "run")?;
        let parser = run::Run::augment_args(clap::Command::new("run"));
        let mut matches = parser.try_get_matches_from(arguments()).ok()?;
        run::Run::from_arg_matches_mut(&mut matches).ok().map(Self::Run)
    }

    pub fn execute(self) -> Result<(), Failure> {
        match self {
            Self::Run(command) => command.execute(),
            Self::Replay(command) => command.execute(),
            #[cfg(target_os = "linux")]
            Self::Exec(command) => command.execute(),
            Self::Compare(command) => command.execute(),
            Self::Sweep(command) => command.execute(),
            Self::SweepTask(command) => command.execute(),
            Self::Report(command) => command.execute(),
            Self::Tune(command) => command.execute(),
            Self::Herd(command) => command.execute(),
            Self::Recombine(command) => command.execute(),
            Self::Neuralize(command) => command.execute(),
            Self::Study(command) => command.execute(),
            Self::Check(command) => command.execute(),
            Self::List(command) => command.execute(),
            Self::Config(command) => command.execute(),
            Self::Completions(command) => command.execute(),
        }
    }
}
