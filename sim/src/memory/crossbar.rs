//! An input-queued crossbar, for one direction.
//!
//! A packet goes over the sender's link, a flit a cycle, into a buffer at the switch. Only the
//! packet at the head of that buffer competes, and each output grants in rotation, which is what
//! iSLIP comes to with one queue an input. It then goes over the receiver's link.

use crate::config::CrossbarConfig;
use crate::cycle::{Cycle, NEVER};
use crate::lanes::set_bits;
use std::collections::VecDeque;

#[derive(Clone, Copy, Debug)]
struct Packet<P> {
    payload: P,
    receiver: u16,
    flits: u16,
    /// Cycles that it waited for the sender's link.
    link_wait: u32,
    /// When its first flit reaches the switch.
    at_switch: Cycle,
}

/// The sending end of a port.
#[derive(Clone, Debug)]
pub(crate) struct Sender<P> {
    queue: VecDeque<Packet<P>>,
    /// Flits in `queue`: in the injection queue, or in the buffer at the switch.
    flits: u32,
    injection_flits: u32,
    capacity: u32,
    link_free: Cycle,
    switch_free: Cycle,
    /// When the head of `queue` can compete.
    head_ready: Cycle,
}

impl<P> Sender<P> {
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

    /// Flits that do not fit the injection queue in cycle `now`, and so are still the sender's.
    #[inline(always)]
    pub fn backlog(&self, now: Cycle) -> u32 {
        let for_link = self.link_free.saturating_sub(now + u64::from(self.injection_flits)) as u32;
        for_link.max(self.flits.saturating_sub(self.capacity))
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
        self.head_ready = self.head_ready.min(at_switch.max(self.switch_free));
        let (receiver, flits, link_wait) =
            (receiver as u16, flits as u16, (at_switch - now) as u32);
        self.queue.push_back(Packet { payload, receiver, flits, link_wait, at_switch });
    }
}

/// The receiving end of a port.
#[derive(Clone, Debug)]
pub(crate) struct Receiver<P> {
    /// Packets that have been granted, with their arrival and flits.
    queue: VecDeque<(Cycle, u16, P)>,
    flits: u32,
    head_arrival: Cycle,
    link_free: Cycle,
    switch_free: Cycle,
    /// The sender that is first in the rotation.
    favourite: u16,
    /// While a cycle is arbitrated: the best sender so far, under its distance from `favourite`.
    bid: u32,
}

const NO_BID: u32 = u32::MAX;

impl<P: Copy> Receiver<P> {
    /// The next packet, which arrives at [`Self::next_arrival`].
    #[inline(always)]
    pub fn front(&self) -> Option<&P> {
        self.queue.front().map(|(_, _, payload)| payload)
    }

    /// When the next packet arrives, as far as the switch has been simulated.
    #[inline(always)]
    pub fn next_arrival(&self) -> Cycle {
        self.head_arrival
    }

    /// The next packet, if it has arrived by `now`.
    #[cfg(test)]
    pub fn peek(&self, now: Cycle) -> Option<P> {
        if self.head_arrival > now {
            None
        } else {
            self.queue.front().map(|&(_, _, payload)| payload)
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        if let Some((_, flits, _)) = self.queue.pop_front() {
            self.flits -= u32::from(flits);
        }
        self.head_arrival = self.queue.front().map_or(NEVER, |&(arrival, ..)| arrival);
    }
}

/// What has crossed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub packets: u64,
    pub flits: u64,
    pub packet_cycles: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Crossbar<P> {
    pub senders: Vec<Sender<P>>,
    pub receivers: Vec<Receiver<P>>,
    pub traffic: Traffic,
    latency: u64,
    ejection_flits: u32,
    /// By flits: the cycles for which a packet holds its input and output of the switch.
    switch_cycles: Vec<u8>,
    /// Scratch: the receivers that have a bid.
    wanted: Vec<u16>,
}

impl<P: Copy> Crossbar<P> {
    pub fn new(config: &CrossbarConfig, senders: usize, receivers: usize) -> Self {
        let sender = Sender {
            queue: VecDeque::new(),
            flits: 0,
            injection_flits: config.injection_flits,
            capacity: config.injection_flits + config.router_flits,
            link_free: 0,
            switch_free: 0,
            head_ready: NEVER,
        };
        let receiver = Receiver {
            queue: VecDeque::new(),
            flits: 0,
            head_arrival: NEVER,
            link_free: 0,
            switch_free: 0,
            favourite: 0,
            bid: NO_BID,
        };
        let longest = super::flits(config, super::MAX_REQUEST_BYTES);
        Self {
            senders: vec![sender; senders],
            receivers: vec![receiver; receivers],
            traffic: Traffic::default(),
            latency: config.latency.into(),
            ejection_flits: config.ejection_flits,
            // One switch cycle goes to the allocation of the output.
            switch_cycles: (0..=longest)
                .map(|flits| (flits + 1).div_ceil(config.speedup) as u8)
                .collect(),
            wanted: vec![0; receivers + 1],
        }
    }

    /// The first cycle in which a packet can compete.
    #[inline(always)]
    pub fn next_ready(&self) -> Cycle {
        self.senders.iter().map(|sender| sender.head_ready).fold(NEVER, Cycle::min)
    }

    /// Flits that every receiver has room for.
    pub fn least_room(&self) -> u32 {
        self.ejection_flits - self.receivers.iter().map(|receiver| receiver.flits).fold(0, u32::max)
    }

    /// Arbitrates the cycles from `start` up to `end`.
    #[inline(always)]
    pub fn run(&mut self, start: Cycle, end: Cycle) {
        let mut now = start;
        while now < end {
            now = if self.tick(now) { now + 1 } else { self.next_ready() };
        }
    }

