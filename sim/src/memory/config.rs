//! The sections of a config that describe caches, crossbar and DRAM.

use super::packet::{MAX_REQUEST_BYTES, SECTOR_BYTES};
use crate::base::settings::{
    Checked, MAX_LATENCY, MAX_QUEUE, address_bits, power_of_two, require, sections, within,
};
use crate::policy::names::{DramPolicy, Replacement};

/// All caches of a chip together, which bounds the host's memory.
const MAX_CACHE_ENTRIES: u64 = 1 << 24;

sections! {
    /// The tags and miss registers of a cache.
    pub struct CacheConfig {
        /// Sets, a power of two.
        pub sets: u32,
        /// Lines of a set.
        pub ways: u32,
        /// 32, 64 or 128.
        pub line_bytes: u32,
        /// Whether a hash of the upper bits of an address turns its set.
        pub hashed: bool,
        /// Which line of a set makes room.
        pub replacement: Replacement,
        /// Misses that can be on their way.
        pub mshrs: u32,
        /// Requests that can wait for one miss.
        pub mshr_merges: u32,
    }

    /// A network between SMs and L2 slices.
    pub struct CrossbarConfig {
        /// What a port moves in a cycle.
        pub flit_bytes: u32,
        /// The header of each packet.
        pub header_bytes: u32,
        /// Cycles of a one-flit packet when unloaded.
        pub latency: u32,
        /// Switch cycles in a core cycle.
        pub speedup: u32,
        /// The queue at each sender.
        pub injection_flits: u32,
        /// The buffer at each input of the switch.
        pub router_flits: u32,
        /// The buffer at each receiver.
        pub ejection_flits: u32,
    }

    /// The sliced, sectored L2.
    pub struct L2Config {
        /// Without it every sector is read from DRAM, and written to it at once.
        pub enabled: bool,
        /// Slices in front of each DRAM channel.
        pub slices_per_channel: u32,
        /// Tags and miss registers of a slice.
        pub cache: CacheConfig,
        /// Cycles from the crossbar to the tags.
        pub latency: u32,
        /// Sectors in each of a slice's queues.
        pub queue: u32,
        /// Whether the sectors of a request are looked up, fetched and answered together, or else one a cycle.
        pub whole_requests: bool,
        /// What a slice reads of whole requests in a cycle.
        pub read_bytes_per_cycle: u32,
        /// What it writes.
        pub write_bytes_per_cycle: u32,
        /// The cycles for which an atomic holds a slice, with whole requests.
        pub atomic_cycles: u32,
        /// With 2, an SM reads through its own half, which keeps copies of lines whose home is the other.
        pub partitions: u32,
        /// The cycles to the other partition and back.
        pub far_latency: u32,
        /// Whether what the host copies to the device stays in it.
        pub keeps_host_copies: bool,
    }

    /// The memory channels.
    pub struct DramConfig {
        /// Their number.
        pub channels: u32,
        /// The memory of all channels, in GiB.
        pub capacity_gib: u32,
        /// The command clock.
        pub clock_mhz: u32,
        /// Core cycles from L2 to the scheduler.
        pub latency: u32,
        /// Requests of a channel between leaving L2 and their end.
        pub in_flight: u32,
        /// Which of a bank's requests goes next.
        pub scheduler: DramPolicy,
        /// Requests that the scheduler chooses among.
        pub queue: u32,
        /// Reads that have been issued and not handed to L2.
        pub return_queue: u32,
        /// The width of a channel.
        pub bus_bytes: u32,
        /// Transfers of a read or write.
        pub burst_length: u32,
        /// Transfers in a command clock.
        pub transfers_per_clock: u32,
        /// Whether sectors of one burst that miss together are read together.
        pub merge_sectors: bool,
        /// Writes wait until so many have gathered, or until the channel has nothing else to do.
        pub write_batch: u32,
        /// Whether a hash of the upper bits of an address turns its channel, slice and bank.
        pub hashed: bool,
        /// Groups of banks, chosen by the bank's low bits.
        pub bank_groups: u32,
        /// Consecutive bytes that lie in one channel.
        pub interleave_bytes: u32,
        /// The bits of a channel's address that choose the bank, lowest first.
        pub bank_bits: Vec<u32>,
        /// The first and last bit of the row.
        pub row_bits: (u32, u32),
        /// The least distances between commands.
        pub timing: DramTiming,
    }

    /// The least distances between DRAM commands, in command clocks.
    pub struct DramTiming {
        /// Column command to column command.
        pub ccd: u32,
        /// The same, within a bank group.
        pub ccdl: u32,
        /// Activate to activate in another bank.
        pub rrd: u32,
        /// Activate to read.
        pub rcd: u32,
        /// Activate to precharge.
        pub ras: u32,
        /// Precharge to activate.
        pub rp: u32,
        /// Activate to activate in the same bank.
        pub rc: u32,
        /// Read to data.
        pub cl: u32,
        /// Write to data.
        pub wl: u32,
        /// Last written data to read.
        pub cdlr: u32,
        /// Last written data to precharge.
        pub wr: u32,
        /// Read to precharge within a bank group.
        pub rtpl: u32,
        /// The window that holds at most four activates, or 0.
        pub faw: u32,
        /// From one refresh of a bank to its next, or 0 for none. The banks take turns.
        pub refi: u32,
        /// The length of that.
        pub rfc: u32,
    }
}

