//! The arbitration of a crossbar.
//!
//! It is driven by events: a sender's packet becomes ready, or an output becomes free. They are
//! kept for a short span of cycles, and collected anew from the ports for each span.

use super::{Fabric, Receiver};
use crate::containers::{BitSet, Wrapping};
use crate::cycle::Cycle;

/// The longest span. The cycle after it stands for all later ones.
pub(super) const SPAN: u64 = 63;

/// The events of one cycle.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
struct Events<const N: usize> {
    /// Senders whose packet becomes ready, and the receivers that those are for.
    ready: BitSet<N>,
    asked: BitSet<N>,
    /// Receivers whose output becomes free.
    freed: BitSet<N>,
}

/// For up to `64 * N` senders, and as many receivers.
#[derive(Clone, Debug)]
pub(super) struct Switch<const N: usize> {
    /// By the cycle within the span.
    events: [Events<N>; SPAN as usize + 1],
    /// For each receiver: the senders whose first packet is for it.
    bidders: Wrapping<BitSet<N>>,
}

/// A span while it is arbitrated.
struct Span<'a, const N: usize> {
    switch: &'a mut Switch<N>,
    start: Cycle,
    /// A bit for each cycle with events.
    cycles: u64,
}

impl<const N: usize> Span<'_, N> {
    #[inline(always)]
    fn at(&mut self, cycle: Cycle) -> &mut Events<N> {
        let offset = (cycle - self.start).min(SPAN);
        self.cycles |= 1 << offset;
        &mut self.switch.events[offset as usize]
    }

    #[inline(always)]
    fn bid(&mut self, cycle: Cycle, sender: usize, receiver: usize) {
        self.switch.bidders[receiver].insert(sender);
        let events = self.at(cycle);
        events.ready.insert(sender);
        events.asked.insert(receiver);
    }
}

impl<const N: usize> Switch<N> {
    pub fn new(receivers: usize) -> Box<Self> {
        let events = [Events::default(); SPAN as usize + 1];
        Box::new(Self { events, bidders: Wrapping::new(BitSet::NONE, receivers) })
    }

    /// Arbitrates from `start` up to `end`, which is at most [`SPAN`] later.
    #[inline(always)]
    pub fn run<P: Copy + Default>(
        &mut self,
        fabric: &mut Fabric<P>,
        start: Cycle,
        end: Cycle,
        make_room: &mut dyn FnMut(usize, &mut Receiver<P>, Cycle) -> Cycle,
    ) {
        self.bidders.as_mut_slice().fill(BitSet::NONE);
        let mut span = Span { switch: self, start, cycles: 0 };
        let (mut ready, mut asked, mut busy) = (BitSet::NONE, BitSet::NONE, BitSet::NONE);
        for (index, sender) in fabric.senders.iter().enumerate() {
            if sender.head_ready() < end {
                span.bid(
                    sender.head_ready().max(start),
                    index,
                    sender.queue.head().receiver as usize,
                );
            }
        }
        for (index, receiver) in fabric.receivers.iter().enumerate() {
            if receiver.switch_free > start {
                busy.insert(index);
                span.at(receiver.switch_free).freed.insert(index);
            }
        }

        while span.cycles != 0 {
            let offset = span.cycles.trailing_zeros();
            span.cycles &= span.cycles - 1;
            let (now, events) = (
                start + u64::from(offset),
                std::mem::take(&mut span.switch.events[offset as usize % 64]),
            );
            if now >= end {
                continue;
            }
            (ready, asked, busy) =
                (ready | events.ready, asked | events.asked, busy - events.freed);
            for receiver in (asked - busy).iter() {
                let bidders = span.switch.bidders[receiver] & ready;
                let mut fitting = bidders;
                if bidders.is_empty() || !fabric.has_room(receiver, fabric.longest) {
                    let retry = make_room(receiver, &mut fabric.receivers[receiver], now);
                    fitting = fabric.fitting(receiver, bidders);
                    if fitting.is_empty() {
                        asked.remove(receiver);
                        if !bidders.is_empty() {
                            span.at(retry).asked.insert(receiver);
                        }
                        continue;
                    }
                }
                let winner = fitting.first_from(fabric.receivers[receiver].favourite);
                let (free, next_ready, next_receiver) = fabric.grant(now, winner, receiver);
                span.switch.bidders[receiver].remove(winner);
                ready.remove(winner);
                asked.set(receiver, bidders != BitSet::of(winner));
                busy.insert(receiver);
                span.at(free).freed.insert(receiver);
                span.bid(next_ready, winner, next_receiver);
            }
        }
    }
}
