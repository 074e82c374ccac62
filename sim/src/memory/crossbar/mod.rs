//! An input-queued crossbar, for one direction.
//!
//! A packet goes over the sender's link, a flit a cycle, into a buffer at the switch. Only the
//! packet at the head of that buffer competes, and each output grants in rotation, which is what
//! iSLIP comes to with one queue an input. It then goes over the receiver's link.

mod ends;
mod switch;

use crate::config::CrossbarConfig;
use crate::containers::{BitSet, Wrapping};
use crate::cycle::{Cycle, NEVER};
use crate::host::Host;
pub(crate) use ends::{Packet, Receiver, Sender};
use std::hint::select_unpredictable;
use switch::{SPAN, Switch};

/// If a receiver is short of room in a cycle, this may take what has arrived there by then. It says
/// when to ask again.
pub(super) type MakeRoom<'a, P> = dyn FnMut(usize, &mut Receiver<P>, Cycle) -> Cycle + 'a;

/// What has crossed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub packets: u64,
    pub flits: u64,
    pub packet_cycles: u64,
}

/// All of a crossbar but its arbitration.
#[derive(Clone, Debug)]
pub(crate) struct Fabric<P> {
    pub senders: Vec<Sender<P>>,
    pub receivers: Vec<Receiver<P>>,
    /// For each sender: it has sent all that it will before this cycle. The switch stops where one
    /// runs out of packets and might have had more.
    pub sent_until: Vec<Cycle>,
    /// Its `packet_cycles` is the sum of the arrivals, which may wrap.
    traffic: Traffic,
    latency: u64,
    /// What a receiver can hold or, while it cannot be full, more than it will ever be sent.
    ejection_flits: u64,
    /// The flits of the longest packet.
    longest: u64,
    /// By flits: the cycles for which a packet holds its input and output of the switch.
    switch_cycles: Wrapping<u8>,
}

impl<P: Packet> Fabric<P> {
    #[inline(always)]
    fn has_room(&self, receiver: usize, flits: u64) -> bool {
        self.receivers[receiver].flits + flits <= self.ejection_flits
    }

    /// What a sender bids is known before this, given when it is free and next has a packet.
    #[inline(always)]
    fn known_until(&self, sender: usize, free: Cycle, next_ready: Cycle) -> Cycle {
        select_unpredictable(next_ready == NEVER, self.sent_until[sender].max(free), NEVER)
    }

    /// Those of the `senders` whose first packet the receiver has room for.
    #[inline(always)]
    fn fitting<const N: usize>(&self, receiver: usize, senders: BitSet<N>) -> BitSet<N> {
        let fits =
            |&sender: &usize| self.has_room(receiver, self.senders[sender].queue.head().flits());
        senders.iter().filter(fits).collect()
    }

    /// Moves a sender's first packet. Returns when both ports are free again, and when and for
    /// whom the sender's next packet is ready.
    #[inline(always)]
    fn grant<const BRISK: bool>(
        &mut self,
        now: Cycle,
        winner: usize,
        receiver: usize,
    ) -> (Cycle, Cycle, usize) {
        let (sender, receiver) = (&mut self.senders[winner], &mut self.receivers[receiver]);
        let (at_switch, packet) = (sender.queue.due(), *sender.queue.take(now));
        let (mut flits, mut free, mut arrival) = (1, now + 1, now + self.latency);
        if !BRISK {
            flits = packet.flits();
            free = (now + u64::from(self.switch_cycles[flits as usize])).max(at_switch + flits);
            (sender.switch_free, receiver.switch_free) = (free, free);
            receiver.link_free = now.max(receiver.link_free) + flits;
            arrival = receiver.link_free - 1 + self.latency;
        }
        sender.taken += flits;
        receiver.favourite = winner + 1;
        self.traffic.packets += 1;
        self.traffic.flits += flits;
        self.traffic.packet_cycles = self.traffic.packet_cycles.wrapping_add(arrival);
        let next = (free, sender.queue.due().max(free), sender.queue.head().receiver());
        receiver.deliver(arrival, packet, flits);
        next
    }
}

