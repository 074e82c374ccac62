//! A study as a table for the terminal, a CSV file, charts and a page.

use std::io::{self, Write};

use warpsim_experiments::study::papers::{PAPERS, Paper};
use warpsim_experiments::study::{Column, DIVERGENT, Family, Results, Subject, Summary};
use warpsim_experiments::text::{as_text, clipped, counted};
use warpsim_report::chart::{Axis, Bars, Chart, Front, Ink, Point, Scatter, Series};
use warpsim_report::{Cell, Page, Table, Unit};

use super::text::{self, percent};

const CHART_WIDTH: f64 = 760.0;

/// The workloads of [`Results::headline`], in words.
fn headline_set(results: &Results) -> String {
    let count = results.subjects.iter().filter(|it| it.simd_efficiency <= DIVERGENT).count();
    match count {
        0 => counted(results.subjects.len() as u64, "workload"),
        _ => counted(count as u64, "divergent workload"),
    }
}

/// Why a method gains nothing on a workload, or nothing if it gains.
fn cause<'a>(subject: &'a Subject, column: &Column) -> &'a str {
    subject.causes.iter().find(|it| it.0 == column.name).map_or("", |it| &it.1)
}

/// With one workload, means and best cases would only repeat its figures.
fn summary_of_one(title: &str, results: &Results) -> String {
    let row = |column: &Column| {
        let it = column.scores[0];
        let figures =
            [format!("{:.3}", it.speedup), format!("{:.3}", it.energy_ratio), text::loss(it.loss)];

        [column.name.clone()].into_iter().chain(figures).collect()
    };
    let headings =
        [&*results.subjects[0].name, "speed-up", "energy", "loss"].map(String::from).to_vec();
    let rows = [headings].into_iter().chain(results.columns.iter().map(row));
    let table = text::table(&Vec::from_iter(rows), |column| column == 0);
    let causes = String::from_iter(
        results.subjects[0].causes.iter().map(|(method, cause)| format!("  {method}: {cause}\n")),
    );
    let heading = if causes.is_empty() { "" } else { "\nWhy there is no gain\n" };
    format!(
        "{title}\n\n{table}{heading}{causes}\nThe ideal mechanism has a speed-up of {:.3}.\n",
        results.subjects[0].ideal_speedup
    )
}

pub fn summary(title: &str, results: &Results) -> String {
    if results.subjects.len() == 1 {
        return summary_of_one(title, results);
    }
    let headings = ["", "speed-up", "energy", "loss", "on all", "helps", "there", "best", ""];
    let row = |column: &Column| {
        let (mean, helped) = (results.headline(column), column.where_it_helps());
        let (workload, best) = results.best_case(column);
        vec![
            column.name.clone(),
            format!("{:.3}", mean.speedup),
            format!("{:.3}", mean.energy_ratio),
            text::loss(mean.loss),
            format!("{:.3}", column.overall().speedup),
            helped.count.to_string(),
            format!("{:.2}", helped.speedup),
            format!("{best:.2}"),
            if helped.count > 0 { clipped(workload, 16) } else { String::new() },
        ]
    };
    let rows =
        [headings.map(String::from).to_vec()].into_iter().chain(results.columns.iter().map(row));
    format!(
        "{title}\n\n{}\nSpeed-up, energy and loss are means over {}. `helps` counts those of all\nworkloads that gain 1%, and `there` is their mean.\n",
        text::table(&Vec::from_iter(rows), |column| column == 0 || column == 8),
        headline_set(results),
    )
}

pub fn write_csv(out: &mut impl Write, results: &Results) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    csv.write_record([
        "workload",
        "baseline_simd_efficiency",
        "method",
        "applied",
        "cycles",
        "speedup",
        "energy_ratio",
        "loss",
        "ideal_speedup",
        "cause",
    ])?;
    for (at, subject) in results.subjects.iter().enumerate() {
        for column in &results.columns {
            let (name, it) = (as_text(&subject.name), column.scores[at]);
            csv.serialize((
                name,
                subject.simd_efficiency,
                &column.name,
                it.is_applied,
                it.cycles,
                it.speedup,
                it.energy_ratio,
                it.loss,
                subject.ideal_speedup,
                cause(subject, column),
            ))?;
        }
    }
    out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
}

fn methods(results: &Results) -> impl Iterator<Item = &Column> {
    results.columns.iter().filter(|column| column.family != Family::Combination)
}

