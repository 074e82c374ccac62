//! The timing of a slice that serves the sectors of a request together, as modern chips do.
//!
//! Where L2 has two partitions, each slice stands for one of either: it has half of its sets in each. An SM
//! looks in its own partition first. That keeps copies of the lines whose home is the other.

use crate::base::containers::Timed;
use crate::base::cycle::Cycle;
use crate::memory::config::MemorySpec;
use crate::memory::crossbar::Sender;
use crate::memory::{Packet, Reply, SECTOR_BYTES, SEGMENT_SECTORS};
use crate::policy::RequestType;

/// The parts of a cycle in which the time of the data array is counted.
pub const TICKS: u64 = 256;

pub struct Whole {
    pub partitions: usize,
    /// The low bits of a number that choose its set within a partition.
    pub set_bits: u32,
    pub far_latency: Cycle,
    /// Replies on their way from the other partition.
    pub far_replies: Timed<Reply>,
    /// For how long the data array is taken by a sector that is read, one that is written, and an atomic, and up
    /// to when it is. These are in [`TICKS`].
    pub read_ticks: u64,
    pub write_ticks: u64,
    pub atomic_ticks: u64,
    pub data_free: u64,
    /// Of a reply, by its sectors of data.
    flits: [u8; SEGMENT_SECTORS + 1],
}

impl Whole {
    pub fn new(config: &MemorySpec) -> Self {
        let l2 = &config.l2;
        Self {
            partitions: l2.partitions as usize,
            set_bits: (l2.cache.sets / l2.partitions).ilog2(),
            far_latency: l2.far_latency.into(),
            far_replies: Timed::default(),
            read_ticks: TICKS * u64::from(SECTOR_BYTES) / u64::from(l2.read_bytes_per_cycle),
            write_ticks: TICKS * u64::from(SECTOR_BYTES) / u64::from(l2.write_bytes_per_cycle),
            atomic_ticks: TICKS * u64::from(l2.atomic_cycles),
            data_free: 0,
            flits: std::array::from_fn(|sectors| {
                config.crossbar.flits(sectors as u32 * SECTOR_BYTES) as u8
            }),
        }
    }

    #[inline]
    pub fn next_far_reply(&self) -> Cycle {
        self.far_replies.due()
    }

    /// The partition that is home to the line with this number in its slice. Of a buffer, both get equally many.
    #[inline]
    pub fn home(&self, number: u32) -> usize {
        (number >> self.set_bits ^ number) as usize & (self.partitions - 1)
    }

    #[inline]
    pub fn reply(&self, reply: Reply, sectors: u8) -> Reply {
        let count = sectors.count_ones();
        let data = if reply.request_type() == RequestType::Store { 0 } else { count as usize };
        reply.for_sectors(count).with_flits(self.flits[data.min(SEGMENT_SECTORS)])
    }

    #[inline]
    pub fn send(&mut self, now: Cycle, reply: Reply, home: usize, port: &mut Sender<Reply>) {
        // The SM's own partition acknowledges a store.
        if reply.receiver() & (self.partitions - 1) == home
            || reply.request_type() == RequestType::Store
        {
            port.send(now + 1, reply);
        } else {
            self.far_replies.push(now + self.far_latency, reply);
        }
    }
}
