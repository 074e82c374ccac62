//! What chosen warps did in each cycle.

use super::lines::Stall;
use std::ops::RangeInclusive;

/// Which warps and cycles a timeline shows. An empty list chooses all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// SMs, from 0.
    pub sms: Vec<RangeInclusive<u64>>,
    /// Blocks, by their number in the grid, in which x runs fastest.
    pub blocks: Vec<RangeInclusive<u64>>,
    /// Warps, by their number in the block. Their threads are followed into regrouped warps.
    pub warps: Vec<RangeInclusive<u64>>,
    /// Cycles of the chip's clock, as in a [`Series`](super::Series).
    pub cycles: RangeInclusive<u64>,
}

impl Default for Selection {
    fn default() -> Self {
        Self { sms: Vec::new(), blocks: Vec::new(), warps: Vec::new(), cycles: 0..=u64::MAX }
    }
}

/// What a warp does during a [`Span`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// It issues an instruction, which takes one cycle.
    Issue,
    /// It could issue, but its scheduler or its pipeline takes another warp.
    NotChosen,
    /// It cannot issue.
    Wait(Stall),
}

/// Cycles in which one issue slot did one thing at one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// Its first cycle.
    pub start: u64,
    /// The cycle after its last.
    pub end: u64,
    /// The block's number in the grid.
    pub block: u64,
    /// The SM that runs the block.
    pub sm: u16,
    /// The issue slot within the block. Unless a mechanism moves threads, that is the warp.
    pub slot: u8,
    /// What it did.
    pub activity: Activity,
    /// The PTX line of the instruction that it issues or waits at.
    pub line: u32,
    /// Its active lanes: as in their warp if they have only one, and else as in the hardware.
    pub lanes: u32,
    /// Bit `i` is set if it holds threads of warp `i`.
    pub warps: u32,
}

/// The spans of one launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchSpans {
    /// How many timed launches started before it.
    pub number: u64,
    /// The kernel's name.
    pub kernel: String,
    /// In order of start, then of SM, block and slot.
    pub spans: Vec<Span>,
}

/// What a [`Selection`] chose of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timeline {
    /// The launches of which something was chosen.
    pub launches: Vec<LaunchSpans>,
    /// The cycle from which nothing is shown, if [`Timeline::MAX_SPANS`] was reached.
    pub cut_at: Option<u64>,
    span_count: usize,
}

impl Timeline {
    /// The most spans of a run.
    pub const MAX_SPANS: usize = 250_000;

    pub(crate) fn add_launch(&mut self, number: u64, kernel: &str, recording: Recording) {
        let Recording { mut spans, mut cut_at } = recording;
        if spans.is_empty() || self.cut_at.is_some() {
            return;
        }
        spans.sort_unstable_by_key(|span| (span.start, span.sm, span.block, span.slot));
        let first_too_many = spans.get(Self::MAX_SPANS - self.span_count).map(|span| span.start);
        cut_at = cut_at.into_iter().chain(first_too_many).min();
        if let Some(cut) = cut_at {
            spans.retain(|span| span.start < cut);
            spans.iter_mut().for_each(|span| span.end = span.end.min(cut));
            spans.shrink_to_fit();
        }
        self.cut_at = cut_at;
        self.span_count += spans.len();
        if !spans.is_empty() {
            self.launches.push(LaunchSpans { number, kernel: kernel.to_owned(), spans });
        }
    }
}

/// The spans of some SMs in one launch, in any order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recording {
    pub spans: Vec<Span>,
    /// When the first of these SMs stopped recording, having too many.
    pub cut_at: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_timeline_ends_at_one_cycle_for_all_warps() {
        let span = |start, length, slot| {
            let (end, activity) = (start + length, Activity::Issue);
            Span { start, end, block: 0, sm: 0, slot, activity, line: 1, lanes: 1, warps: 1 }
        };
        let launch = |cycles: std::ops::Range<u64>| {
            let long = span(cycles.start, cycles.end - cycles.start, 1);
            let spans = cycles.map(|cycle| span(cycle, 1, 0)).chain([long]).collect();
            Recording { spans, cut_at: None }
        };
        let (mut timeline, most) = (Timeline::default(), Timeline::MAX_SPANS as u64);
        for cycles in [0..10, 10..most + 50, most + 50..most + 60] {
            timeline.add_launch(0, "kernel", launch(cycles));
        }
        assert_eq!((timeline.cut_at, timeline.launches.len()), (Some(most - 2), 2));
        let spans = || timeline.launches.iter().flat_map(|launch| &launch.spans);
        assert_eq!(spans().count(), Timeline::MAX_SPANS);
        assert_eq!(spans().map(|span| span.end).max(), timeline.cut_at);
    }
}
