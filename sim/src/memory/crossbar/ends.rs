//! The two ends of a crossbar's ports.

use crate::config::CrossbarConfig;
use crate::containers::Timed;
use crate::cycle::Cycle;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Packet<P> {
    pub payload: P,
    pub receiver: u32,
    pub flits: u32,
}

/// The sending end of a port. No two share a line of the host's cache, since threads own them.
#[derive(Clone, Debug)]
#[repr(align(128))]
pub(crate) struct Sender<P> {
    /// A packet is due when its first flit reaches the switch.
    pub(super) queue: Timed<Packet<P>>,
    /// Flits that the switch has taken ahead of its owner's time, each due once that would see it.
    pub(super) credits: Timed<u32>,
    /// Those, and the flits in `queue`: in the injection queue, or in the buffer at the switch.
    pub(super) flits: u32,
    injection_flits: u32,
    capacity: u32,
    link_free: Cycle,
    pub(super) switch_free: Cycle,
    /// The sum of the cycles in which it has sent, which may wrap.
    pub(super) send_cycles: u64,
}

impl<P: Copy + Default> Sender<P> {
    pub(super) fn new(config: &CrossbarConfig) -> Self {
        Self {
            queue: Timed::default(),
            credits: Timed::default(),
            flits: 0,
            injection_flits: config.injection_flits,
            capacity: config.injection_flits + config.router_flits,
            link_free: 0,
            switch_free: 0,
            send_cycles: 0,
        }
    }

    /// When its first packet can compete.
    #[inline(always)]
    pub(super) fn head_ready(&self) -> Cycle {
        self.queue.due().max(self.switch_free)
    }

    /// The packets that wait for the switch, which takes at most one a cycle.
    #[inline(always)]
    pub fn waiting(&self) -> usize {
        self.queue.len()
    }

    /// Frees the room of what the switch has taken before `now`.
    #[inline(always)]
    pub fn collect_credits(&mut self, now: Cycle) {
        while self.credits.due() <= now {
            self.flits -= self.credits.pop();
        }
    }

    /// When it next has more room, as far as the switch has been simulated.
    #[inline(always)]
    pub fn next_credit(&self) -> Cycle {
        self.credits.due()
    }

    /// Whether the buffer at the switch leaves room for so many flits, whatever the switch does.
    #[inline(always)]
    pub fn has_credit(&self, flits: u32) -> bool {
        self.flits + flits <= self.capacity
    }

    #[inline(always)]
    pub fn can_send(&self, now: Cycle, flits: u32) -> bool {
        self.has_credit(flits)
            && self.link_free + u64::from(flits) <= now + u64::from(self.injection_flits)
    }

    /// Whether fewer than `limit` flits are its backlog: those that do not fit the injection queue
    /// in cycle `now`, and so are still the sender's.
    #[inline(always)]
    pub fn backlog_is_below(&self, now: Cycle, limit: u32) -> bool {
        self.flits < self.capacity + limit
            && self.link_free < now + u64::from(self.injection_flits + limit)
    }

    /// Whether the backlog would stay within `limit` if the switch took nothing, links aside.
    #[inline(always)]
    pub fn has_credit_with_backlog(&self, flits: u32, limit: u32) -> bool {
        self.flits + flits <= self.capacity + limit
    }

    /// What the injection queue has no room for becomes backlog, which the sender has to bound.
    #[inline(always)]
    pub fn send(&mut self, now: Cycle, receiver: usize, flits: u32, payload: P) {
        let at_switch = now.max(self.link_free);
        self.link_free = at_switch + u64::from(flits);
        self.flits += flits;
        self.send_cycles = self.send_cycles.wrapping_add(now);
        self.queue.push(at_switch, Packet { payload, receiver: receiver as u32, flits });
    }
}

/// The receiving end of a port.
#[derive(Clone, Debug)]
#[repr(align(128))]
pub(crate) struct Receiver<P> {
    /// Packets that have been granted, with their flits. They are due when they arrive.
    pub(super) queue: Timed<(P, u32)>,
    pub(super) flits: u32,
    pub(super) link_free: Cycle,
    pub(super) switch_free: Cycle,
    /// The sender that is first in the rotation.
    pub(super) favourite: usize,
}

impl<P: Copy + Default> Receiver<P> {
    pub(super) fn new() -> Self {
        Self { queue: Timed::default(), flits: 0, link_free: 0, switch_free: 0, favourite: 0 }
    }

    /// When the next packet arrives, as far as the switch has been simulated.
    #[inline(always)]
    pub fn next_arrival(&self) -> Cycle {
        self.queue.due()
    }

    /// That packet. It means nothing if none arrives.
    #[inline(always)]
    pub fn head(&self) -> &P {
        &self.queue.head().0
    }

    /// The next packet, if it has arrived by `now`.
    #[cfg(test)]
    pub fn peek(&self, now: Cycle) -> Option<P> {
        (self.next_arrival() <= now).then(|| *self.head())
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.flits -= self.queue.pop().1;
    }
}
