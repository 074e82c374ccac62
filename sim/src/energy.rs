//! Energy: events times their cost, and static power over time.

use crate::config::{Config, sections};
use crate::stats::Counters;

sections! {
    /// What each event costs, in picojoules, and static power.
    pub struct EnergyConfig {
        /// A fetch from the instruction cache, with its decoding.
        pub fetch: f64,
        /// Scheduling, scoreboard and pipeline control for one warp instruction.
        pub issue: f64,
        /// One lane's read or write of a register.
        pub register: f64,
        /// One lane's move, logic, comparison, conversion, shuffle or address.
        pub simple_op: f64,
        /// One lane's integer arithmetic.
        pub integer_op: f64,
        /// One lane's single-precision arithmetic.
        pub f32_op: f64,
        /// One lane's double-precision arithmetic.
        pub f64_op: f64,
        /// One lane's transcendental or division.
        pub special_op: f64,
        /// One pass over the banks of shared memory.
        pub shared_pass: f64,
        /// A request to the constant cache.
        pub constant_read: f64,
        /// A request to the texture cache, or the fill of a line.
        #[serde(default = "texture_read")]
        pub texture_read: f64,
        /// A request to L1D, or the fill of a line.
        pub l1d_access: f64,
        /// A sector read from, written to or filled into L2.
        pub l2_sector: f64,
        /// A byte of a flit in the crossbar.
        pub crossbar_byte: f64,
        /// A byte of a DRAM burst.
        pub dram_byte: f64,
        /// Opening and closing a DRAM row.
        pub dram_activate: f64,
        /// A look-up or update of a divergence mechanism's table.
        pub table_access: f64,
        /// Leakage and clocks of an SM, in watts.
        pub sm_watts: f64,
        /// The same for a channel, with its L2 slices and DRAM chips.
        pub channel_watts: f64,
    }
}

/// That of `gtx480`, for a serialised config that has none.
fn texture_read() -> f64 {
    400.0
}

impl EnergyConfig {
    /// Each field with its name.
    pub(crate) fn entries(&self) -> [(&'static str, f64); 19] {
        macro_rules! named {
            ($($field:ident)*) => { [$((stringify!($field), self.$field)),*] };
        }
        named!(fetch issue register simple_op integer_op f32_op f64_op special_op shared_pass constant_read
            texture_read l1d_access l2_sector crossbar_byte dram_byte dram_activate table_access sm_watts channel_watts)
    }
}

/// Fills in the energy counters from the others.
pub(crate) fn account(config: &Config, c: &mut Counters) {
    let e = &config.energy;
    let sum = |events: &[(u64, f64)]| {
        events.iter().map(|&(count, each)| count as f64 * each).sum::<f64>().round() as u64
    };
    let l1d_requests =
        c.l1d_global_reads + c.l1d_global_writes + c.l1d_local_reads + c.l1d_local_writes;
    let l1d_lines = c.l1d_global_read_misses + c.l1d_local_read_misses + c.l1d_write_backs;
    let flits = c.crossbar_request_flits + c.crossbar_reply_flits;
    let burst_bytes = u64::from(config.dram.bus_bytes * config.dram.burst_length);
    let watts =
        f64::from(config.sm.count) * e.sm_watts + f64::from(config.dram.channels) * e.channel_watts;

    c.energy_fetch = sum(&[(c.instruction_fetches, e.fetch)]);
    c.energy_issue = sum(&[(c.warp_instructions, e.issue)]);
    c.energy_registers = sum(&[(c.register_reads + c.register_writes, e.register)]);
    c.energy_operations = sum(&[
        (c.simple_ops, e.simple_op),
        (c.integer_ops, e.integer_op),
        (c.f32_ops, e.f32_op),
        (c.f64_ops, e.f64_op),
        (c.special_ops, e.special_op),
    ]);
    c.energy_shared = sum(&[(c.shared_accesses + c.shared_bank_conflicts, e.shared_pass)]);
    c.energy_constant = sum(&[(c.constant_reads + c.constant_misses, e.constant_read)]);
    c.energy_texture = sum(&[(c.texture_reads + c.texture_misses, e.texture_read)]);
    c.energy_l1d = sum(&[(l1d_requests + l1d_lines, e.l1d_access)]);
    c.energy_crossbar = sum(&[(flits * u64::from(config.crossbar.flit_bytes), e.crossbar_byte)]);
    c.energy_l2 = sum(&[(c.l2_read_sectors + c.l2_write_sectors + c.l2_read_misses, e.l2_sector)]);
    c.energy_dram = sum(&[
        ((c.dram_read_bursts + c.dram_write_bursts) * burst_bytes, e.dram_byte),
        (c.dram_activates, e.dram_activate),
    ]);
    c.energy_mechanism = sum(&[(c.table_accesses, e.table_access)]);
    // A watt for a cycle of one megahertz is a million picojoules.
    c.energy_static = sum(&[(c.cycles, watts * 1e6 / f64::from(config.clock_mhz))]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_and_time_add_up() {
        let mut config = Config::gtx480();
        (config.energy.issue, config.energy.dram_byte, config.energy.dram_activate) =
            (400.0, 100.0, 5000.0);
        (config.energy.sm_watts, config.energy.channel_watts) = (2.0, 5.0);
        let mut counters = Counters {
            cycles: 700,
            warp_instructions: 10,
            dram_read_bursts: 3,
            dram_activates: 1,
            ..Counters::default()
        };
        account(&config, &mut counters);
        // 60 W for a microsecond.
        let expected = [("issue", 4000), ("dram", 3 * 64 * 100 + 5000), ("static", 60_000_000)];
        assert_eq!(
            counters.energy_by_component().filter(|&(_, pj)| pj > 0).collect::<Vec<_>>(),
            expected
        );
        assert_eq!(counters.energy_joules(), 60_028_200e-12);
    }
}
