//! The code of each kernel, with the heat of each line.

use std::collections::{BTreeMap, HashMap};

use crate::markup::shortened;
use crate::names::demangled;
use crate::page::{Cell, Page, Table};
use crate::slots::{USES, Use};
use crate::stored::{Line, Listing, Part, Run, SourceLine};
use crate::unit::{Unit, counted};

/// The kernels after these, which cost less, are folded.
const KERNELS_UNFOLDED: usize = 3;

/// The issue slots that a line spent in one way.
fn slots(line: &Line, way: &Use) -> f64 {
    match way.counter.strip_prefix("slots_") {
        Some(cause) => line.stalls.get(cause).copied().unwrap_or(0.0),
        None => line.issues,
    }
}

fn cost(line: &Line) -> f64 {
    line.issues + line.stalls.values().sum::<f64>()
}

fn whole_cost(kernel: &Part) -> f64 {
    kernel.lines.iter().map(cost).sum()
}

fn main_use(line: &Line) -> &'static Use {
    USES.iter()
        .fold(&USES[0], |most, it| if slots(line, it) > slots(line, most) { it } else { most })
}

/// The text by line, with single spaces in place of the compiler's tabs.
fn texts(listing: Option<&Listing>) -> BTreeMap<u32, String> {
    let parts = listing.iter().flat_map(|listing| &listing.parts);
    let lines = parts.flat_map(|part| (part.first_line..=u32::MAX).zip(part.text.lines()));
    let squeezed = |text: &str| {
        let indent = if text.starts_with(char::is_whitespace) { "  " } else { "" };
        indent.to_owned() + &text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    lines
        .filter(|(_, text)| !text.trim().is_empty())
        .map(|(at, text)| (at, squeezed(text)))
        .collect()
}

/// `a.cu:3`, or `a.cu:3 in b.cu:20` for inlined code and the outermost call.
fn place(source: &SourceLine) -> String {
    let name = source.file.rsplit(['/', '\\']).next().unwrap_or_default();
    let call = source.inlined_at.last().map_or(String::new(), |it| format!(" in {}", place(it)));
    format!("{name}:{}{call}", source.line)
}

pub fn costliest_line(run: &Run) -> Option<String> {
    let lines =
        run.kernels.iter().flat_map(|kernel| kernel.lines.iter().map(move |it| (kernel, it)));
    let (kernel, line) = lines.rev().max_by(|a, b| cost(a.1).total_cmp(&cost(b.1)))?;
    let share = Unit::Share.format(cost(line) / run.kernels.iter().map(whole_cost).sum::<f64>());
    let text = texts(run.listings.iter().find(|it| it.kernel == kernel.kernel)).remove(&line.line);
    Some(format!(
        "The costliest line is {} of {}{}, with {share} of the {}{}",
        line.line,
        shortened(&demangled(&kernel.kernel), 60),
        line.source.as_ref().map_or(String::new(), |it| format!(" ({})", place(it))),
        match run.functional {
            true => "issues".to_owned(),
            false => format!("slots spent at lines, mostly {}", main_use(line).doing),
        },
        text.map_or(".".to_owned(), |text| format!(": {}", shortened(text.trim(), 100))),
    ))
}

pub fn add(page: &mut Page, run: &Run) {
    let mut kernels: Vec<_> = run.kernels.iter().map(|it| (it, whole_cost(it))).collect();
    kernels.retain(|(kernel, _)| !kernel.lines.is_empty());
    if kernels.is_empty() {
        return;
    }
    kernels.sort_by(|a, b| b.1.total_cmp(&a.1));
    let whole: f64 = kernels.iter().map(|it| it.1).sum();
    let listings: HashMap<_, _> = run.listings.iter().map(|it| (&it.kernel, it)).collect();

    page.section("Code");
    page.text(match run.functional {
        true => "The heat of a line is its share of the kernel's issues.",
        false => {
            "The heat of a line is its share of the issue slots that the kernel used or lost. \
                  A load's wait shows at the first line that needs its value."
        }
    });
    if listings.is_empty() {
        page.text("This result does not hold the text of its code. Run it again to see that.");
    }
    if !run.functional {
        page.legend(USES[..USES.len() - 1].iter().map(|it| (it.ink, it.name)));
    }
    for (rank, &(kernel, cost)) in kernels.iter().enumerate() {
        let launches = counted(kernel.launches.unwrap_or(1) as usize, "launch", "launches");
        let mut title = format!("{}: {launches}", demangled(&kernel.kernel));
        if kernels.len() > 1 {
            title += &format!(", {} of the heat", Unit::Share.format(cost / whole));
        }
        let fill = |page: &mut Page| {
            add_kernel(page, kernel, texts(listings.get(&kernel.kernel).copied()), !run.functional);
        };
        if rank < KERNELS_UNFOLDED {
            page.heading(&title);
            fill(page);
        } else {
            page.folded(&title, fill);
        }
    }
}

fn add_kernel(page: &mut Page, kernel: &Part, mut texts: BTreeMap<u32, String>, is_timed: bool) {
    let by_source = by_source_line(kernel);
    let source_heading = (!by_source.is_empty()).then_some("source");
    let heat = Heat::new(kernel.lines.iter(), is_timed);
    let mut table =
        Table::new(["line", "code"].into_iter().chain(source_heading).chain(heat.headings()));
    let (lines, unused) =
        (kernel.lines.iter().map(|it| (it.line, it)).collect::<HashMap<_, _>>(), Line::default());
    kernel.lines.iter().for_each(|line| _ = texts.entry(line.line).or_default());
    for (number, text) in &texts {
        let line = lines.get(number).copied().unwrap_or(&unused);
        let source = source_heading
            .map(|_| Cell::text(&line.source.as_ref().map(place).unwrap_or_default()));
        let leading =
            [Cell::figure(f64::from(*number), Unit::Number), Cell::code(text, heat.of(line))];
        table.row(leading.into_iter().chain(source).chain(heat.cells(line)));
    }
    page.table(table);

    if !by_source.is_empty() {
        let heat = Heat::new(by_source.values(), is_timed);
        let mut table = Table::new(["source"].into_iter().chain(heat.headings()));
        for (source, line) in &by_source {
            let name = Cell::code(&format!("{}:{}", source.file, source.line), heat.of(line));
            table.row([name].into_iter().chain(heat.cells(line)));
        }
        page.folded("The same by line of the CUDA source", |page| page.table(table));
    }
}

/// Inlined code counts at its outermost call.
fn by_source_line(kernel: &Part) -> BTreeMap<&SourceLine, Line> {
    let mut sums = BTreeMap::<_, Line>::new();
    for line in &kernel.lines {
        let Some(source) = &line.source else { continue };
        let sum = sums.entry(source.inlined_at.last().unwrap_or(source)).or_default();
        sum.issues += line.issues;
        sum.lanes += line.lanes;
        sum.divergent_branches += line.divergent_branches;
        sum.memory_requests += line.memory_requests;
        for (cause, slots) in &line.stalls {
            *sum.stalls.entry(cause.clone()).or_default() += slots;
        }
    }
    sums
}

/// The figures of lines, against the others of their table.
struct Heat {
    whole: f64,
    most: f64,
    is_timed: bool,
}

impl Heat {
    fn new<'a>(lines: impl Iterator<Item = &'a Line>, is_timed: bool) -> Self {
        let (whole, most) =
            lines.map(cost).fold((0.0, 1.0), |(sum, most), it| (sum + it, it.max(most)));
        Self { whole, most, is_timed }
    }

    fn of(&self, line: &Line) -> f64 {
        cost(line) / self.most
    }

    fn headings(&self) -> impl Iterator<Item = &'static str> {
        let timed = if self.is_timed { &["requests", "mostly"][..] } else { &[] };
        ["heat", "share", "issues", "lanes", "diverged"].into_iter().chain(timed.iter().copied())
    }

    fn cells(&self, line: &Line) -> impl Iterator<Item = Cell> {
        let if_any =
            |value: f64, unit| Cell::figure(if value > 0.0 { value } else { f64::NAN }, unit);
        let cells = [
            Cell::bar(USES.iter().map(|it| (it.ink, it.name, slots(line, it) / self.most))),
            if_any(cost(line) / self.whole, Unit::Share),
            if_any(line.issues, Unit::Number),
            if_any((10.0 * line.lanes / line.issues).round() / 10.0, Unit::Number),
            if_any(line.divergent_branches, Unit::Number),
            if_any(line.memory_requests, Unit::Number),
            Cell::text(if cost(line) > 0.0 { main_use(line).name } else { "" }),
        ];
        cells.into_iter().take(self.headings().count())
    }
}
