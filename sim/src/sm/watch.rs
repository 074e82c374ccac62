//! The part of the timeline that one SM records.

use crate::base::cycle::Cycle;
use crate::base::stats::timeline::{Selection, Span};
use std::ops::RangeInclusive;

/// A span, with the place of its launch among the running ones.
pub type LaunchSpan = (u8, Span);

pub struct Watch {
    pub selection: Selection,
    /// False once the timeline has ended.
    pub is_on: bool,
    /// By slot: the wait that it is in.
    pub waits: Vec<Option<LaunchSpan>>,
    pub spans: Vec<LaunchSpan>,
    /// When it stopped, if that was for having too many.
    pub cut_at: Option<Cycle>,
}

pub fn chooses(ranges: &[RangeInclusive<u64>], number: u64) -> bool {
    ranges.is_empty() || ranges.iter().any(|range| range.contains(&number))
}

impl Watch {
    pub fn new(sm: usize, selection: Option<&Selection>) -> Option<Box<Self>> {
        let selection = selection.filter(|it| chooses(&it.sms, sm as u64))?.clone();
        Some(Box::new(Self {
            selection,
            is_on: true,
            waits: Vec::new(),
            spans: Vec::new(),
            cut_at: None,
        }))
    }

    /// From `now` on, the slot is in the wait `next`, or in none.
    pub fn wait(&mut self, slot: usize, now: Cycle, next: Option<LaunchSpan>) {
        let current = self.waits[slot];
        if current.map(|(kernel, span)| (kernel, Span { start: now, end: now, ..span })) != next {
            self.waits[slot] = next;
            current
                .into_iter()
                .for_each(|(kernel, span)| self.record(kernel, Span { end: now, ..span }));
        }
    }

    /// Keeps the part of a span that lies in the chosen cycles.
    pub fn record(&mut self, kernel: u8, mut span: Span) {
        let cycles = &self.selection.cycles;
        span.start = span.start.max(*cycles.start());
        span.end = span.end.min(cycles.end().saturating_add(1));
        if self.is_on && span.start < span.end {
            self.spans.push((kernel, span));
        }
    }

    pub fn stop(&mut self, now: Cycle) {
        (0..self.waits.len()).for_each(|slot| self.wait(slot, now, None));
        self.is_on = false;
    }
}
