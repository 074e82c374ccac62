//! The page of a comparison: each config against the first.

mod tables;

use std::slice::Chunks;

use crate::chart::{Axis, Bars, Front, HALF, Ink, Point, Scatter, Series, WIDE};
use crate::page::Page;
use crate::slots::{self, Split};
use crate::stored::{Compared, Comparison, Mean};
use crate::unit::{Unit, counted};

/// Smaller gains are no gains.
const NOTICEABLE: f64 = 1.0005;
/// With more bars than this, a chart takes the page's width.
const BARS_IN_HALF: usize = 12;

pub fn page(comparison: &Comparison) -> Page {
    let (configs, workloads) = (comparison.means.len(), comparison.by_workload().len());
    let what = match workloads {
        1 => comparison.runs[0].workload.clone(),
        _ => counted(workloads, "workload", "workloads"),
    };
    let title = format!("{} on {what}", counted(configs, "config", "configs"));
    let mut page = Page::new(&title, &format!("A comparison against {}", comparison.baseline()));
    for named in &comparison.configs {
        if let Some(caveat) = named.config["caveat"].as_str() {
            page.warning(&format!("{}: {caveat}", named.name));
        }
    }
    for run in comparison.runs.iter().step_by(configs.max(1)) {
        run.notes.iter().for_each(|note| page.warning(&format!("{}: {note}", run.workload)));
    }
    comparison.findings(&mut page);
    comparison.speed(&mut page);
    if comparison.runs.iter().any(|run| !run.pictures.is_empty()) {
        page.section("Pictures");
        let runs = comparison
            .runs
            .iter()
            .map(|run| (format!("{} on {}, ", run.workload, run.config), run));
        page.pictures(
            runs.flat_map(|(prefix, run)| run.pictures.iter().map(move |it| it.captioned(&prefix))),
        );
    }
    comparison.causes(&mut page);
    comparison.tables(&mut page);
    page
}

/// 0 for an exact run.
fn loss(run: &Compared) -> f64 {
    run.quality.as_ref().map_or(0.0, |quality| quality.loss.unwrap_or(f64::NAN))
}

/// Where its time went, with the baseline's time as 1.
fn split(run: &Compared) -> Split {
    Split::of(|counter| run.total.get(counter)).times(1.0 / run.speedup)
}

/// The baseline is grey, and the others take the palette from its start.
fn ink(config: usize) -> Ink {
    config.checked_sub(1).map_or(Ink::GREY, Ink)
}

impl Comparison {
    fn baseline(&self) -> &str {
        &self.means[0].config
    }