/// What the memory system needs of a config.
#[derive(Clone, Debug)]
pub(crate) struct MemorySpec {
    pub clock_mhz: u32,
    pub sms: usize,
    pub crossbar: CrossbarConfig,
    pub l2: L2Config,
    pub dram: DramConfig,
}

/// Checks a cache of which the chip has so many copies.
pub(crate) fn check_cache(path: &str, cache: &CacheConfig, copies: u32) -> Checked {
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

impl MemorySpec {
    pub fn validate(&self) -> Checked {
        self.validate_crossbar()?;
        self.validate_dram()?;
        self.validate_l2()
    }

    fn validate_crossbar(&self) -> Checked {
        let crossbar = &self.crossbar;
        within("crossbar.flit_bytes", crossbar.flit_bytes, 4..=1024)?;
        within("crossbar.header_bytes", crossbar.header_bytes, 1..=128)?;
        within("crossbar.latency", crossbar.latency, 1..=MAX_LATENCY)?;
        within("crossbar.speedup", crossbar.speedup, 1..=8)?;
        let longest = crossbar.flits(MAX_REQUEST_BYTES);
        within("crossbar.injection_flits", crossbar.injection_flits, longest..=MAX_QUEUE)?;
        within("crossbar.router_flits", crossbar.router_flits, 1..=MAX_QUEUE)?;
        within("crossbar.ejection_flits", crossbar.ejection_flits, longest..=MAX_QUEUE)
    }

    fn validate_l2(&self) -> Checked {
        let l2 = &self.l2;
        let banks = 1 << self.dram.bank_bits.len();
        power_of_two("l2.slices_per_channel", l2.slices_per_channel, 1..=banks.min(8))?;
        check_cache("l2.cache", &l2.cache, l2.slices_per_channel * self.dram.channels)?;
        within("l2.latency", l2.latency, 1..=MAX_LATENCY)?;
        within("l2.read_bytes_per_cycle", l2.read_bytes_per_cycle, 1..=MAX_REQUEST_BYTES)?;
        within("l2.write_bytes_per_cycle", l2.write_bytes_per_cycle, 1..=MAX_REQUEST_BYTES)?;
        within("l2.atomic_cycles", l2.atomic_cycles, 1..=1000)?;
        power_of_two("l2.partitions", l2.partitions, 1..=(l2.cache.sets / 4).clamp(1, 2))?;
        within("l2.far_latency", l2.far_latency, 0..=MAX_LATENCY)?;
        for (path, is_set) in [
            ("l2.read_bytes_per_cycle", l2.read_bytes_per_cycle != SECTOR_BYTES),
            ("l2.write_bytes_per_cycle", l2.write_bytes_per_cycle != SECTOR_BYTES),
            ("l2.atomic_cycles", l2.atomic_cycles > 1),
            ("l2.partitions", l2.partitions > 1),
        ] {
            require(l2.whole_requests || !is_set, path, || "needs `l2.whole_requests`".to_owned())?;
        }
        let suits = l2.enabled && l2.cache.line_bytes == MAX_REQUEST_BYTES;
        for (path, is_set) in [
            ("l2.whole_requests", l2.whole_requests),
            ("l2.keeps_host_copies", l2.keeps_host_copies),
        ] {
            require(suits || !is_set, path, || {
                format!("needs `l2.enabled`, and lines of {MAX_REQUEST_BYTES} bytes")
            })?;
        }
        // A request is taken whole, and has up to four sectors.
        within("l2.queue", l2.queue, 4..=MAX_QUEUE)
    }

    fn validate_dram(&self) -> Checked {
        let dram = &self.dram;
        within("dram.channels", dram.channels, 1..=128)?;
        within("dram.capacity_gib", dram.capacity_gib, 1..=1024)?;
        within("dram.write_batch", dram.write_batch, 1..=dram.queue.max(1))?;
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
        within("dram.timing.faw", t.faw, 0..=1000)?;
        within("dram.timing.refi", t.refi, 0..=1 << 20)?;
        within("dram.timing.rfc", t.rfc, 0..=t.refi / 2)?;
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

impl CrossbarConfig {
    /// The flits of a packet with so many bytes of data.
    pub(crate) fn flits(&self, data_bytes: u32) -> u32 {
        (self.header_bytes + data_bytes).div_ceil(self.flit_bytes)
    }
}
