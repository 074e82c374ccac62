//! The fields of a config. Their values and defaults are in `configs/gtx480.ron`.

use super::sections;
use crate::approx::ApproxConfig;
use crate::divergence::{DwfConfig, ItsConfig, LanePermutation, Mechanism, PwrConfig};
use crate::energy::EnergyConfig;
use crate::memory::{DramPolicy, Replacement};
use crate::sm::SchedulerPolicy;

sections! {
    /// A whole machine. The `gtx480` preset has a comment on each field.
    pub struct Config {
        /// A warning that is shown with every result on this machine, unless it is empty.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        pub caveat: String,
        /// The clock of SMs, crossbar and L2.
        pub clock_mhz: u32,
        /// The streaming multiprocessors.
        pub sm: SmConfig,
        /// What happens at a divergent branch.
        pub divergence: DivergenceConfig,
        /// The units that trade exact results for speed.
        pub approx: ApproxConfig,
        /// The instruction cache of each SM.
        pub instruction_cache: CacheConfig,
        /// The constant cache of each SM.
        pub constant_cache: CacheConfig,
        /// The texture unit of each SM.
        #[serde(default)]
        pub texture: TextureConfig,
        /// The shared memory of each SM.
        pub shared_memory: SharedMemoryConfig,
        /// The data cache of each SM.
        pub l1d: L1dConfig,
        /// The two networks between SMs and L2.
        pub crossbar: CrossbarConfig,
        /// The sliced, sectored L2.
        pub l2: L2Config,
        /// The memory channels.
        pub dram: DramConfig,
        /// What each event costs.
        pub energy: EnergyConfig,
    }

    /// The streaming multiprocessors.
    pub struct SmConfig {
        /// SMs on the chip.
        pub count: u32,
        /// Resident warps of an SM.
        pub warps: u32,
        /// Resident blocks of an SM.
        pub blocks: u32,
        /// 32-bit registers of an SM.
        pub registers: u32,
        /// A thread's registers are rounded up to a multiple of this.
        pub register_granule: u32,
        /// Banks of the register file, each with one port.
        pub register_banks: u32,
        /// Instructions that one fetch brings.
        pub fetch_width: u32,
        /// Warp schedulers, each of which issues once a cycle.
        pub schedulers: u32,
        /// How a scheduler chooses among ready warps.
        pub scheduler: SchedulerPolicy,
        /// Warps in the active set of each two-level scheduler.
        pub two_level_active: u32,
        /// Arithmetic results that can be written back in a cycle.
        pub result_buses: u32,
        /// Simple arithmetic, logic and control.
        pub sp: PipelineConfig,
        /// Transcendentals, division and double precision.
        pub sfu: PipelineConfig,
        /// The load/store unit.
        pub load_store: LoadStoreConfig,
        /// Latency and interval of each kind of instruction.
        pub timing: InstructionTiming,
    }

    /// The way from issue to one kind of arithmetic unit.
    pub struct PipelineConfig {
        /// Units of this kind.
        pub units: u32,
        /// Operand collectors.
        pub collectors: u32,
        /// Entries before the collectors, and again before the units.
        pub latch: u32,
    }

    /// The way from issue to the load/store unit.
    pub struct LoadStoreConfig {
        /// Operand collectors.
        pub collectors: u32,
        /// Entries before the collectors, and again before the unit.
        pub latch: u32,
    }

    /// Latency and interval of each kind of instruction.
    pub struct InstructionTiming {
        /// Integer arithmetic.
        pub integer: ArithmeticTiming,
        /// Single-precision arithmetic.
        pub f32: ArithmeticTiming,
        /// Double-precision arithmetic.
        pub f64: ArithmeticTiming,
        /// `sqrt rsqrt rcp sin cos ex2 lg2`.
        pub transcendental: UnitTiming,
        /// `shfl`.
        pub shuffle: UnitTiming,
        /// Everything else.
        pub simple: UnitTiming,
    }

    /// The arithmetic of one type of number.
    pub struct ArithmeticTiming {
        /// `add`, `sub`.
        pub add: UnitTiming,
        /// `min`, `max`.
        pub min_max: UnitTiming,
        /// `mul`.
        pub mul: UnitTiming,
        /// `mad`, `fma`.
        pub mad: UnitTiming,
        /// `div`, `rem`.
        pub div: UnitTiming,
    }

    /// What an instruction costs a unit.
    pub struct UnitTiming {
        /// Cycles until the result.
        pub latency: u32,
        /// Cycles until the unit can start another instruction.
        pub interval: u32,
    }

    /// What happens at a divergent branch.
    pub struct DivergenceConfig {
        /// The mechanism in use.
        pub mechanism: Mechanism,
        /// Where threads have their home lanes, for the mechanisms that regroup them.
        pub lane_permutation: LanePermutation,
        /// The settings of partial warp regrouping.
        pub pwr: PwrConfig,
        /// The settings of dynamic warp formation.
        pub dwf: DwfConfig,
        /// The settings of independent thread scheduling.
        pub its: ItsConfig,
    }

    /// The tags and miss registers of a cache.
    pub struct CacheConfig {
        /// Sets, a power of two.
        pub sets: u32,
        /// Lines of a set.
        pub ways: u32,
        /// 32, 64 or 128.
        pub line_bytes: u32,
        /// Which line of a set makes room.
        pub replacement: Replacement,
        /// Misses that can be on their way.
        pub mshrs: u32,
        /// Requests that can wait for one miss.
        pub mshr_merges: u32,
    }

    /// The texture unit of an SM.
    pub struct TextureConfig {
        /// Its cache.
        pub cache: CacheConfig,
        /// Cycles from a hit, or from the fill after a miss, to the filtered result.
        pub latency: u32,
    }

    /// The shared memory of an SM.
    pub struct SharedMemoryConfig {
        /// Its size.
        pub bytes: u32,
        /// Banks of 4 bytes.
        pub banks: u32,
        /// Cycles of a load, after its bank conflicts.
        pub latency: u32,
        /// Whether accesses of 8 and 16 bytes are served a half and a quarter of a warp at a time.
        pub split_wide_accesses: bool,
        /// Whether each lane of an atomic reads and writes its bank alone, or all time as one load.
        pub serial_atomics: bool,
    }

    /// The data cache of an SM.
    pub struct L1dConfig {
        /// Tags and miss registers.
        pub cache: CacheConfig,
        /// Address bits that are xor-ed into the set, lowest first.
        pub set_hash_bits: Vec<u32>,
        /// Cycles, and entries, of the in-order queue before the tags.
        pub latency: u32,
        /// Requests between the tags and the crossbar.
        pub miss_queue: u32,
        /// Whether volatile accesses go past it, as `.cg` ones do.
        pub volatile_bypasses: bool,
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
        /// Slices in front of each DRAM channel.
        pub slices_per_channel: u32,
        /// Tags and miss registers of a slice.
        pub cache: CacheConfig,
        /// Cycles from the crossbar to the tags.
        pub latency: u32,
        /// Sectors in each of a slice's queues.
        pub queue: u32,
    }

    /// The memory channels.
    pub struct DramConfig {
        /// Their number.
        pub channels: u32,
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
    }
}

/// That of `gtx480`, for a serialised config that has none.
impl Default for TextureConfig {
    fn default() -> Self {
        let replacement = Replacement::Lru;
        let cache = CacheConfig {
            sets: 4,
            ways: 24,
            line_bytes: 128,
            replacement,
            mshrs: 128,
            mshr_merges: 8,
        };
        Self { cache, latency: 35 }
    }
}
