//! A run's IPC, its use of DRAM and its termination controller, over time.

use crate::chart::{Axis, Ink, Line, Lines};
use crate::page::Page;
use crate::stored::{Run, Sample, Series};
use crate::unit::{Unit, mean, number};

/// The starts of more launches than this are not marked.
const MAX_LAUNCH_MARKS: usize = 32;
/// More samples of the controller than this are merged.
const MAX_SAMPLES: usize = 512;

pub fn add(page: &mut Page, run: &Run) {
    if run.total.get("cycles") > 0.0 {
        let clock = Clock::new(run);
        page.section("Over time");
        match &run.series {
            Some(series) => from_series(page, run, series, &clock),
            None => from_launches(page, run, &clock),
        }
        controller(page, run, &clock);
    }
}

/// When each listed launch started, and when the last one ended.
struct Clock {
    starts: Vec<f64>,
    end: f64,
}

impl Clock {
    fn new(run: &Run) -> Self {
        // The clock goes on after a launch until DRAM is done, which `dram_clocks` includes.
        let field = |path| run.config.pointer(path).and_then(|it| it.as_f64()).unwrap_or(f64::NAN);
        let cycles_a_clock =
            field("/clock_mhz") / field("/dram/clock_mhz") / field("/dram/channels");
        let mut end = 0.0;
        let starts = run.launches.iter().map(|launch| {
            let start = end;
            let drained = launch.dram_clocks.unwrap_or(0) as f64 * cycles_a_clock;
            end += (launch.cycles.unwrap_or(0) as f64).max(drained);
            start
        });
        Self { starts: starts.collect(), end }
    }

    fn steps(&self, y: Axis, ink: Ink, points: Vec<(f64, f64)>, end: f64) -> Lines {
        let marks = self.starts.iter().skip(1).copied().collect();
        Lines {
            x: Axis::new("Time (core cycles)", Unit::Number).flush(),
            y,
            lines: vec![Line { name: String::new(), ink, points }],
            steps_until: Some(end),
            events: (self.starts.len() <= MAX_LAUNCH_MARKS)
                .then(|| (marks, "next launch".to_owned())),
        }
    }
}

fn ipc_and_dram(
    page: &mut Page,
    run: &Run,
    clock: &Clock,
    curves: [Vec<(f64, f64)>; 2],
    end: f64,
    note: &str,
) {
    let [ipc, dram] = curves;
    let axis = |label, unit: Unit, counter| {
        let mean = run.total.get(counter);
        Axis::new(label, unit).with_reference(mean, &format!("whole run: {}", unit.format(mean)))
    };
    let ipc_axis = axis("IPC (thread instructions a cycle)", Unit::Number, "ipc");
    page.chart(&clock.steps(ipc_axis, Ink(0), ipc, end).draw("IPC over time"), note);
    let dram_axis = axis("DRAM bus busy", Unit::Share, "dram_utilisation").reaching(1.0);
    page.chart(&clock.steps(dram_axis, Ink(3), dram, end).draw("DRAM use over time"), note);
}

fn from_series(page: &mut Page, run: &Run, series: &Series, clock: &Clock) {
    // Every burst keeps the bus busy equally long, so the run's use of it gives the scale.
    let bursts: f64 = series.dram_bursts.iter().sum();
    let busy_a_burst = run.total.get("dram_utilisation") * series.cycles / bursts.max(1.0);
    let curves = [
        rates(series, &series.thread_instructions, 1.0),
        rates(series, &series.dram_bursts, busy_a_burst),
    ];
    let note = format!("Means over {} cycles.", number(series.interval));
    ipc_and_dram(page, run, clock, curves, series.cycles, &note);
}

