//! Which values a config may hold. The upper limits lie well above any real machine.

use super::{ArithmeticTiming, CacheConfig, Config, DivergenceConfig, UnitTiming};
use crate::approx::{ApproxConfig, TerminationTarget};
use crate::memory::{MAX_REQUEST_BYTES, flits};
use std::fmt::Display;
use std::ops::RangeInclusive;

/// A field whose value cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{path}` {reason}")]
#[non_exhaustive]
pub struct InvalidField {
    /// The field, as `--set` spells it.
    pub path: String,
    /// What is wrong and what would be right; it continues a sentence that begins with the path.
    pub reason: String,
}

type Checked = Result<(), InvalidField>;

const MAX_QUEUE: u32 = 65_536;
const MAX_LATENCY: u32 = 10_000;
/// All caches of a chip together, which bounds the host's memory.
const MAX_CACHE_ENTRIES: u64 = 1 << 24;

fn require(holds: bool, path: impl Display, reason: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(InvalidField { path: path.to_string(), reason: reason() }) }
}

fn within<T: PartialOrd + Display>(
    path: impl Display,
    value: T,
    range: RangeInclusive<T>,
) -> Checked {
    require(range.contains(&value), path, || {
        format!("is {value}, but must be from {} to {}", range.start(), range.end())
    })
}

fn power_of_two(path: impl Display, value: u32, range: RangeInclusive<u32>) -> Checked {
    require(value.is_power_of_two() && range.contains(&value), path, || {
        format!("is {value}, but must be a power of two from {} to {}", range.start(), range.end())
    })
}

fn address_bits(path: &str, bits: &[u32], lowest: u32, most: usize) -> Checked {
    let rising = bits.is_sorted_by(|a, b| a < b);
    let in_range = bits.iter().all(|bit| (lowest..48).contains(bit));
    require(rising && in_range && bits.len() <= most, path, || {
        format!("is {bits:?}, but must be at most {most} rising bit numbers from {lowest} to 47")
    })
}

fn cache(path: &str, cache: &CacheConfig, copies: u32) -> Checked {
    power_of_two(format_args!("{path}.sets"), cache.sets, 1..=65_536)?;
    within(format_args!("{path}.ways"), cache.ways, 1..=1024)?;
    power_of_two(format_args!("{path}.line_bytes"), cache.line_bytes, 32..=MAX_REQUEST_BYTES)?;
    within(format_args!("{path}.mshrs"), cache.mshrs, 1..=4096)?;
    within(format_args!("{path}.mshr_merges"), cache.mshr_merges, 1..=256)?;
    for (field, entries) in
        [("sets", cache.sets * cache.ways), ("mshrs", cache.mshrs * cache.mshr_merges)]
    {
        let entries = u64::from(entries) * u64::from(copies);
        require(entries <= MAX_CACHE_ENTRIES, format_args!("{path}.{field}"), || {
            format!("makes {entries} entries on the chip, but the limit is {MAX_CACHE_ENTRIES}")
        })?;
    }
    Ok(())
}

fn unit_timing(path: impl Display, timing: &UnitTiming) -> Checked {
    within(format_args!("sm.timing.{path}.latency"), timing.latency, 1..=1000)?;
    within(format_args!("sm.timing.{path}.interval"), timing.interval, 1..=timing.latency)
}

fn arithmetic_timing(number: &str, timing: &ArithmeticTiming) -> Checked {
    let ArithmeticTiming { add, min_max, mul, mad, div } = timing;
    [("add", add), ("min_max", min_max), ("mul", mul), ("mad", mad), ("div", div)]
        .into_iter()
        .try_for_each(|(name, timing)| unit_timing(format_args!("{number}.{name}"), timing))
}

impl Config {
    /// Finds the first field whose value cannot work.
    pub fn validate(&self) -> Result<(), InvalidField> {
        within("clock_mhz", self.clock_mhz, 10..=20_000)?;
        self.validate_sm()?;
        self.validate_divergence()?;
        self.validate_approx()?;
        self.validate_energy()?;
        self.validate_sm_memories()?;
        self.validate_crossbar()?;
        self.validate_dram()?;
        self.validate_l2()
    }