    fn by_workload(&self) -> Chunks<'_, Compared> {
        self.runs.chunks(self.means.len())
    }

    fn runs_of(&self, config: usize) -> impl Iterator<Item = &Compared> {
        self.by_workload().map(move |runs| &runs[config])
    }

    fn has_several_workloads(&self) -> bool {
        self.by_workload().len() > 1
    }

    fn approximates(&self) -> bool {
        self.runs.iter().any(|run| run.quality.is_some())
    }

    fn is_exact(&self, config: usize) -> bool {
        self.runs_of(config).all(|run| run.quality.is_none())
    }

    fn mean_split(&self, config: usize) -> Split {
        Split::mean(self.runs_of(config).map(split), 1.0 / self.means[config].speedup)
    }

    /// The fastest of some configs that are not the baseline.
    fn fastest(&self, is_allowed: impl Fn(usize) -> bool) -> Option<usize> {
        let configs = (1..self.means.len()).rev().filter(|&config| is_allowed(config));
        configs.max_by(|&a, &b| self.means[a].speedup.total_cmp(&self.means[b].speedup))
    }

    fn findings(&self, page: &mut Page) {
        let Some(best) = self.fastest(|_| true) else {
            return page
                .findings("There is only one config, and so nothing to compare it with.", []);
        };
        let (mean, baseline, factor) =
            (&self.means[best], self.baseline(), |it| Unit::Factor.format(it));
        let over = if self.has_several_workloads() { " by the geometric mean" } else { "" };
        let price = mean
            .worst_loss
            .map(|it| format!(", at a loss of quality of up to {}", Unit::Loss.format(it)));
        let (name, speedup, price) =
            (&mean.config, factor(mean.speedup), price.unwrap_or_default());
        let conclusion = match mean.speedup >= NOTICEABLE {
            true => format!("{name} is fastest: {speedup} the speed of {baseline}{over}{price}."),
            false => format!(
                "Nothing beats {baseline}. {name} comes closest, with {speedup} its speed{over}{price}."
            ),
        };

        let mut reasons =
            Vec::from_iter(self.mean_split(best).explain(self.mean_split(0), baseline));
        let [from, to] = [&self.means[0], mean].map(|it| Unit::Share.format(it.simd_efficiency));
        let efficiency =
            if from == to { format!("stays at {to}") } else { format!("goes from {from} to {to}") };
        reasons.push(format!(
            "SIMD efficiency {efficiency}, and it takes {} the energy.",
            factor(mean.energy_ratio)
        ));
        let mut runs: Vec<_> = self.runs_of(best).collect();
        runs.sort_by(|a, b| a.speedup.total_cmp(&b.speedup));
        if let [worst, .., best] = runs[..]
            && best.speedup >= NOTICEABLE * worst.speedup
        {
            let [worst, best] =
                [worst, best].map(|it| format!("{} ({})", it.workload, factor(it.speedup)));
            reasons.push(format!("It does best on {best}, and worst on {worst}."));
        }
        if let Some(exact) = self.fastest(|config| self.is_exact(config)).filter(|&it| it != best) {
            let Mean { config, speedup, .. } = &self.means[exact];
            reasons.push(format!(
                "Of the exact configs beside the baseline, {config} is fastest, with {}.",
                factor(*speedup)
            ));
        }
        page.findings(&conclusion, reasons);
    }

    /// A group of bars for each workload and for the mean, from the config `first` on.
    fn bars(
        &self,
        first: usize,
        axis: Axis,
        of_run: fn(&Compared) -> f64,
        (last, of_mean): (&str, fn(&Mean) -> f64),
    ) -> Bars {
        let configs = first.min(self.means.len() - 1)..self.means.len();
        if !self.has_several_workloads() {
            return Bars {
                categories: configs.clone().map(|it| self.means[it].config.clone()).collect(),
                category_inks: configs.clone().map(ink).collect(),
                series: vec![Series::new(0, "", self.runs[configs].iter().map(of_run))],
                axis,
                is_horizontal: true,
                ..Bars::default()
            };
        }
        let categories: Vec<_> =
            self.runs_of(0).map(|it| it.workload.clone()).chain([last.to_owned()]).collect();
        let series = configs.clone().map(|config| {
            let mean = &self.means[config];
            Series::new(
                ink(config).0,
                &mean.config,
                self.runs_of(config).map(of_run).chain([of_mean(mean)]),
            )
        });
        let width = Some(if categories.len() * configs.len() > BARS_IN_HALF { WIDE } else { HALF });
        Bars { categories, series: series.collect(), axis, width, ..Bars::default() }
    }

    fn against_baseline(&self, label: &str) -> Axis {
        Axis::new(label, Unit::Factor).with_reference(1.0, self.baseline())
    }

    fn speed(&self, page: &mut Page) {
        page.section("Speed");
        let bars = self.bars(
            1,
            self.against_baseline("Speed-up"),
            |it| it.speedup,
            ("geomean", |it| it.speedup),
        );
        page.chart(
            &Bars { width: Some(WIDE), ..bars }.draw("Speed-up"),
            "The baseline's simulated time over that of the config. Higher is better.",
        );

        let mut against = |title, x: Axis, of_mean: fn(&Mean) -> f64, note| {
            let points = self.means.iter().enumerate().map(|(config, mean)| Point {
                at: (of_mean(mean), mean.speedup),
                ink: if config == 0 { Ink::BLACK } else { ink(config) },
                name: mean.config.clone(),
                label: mean.config.clone(),
            });
            let points: Vec<_> = points.collect();
            let chart = Scatter {
                x,
                y: Axis::new("Speed-up", Unit::Factor).fitted(),
                legend: points.iter().map(|point| (point.ink, point.name.clone())).collect(),
                points,
                front: Some(Front::UpperLeft),
                width: None,
            };
            page.chart(&chart.draw(title), note);
        };
        against(
            "Speed against loss",
            Axis::new("Loss of quality", Unit::Loss).reaching(0.01),
            |it| it.worst_loss.unwrap_or(0.0),
            match self.approximates() {
                true => {
                    "The mean speed-up of each config, and its worst loss. The upper left is best."
                }
                false => "Every config is exact, so none loses quality.",
            },
        );
        let energy = Axis::new("Energy, relative to the baseline", Unit::Factor).fitted();
        against(
            "Speed against energy",
            energy,
            |it| it.energy_ratio,
            "The means of each config. The upper left is best.",
        );

        if self.approximates() && self.has_several_workloads() {
            let inexact = || (0..self.means.len()).filter(|&config| !self.is_exact(config));
            let points = inexact().flat_map(|config| {
                self.runs_of(config).map(move |run| Point {
                    at: (loss(run), run.speedup),
                    ink: ink(config),
                    name: format!("{} on {}", run.workload, run.config),
                    label: run.workload.clone(),
                })
            });
            let mut points: Vec<_> = points.collect();
            points.sort_by(|a, b| b.at.1.total_cmp(&a.at.1));
            let chart = Scatter {
                x: Axis::new("Loss of quality", Unit::Loss),
                y: self.against_baseline("Speed-up").fitted(),
                points,
                legend: inexact().map(|it| (ink(it), self.means[it].config.clone())).collect(),
                front: None,
                width: Some(WIDE),
            };
            page.chart(
                &chart.draw("Speed against loss, by workload"),
                "Each approximated run. The dashed line is the baseline.",
            );
        }
    }

    fn causes(&self, page: &mut Page) {
        page.section("Why");
        let means =
            self.means.iter().enumerate().map(|(at, it)| (it.config.clone(), self.mean_split(at)));
        let chart =
            slots::chart("Where the time went", "the baseline", &means.collect::<Vec<_>>(), WIDE);
        page.chart(&chart, slots::HOW_TO_READ);
        if self.has_several_workloads() {
            page.folded("The same for each workload", |page| {
                for runs in self.by_workload() {
                    let splits: Vec<_> =
                        runs.iter().map(|it| (it.config.clone(), split(it))).collect();
                    let title = format!("Where the time went: {}", runs[0].workload);
                    page.chart(&slots::chart(&title, "the baseline", &splits, HALF), "");
                }
            });
        }
        let axis = Axis::new("SIMD efficiency", Unit::Share);
        let bars = self.bars(
            0,
            axis,
            |it| it.total.get("simd_efficiency"),
            ("geomean", |it| it.simd_efficiency),
        );
        page.chart(
            &bars.draw("SIMD efficiency"),
            "The share of lanes that were active in an issue.",
        );
        let bars = self.bars(
            1,
            self.against_baseline("Energy"),
            |it| it.energy_ratio,
            ("geomean", |it| it.energy_ratio),
        );
        page.chart(&bars.draw("Energy"), "Relative to the baseline. Lower is better.");
    }
}
