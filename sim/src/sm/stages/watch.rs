//! Looks on while an SM issues, for the timeline and for observers.
//!
//! An SM sleeps only while no slot changes what it waits for. So a look in each cycle that is
//! simulated, and one as it falls asleep, see every change.

use crate::base::cycle::Cycle;
use crate::base::lanes::set_bits;
use crate::base::program::Pc;
use crate::base::stats::timeline::{Activity, Recording, Selection, Span, Timeline};
use crate::policy::{Completion, Event, Issue};
use crate::sm::load_store::Ending;
use crate::sm::state::Sm;
use crate::sm::watch::{LaunchSpan, chooses};

impl<const N: usize> Sm<N> {
    /// Notes what each slot waits for: before the schedulers choose, or before the SM sleeps.
    #[inline]
    pub(super) fn watch_waits(&mut self) {
        if self.watch.is_some() {
            self.note_waits(self.clock);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_waits(&mut self, now: Cycle) {
        let Some(mut watch) = self.watch.take_if(|it| it.is_on) else { return };
        if watch.spans.len() > Timeline::MAX_SPANS {
            watch.cut_at = Some(now);
        }
        if watch.cut_at.is_some() || now > *watch.selection.cycles.end() {
            watch.stop(now);
        } else {
            watch.waits.resize(self.warps.threads.len(), None);
            for slot in 0..watch.waits.len() {
                let span =
                    |activity| self.span(&watch.selection, slot, self.slot(slot).pc, activity, now);
                let span = self.waiting(slot).and_then(span);
                watch.wait(slot, now, span);
            }
        }
        self.watch = Some(watch);
    }

    /// Notes that a slot issues the instruction at `pc`.
    #[cold]
    #[inline(never)]
    pub(super) fn watch_issue(&mut self, slot: usize, pc: Pc, now: Cycle) {
        let (cause, state) = (self.cause(slot, pc), *self.slot(slot));
        let block = self.blocks.slots[usize::from(state.block)].index;
        self.events.add(|| Event::Issue(Issue { cycle: now, cause, block, lanes: state.lanes }));

        let watch = self.watch.as_ref().filter(|watch| watch.is_on);
        let span = watch.and_then(|it| self.span(&it.selection, slot, pc, Activity::Issue, now));
        if let (Some(watch), Some((kernel, span))) = (&mut self.watch, span) {
            watch.wait(slot, now, None);
            watch.record(kernel, Span { end: now + 1, ..span });
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn watch_access(
        &mut self,
        slot: usize,
        pc: Pc,
        ending: Ending,
        start: Cycle,
        now: Cycle,
    ) {
        let completion = match ending {
            Ending::At { cycle, .. } => Completion::At(cycle),
            Ending::Load(_) => Completion::OnReturn,
            Ending::Acknowledged => Completion::Unawaited,
        };
        let cause = self.cause(slot, pc);
        self.events.add(|| Event::LoadStore { cycle: now, cause, start, completion });
    }

    /// Moves the spans of a launch that has ended, or that is stopped midway, to `recording`.
    pub fn take_spans(&mut self, kernel: usize, recording: &mut Recording) {
        let (end, is_stopped) = (self.busy_until(), self.blocks.share(kernel).places != 0);
        let Some(watch) = &mut self.watch else { return };
        if is_stopped {
            watch.stop(end);
        }
        recording
            .spans
            .extend(watch.spans.extract_if(.., |it| usize::from(it.0) == kernel).map(|it| it.1));
        recording.cut_at = recording.cut_at.into_iter().chain(watch.cut_at).min();
    }

    /// What a slot does in this cycle unless it issues. `None` if it has nothing left to do.
    fn waiting(&self, slot: usize) -> Option<Activity> {
        let could_issue =
            (self.issuable::<false>(self.clock) - self.warps.wrong_path).contains(slot);
        let activity =
            if could_issue { Activity::NotChosen } else { Activity::Wait(self.stall(slot)) };
        (self.warps.live | self.warps.vacant).contains(slot).then_some(activity)
    }

    /// An empty span at `now`, if the slot is among those chosen.
    fn span(
        &self,
        selection: &Selection,
        slot: usize,
        pc: Pc,
        activity: Activity,
        now: Cycle,
    ) -> Option<LaunchSpan> {
        let state = self.slot(slot);
        let block = &self.blocks.slots[usize::from(state.block)];
        let is_live = self.warps.live.contains(slot);
        let (lanes, warps) =
            if is_live { (state.lanes, self.warps.threads[slot].warps()) } else { (0, 0) };
        let mut numbers = set_bits(warps).chain([state.index.into()]);
        let is_chosen = chooses(&selection.blocks, block.index)
            && numbers.any(|warp| chooses(&selection.warps, warp as u64));
        let span = Span {
            start: now,
            end: now,
            block: block.index,
            sm: self.index as u16,
            slot: state.index,
            activity,
            line: block.kernel.program.ops[(pc - state.base) as usize].line,
            lanes,
            warps,
        };
        is_chosen.then_some((state.kernel, span))
    }
}