fn scatter(results: &Results, y: Axis, figure: fn(Summary) -> f64, front: Front) -> Scatter {
    let point = |column: &Column| {
        let (mean, name) = (results.headline(column), column.name.clone());
        Point {
            at: (mean.loss, figure(mean)),
            ink: Ink(column.family as usize),
            label: name.clone(),
            name,
        }
    };
    let families = Family::ALL.into_iter().filter(|&it| it != Family::Combination);
    Scatter {
        x: Axis::new("Mean loss of quality", Unit::Loss),
        y: y.fitted(),
        points: methods(results).map(point).collect(),
        legend: families.map(|it| (Ink(it as usize), it.name().to_owned())).collect(),
        front: Some(front),
        width: Some(CHART_WIDTH),
    }
}

fn ranking(results: &Results) -> Chart {
    let speedup = |column: &Column| results.headline(column).speedup;
    let mut ranked: Vec<_> = methods(results).collect();
    ranked.sort_by(|a, b| speedup(b).total_cmp(&speedup(a)));
    let label = format!("Speed-up on {}", headline_set(results));
    let bars = Bars {
        categories: ranked.iter().map(|column| column.name.clone()).collect(),
        category_inks: ranked.iter().map(|column| Ink(column.family as usize)).collect(),
        series: vec![Series::new(0, "", ranked.iter().map(|column| speedup(column)))],
        axis: Axis::new(&label, Unit::Factor).with_reference(1.0, ""),
        is_horizontal: true,
        ..Bars::default()
    };
    bars.draw("Speed-up by method")
}

pub fn speed_chart(results: &Results) -> Chart {
    let axis = Axis::new(&format!("Speed-up on {}", headline_set(results)), Unit::Factor);
    scatter(results, axis, |mean| mean.speedup, Front::UpperLeft).draw("Speed against loss")
}

pub fn energy_chart(results: &Results) -> Chart {
    let axis = Axis::new(&format!("Energy on {}", headline_set(results)), Unit::Factor);
    scatter(results, axis, |mean| mean.energy_ratio, Front::LowerLeft).draw("Energy against loss")
}

/// `is_suite` says that it ran the built-in suite on `gtx480`, which the papers' reasons are about.
pub fn page(title: &str, results: &Results, is_suite: bool) -> String {
    let mut page = Page::new("Answers to branch divergence", title);
    findings(&mut page, results);

    page.section("The five papers");
    page.text("Each paper has other programs than these, and only its abstract was available: what is simulated is our reading of it.");
    PAPERS.iter().for_each(|it| paper(&mut page, results, it, is_suite));

    page.section("All methods");
    page.text(&format!(
        "A workload is divergent if the baseline uses at most {} of its lanes. A method may lose {} of \
         quality, and a workload on which its search finds nothing counts as unchanged.{}",
        percent(DIVERGENT),
        percent(results.limit),
results.budget.map_or(String::new(), |it| format!(" Tuning and herding take at most {it} timed runs each."))
    ));
    page.chart(
        &ranking(results),
        "The exact methods lose nothing, so they crowd the left edge of the next charts.",
    );
    page.chart(
        &speed_chart(results),
        "Up and to the left is better. The line joins the methods that no other beats on both.",
    );
    page.chart(
        &energy_chart(results),
        "Down and to the left is better. The energy model is not calibrated against a card.",
    );
    page.table(means(results, methods(results)));

    page.section("Combinations");
    page.text("PWR runs what the other method chose for the baseline, with no new search. Where that chose nothing, or the two together lose too much, PWR runs alone.");
    let mut combinations =
        Vec::from_iter(results.columns.iter().filter(|it| it.family == Family::Combination));
    combinations
        .sort_by(|a, b| results.headline(b).speedup.total_cmp(&results.headline(a).speedup));
    page.table(means(results, combinations.into_iter()));

    page.section("By workload");
    page.table(by_workload(results));
    let mut causes = Table::new(["Workload", "Method", "Cause"]);
    for subject in &results.subjects {
        subject.causes.iter().for_each(|(method, cause)| {
            causes.row([&subject.name, *method, cause].map(Cell::text))
        });
    }
    page.folded("Why a method gains nothing", |page| page.table(causes));
    page.finish()
}

