//! Takes an SM through time.
//!
//! In most cycles only issue and fetch have work. All else says when it next has some, and the
//! earliest of those is the SM's `attention`. After a cycle in which nothing issued or was fetched,
//! the SM sleeps, and only its load/store unit goes on.

use super::{Outside, Sm};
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
    ) -> Result<(), S::Fault> {
        if self.is_empty() {
            self.clock = self.clock.max(until);
            return Ok(());
        }
        (self.until, self.refill, self.attention) = (until, refill, 0);
        outside.port.resume(self.clock);
        self.look_at_replies(&mut outside.port);
        self.host.run(
            self,
            outside,
            #[inline(always)]
            |sm, outside| sm.run_cycles(outside),
        )
    }

    #[inline(always)]
    fn run_cycles(&mut self, outside: &mut Outside<'_, S::Device>) -> Result<(), S::Fault> {
        let (mut now, mut is_active) = (self.clock, false);
        loop {
            let may_sleep = !is_active && self.calendar.at(now).ready.is_empty();
            if may_sleep | (now >= self.attention) {
                self.clock = now;
                let goes_on = self.host.run(
                    self,
                    outside,
                    #[inline(always)]
                    move |sm, outside| sm.attend(may_sleep, outside),
                );
                if !goes_on {
                    return Ok(());
                }
                now = self.clock;
            }
            self.ready |= self.calendar.take(now);
            is_active = self.tick_issue(now, outside)? | self.tick_fetch(now, outside);
            now += 1;
        }
    }

    /// All but issue and fetch: ends the last cycle, perhaps sleeps, and begins the next. Returns
    /// whether the run goes on.
    #[inline(always)]
    fn attend(&mut self, may_sleep: bool, outside: &mut Outside<'_, S::Device>) -> bool {
        if self.stops_for_block() {
            return false;
        }
        if may_sleep && !(self.is_busy() | self.tick_idle) {
            self.sleep(outside);
            if self.stops_for_block() {
                return false;
            }
        }
        let now = self.clock;
        if now >= self.until || !outside.port.can_run(now) {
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
        self.attention = self.until.min(self.memory_due()).min(self.next_rare_event());
        if self.watch.is_some() | self.tick_idle | outside.port.is_crowded() {
            self.attention = now;
            self.ready |= self.calendar.at(now).ready;
            self.watch_waits();
        }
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

    /// Passes the cycles in which no slot would change.
    #[inline(always)]
    fn sleep(&mut self, outside: &mut Outside<'_, S::Device>) {
        self.watch_waits();
        let wake = self.next_issue().min(self.next_rare_event()).min(self.until);
        let mut now = self.clock;
        loop {
            let memory_due = self.memory_due();
            now = self.calendar.skip(now, wake.min(memory_due));
            if now >= wake
                || now < memory_due
                || !outside.port.can_run(now)
                || self.tick_memory(now, outside)
            {
                break;
            }
        }
        let cycles = now - std::mem::replace(&mut self.clock, now);
        if cycles > 0 {
            self.fetch.sleep(cycles);
            (0..self.ports).for_each(|port| self.count_stall(port, cycles, outside.tally));
        }
    }

    #[inline(always)]
    fn is_busy(&self) -> bool {
        self.fetch.is_busy() | !self.load_store.returned.is_empty()
    }

    /// The next cycle with a timer or an open fence, or after the end of a block.
    #[inline(always)]
    fn next_rare_event(&self) -> Cycle {
        if self.exited == 0 && self.at_fence.is_empty() {
            return self.next_timer;
        }
        self.next_timer.min(self.next_block_end().saturating_add(1)).min(self.next_fence())
    }

    /// Whether nothing more will happen here unless a reply or a block comes.
    pub fn is_stuck(&self) -> bool {
        let next = self.load_store.wake.min(self.next_issue()).min(self.next_rare_event());
        next == NEVER && !self.is_busy() && self.calendar.is_blank()
    }
}
