//! The page of a sweep.

mod axes;
mod data;
mod effects;
mod findings;
mod front;
mod tables;

use crate::page::Page;
use crate::unit::{counted, number};
pub use data::{Axis, Design, Row, Sweep};

impl Sweep {
    /// The contents of its HTML file.
    pub fn page(&self) -> Page {
        let failed = self.rows.iter().filter(|row| row.failure.is_some()).count();
        let facts = [
            counted(self.rows.len(), "point", "points"),
            counted(self.workloads.len(), "workload", "workloads"),
            counted(self.axes.len(), "axis", "axes"),
        ];
        let mut page = Page::new(&format!("Sweep {}", self.name), &facts.join(" · "));
        self.caveats.iter().for_each(|caveat| page.warning(caveat));
        if self.rows.len() < self.planned {
            let [done, planned] = [self.rows.len(), self.planned].map(|it| number(it as f64));
            page.warning(&format!(
                "This sweep is not finished: {done} of its {planned} points have ended."
            ));
        }
        if failed > 0 {
            let points = counted(failed, "point", "points");
            page.warning(&format!(
                "{points} failed. The charts leave them out, and the causes are listed below."
            ));
        }

        let mut rows = vec![Vec::new(); self.workloads.len()];
        self.succeeded().for_each(|row| rows[row.workload].push(row));
        if failed < self.rows.len() {
            let effects = effects::Effects::new(self, &rows);
            findings::add(&mut page, self, &effects);
            front::add(&mut page, self, &rows);
            axes::add(&mut page, self, &effects);
            tables::add_best(&mut page, self, &rows);
        }
        tables::add_points(&mut page, self);
        page
    }
}
