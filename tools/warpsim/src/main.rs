//! The `warpsim` command.

mod allocator;
mod commands;
mod comparison;
mod destination;
mod drafts;
#[cfg(target_os = "linux")]
mod exec;
mod failure;
mod guard;
mod heap;
mod logging;
mod methods;
mod options;
mod show;
mod signals;
mod single_run;
mod small_blocks;
mod study;
mod sweep;
mod workers;

use std::process::ExitCode;

use clap::Parser;

/// A cycle-level GPU simulator for research on branch divergence
#[derive(Parser)]
#[command(name = "warpsim", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

const AFTER_HELP: &str = "\
Example:
  warpsim run mandelbrot

Exit status:
  0  done
  1  the host failed, as when a file cannot be written
  2  bad input: usage, PTX, workload, config or trace
  3  the simulated program failed: bad address, deadlock, trap or cycle limit";

fn main() -> ExitCode {
    heap::set_up();
    small_blocks::open();
    signals::survive_file_size_limit();
    commands::Command::plain_run()
        .unwrap_or_else(|| Cli::parse().command)
        .execute()
        .map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
