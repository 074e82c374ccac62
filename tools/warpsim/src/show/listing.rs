//! The text of the PTX that ran, for the JSON result.

use serde::Serialize;

use super::profile::listed_lines;
use super::report::Report;

/// The text of one kernel and of the functions that it entered.
#[derive(Serialize)]
pub struct Listing<'a> {
    kernel: &'a str,
    parts: Vec<Part>,
}

/// Lines that follow each other, as one string: that is far shorter than an object for each.
#[derive(Serialize)]
struct Part {
    first_line: u32,
    text: String,
}

impl<'a> Listing<'a> {
    pub fn of_each_kernel(report: &Report<'a>) -> Vec<Self> {
        let listings = report.outcome.kernels.iter().map(|kernel| {
            let module = (report.module_of)(&kernel.kernel);
            let (mut parts, mut next) = (Vec::<Part>::new(), None);
            for line in listed_lines(kernel, module) {
                if next.replace(line + 1) != Some(line) {
                    parts.push(Part { first_line: line, text: String::new() });
                }
                if let Some(part) = parts.last_mut() {
                    part.text.extend([module.line_text(line), "\n"]);
                }
            }
            Self { kernel: &kernel.kernel, parts }
        });
        listings.collect()
    }
}
