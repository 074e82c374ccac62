//! Takes an SM through time.
//!
//! In most cycles only issue and fetch have work. All else says when it next has some, and the
//! earliest of those is the SM's `attention`. While nothing can issue or be fetched the SM sleeps,
//! and only its load/store unit goes on.

use crate::base::cycle::{Cycle, NEVER};
use crate::base::source::Source;
use crate::sm::state::{Outcome, Outside, Sm};

impl<const N: usize> Sm<N> {
    /// Runs up to `until`. It stops sooner if it needs to know what the crossbar has done or, with
    /// `refill`, when a block has ended.
    pub fn run<S: Source>(
        &mut self,
        until: Cycle,
        refill: bool,
        outside: &mut Outside<'_, S>,
    ) -> Outcome {
        if self.is_empty() {
            self.clock = self.clock.max(until);
            return Ok(());
        }
        (self.wakeups.until, self.wakeups.refill) = (until, refill);
        outside.port.resume(self.clock);
        apart!(replies, self, &mut outside.port, |sm, port| sm.look_at_replies(port));
        self.look_again();
        let (sm, is_ideal) = (&self.config.sm, self.config.is_ideal);
        if sm.has_direct_sub_cores() && !is_ideal {
            apart!(issue_and_fetch, self, outside, |sm, outside| sm.run_sub_cores(outside))
        } else if sm.schedulers == 2 && self.pipelines.is_usual() && !sm.sp.is_direct() && !is_ideal
        {
            apart!(issue_and_fetch, self, outside, |sm, outside| sm.run_cycles::<true, S>(outside))
        } else {
            apart!(issue_and_fetch, self, outside, |sm, outside| sm.run_cycles::<false, S>(outside))
        }
    }

    /// Makes the next cycle find out anew when a rare event is due.
    #[inline]
    pub(super) fn look_again(&mut self) {
        (self.wakeups.attention, self.wakeups.rare) = (0, 0);
    }

    /// `USUAL` promises two schedulers, one sub-core, three pipelines, collectors for the SP and no free issues.
    #[inline(always)]
    fn run_cycles<const USUAL: bool, S: Source>(
        &mut self,
        outside: &mut Outside<'_, S>,
    ) -> Outcome {
        let mut now = self.clock;
        loop {
            if !self.begin_cycle(now, outside) {
                return Ok(());
            }
            let issuable = self.issuable::<USUAL>(now);
            if issuable.is_empty() && !self.fetch.is_busy() {
                now = apart!(sleep, self, outside, |sm, outside| sm.sleep(now, outside));
                continue;
            }
            if let Err(fault) = self.tick_issue::<USUAL, S>(issuable, now, outside) {
                self.clock = now + 1;
                return Err(fault);
            }
            self.tick_fetch(now, outside);
            now += 1;
        }
    }

    /// The same loop around [`Self::tick_sub_cores`].
    #[inline(always)]
    fn run_sub_cores<S: Source>(&mut self, outside: &mut Outside<'_, S>) -> Outcome {
        let mut now = self.clock;
        loop {
            if !self.begin_cycle(now, outside) {
                return Ok(());
            }
            if self.tick_sub_cores(now, outside).inspect_err(|_| self.clock = now + 1)? {
                self.tick_fetch(now, outside);
                now += 1;
            } else {
                now = apart!(sleep, self, outside, |sm, outside| sm.sleep(now, outside));
            }
        }
    }

    /// Does what is due before issue. Returns whether the run goes on.
    #[inline(always)]
    fn begin_cycle<S: Source>(&mut self, now: Cycle, outside: &mut Outside<'_, S>) -> bool {
        if now >= self.wakeups.attention
            && !apart!(attend, self, outside, |sm, outside| sm.attend(now, outside))
        {
            return false;
        }
        self.warps.ready |= self.pipelines.table.take(now);
        true
    }

    /// All but issue and fetch: ends the last cycle and begins this one. Returns whether the run
    /// goes on.
    #[inline(always)]
    fn attend<S: Source>(&mut self, now: Cycle, outside: &mut Outside<'_, S>) -> bool {
        if (now >= self.wakeups.rare) | (now >= outside.port.known_until()) {
            return apart!(rare_events, self, outside, |sm, outside| sm
                .attend_to_all(now, outside));
        }
        if self.memory_due() <= now {
            self.tick_memory(now, outside);
        }
        self.take_returns(now);
        self.wakeups.attention = self.next_attention(outside);
        true
    }