/// The start of each interval, and its count for each cycle. A last one that is too short to have
/// a telling mean joins the one before.
fn rates(series: &Series, counts: &[f64], scale: f64) -> Vec<(f64, f64)> {
    let start = |index: usize| index as f64 * series.interval;
    let mut counts = counts.to_vec();
    if let [.., before, last] = counts.as_mut_slice()
        && series.cycles % series.interval < series.interval / 2.0
        && series.cycles % series.interval > 0.0
    {
        *before += *last;
        counts.pop();
    }
    let end = |index| if index + 1 == counts.len() { series.cycles } else { start(index + 1) };
    let rate = |(index, count)| (start(index), count * scale / (end(index) - start(index)));
    counts.iter().enumerate().map(rate).collect()
}

fn from_launches(page: &mut Page, run: &Run, clock: &Clock) {
    page.text("This result has no time series, so each launch is shown by its mean. Run it again for more.");
    let launches = || clock.starts.iter().copied().zip(&run.launches);
    let curves = [
        launches().filter_map(|(start, it)| Some((start, it.ipc?))).collect(),
        launches().filter_map(|(start, it)| Some((start, it.dram_utilisation?))).collect(),
    ];
    if curves.iter().any(|curve: &Vec<_>| !curve.is_empty()) {
        ipc_and_dram(page, run, clock, curves, clock.end, "Means over launches.");
    }
}

fn controller(page: &mut Page, run: &Run, clock: &Clock) {
    let samples = run.launches.iter().zip(&clock.starts).flat_map(|(launch, start)| {
        launch.termination.iter().flat_map(|it| &it.samples).map(move |it| (start + it.cycle, it))
    });
    let samples: Vec<_> = samples.collect();
    if samples.is_empty() {
        return;
    }
    page.section("Termination controller");
    let groups = || samples.chunks(samples.len().div_ceil(MAX_SAMPLES));
    let mut chart = |title, axis, ink, read: fn(&Sample) -> f64, note| {
        let points = groups().map(|group| (group[0].0, mean(group.iter().map(|it| read(it.1)))));
        page.chart(&clock.steps(axis, ink, points.collect(), clock.end).draw(title), note);
    };
    chart(
        "P over time",
        Axis::new("P (probability)", Unit::Number).reaching(1.0),
        Ink(2),
        |it| it.probability,
        "The chance that the minority of a divergent branch is chosen, as a mean over the SMs.",
    );
    chart(
        "K over time",
        Axis::new("K (instructions)", Unit::Number),
        Ink(5),
        |it| it.instructions,
        "The instructions that a chosen thread may still run. An SM's K falls only once its P is 1.",
    );
    let target = run.config["approx"]["termination"]["target"]["SimdEfficiency"].as_f64();
    let target = target.unwrap_or(f64::NAN);
    let name = format!("target: {}", Unit::Share.format(target));
    chart(
        "SIMD efficiency over time",
        Axis::new("SIMD efficiency", Unit::Share).reaching(1.0).with_reference(target, &name),
        Ink(0),
        |it| it.simd_efficiency,
        "As the controllers measured it, in the same epochs.",
    );

    let mut sum = 0.0;
    let sums = groups().map(|group| {
        sum += group.iter().map(|it| it.1.terminated_threads).sum::<f64>();
        (group[0].0, sum)
    });
    let chart =
        clock.steps(Axis::new("Threads so far", Unit::Number), Ink(1), sums.collect(), clock.end);
    page.chart(&chart.draw("Terminated threads"), "Those that ran out of their K instructions.");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_over_the_cycles_that_an_interval_has() {
        let series = |cycles| Series {
            cycles,
            interval: 32.0,
            thread_instructions: Vec::new(),
            dram_bursts: Vec::new(),
        };
        let counts = [64.0, 32.0, 48.0];
        assert_eq!(rates(&series(96.0), &counts, 1.0), [(0.0, 2.0), (32.0, 1.0), (64.0, 1.5)]);
        assert_eq!(rates(&series(88.0), &counts, 1.0), [(0.0, 2.0), (32.0, 1.0), (64.0, 2.0)]);
        assert_eq!(rates(&series(72.0), &counts, 0.5), [(0.0, 1.0), (32.0, 1.0)]);
    }
}
