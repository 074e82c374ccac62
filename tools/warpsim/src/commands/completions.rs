//! `warpsim completions`.

use std::io::Write;

use clap_complete::Shell;
use warpsim_experiments::Failure;
use warpsim_experiments::files::destination::Destination;

/// Print a script with which a shell completes warpsim's commands and options
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(warpsim completions bash)")]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    /// `all` describes the whole command line.
    pub fn execute(self, all: &clap::Command) -> Result<(), Failure> {
        // The generators would offer hidden commands too.
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let mut command =
            clap::Command::new("warpsim").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
        // In memory first, since they panic when a write fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "warpsim", &mut script);
        Destination::Stdout.write(|out| out.write_all(&script))
    }
}
