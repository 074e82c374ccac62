//! Figures by SM and by DRAM channel.

use serde::Serialize;
use warpsim_sim::Config;
use warpsim_sim::policy::{CacheAccess, Command, Event, Level, Observer, Outcome, RequestType};

/// Counts what each SM and each channel does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Breakdown {
    /// From SM 0 on.
    pub by_sm: Vec<SmFigures>,
    /// From channel 0 on.
    pub by_channel: Vec<ChannelFigures>,
    #[serde(skip)]
    slices_per_channel: usize,
}

/// The work of one SM.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SmFigures {
    /// Blocks that have ended.
    pub blocks: u64,
    /// Issues.
    pub warp_instructions: u64,
    /// Their active lanes.
    pub lane_instructions: u64,
    /// Global and local loads that L1D looked up.
    pub l1d_reads: u64,
    /// Those that fetched a line.
    pub l1d_read_misses: u64,
    /// Packets of any kind that it sent to L2.
    pub requests: u64,
}

/// The work of one channel and of its L2 slices.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is a part of the counter of its name")]
pub struct ChannelFigures {
    pub l2_read_sectors: u64,
    pub l2_read_misses: u64,
    pub l2_write_sectors: u64,
    pub dram_activates: u64,
    pub dram_read_bursts: u64,
    pub dram_write_bursts: u64,
}

impl Breakdown {
    /// With nothing counted.
    pub fn new(config: &Config) -> Self {
        Self {
            by_sm: vec![SmFigures::default(); config.sm.count as usize],
            by_channel: vec![ChannelFigures::default(); config.dram.channels as usize],
            slices_per_channel: config.l2.slices_per_channel as usize,
        }
    }

    fn count_access(
        &mut self,
        &CacheAccess { level, unit, request_type, outcome, .. }: &CacheAccess,
    ) {
        use RequestType::*;
        let misses = u64::from(outcome == Outcome::Miss);
        match level {
            Level::L1d
                if matches!(request_type, GlobalLoad | LocalLoad) && outcome != Outcome::Bypass =>
            {
                self.by_sm[unit].l1d_reads += 1;
                self.by_sm[unit].l1d_read_misses += misses;
            }
            Level::L2 => {
                let channel = &mut self.by_channel[unit / self.slices_per_channel];
                if matches!(request_type, Store | WriteBack) {
                    channel.l2_write_sectors += 1;
                } else {
                    channel.l2_read_sectors += 1;
                    channel.l2_read_misses += misses;
                }
            }
            _ => {}
        }
    }
}

impl Observer for Breakdown {
    fn observe(&mut self, event: &Event) {
        match event {
            Event::BlockEnd(block) => self.by_sm[block.sm].blocks += 1,
            Event::Issue(issue) => {
                let sm = &mut self.by_sm[issue.cause.sm()];
                sm.warp_instructions += 1;
                sm.lane_instructions += u64::from(issue.lanes.count_ones());
            }
            Event::Packet { cause, .. } => self.by_sm[cause.sm()].requests += 1,
            Event::Cache(access) => self.count_access(access),
            Event::Dram(dram) => {
                let channel = &mut self.by_channel[dram.channel];
                match dram.command {
                    Command::Activate => channel.dram_activates += 1,
                    Command::Read => channel.dram_read_bursts += 1,
                    Command::Write => channel.dram_write_bursts += 1,
                    Command::Precharge => {}
                }
            }
            _ => {}
        }
    }
}
