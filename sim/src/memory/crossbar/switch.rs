//! The arbitration of a crossbar.
//!
//! It is driven by events: a sender's packet becomes ready, or an output becomes free. They are
//! kept for a short span of cycles, and collected anew from the ports for each span.
//!
//! Functions with a parameter `SHORT` are compiled a second time for spans in which each packet has
//! one flit, crosses in one cycle and finds room. No port is then ever busy or full.

use super::fabric::{Fabric, MakeRoom};
use crate::base::containers::{BitSet, Wrapping};
use crate::base::cycle::Cycle;
use crate::memory::packet::Packet;

/// The longest span. The cycle after it stands for all later ones.
pub(super) const SPAN: u64 = 63;
const CYCLES: usize = SPAN as usize + 1;

/// For up to `64 * N` senders, and as many receivers.
#[derive(Clone, Debug)]
pub(super) struct Switch<const N: usize> {
    /// By the cycle within the span: the senders whose packet becomes ready, the receivers that
    /// those are for, and the receivers whose output becomes free.
    ready: [BitSet<N>; CYCLES],
    asked: [BitSet<N>; CYCLES],
    freed: [BitSet<N>; CYCLES],
    /// For each receiver: the senders whose first packet is for it.
    bidders: Wrapping<BitSet<N>>,
}

/// The cycles of a span that have events.
struct Agenda {
    start: Cycle,
    offsets: u64,
}

impl Agenda {
    /// Returns its offset.
    #[inline]
    fn add(&mut self, cycle: Cycle) -> usize {
        let offset = (cycle - self.start).min(SPAN);
        self.offsets |= 1 << offset;
        offset as usize
    }

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let offset = self.offsets.trailing_zeros() as usize;
        self.offsets &= self.offsets.wrapping_sub(1);
        (offset < CYCLES).then_some(offset)
    }
}

impl<const N: usize> Switch<N> {
    pub fn new(receivers: usize) -> Box<Self> {
        let (none, bidders) = ([BitSet::NONE; CYCLES], Wrapping::new(BitSet::NONE, receivers));
        Box::new(Self { ready: none, asked: none, freed: none, bidders })
    }

    #[inline]
    fn bid(&mut self, offset: usize, sender: usize, receiver: usize) {
        self.bidders[receiver].insert(sender);
        self.ready[offset].insert(sender);
        self.asked[offset].insert(receiver);
    }

    /// Arbitrates the span from `start`, up to `last` at most. Returns that, or where a sender has run
    /// out of packets if that is sooner.
    #[inline(always)]
    pub fn run<P: Packet, const SHORT: bool>(
        &mut self,
        fabric: &mut Fabric<P>,
        start: Cycle,
        mut last: Cycle,
        make_room: &mut MakeRoom<'_, P>,
    ) -> Cycle {
        let end = last.min(start + SPAN);
        self.bidders.as_mut_slice().fill(BitSet::NONE);
        let mut agenda = Agenda { start, offsets: 0 };
        let (mut ready, mut asked, mut busy) = (BitSet::NONE, BitSet::NONE, BitSet::NONE);
        for (index, sender) in fabric.senders.iter().enumerate() {
            if sender.head_ready() < end {
                let offset = agenda.add(sender.head_ready().max(start));
                self.bid(offset, index, sender.queue.head().receiver());
            }
        }
        for (index, receiver) in fabric.receivers.iter_mut().enumerate() {
            receiver.reserve(SPAN as usize);
            if !SHORT && receiver.switch_free > start {
                busy.insert(index);
                self.freed[agenda.add(receiver.switch_free)].insert(index);
            }
        }

        while let Some(offset) = agenda.next() {
            let now = start + offset as u64;
            ready |= std::mem::take(&mut self.ready[offset]);
            asked |= std::mem::take(&mut self.asked[offset]);
            if !SHORT {
                busy -= std::mem::take(&mut self.freed[offset]);
            }
            if now >= end || !SHORT && now >= last {
                continue;
            }
            for receiver in (asked - busy).iter() {
                let bidders = self.bidders[receiver] & ready;
                let mut fitting = bidders;
                if !SHORT && (bidders.is_empty() || !fabric.has_room(receiver, fabric.longest)) {
                    let retry = make_room(receiver, &mut fabric.receivers[receiver], now);
                    fitting = fabric.fitting(receiver, bidders);
                    if fitting.is_empty() {
                        asked.remove(receiver);
                        if !bidders.is_empty() {
                            self.asked[agenda.add(retry)].insert(receiver);
                        }
                        continue;
                    }
                }
                let winner = fitting.first_from(fabric.receivers[receiver].favourite);
                let (free, next_ready, next_receiver) =
                    fabric.grant::<SHORT>(now, winner, receiver);
                self.bidders[receiver].remove(winner);
                ready.remove(winner);
                asked -= BitSet::of(receiver).only_if(bidders == BitSet::of(winner));
                if !SHORT {
                    busy.insert(receiver);
                    self.freed[agenda.add(free)].insert(receiver);
                    last = last.min(fabric.known_until(winner, free, next_ready));
                }
                self.bid(agenda.add(next_ready), winner, next_receiver);
            }
            if SHORT {
                // Those who lost ask again.
                agenda.offsets |= u64::from(!asked.is_empty()) << (offset + 1);
            }
        }
        last
    }
}