    /// Arbitrates one cycle, and returns whether any packet competed.
    #[inline(always)]
    pub fn tick(&mut self, now: Cycle) -> bool {
        let (mut wanted, mut competed) = (0, false);
        for (chunk, senders) in self.senders.chunks(64).enumerate() {
            let mut ready = 0;
            for sender in senders.iter().rev() {
                ready = 2 * ready + u64::from(sender.head_ready <= now);
            }
            competed |= ready != 0;
            for index in set_bits(ready) {
                let packet = &senders[index].queue[0];
                let receiver = &mut self.receivers[usize::from(packet.receiver)];
                let open = (receiver.switch_free <= now)
                    & (receiver.flits + u32::from(packet.flits) <= self.ejection_flits);
                let sender = (chunk * 64 + index) as u16;
                let bid =
                    u32::from(sender.wrapping_sub(receiver.favourite)) << 16 | u32::from(sender);
                // Without branches: who collides with whom is as good as random.
                self.wanted[wanted] = packet.receiver;
                wanted += usize::from(open & (receiver.bid == NO_BID));
                receiver.bid = receiver.bid.min(std::hint::select_unpredictable(open, bid, NO_BID));
            }
        }
        for index in 0..wanted {
            self.grant(now, usize::from(self.wanted[index]));
        }
        competed
    }

    #[inline(always)]
    fn grant(&mut self, now: Cycle, receiver: usize) {
        let receiver = &mut self.receivers[receiver];
        let winner = std::mem::replace(&mut receiver.bid, NO_BID) as u16;
        let sender = &mut self.senders[usize::from(winner)];
        let Some(packet) = sender.queue.pop_front() else { return };
        let flits = u64::from(packet.flits);
        let held = u64::from(self.switch_cycles[usize::from(packet.flits)]);
        let free = (now + held).max(packet.at_switch + flits);
        sender.flits -= u32::from(packet.flits);
        sender.switch_free = free;
        sender.head_ready = sender.queue.front().map_or(NEVER, |next| next.at_switch.max(free));

        receiver.favourite = winner + 1;
        receiver.switch_free = free;
        receiver.link_free = now.max(receiver.link_free) + flits;
        let arrival = receiver.link_free - 1 + self.latency;
        receiver.flits += u32::from(packet.flits);
        receiver.head_arrival = receiver.head_arrival.min(arrival);
        receiver.queue.push_back((arrival, packet.flits, packet.payload));

        self.traffic.packets += 1;
        self.traffic.flits += flits;
        self.traffic.packet_cycles += arrival - packet.at_switch + u64::from(packet.link_wait);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn crossbar(ports: usize) -> Crossbar<char> {
        Crossbar::new(&Config::gtx480().crossbar, ports, ports)
    }

    /// Runs with receivers that take all at once, and lists the arrivals.
    fn arrivals(crossbar: &mut Crossbar<char>) -> Vec<(Cycle, char)> {
        let mut arrived = Vec::new();
        for now in 0..300 {
            for receiver in &mut crossbar.receivers {
                if let Some(payload) = receiver.peek(now) {
                    arrived.push((now, payload));
                    receiver.pop();
                }
            }
            crossbar.tick(now);
        }
        arrived
    }

    #[test]
    fn an_unloaded_packet_takes_the_latency_and_a_cycle_for_each_further_flit() {
        let mut crossbar = crossbar(2);
        crossbar.senders[0].send(0, 1, 1, 'a');
        crossbar.senders[1].send(0, 0, 4, 'b');
        assert_eq!(arrivals(&mut crossbar), [(5, 'a'), (8, 'b')]);
        assert_eq!(crossbar.traffic.packet_cycles, 13);
    }

    #[test]
    fn an_output_grants_in_rotation_past_any_number_of_senders() {
        let mut crossbar = crossbar(70);
        for (sender, payload) in [(0, 'a'), (0, 'b'), (69, 'x'), (69, 'y'), (3, 'm')] {
            crossbar.senders[sender].send(0, 2, 1, payload);
        }
        assert_eq!(arrivals(&mut crossbar), [(5, 'a'), (6, 'm'), (7, 'x'), (8, 'b'), (9, 'y')]);
    }

    #[test]
    fn a_blocked_head_holds_back_a_packet_for_an_idle_output() {
        let mut crossbar = crossbar(2);
        crossbar.senders[0].send(0, 0, 4, 'a');
        crossbar.senders[1].send(0, 0, 1, 'b');
        crossbar.senders[1].send(0, 1, 1, 'c');
        assert_eq!(arrivals(&mut crossbar), [(8, 'a'), (9, 'b'), (10, 'c')]);
    }

    #[test]
    fn a_receiver_that_takes_nothing_pushes_back_to_the_sender_and_loses_nothing() {
        let mut crossbar = crossbar(1);
        let mut sent = 0;
        for now in 0..1000 {
            if crossbar.senders[0].can_send(now, 1) {
                crossbar.senders[0].send(now, 0, 1, 'a');
                sent += 1;
            }
            crossbar.tick(now);
        }
        assert_eq!(sent, 64 + 64 + 9);
        assert_eq!((crossbar.receivers[0].queue.len(), crossbar.senders[0].queue.len()), (64, 73));
    }

    #[test]
    fn the_injection_queue_drains_a_flit_a_cycle() {
        let sender = &mut crossbar(1).senders[0];
        sender.send(0, 0, 4, 'a');
        sender.send(0, 0, 4, 'b');
        assert!(sender.can_send(0, 1) && !sender.can_send(2, 4) && sender.can_send(3, 4));
    }
}
