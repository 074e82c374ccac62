//! The built-in policies. Each is one file, and one line here.

pub mod approx;
mod block_schedulers;
mod caches;
pub mod divergence;
mod dram_schedulers;
pub mod warp_schedulers;

use crate::policy::*;
use std::sync::Once;

/// Makes sure that they are registered.
pub fn register_builtins() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        register_warp_scheduler::<warp_schedulers::gto::Gto>();
        register_warp_scheduler::<warp_schedulers::lrr::Lrr>();
        register_warp_scheduler::<warp_schedulers::two_level::TwoLevel>();

        register_block_scheduler::<block_schedulers::round_robin::RoundRobin>();
        register_block_scheduler::<block_schedulers::consecutive::Consecutive>();

        register_mechanism::<divergence::pdom::Pdom>();
        register_mechanism::<divergence::pwr::Pwr>();
        register_mechanism::<divergence::dwf::Dwf>();
        register_mechanism::<divergence::tbc::Tbc>();
        register_mechanism::<divergence::dual_path::DualPath>();
        register_mechanism::<divergence::its::Its>();
        register_mechanism::<divergence::ideal::Ideal>();

        register_approx_unit::<approx::branch_herding::BranchHerding>();
        register_approx_unit::<approx::data_herding::DataHerding>();
        register_approx_unit::<approx::termination::Termination>();

        register_replacement::<caches::lru::Lru>();
        register_replacement::<caches::fifo::Fifo>();
        register_replacement::<caches::srrip::Srrip>();
        register_bypass::<caches::scattered::Scattered>();
        register_prefetcher::<caches::next_line::NextLine>();

        register_dram_scheduler::<dram_schedulers::fr_fcfs::FrFcfs>();
        register_dram_scheduler::<dram_schedulers::fcfs::Fcfs>();
    });
}
