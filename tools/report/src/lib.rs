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
mod page;
mod run;
mod slots;
mod stored;
pub mod sweep;
#[cfg(test)]
mod tests;
mod unit;

pub use page::{Cell, Page, Table, Tile};
pub use stored::ReadError;
pub use unit::Unit;

/// The page for the JSON of a run or of a comparison. `name` is its title if it names no workload.
pub fn page_of_json(json: &[u8], name: &str) -> Result<String, ReadError> {
    Ok(match stored::read(json)? {
        stored::Document::Run(run) => run::page(&run, name),
        stored::Document::Comparison(comparison) => comparison::page(&comparison),
    })
}