    #[inline(always)]
    fn next_attention<S: Source>(&self, outside: &Outside<'_, S>) -> Cycle {
        self.wakeups.rare.min(self.memory_due()).min(outside.port.known_until())
    }

    /// The same in a cycle that may have a rare event.
    #[inline(always)]
    fn attend_to_all<S: Source>(&mut self, now: Cycle, outside: &mut Outside<'_, S>) -> bool {
        self.clock = now;
        if self.stops_for_block() || now >= self.wakeups.until || !outside.port.can_run(now) {
            return false;
        }
        if (self.memory_due() <= now) | self.wakeups.tick_idle {
            self.tick_memory(now, outside);
        }
        self.take_returns(now);
        if !self.warps.at_fence.is_empty() | (self.blocks.next_timer <= now) {
            self.pass_fences(now);
            self.wake_mechanisms(now, outside.tally);
        }
        if self.warps.backoff.timer <= now {
            self.end_backoff(now);
        }
        if now >= self.interval.end {
            self.end_interval(now, outside.tally);
        }
        self.wakeups.rare = self.wakeups.until.min(self.next_rare_event()).min(self.interval.end);
        if self.watch.is_some() | self.wakeups.tick_idle | !self.warps.at_fence.is_empty() {
            self.wakeups.rare = now;
            self.warps.ready |= self.pipelines.table.at(now).ready;
            self.watch_waits();
        }
        self.wakeups.attention = self.next_attention(outside);
        true
    }

    /// Ends the blocks that were done in the last cycle, and returns whether that ends the run.
    #[inline(always)]
    fn stops_for_block(&mut self) -> bool {
        if self.blocks.exited == 0 || !self.end_blocks(self.clock - 1) {
            return false;
        }
        if self.is_empty() && !self.wakeups.refill {
            self.clock = self.clock.max(self.wakeups.until);
        }
        self.is_empty() || self.wakeups.refill
    }

    /// Skips from cycle `start` to the next in which some slot can change, and returns that.
    #[inline(always)]
    fn sleep<S: Source>(&mut self, start: Cycle, outside: &mut Outside<'_, S>) -> Cycle {
        let (first, mut wake) = (start + 1, self.wakeups.rare);
        if wake <= start && !self.wakeups.tick_idle {
            wake = self.wakeups.until.min(self.next_rare_event());
        }
        wake = wake.min(self.next_issue()).max(first);
        // Beyond the last result the table is blank, but for what the last fetch has put in the first cycle.
        let blank = self.pipelines.reserved_until().max(first) + 1;
        wake = self.pipelines.table.next_ready(first..wake.min(blank)).unwrap_or(wake);
        let mut now = wake;
        if self.memory_due() < wake {
            now = self.memory_due();
            while outside.port.can_run(now) && !self.tick_memory(now, outside) {
                now = self.memory_due();
                if now >= wake {
                    now = wake;
                    break;
                }
            }
            let has_returns = !self.load_store.returned.is_empty();
            self.wakeups.attention = if has_returns { now } else { self.next_attention(outside) };
        }
        self.pipelines.table.skip(first..now.min(blank));
        self.fetch.sleep(now - start);
        self.count_stalls(now - start, outside.tally);
        now
    }

    /// The next cycle with a timer or an open fence, or after the end of a block.
    #[inline(always)]
    fn next_rare_event(&self) -> Cycle {
        let timer = self.blocks.next_timer.min(self.warps.backoff.timer);
        if self.blocks.exited == 0 && self.warps.at_fence.is_empty() {
            return timer;
        }
        timer.min(self.next_block_end().saturating_add(1)).min(self.next_fence())
    }

    /// Whether nothing more will happen here unless a reply or a block comes.
    pub fn is_stuck(&self) -> bool {
        let next = self.load_store.wake.min(self.next_issue()).min(self.next_rare_event());
        let is_busy = self.fetch.is_busy() || !self.load_store.returned.is_empty();
        let is_waiting = next == NEVER && self.pipelines.table.is_blank();
        self.is_empty() || !is_busy && (is_waiting || self.schedulers.refuse_for_ever())
    }
}
