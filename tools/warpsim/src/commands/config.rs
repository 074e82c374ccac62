//! `warpsim config`.

use warpsim_experiments::Failure;
use warpsim_experiments::files::folder::config_text;

use crate::options::MachineOptions;
use crate::terminal::print;

/// Print the resolved config, as RON that --config accepts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim config --set sm.count=8 > small.ron")]
pub struct PrintConfig {
    #[command(flatten)]
    machine: MachineOptions,
}

impl PrintConfig {
    pub fn execute(self) -> Result<(), Failure> {
        print(&config_text(&self.machine.load()?))
    }
}
