//! The ports and links of a crossbar.

use super::ends::{Receiver, Sender};
use crate::base::containers::{BitSet, Wrapping};
use crate::base::cycle::{Cycle, NEVER};
use crate::memory::packet::Packet;
use std::hint::select_unpredictable;

/// If a receiver is short of room in a cycle, this may take what has arrived there by then. It says
/// when to ask again.
pub(crate) type MakeRoom<'a, P> = dyn FnMut(usize, &mut Receiver<P>, Cycle) -> Cycle + 'a;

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
    pub(super) traffic: Traffic,
    pub(super) latency: u64,
    /// What a receiver can hold or, while it cannot be full, more than it will ever be sent.
    pub(super) ejection_flits: u64,
    /// The flits of the longest packet.
    pub(super) longest: u64,
    /// By flits: the cycles for which a packet holds its input and output of the switch.
    pub(super) switch_cycles: Wrapping<u8>,
}

impl<P: Packet> Fabric<P> {
    #[inline]
    pub(super) fn has_room(&self, receiver: usize, flits: u64) -> bool {
        self.receivers[receiver].flits + flits <= self.ejection_flits
    }

    /// What a sender bids is known before this, given when it is free and next has a packet.
    #[inline]
    pub(super) fn known_until(&self, sender: usize, free: Cycle, next_ready: Cycle) -> Cycle {
        select_unpredictable(next_ready == NEVER, self.sent_until[sender].max(free), NEVER)
    }

    /// Those of the `senders` whose first packet the receiver has room for.
    #[inline(always)]
    pub(super) fn fitting<const N: usize>(&self, receiver: usize, senders: BitSet<N>) -> BitSet<N> {
        let fits =
            |&sender: &usize| self.has_room(receiver, self.senders[sender].queue.head().flits());
        senders.iter().filter(fits).collect()
    }

    /// Moves a sender's first packet. Returns when both ports are free again, and when and for
    /// whom the sender's next packet is ready.
    #[inline(always)]
    pub(super) fn grant<const SHORT: bool>(
        &mut self,
        now: Cycle,
        winner: usize,
        receiver: usize,
    ) -> (Cycle, Cycle, usize) {
        let (sender, receiver) = (&mut self.senders[winner], &mut self.receivers[receiver]);
        let (at_switch, packet) = (sender.queue.due(), *sender.queue.take(now));
        let (mut flits, mut free, mut arrival) = (1, now + 1, now + self.latency);
        if !SHORT {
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
