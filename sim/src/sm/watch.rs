//! Looks on while an SM issues, for the timeline and the log.
//!
//! An SM sleeps only while no slot changes what it waits for. So a look in each cycle that is
//! simulated, and one as it falls asleep, see every change.

use super::Sm;
use crate::cycle::Cycle;
use crate::gpu::Options;
use crate::program::Pc;
use crate::source::Source;
use crate::stats::Tally;
use crate::stats::timeline::{Activity, Recording, Selection, Span, Timeline};
use std::ops::RangeInclusive;

pub(super) struct Watch<'a> {
    /// `None` if only the log looks on, and once the timeline has ended.
    selection: Option<&'a Selection>,
    /// By slot: the wait that it is in.
    waits: Vec<Option<Span>>,
    recording: Recording,
}

fn chooses(ranges: &[RangeInclusive<u64>], number: u64) -> bool {
    ranges.is_empty() || ranges.iter().any(|range| range.contains(&number))
}

impl<'a> Watch<'a> {
    pub fn new(sm: usize, options: &'a Options) -> Option<Box<Self>> {
        let selection = options.timeline.as_ref().filter(|it| chooses(&it.sms, sm as u64));
        (selection.is_some() || tracing::level_enabled!(tracing::Level::TRACE)).then(|| {
            Box::new(Self { selection, waits: Vec::new(), recording: Recording::default() })
        })
    }

    /// From `now` on, the slot is in the wait `next`, or in none.
    fn wait(&mut self, slot: usize, now: Cycle, next: Option<Span>) {
        let current = self.waits[slot];
        if current.map(|span| Span { start: now, end: now, ..span }) != next {
            self.waits[slot] = next;
            current.into_iter().for_each(|span| self.record(Span { end: now, ..span }));
        }
    }

    /// Keeps the part of a span that lies in the chosen cycles.
    fn record(&mut self, mut span: Span) {
        let Some(Selection { cycles, .. }) = self.selection else { return };
        span.start = span.start.max(*cycles.start());
        span.end = span.end.min(cycles.end().saturating_add(1));
        if span.start < span.end {
            self.recording.spans.push(span);
        }
    }

    fn stop(&mut self, now: Cycle) {
        (0..self.waits.len()).for_each(|slot| self.wait(slot, now, None));
        self.selection = None;
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Notes what each slot waits for: before the schedulers choose, or before the SM sleeps.
    #[inline(always)]
    pub(super) fn watch_waits(&mut self) {
        if self.watch.is_some() {
            self.note_waits(self.clock);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_waits(&mut self, now: Cycle) {
        let Some(mut watch) = self.watch.take_if(|it| it.selection.is_some()) else { return };
        if watch.recording.spans.len() > Timeline::MAX_SPANS {
            watch.recording.cut_at = Some(now);
            watch.stop(now);
        }
        match watch.selection {
            Some(selection) if now <= *selection.cycles.end() => {
                watch.waits.resize(self.threads.len(), None);
                for slot in 0..self.threads.len() {
                    let span = self.waiting(slot).and_then(|activity| {
                        self.span(selection, slot, self.slot(slot).pc, activity, now)
                    });
                    watch.wait(slot, now, span);
                }
            }
            _ => watch.stop(now),
        }
        self.watch = Some(watch);
    }

    /// Notes that a slot issues the instruction at `pc`.
    #[cold]
    #[inline(never)]
    pub(super) fn watch_issue(&mut self, slot: usize, pc: Pc, now: Cycle) {
        let (line, threads) = (self.plan.job.program.ops[pc as usize].line, &self.threads[slot]);
        tracing::trace!(target: "warpsim::issue", now, sm = self.index, slot, line, ?threads);

        let selection = self.watch.as_ref().and_then(|watch| watch.selection);
        let span = selection.and_then(|it| self.span(it, slot, pc, Activity::Issue, now));
        if let (Some(watch), Some(span)) = (&mut self.watch, span) {
            watch.wait(slot, now, None);
            watch.record(Span { end: now + 1, ..span });
        }
    }

    pub(super) fn end_watch(&mut self, tally: &mut Tally) {
        if let Some(mut watch) = self.watch.take() {
            watch.stop(self.empty_since);
            tally.timeline.append(watch.recording);
        }
    }

    /// What a slot does in this cycle unless it issues. `None` if it has nothing left to do.
    fn waiting(&self, slot: usize) -> Option<Activity> {
        let is_open = |pipe: usize| self.pipe_opens[pipe] <= self.clock;
        let could_issue = (self.ready - self.held - self.wrong_path).contains(slot)
            && is_open(self.ops[self.slot(slot).pc as usize].needs.pipe as usize);
        let activity =
            if could_issue { Activity::NotChosen } else { Activity::Wait(self.stall(slot)) };
        (self.live | self.vacant).contains(slot).then_some(activity)
    }

    /// An empty span at `now`, if the slot is among those chosen.
    fn span(
        &self,
        selection: &Selection,
        slot: usize,
        pc: Pc,
        activity: Activity,
        now: Cycle,
    ) -> Option<Span> {
        let state = self.slot(slot);
        let block = self.blocks[usize::from(state.block)].index;
        let (lanes, warps) = if self.live.contains(slot) {
            (state.lanes, self.threads[slot].warps())
        } else {
            (0, 0)
        };
        let mut numbers = crate::lanes::set_bits(warps).chain([state.index.into()]);
        let is_chosen = chooses(&selection.blocks, block)
            && numbers.any(|warp| chooses(&selection.warps, warp as u64));
        is_chosen.then(|| Span {
            start: now,
            end: now,
            block,
            sm: self.index as u16,
            slot: state.index,
            activity,
            line: self.plan.job.program.ops[pc as usize].line,
            lanes,
            warps,
        })
    }
}
