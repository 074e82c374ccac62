//! `warpsim list`.

use warpsim_configs::PRESETS;
use warpsim_workloads::BUILTINS;

use crate::destination::print;
use crate::failure::Failure;

/// List the built-in workloads and presets
#[derive(clap::Args)]
pub struct List {}

impl List {
    pub fn execute(self) -> Result<(), Failure> {
        let workloads: Vec<_> = BUILTINS.iter().map(|it| (it.name, it.description)).collect();
        let presets: Vec<_> = PRESETS.iter().map(|it| (it.name, it.description)).collect();
        let width = workloads.iter().chain(&presets).map(|(name, _)| name.len()).max().unwrap_or(0);
        let table = |rows: &[(&str, &str)]| -> String {
            rows.iter()
                .map(|(name, description)| format!("  {name:width$}  {description}\n"))
                .collect()
        };
        print(&format!("Workloads:\n{}\nPresets:\n{}", table(&workloads), table(&presets)))
    }
}
