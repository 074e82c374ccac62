//! Where the issue slots went, which is every page's answer to "why".

use crate::chart::{Axis, Bars, Chart, Ink, Series};
use crate::unit::{Unit, mean};

/// One way in which an issue slot is spent.
pub struct Use {
    pub counter: &'static str,
    pub name: &'static str,
    pub ink: Ink,
    /// Completes "time spent".
    pub doing: &'static str,
}

const fn spent(counter: &'static str, name: &'static str, ink: Ink, doing: &'static str) -> Use {
    Use { counter, name, ink, doing }
}

impl Use {
    /// Its slots, from counters that are NaN where they are missing.
    pub fn slots(&self, counter: impl Fn(&str) -> f64) -> f64 {
        match counter(self.counter) {
            // A result without this counter is of code that was timed as it is written.
            slots if slots.is_nan() && self.counter == "machine_instructions" => {
                counter("warp_instructions")
            }
            slots => slots,
        }
    }
}

/// Issuing comes first, and idling last.
pub const USES: [Use; 7] = [
    spent("machine_instructions", "issued", Ink(0), "issuing instructions"),
    spent("slots_data_hazard", "data hazard", Ink(1), "waiting for arithmetic results"),
    spent("slots_unit_busy", "unit busy", Ink(2), "waiting for a full pipeline"),
    spent("slots_memory", "memory", Ink(3), "waiting for memory"),
    spent("slots_fetch", "fetch", Ink(4), "waiting for instructions"),
    spent("slots_barrier", "barrier", Ink(5), "waiting for other warps"),
    spent("slots_idle", "idle", Ink::GREY, "idle for want of warps"),
];

pub const HOW_TO_READ: &str =
    "Each bar is the run time, split by what the schedulers did. Shorter is faster.";

/// A span of time, split by [`USES`].
#[derive(Clone, Copy)]
pub struct Split(pub [f64; USES.len()]);

impl Split {
    /// The shares of all slots, from a run's counters. They are NaN if it has none.
    pub fn of(counter: impl Fn(&str) -> f64) -> Self {
        let slots = counter("issue_slots");
        Self(USES.each_ref().map(|it| it.slots(&counter) / slots))
    }

    /// The proportions of the sum of `splits`, over a time of `whole`.
    pub fn mean(splits: impl IntoIterator<Item = Self>, whole: f64) -> Self {
        let splits: Vec<_> = splits.into_iter().collect();
        let mean = Self(std::array::from_fn(|at| mean(splits.iter().map(|split| split.0[at]))));
        mean.times(whole / mean.0.iter().sum::<f64>())
    }

    pub fn times(self, factor: f64) -> Self {
        Self(self.0.map(|share| share * factor))
    }

    pub fn is_known(self) -> bool {
        self.0.iter().all(|share| share.is_finite())
    }

    /// The ways in which slots were lost, the worst first.
    pub fn losses(self) -> Vec<(&'static Use, f64)> {
        let mut losses: Vec<_> = USES.iter().zip(self.0).skip(1).collect();
        losses.sort_by(|a, b| b.1.total_cmp(&a.1));
        losses
    }

    /// The two largest changes from `other`, whose whole time is 1 and which is called `name`.
    pub fn explain(self, other: Self, name: &str) -> Option<String> {
        let mut changes: Vec<_> =
            (0..USES.len()).map(|at| (&USES[at], other.0[at], self.0[at])).collect();
        changes.retain(|(_, from, to)| (to - from).abs() >= 0.005);
        changes.sort_by(|a, b| (b.2 - b.1).abs().total_cmp(&(a.2 - a.1).abs()));
        let changes = changes.iter().take(2).map(|&(what, from, to)| {
            let way = if to < from { "falls" } else { "rises" };
            let [from, to] = [from, to].map(|it| Unit::Share.format(it));
            format!("the time spent {} {way} from {from} to {to}", what.doing)
        });
        let changes = changes.collect::<Vec<_>>().join(", and ");
        (!changes.is_empty()).then(|| format!("As a share of the time of {name}, {changes}."))
    }
}

/// A stacked bar for each of `runs`. `against` names what has a time of 1.
pub fn chart(title: &str, against: &str, runs: &[(String, Split)], width: f64) -> Chart {
    let series = USES.iter().enumerate().map(|(at, what)| {
        Series::new(what.ink.0, what.name, runs.iter().map(|(_, split)| split.0[at]))
    });
    Bars {
        categories: runs.iter().map(|(name, _)| name.clone()).collect(),
        series: series.collect(),
        axis: Axis::new(&format!("Time, relative to {against}"), Unit::Share),
        is_stacked: true,
        is_horizontal: true,
        width: Some(width),
        ..Bars::default()
    }
    .draw(title)
}