/// A switch with sets that are just wide enough.
#[derive(Clone, Debug)]
enum SizedSwitch {
    Small(Box<Switch<1>>),
    Medium(Box<Switch<2>>),
    /// For the most SMs or slices that a config allows.
    Large(Box<Switch<16>>),
}

#[derive(Clone, Debug)]
pub(crate) struct Crossbar<P> {
    pub fabric: Fabric<P>,
    switch: SizedSwitch,
    ejection_flits: u64,
}

impl<P: Packet> Crossbar<P> {
    /// For packets with at most `data_bytes`.
    pub fn new(config: &CrossbarConfig, senders: usize, receivers: usize, data_bytes: u32) -> Self {
        let longest = super::flits(config, data_bytes);
        let mut switch_cycles = Wrapping::new(0, longest as usize + 1);
        for flits in 0..=longest {
            // One switch cycle goes to the allocation of the output.
            switch_cycles[flits as usize] = (flits + 1).div_ceil(config.speedup) as u8;
        }
        let fabric = Fabric {
            senders: vec![Sender::new(config); senders],
            receivers: vec![Receiver::new(); receivers],
            sent_until: vec![NEVER; senders],
            traffic: Traffic::default(),
            latency: config.latency.into(),
            ejection_flits: config.ejection_flits.into(),
            longest: longest.into(),
            switch_cycles,
        };
        let switch = match senders.max(receivers) {
            ..=64 => SizedSwitch::Small(Switch::new(receivers)),
            65..=128 => SizedSwitch::Medium(Switch::new(receivers)),
            _ => SizedSwitch::Large(Switch::new(receivers)),
        };
        Self { fabric, switch, ejection_flits: config.ejection_flits.into() }
    }

    /// Says whether packets have one flit, and are taken so many cycles after they arrive. If no
    /// receiver can then be full, the switch may run ahead of them without limit. Returns whether so.
    pub fn expect_taken_after(&mut self, cycles: Option<Cycle>) -> bool {
        let fits = |cycles| self.fabric.latency + cycles + 1 < self.ejection_flits;
        let never_full = cycles.is_some_and(fits);
        self.fabric.ejection_flits = if never_full { u64::MAX / 2 } else { self.ejection_flits };
        never_full
    }

    /// The first cycle in which a packet can compete.
    #[inline(always)]
    pub fn next_ready(&self) -> Cycle {
        self.fabric.senders.iter().map(Sender::head_ready).fold(NEVER, Cycle::min)
    }

    /// Whether each packet has one flit, and crosses in one cycle.
    pub fn has_short_packets(&self) -> bool {
        self.fabric.longest == 1 && self.fabric.switch_cycles[1] == 1
    }

    /// Flits that every receiver has room for.
    pub fn least_room(&self) -> u64 {
        let fullest = self.fabric.receivers.iter().map(|receiver| receiver.flits).fold(0, u64::max);
        self.fabric.ejection_flits - fullest
    }

    /// The packets of [`Self::take_traffic`].
    pub fn packets(&self) -> u64 {
        self.fabric.traffic.packets
    }

    /// What has crossed since the last call. A launch that fails leaves packets before the switch,
    /// which count as arriving once their link has sent them all.
    pub fn take_traffic(&mut self) -> Traffic {
        let mut traffic = std::mem::take(&mut self.fabric.traffic);
        for sender in &mut self.fabric.senders {
            let sent = std::mem::take(&mut sender.send_cycles);
            let waiting = sender.queue.waiting() as u64;
            let arrivals = waiting.wrapping_mul(sender.link_free);
            traffic.packets += waiting;
            traffic.packet_cycles = traffic.packet_cycles.wrapping_add(arrivals).wrapping_sub(sent);
        }
        traffic
    }

