//! Draws warpsim's results as SVG charts and self-contained HTML pages.
//!
//! This crate serves the `warpsim` command, and is not a stable interface. It reads stored results
//! and knows nothing of the simulator. Every string that it is given is shown as text.
//!
//! ```
//! use warpsim_report::chart::{Axis, Bars, Series};
//! use warpsim_report::{Page, Unit};
//!
//! let chart = Bars {
//!     categories: vec!["bfs".into(), "newton".into()],
//!     series: vec![Series::new(0, "regrouping", [1.1, 1.3])],
//!     axis: Axis::new("Speed-up", Unit::Factor).with_reference(1.0, ""),
//!     ..Bars::default()
//! }
//! .draw("Speed-up by workload");
//! assert!(chart.svg().starts_with("<svg")); // a whole file
//!
//! let mut page = Page::new("A study", "two workloads");
//! page.section("Speed");
//! page.chart(&chart, "Higher is better.");
//! assert!(page.finish().contains(chart.svg()));
//! ```

pub mod chart;
mod comparison;
mod markup;
pub mod names;
mod page;
mod run;
mod several;
mod slots;
mod stored;
pub mod sweep;
#[cfg(test)]
mod tests;
mod unit;

pub use page::{Cell, Page, Table, Tile};
pub use stored::ReadError;
pub use unit::Unit;

/// The result of a run or of a comparison.
pub struct Stored(stored::Document, String);

impl Stored {
    /// Reads its JSON. `name` is its title if it names no workload.
    pub fn read(json: &[u8], name: &str) -> Result<Self, ReadError> {
        Ok(Self(stored::read(json)?, name.to_owned()))
    }

    /// Its page.
    pub fn page(&self) -> Page {
        match &self.0 {
            stored::Document::Run(run) => run::page(run, &self.1),
            stored::Document::Comparison(comparison) => comparison::page(comparison),
        }
    }
}

/// One page of several, each with its name. Those of the `results` that are of one run get a table at its top.
pub fn page_of_several(results: &[Stored], pages: Vec<(String, Page)>) -> Page {
    let runs = results.iter().filter_map(|Stored(document, name)| match document {
        stored::Document::Run(run) => Some((&**name, &**run)),
        stored::Document::Comparison(_) => None,
    });
    several::page(&Vec::from_iter(runs), pages)
}
