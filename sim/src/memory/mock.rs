//! A stand-in for the memory system, for tests of the parts of an SM.

use super::{MemorySystem, Port, SectorMask};
use crate::Config;
use crate::base::cycle::Cycle;
use crate::policy::RequestType;
use std::collections::VecDeque;

/// Answers the requests of SM 0 after a fixed time, over the real crossbars.
pub(crate) struct MockMemory {
    system: MemorySystem,
    latency: Cycle,
    answers: VecDeque<(Cycle, super::Reply)>,
    /// Each request that has arrived.
    pub seen: Vec<(RequestType, SectorMask)>,
}

impl MockMemory {
    pub fn new(latency: Cycle) -> Self {
        let mut config = Config::gtx480();
        // One slice leaves addresses as they are.
        (config.dram.channels, config.l2.slices_per_channel) = (1, 1);
        Self {
            system: MemorySystem::new(&config.memory_spec(), &config.test_policies()),
            latency,
            answers: VecDeque::new(),
            seen: Vec::new(),
        }
    }

    pub fn port(&mut self) -> Port<'_> {
        self.system.ports().into_port(0)
    }

    /// Follows the SM's cycle `now`.
    pub fn tick(&mut self, now: Cycle) {
        let MemorySystem { requests, replies, request_clock, .. } = &mut self.system;
        if let Some(request) = requests.fabric.receivers[0].peek(now) {
            requests.fabric.receivers[0].pop();
            self.seen.push((request.reply.request_type(), request.sector_mask));
            if request.reply.request_type() != RequestType::WriteBack {
                let sectors = request.sector_mask.sector_count() as usize;
                self.answers
                    .extend(std::iter::repeat_n((now + self.latency, request.reply), sectors));
            }
        }
        replies.fabric.senders[0].collect_credits(now);
        if let Some(&(due, reply)) = self.answers.front()
            && due <= now
            && replies.fabric.senders[0].can_send(now, 1)
        {
            replies.fabric.senders[0].send(now, reply.with_flits(1));
            self.answers.pop_front();
        }
        requests.tick(now);
        replies.tick(now);
        *request_clock = now + 1;
    }
}
