//! Takes an SM through time.
//!
//! In most cycles only issue and fetch have work. All else says when it next has some, and the
//! earliest of those is the SM's `attention`. While nothing can issue or be fetched the SM sleeps,
//! and only its load/store unit goes on.

use super::{Outcome, Outside, Sm};
use crate::cycle::{Cycle, NEVER};
use crate::source::Source;

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Runs up to `until`. It stops sooner if it needs to know what the crossbar has done or, with
    /// `refill`, when a block has ended.
    pub fn run(
        &mut self,
        until: Cycle,
        refill: bool,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S> {
        if self.is_empty() {
            self.clock = self.clock.max(until);
            return Ok(());
        }
        (self.until, self.refill) = (until, refill);
        outside.port.resume(self.clock);
        apart!(self, &mut outside.port, |sm, port| sm.look_at_replies(port));
        self.look_again();
        if self.ports == 2 {
            apart!(self, outside, |sm, outside| sm.run_cycles::<true>(outside))
        } else {
            apart!(self, outside, |sm, outside| sm.run_cycles::<false>(outside))
        }
    }

    /// Makes the next cycle find out anew when a rare event is due.
    #[inline(always)]
    pub(super) fn look_again(&mut self) {
        (self.attention, self.rare_due) = (0, 0);
    }

    /// `TWO` promises two schedulers.
    #[inline(always)]
    fn run_cycles<const TWO: bool>(&mut self, outside: &mut Outside<'_, S::Device>) -> Outcome<S> {
        let mut now = self.clock;
        loop {
            if now >= self.attention
                && !apart!(self, outside, |sm, outside| sm.attend(now, outside))
            {
                return Ok(());
            }
            self.ready |= self.calendar.take(now);
            let issuable = self.issuable(now);
            if issuable.is_empty() && !self.fetch.is_busy() {
                now = apart!(self, outside, |sm, outside| sm.sleep(now, outside));
                continue;
            }
            if let Err(fault) = self.tick_issue::<TWO>(issuable, now, outside) {
                self.clock = now + 1;
                return Err(fault);
            }
            self.tick_fetch(now, outside);
            now += 1;
        }
    }

    /// All but issue and fetch: ends the last cycle and begins this one. Returns whether the run
    /// goes on.
    #[inline(always)]
    fn attend(&mut self, now: Cycle, outside: &mut Outside<'_, S::Device>) -> bool {
        if (now >= self.rare_due) | (now >= outside.port.known_until()) {
            return apart!(self, outside, |sm, outside| sm.attend_to_all(now, outside));
        }
        if self.memory_due() <= now {
            self.tick_memory(now, outside);
        }
        self.take_returns(now);
        self.attention = self.next_attention(outside);
        true
    }

    #[inline(always)]
    fn next_attention(&self, outside: &Outside<'_, S::Device>) -> Cycle {
        self.rare_due.min(self.memory_due()).min(outside.port.known_until())
    }

    /// The same in a cycle that may have a rare event.
    #[inline(always)]
    fn attend_to_all(&mut self, now: Cycle, outside: &mut Outside<'_, S::Device>) -> bool {
        self.clock = now;
        if self.stops_for_block() || now >= self.until || !outside.port.can_run(now) {
            return false;
        }
        if (self.memory_due() <= now) | self.tick_idle {
            self.tick_memory(now, outside);
        }
        self.take_returns(now);
        if !self.at_fence.is_empty() | (self.next_timer <= now) {
            self.pass_fences(now);
            self.wake_mechanisms(now, outside.tally);
        }
        if self.backoff.timer <= now {
            self.end_backoff(now);
        }
        if now >= self.interval_end {
            self.end_interval(now, outside.tally);
        }
        self.rare_due = self.until.min(self.next_rare_event()).min(self.interval_end);
        if self.watch.is_some() | self.tick_idle | !self.at_fence.is_empty() {
            self.rare_due = now;
            self.ready |= self.calendar.at(now).ready;
            self.watch_waits();
        }
        self.attention = self.next_attention(outside);
        true
    }

    /// Ends the blocks that were done in the last cycle, and returns whether that ends the run.
    #[inline(always)]
    fn stops_for_block(&mut self) -> bool {
        if self.exited == 0 || !self.end_blocks(self.clock - 1) {
            return false;
        }
        if self.is_empty() && !self.refill {
            self.clock = self.clock.max(self.until);
        }
        self.is_empty() || self.refill
    }

    /// Passes the cycle `start`, in which no slot changes, and those after it of which that holds
    /// too. Returns the next.
    #[inline(always)]
    fn sleep(&mut self, start: Cycle, outside: &mut Outside<'_, S::Device>) -> Cycle {
        let (first, mut wake) = (start + 1, self.rare_due);
        if wake <= start && !self.tick_idle {
            wake = self.until.min(self.next_rare_event());
        }
        wake = wake.min(self.next_issue()).max(first);
        // Apart from results, only the last fetch can have booked a day, and that is the first.
        let blank = self.booked_until().max(first) + 1;
        wake = self.calendar.next_ready(first..wake.min(blank)).unwrap_or(wake);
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
            self.attention = if has_returns { now } else { self.next_attention(outside) };
        }
        self.calendar.skip(first..now.min(blank));
        self.fetch.sleep(now - start);
        self.count_stalls(now - start, outside.tally);
        now
    }

    /// No day of the calendar after this one has a booking.
    #[inline(always)]
    fn booked_until(&self) -> Cycle {
        let [sp, sfu, _] = &self.pipelines;
        sp.booked_until().max(sfu.booked_until()).max(self.accesses_booked_until)
    }

    /// The next cycle with a timer or an open fence, or after the end of a block.
    #[inline(always)]
    fn next_rare_event(&self) -> Cycle {
        let timer = self.next_timer.min(self.backoff.timer);
        if self.exited == 0 && self.at_fence.is_empty() {
            return timer;
        }
        timer.min(self.next_block_end().saturating_add(1)).min(self.next_fence())
    }

    /// Whether nothing more will happen here unless a reply or a block comes.
    pub fn is_stuck(&self) -> bool {
        let next = self.load_store.wake.min(self.next_issue()).min(self.next_rare_event());
        let is_busy = self.fetch.is_busy() || !self.load_store.returned.is_empty();
        next == NEVER && !is_busy && self.calendar.is_blank()
    }
}