    fn validate_sm(&self) -> Checked {
        let sm = &self.sm;
        within("sm.count", sm.count, 1..=1024)?;
        within("sm.warps", sm.warps, 1..=64)?;
        within("sm.blocks", sm.blocks, 1..=64)?;
        within("sm.registers", sm.registers, 32..=1 << 24)?;
        within("sm.register_granule", sm.register_granule, 1..=256)?;
        within("sm.register_banks", sm.register_banks, 1..=32)?;
        within("sm.fetch_width", sm.fetch_width, 1..=16)?;
        within("sm.schedulers", sm.schedulers, 1..=8)?;
        within("sm.two_level_active", sm.two_level_active, 1..=64)?;
        within("sm.result_buses", sm.result_buses, 1..=16)?;
        within("sm.sp.units", sm.sp.units, 1..=8)?;
        within("sm.sfu.units", sm.sfu.units, 1..=8)?;
        for (name, collectors, latch) in [
            ("sp", sm.sp.collectors, sm.sp.latch),
            ("sfu", sm.sfu.collectors, sm.sfu.latch),
            ("load_store", sm.load_store.collectors, sm.load_store.latch),
        ] {
            within(format_args!("sm.{name}.collectors"), collectors, 1..=32)?;
            within(format_args!("sm.{name}.latch"), latch, 1..=8)?;
        }
        arithmetic_timing("integer", &sm.timing.integer)?;
        arithmetic_timing("f32", &sm.timing.f32)?;
        arithmetic_timing("f64", &sm.timing.f64)?;
        unit_timing("transcendental", &sm.timing.transcendental)?;
        unit_timing("shuffle", &sm.timing.shuffle)?;
        unit_timing("simple", &sm.timing.simple)
    }

    fn validate_divergence(&self) -> Checked {
        let DivergenceConfig { pwr, dwf, its, .. } = &self.divergence;
        within("divergence.pwr.threshold", pwr.threshold, 0..=32)?;
        within("divergence.pwr.min_path_length", pwr.min_path_length, 0..=1_000_000)?;
        within("divergence.pwr.table_entries", pwr.table_entries, 1..=256)?;
        within("divergence.pwr.full_at", pwr.full_at, 1..=32)?;
        within("divergence.pwr.timeout", pwr.timeout, 0..=1_000_000)?;
        within("divergence.pwr.min_busy_warps", pwr.min_busy_warps, 0..=128)?;
        within("divergence.pwr.extra_slots", pwr.extra_slots, 0..=32)?;
        within("divergence.dwf.lookup_entries", dwf.lookup_entries, 1..=1024)?;
        within("divergence.its.yield_after", its.yield_after, 1..=1_000_000)
    }

    fn validate_approx(&self) -> Checked {
        let ApproxConfig { branch_herding, data_herding, termination, loop_cap, .. } = &self.approx;
        within("approx.branch_herding.threshold", branch_herding.threshold, 0.5..=1.0)?;
        within("approx.data_herding.blocks", data_herding.blocks, 1..=32)?;
        within("approx.termination.probability", termination.probability, 0.0..=1.0)?;
        within("approx.termination.instructions", termination.instructions, 0..=1_000_000)?;
        within("approx.termination.max_lanes", termination.max_lanes, 1..=31)?;
        let target = "approx.termination.target";
        match termination.target {
            TerminationTarget::Fixed => {}
            TerminationTarget::SimdEfficiency(share) => within(target, share, 0.0..=1.0)?,
            TerminationTarget::Budget(each) => within(target, each, 0.0..=1000.0)?,
        }
        within("approx.termination.epoch", termination.epoch, 1..=1_000_000_000)?;
        within("approx.loop_cap", *loop_cap, 1..=1_000_000_000)
    }

    fn validate_energy(&self) -> Checked {
        self.energy.entries().into_iter().try_for_each(|(name, value)| {
            let most = if name.ends_with("_watts") { 1e3 } else { 1e6 };
            require((0.0..=most).contains(&value), format_args!("energy.{name}"), || {
                format!("is {value}, but must be from 0 to {most}")
            })
        })
    }

