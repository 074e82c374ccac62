//! The tables of a comparison's page.

use std::collections::BTreeSet;

use super::loss;
use crate::page::{Cell, Page, Table};
use crate::stored::{Comparison, fields};
use crate::unit::Unit;

impl Comparison {
    pub(super) fn tables(&self, page: &mut Page) {
        const COUNTERS: [(&str, &str, Unit); 7] = [
            ("cycles", "cycles", Unit::Number),
            ("warp instructions", "warp_instructions", Unit::Number),
            ("IPC", "ipc", Unit::Number),
            ("SIMD efficiency", "simd_efficiency", Unit::Share),
            ("occupancy", "occupancy", Unit::Share),
            ("DRAM bus", "dram_utilisation", Unit::Share),
            ("energy", "energy_joules", Unit::Joules),
        ];
        page.section("Runs");
        page.text("The fastest config of each workload is marked.");
        let approximates = self.approximates();
        let leading = ["workload", "config", "speed-up", "of the ideal's gain"]
            .into_iter()
            .chain(approximates.then_some("loss"));
        let mut table = Table::new(leading.chain(COUNTERS.map(|it| it.0)));
        for runs in self.by_workload() {
            let best = runs.iter().map(|run| run.speedup).fold(0.0, f64::max);
            for run in runs {
                let leading = [
                    Cell::text(&run.workload),
                    Cell::text(&run.config),
                    Cell::figure(run.speedup, Unit::Factor),
                    Cell::figure(run.share_of_ideal.unwrap_or(f64::NAN), Unit::Share),
                ];
                let loss = approximates.then(|| Cell::figure(loss(run), Unit::Loss));
                let counters =
                    COUNTERS.map(|(_, counter, unit)| Cell::figure(run.total.get(counter), unit));
                table.marked_row(
                    run.speedup == best,
                    leading.into_iter().chain(loss).chain(counters),
                );
            }
        }
        page.table(table);
        for run in &self.runs {
            if let Some(cause) = &run.cause {
                page.text(&format!("No gain for {} on {}: {cause}.", run.workload, run.config));
            }
        }

        let configs: Vec<_> = self.configs.iter().map(|it| fields(&it.config)).collect();
        let mut paths: BTreeSet<_> = configs.iter().flat_map(|fields| fields.keys()).collect();
        paths.retain(|&path| configs.iter().any(|it| it.get(path) != configs[0].get(path)));
        if !paths.is_empty() {
            page.section("How the configs differ");
            let mut table = Table::new(
                ["field"].into_iter().chain(self.configs.iter().map(|it| it.name.as_str())),
            );
            for path in paths {
                let values = configs.iter().map(|it| it.get(path).map_or("", String::as_str));
                table.row([path.as_str()].into_iter().chain(values).map(Cell::text));
            }
            page.table(table);
        }
    }
}