    /// Arbitrates the cycles from `start` up to `end`, or as far as [`Fabric::sent_until`] lets it,
    /// and returns how far. `BRISK` promises [short packets](Self::has_short_packets), room for all of
    /// them, and that the senders are known up to `end`.
    #[inline(always)]
    pub fn run<const BRISK: bool>(
        &mut self,
        host: Host,
        mut start: Cycle,
        mut end: Cycle,
        make_room: &mut MakeRoom<'_, P>,
    ) -> Cycle {
        loop {
            start = start.max(self.next_ready());
            if start >= end {
                return end;
            }
            let stop = start + SPAN;
            macro_rules! arbitrate {
                ($switch:expr) => {
                    host.run(
                        &mut **$switch,
                        &mut self.fabric,
                        #[inline(always)]
                        |switch, fabric| switch.run::<P, BRISK>(fabric, start, end, make_room),
                    )
                };
            }
            end = match &mut self.switch {
                SizedSwitch::Small(switch) => arbitrate!(switch),
                SizedSwitch::Medium(switch) => arbitrate!(switch),
                SizedSwitch::Large(switch) => arbitrate!(switch),
            };
            if stop >= end {
                return end;
            }
            start = stop;
        }
    }

    #[cfg(test)]
    pub fn tick(&mut self, now: Cycle) {
        self.run::<false>(Host::default(), now, now + 1, &mut |_, _, _| NEVER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// Its receiver, its flits and its name.
    type Letter = (usize, u64, char);

    impl Packet for Letter {
        fn receiver(&self) -> usize {
            self.0
        }

        fn flits(&self) -> u64 {
            self.1
        }
    }

    fn crossbar(ports: usize) -> Crossbar<Letter> {
        Crossbar::new(&Config::gtx480().crossbar, ports, ports, 128)
    }

    /// Runs with receivers that take all at once, and lists the arrivals.
    fn arrivals(crossbar: &mut Crossbar<Letter>) -> Vec<(Cycle, char)> {
        let mut arrived = Vec::new();
        for now in 0..300 {
            for receiver in &mut crossbar.fabric.receivers {
                if let Some((_, _, payload)) = receiver.peek(now) {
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
        crossbar.fabric.senders[0].send(0, (1, 1, 'a'));
        crossbar.fabric.senders[1].send(0, (0, 4, 'b'));
        assert_eq!(arrivals(&mut crossbar), [(5, 'a'), (8, 'b')]);
        assert_eq!(crossbar.take_traffic().packet_cycles, 13);
    }

    #[test]
    fn an_output_grants_in_rotation_past_any_number_of_senders() {
        let mut crossbar = crossbar(70);
        for (sender, payload) in [(0, 'a'), (0, 'b'), (69, 'x'), (69, 'y'), (3, 'm')] {
            crossbar.fabric.senders[sender].send(0, (2, 1, payload));
        }
        assert_eq!(arrivals(&mut crossbar), [(5, 'a'), (6, 'm'), (7, 'x'), (8, 'b'), (9, 'y')]);
    }

    #[test]
    fn a_blocked_head_holds_back_a_packet_for_an_idle_output() {
        let mut crossbar = crossbar(2);
        crossbar.fabric.senders[0].send(0, (0, 4, 'a'));
        crossbar.fabric.senders[1].send(0, (0, 1, 'b'));
        crossbar.fabric.senders[1].send(0, (1, 1, 'c'));
        assert_eq!(arrivals(&mut crossbar), [(8, 'a'), (9, 'b'), (10, 'c')]);
    }

    #[test]
    fn a_receiver_that_takes_nothing_pushes_back_to_the_sender_and_loses_nothing() {
        let mut crossbar = crossbar(1);
        let mut sent = 0;
        for now in 0..1000 {
            crossbar.fabric.senders[0].collect_credits(now);
            if crossbar.fabric.senders[0].can_send(now, 1) {
                crossbar.fabric.senders[0].send(now, (0, 1, 'a'));
                sent += 1;
            }
            crossbar.tick(now);
        }
        assert_eq!(sent, 64 + 64 + 9);
        assert_eq!(
            (crossbar.fabric.receivers[0].flits, crossbar.fabric.senders[0].queue.waiting()),
            (64, 73)
        );
    }

    #[test]
    fn the_injection_queue_drains_a_flit_a_cycle() {
        let sender = &mut crossbar(1).fabric.senders[0];
        sender.send(0, (0, 4, 'a'));
        sender.send(0, (0, 4, 'b'));
        assert!(sender.can_send(0, 1) && !sender.can_send(2, 4) && sender.can_send(3, 4));
    }
}