    fn validate_sm_memories(&self) -> Checked {
        cache("instruction_cache", &self.instruction_cache, self.sm.count)?;
        cache("constant_cache", &self.constant_cache, self.sm.count)?;
        cache("texture.cache", &self.texture.cache, self.sm.count)?;
        within("texture.latency", self.texture.latency, 1..=MAX_LATENCY)?;
        within("shared_memory.bytes", self.shared_memory.bytes, 0..=1 << 20)?;
        power_of_two("shared_memory.banks", self.shared_memory.banks, 1..=64)?;
        within("shared_memory.latency", self.shared_memory.latency, 1..=MAX_LATENCY)?;
        cache("l1d.cache", &self.l1d.cache, self.sm.count)?;
        let above_line = self.l1d.cache.line_bytes.ilog2();
        address_bits("l1d.set_hash_bits", &self.l1d.set_hash_bits, above_line, 16)?;
        within("l1d.latency", self.l1d.latency, 1..=MAX_LATENCY)?;
        // A miss needs room for itself and for the line that it evicts.
        within("l1d.miss_queue", self.l1d.miss_queue, 2..=MAX_QUEUE)
    }

    fn validate_crossbar(&self) -> Checked {
        let crossbar = &self.crossbar;
        within("crossbar.flit_bytes", crossbar.flit_bytes, 4..=1024)?;
        within("crossbar.header_bytes", crossbar.header_bytes, 1..=128)?;
        within("crossbar.latency", crossbar.latency, 1..=MAX_LATENCY)?;
        within("crossbar.speedup", crossbar.speedup, 1..=8)?;
        let longest = flits(crossbar, MAX_REQUEST_BYTES);
        within("crossbar.injection_flits", crossbar.injection_flits, longest..=MAX_QUEUE)?;
        within("crossbar.router_flits", crossbar.router_flits, 1..=MAX_QUEUE)?;
        within("crossbar.ejection_flits", crossbar.ejection_flits, longest..=MAX_QUEUE)
    }

    fn validate_l2(&self) -> Checked {
        let l2 = &self.l2;
        let banks = 1 << self.dram.bank_bits.len();
        power_of_two("l2.slices_per_channel", l2.slices_per_channel, 1..=banks.min(8))?;
        cache("l2.cache", &l2.cache, l2.slices_per_channel * self.dram.channels)?;
        within("l2.latency", l2.latency, 1..=MAX_LATENCY)?;
        // A request is taken whole, and has up to four sectors.
        within("l2.queue", l2.queue, 4..=MAX_QUEUE)
    }

    fn validate_dram(&self) -> Checked {
        let dram = &self.dram;
        within("dram.channels", dram.channels, 1..=128)?;
        within("dram.clock_mhz", dram.clock_mhz, 10..=20_000)?;
        within("dram.latency", dram.latency, 1..=MAX_LATENCY)?;
        within("dram.in_flight", dram.in_flight, 1..=MAX_QUEUE)?;
        within("dram.queue", dram.queue, 1..=MAX_QUEUE)?;
        within("dram.return_queue", dram.return_queue, 1..=MAX_QUEUE)?;
        power_of_two("dram.bus_bytes", dram.bus_bytes, 1..=128)?;
        power_of_two("dram.burst_length", dram.burst_length, 1..=32)?;
        power_of_two("dram.transfers_per_clock", dram.transfers_per_clock, 1..=dram.burst_length)?;
        power_of_two("dram.interleave_bytes", dram.interleave_bytes, MAX_REQUEST_BYTES..=1 << 20)?;
        let above_request = MAX_REQUEST_BYTES.ilog2();
        address_bits("dram.bank_bits", &dram.bank_bits, above_request, 6)?;
        power_of_two("dram.bank_groups", dram.bank_groups, 1..=1 << dram.bank_bits.len())?;
        let (first, last) = dram.row_bits;
        require(above_request <= first && first <= last && last < 48, "dram.row_bits", || {
            format!(
                "is ({first}, {last}), but must be a first and last bit from {above_request} to 47"
            )
        })?;
        let t = &dram.timing;
        [
            ("ccd", t.ccd),
            ("ccdl", t.ccdl),
            ("rrd", t.rrd),
            ("rcd", t.rcd),
            ("ras", t.ras),
            ("rp", t.rp),
            ("rc", t.rc),
            ("cl", t.cl),
            ("wl", t.wl),
            ("cdlr", t.cdlr),
            ("wr", t.wr),
            ("rtpl", t.rtpl),
        ]
        .into_iter()
        .try_for_each(|(name, clocks)| within(format_args!("dram.timing.{name}"), clocks, 1..=1000))
    }
}