fn findings(page: &mut Page, results: &Results) {
    let sentence = |what: &str, keeps: fn(&Column) -> bool| {
        let speedup = |column: &&Column| results.headline(column).speedup;
        let kept = results.columns.iter().rev().skip(1).filter(|it| keeps(it));
        let best = kept.max_by(|a, b| speedup(a).total_cmp(&speedup(b)))?;
        let Summary { speedup, loss, .. } = results.headline(best);
        let loss = if loss > 0.0 {
            format!(", at a mean loss of {}", text::loss(loss))
        } else {
            String::new()
        };
        Some(format!("The fastest {what} is {}, with a speed-up of {speedup:.2}{loss}.", best.name))
    };
    let conclusion = sentence(&format!("method on {}", headline_set(results)), |it| {
        it.family != Family::Combination
    });
    let reasons = [
        sentence("exact mechanism", |it| it.family == Family::ExactHardware),
        sentence("approximating unit", |it| it.family == Family::ApproximateHardware),
        sentence("combination", |it| it.family == Family::Combination),
    ];
    page.findings(&conclusion.unwrap_or_default(), reasons.into_iter().flatten());
}

fn paper(page: &mut Page, results: &Results, paper: &Paper, gives_reason: bool) {
    page.heading(&format!("{}: {}", paper.authors, paper.title));
    let divergent = format!("Ours, on {}", headline_set(results));
    let mut table =
        Table::new(["Method", "Figure", "The paper", &divergent, "Ours, where it helps"]);
    for claim in paper.claims {
        let column = results.column(claim.method);
        let means = [results.headline(column), column.where_it_helps()];
        let mut row = |name: &str, published: Option<f64>, ours: [f64; 2], unit| {
            let published = Cell::figure(published.unwrap_or(f64::NAN), unit);
            let cells = [Cell::text(claim.method.name), Cell::text(name), published];
            table.row(cells.into_iter().chain(ours.map(|it| Cell::figure(it, unit))));
        };
        row("mean speed-up", claim.mean_speedup, means.map(|it| it.speedup), Unit::Factor);
        let (workload, best) = results.best_case(column);
        row(
            &format!("best speed-up ({workload})"),
            claim.best_speedup,
            [f64::NAN, best],
            Unit::Factor,
        );
        if claim.energy_gain.is_some() {
            row(
                "energy gain",
                claim.energy_gain,
                means.map(|it| it.energy_ratio.recip()),
                Unit::Factor,
            );
        }
        if !claim.method.is_exact() {
            row("mean loss", claim.loss, means.map(|it| it.loss), Unit::Loss);
        }
    }
    page.table(table);
    if gives_reason {
        page.text(paper.reason);
    }
}

fn means<'a>(results: &Results, columns: impl Iterator<Item = &'a Column>) -> Table {
    let mut table = Table::new([
        "Method",
        "Speed-up",
        "Energy",
        "Loss",
        "Speed-up on all",
        "Workloads helped",
        "Speed-up on those",
    ]);
    for column in columns {
        let (mean, helped) = (results.headline(column), column.where_it_helps());
        table.row([
            Cell::text(&column.name),
            Cell::figure(mean.speedup, Unit::Factor),
            Cell::figure(mean.energy_ratio, Unit::Factor),
            Cell::figure(mean.loss, Unit::Loss),
            Cell::figure(column.overall().speedup, Unit::Factor),
            Cell::figure(helped.count as f64, Unit::Number),
            Cell::figure(helped.speedup, Unit::Factor),
        ]);
    }
    table
}

fn by_workload(results: &Results) -> Table {
    let names = methods(results).map(|column| &*column.name);
    let mut table = Table::new(
        ["Workload", "SIMD efficiency", "Ideal"].into_iter().chain(names).chain(["Best", "By"]),
    );
    for (at, subject) in results.subjects.iter().enumerate() {
        let speedup = |column: &Column| {
            let score = column.scores[at];
            Cell::figure(if score.is_applied { score.speedup } else { f64::NAN }, Unit::Factor)
        };
        let (first, winner) = (
            [
                Cell::text(&subject.name),
                Cell::figure(subject.simd_efficiency, Unit::Share),
                Cell::figure(subject.ideal_speedup, Unit::Factor),
            ],
            results.winner(at),
        );
        table.row(
            first
                .into_iter()
                .chain(methods(results).map(speedup))
                .chain([speedup(winner), Cell::text(&winner.name)]),
        );
    }
    table
}
