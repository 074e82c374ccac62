//! `warpsim list`.

use warpsim_configs::PRESETS;
use warpsim_experiments::Failure;
use warpsim_workloads::BUILTINS;

use crate::show::text::table;
use crate::terminal::print;

/// List the built-in workloads and presets
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim list")]
pub struct List {}

impl List {
    pub fn execute(self) -> Result<(), Failure> {
        let row = |name, description: &str| vec![format!("  {name}"), description.to_owned()];
        let workloads: Vec<_> = BUILTINS.iter().map(|it| row(it.name, it.description)).collect();
        let presets: Vec<_> = PRESETS.iter().map(|it| row(it.name, it.description)).collect();
        let [workloads, presets] = [workloads, presets].map(|rows| table(&rows, |_| true));
        print(&format!("Workloads:\n{workloads}\nPresets:\n{presets}"))
    }
}
