//! The PTX of each kernel that ran, with the statistics of each line and of each source line.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use warpsim_experiments::text::{counted, grouped, squeezed};
use warpsim_isa::Module;
use warpsim_report::names::demangled;
use warpsim_sim::stats::LineStats;
use warpsim_workloads::KernelStats;

use super::report::Report;
use super::text::{main_stall, percent, ratio, stall_label};

/// The figures and the text of each row, the header first.
type Table = Vec<(Vec<String>, String)>;

pub fn write(out: &mut dyn Write, report: &Report<'_>) -> io::Result<()> {
    for kernel in &report.outcome.kernels {
        writeln!(out, "\n{}: {}", demangled(&kernel.kernel), counted(kernel.launches, "launch"))?;
        let module = (report.module_of)(&kernel.kernel);
        if kernel.lines.iter().any(|line| line.source.is_some()) {
            write_table(out, &by_source(kernel, module))?;
            writeln!(out)?;
        }
        write_table(out, &by_ptx_line(kernel, module, report.language()))?;
    }
    Ok(())
}

fn write_table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let widths: Vec<usize> = (0..table[0].0.len())
        .map(|column| table.iter().map(|(cells, _)| cells[column].len()).max().unwrap_or(0))
        .collect();
    for (cells, text) in table {
        for (cell, width) in cells.iter().zip(&widths) {
            write!(out, "{cell:>width$}  ")?;
        }
        writeln!(out, "{text}")?;
    }
    Ok(())
}

fn header(timed: bool) -> Vec<String> {
    let names = ["slots", "issues", "lanes", "diverged", "requests", "lost", "mostly"];
    names[..if timed { 7 } else { 4 }].iter().map(|&name| name.to_owned()).collect()
}

/// The sums for each source line and each place at which it was inlined, in the order of those.
fn by_source(kernel: &KernelStats, module: &Module) -> Table {
    let mut sums = BTreeMap::<_, LineStats>::new();
    for line in &kernel.lines {
        let mut places: Vec<_> = module.source_lines(line.line).collect();
        places.reverse();
        sums.entry(places).and_modify(|sum| *sum += line).or_insert_with(|| line.clone());
    }
    let (timed, whole) = (kernel.counters.is_timed(), sums.values().map(LineStats::cost).sum());
    let rows = sums.values().map(|sum| {
        let source = module.describe_source(sum.line).unwrap_or_else(|| "(no line)".to_owned());
        (figures(sum, whole, timed), source)
    });
    [(header(timed), "source".to_owned())].into_iter().chain(rows).collect()
}

fn by_ptx_line(kernel: &KernelStats, module: &Module, language: &str) -> Table {
    let timed = kernel.counters.is_timed();
    let mut header = header(timed);
    let blank = vec![String::new(); header.len()];
    header.push("line".to_owned());

    let whole = kernel.lines.iter().map(LineStats::cost).sum();
    let mut rows = vec![(header, language.to_owned())];
    for number in listed_lines(kernel, module) {
        let mut text = squeezed(module.line_text(number));
        if text.is_empty() {
            continue;
        }
        let mut cells = match kernel.lines.binary_search_by_key(&number, |line| line.line) {
            Ok(index) => figures(&kernel.lines[index], whole, timed),
            Err(_) => blank.clone(),
        };
        if text.starts_with(".loc ")
            && !text.contains(';')
            && let Some(source) = module.describe_source(number)
        {
            text = format!("// {source}");
        }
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
