//! The PTX of each kernel that ran, with the statistics of each line.

use std::collections::BTreeSet;
use std::io::{self, Write};

use warpsim_isa::Module;
use warpsim_sim::stats::LineStats;
use warpsim_workloads::KernelStats;

use super::Report;
use super::text::{counted, grouped, main_stall, percent, ratio, squeezed, stall_label};

pub fn write(out: &mut dyn Write, report: &Report<'_>) -> io::Result<()> {
    for kernel in &report.outcome.kernels {
        writeln!(out, "\n{}: {}", kernel.kernel, counted(kernel.launches, "launch"))?;
        let table = table(kernel, report.module);
        let widths: Vec<usize> = (0..table[0].0.len())
            .map(|column| table.iter().map(|(cells, _)| cells[column].len()).max().unwrap_or(0))
            .collect();
        for (cells, text) in &table {
            for (cell, width) in cells.iter().zip(&widths) {
                write!(out, "{cell:>width$}  ")?;
            }
            writeln!(out, "{text}")?;
        }
    }
    Ok(())
}

/// The figures and the text of each row, the header first.
fn table(kernel: &KernelStats, module: &Module) -> Vec<(Vec<String>, String)> {
    let timed = kernel.counters.is_timed();
    let mut header = ["slots", "issues", "lanes", "diverged"].map(str::to_owned).to_vec();
    if timed {
        header.extend(["requests", "lost", "mostly"].map(str::to_owned));
    }
    let blank = vec![String::new(); header.len()];
    header.push("line".to_owned());

    let whole = kernel.lines.iter().map(LineStats::cost).sum();
    let mut rows = vec![(header, "PTX".to_owned())];
    for number in listed_lines(kernel, module) {
        let text = squeezed(module.line_text(number));
        if text.is_empty() {
            continue;
        }
        let mut cells = match kernel.lines.binary_search_by_key(&number, |line| line.line) {
            Ok(index) => figures(&kernel.lines[index], whole, timed),
            Err(_) => blank.clone(),
        };
        cells.push(number.to_string());
        let indented = module.line_text(number).starts_with(char::is_whitespace);
        rows.push((cells, if indented { format!("  {text}") } else { text }));
    }
    rows
}

fn figures(line: &LineStats, whole: u64, timed: bool) -> Vec<String> {
    let if_any = |count| if count == 0 { String::new() } else { grouped(count) };
    let mut cells = vec![
        percent(ratio(line.cost(), whole)),
        grouped(line.issues),
        format!("{:.1}", ratio(line.lanes, line.issues)),
        if_any(line.divergent_branches),
    ];
    if timed {
        cells.extend([line.memory_requests, line.cost() - line.issues].map(if_any));
        cells.push(main_stall(line).map(stall_label).unwrap_or_default());
    }
    cells
}

/// The lines of the kernel and of each function that it entered, those that never ran included.
pub(super) fn listed_lines(kernel: &KernelStats, module: &Module) -> BTreeSet<u32> {
    let ran = || kernel.lines.iter().map(|line| line.line);
    let spans = module.functions.iter().filter_map(|it| Some(it.line..=it.body.last()?.line));
    spans.filter(|span| ran().any(|line| span.contains(&line))).flatten().chain(ran()).collect()
}
