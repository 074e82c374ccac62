//! The traits that a researcher implements, and what each is shown.
//!
//! A policy is a type that implements [`Policy`], which names it and builds it from its settings, and the
//! trait of its kind. One call registers it, and a config can then choose it by name.
//!
//! | Kind | Trait | Register with | Choose with |
//! | --- | --- | --- | --- |
//! | warp scheduler | [`WarpScheduler`] | [`register_warp_scheduler`] | `sm.scheduler` |
//! | block scheduler | [`BlockScheduler`] | [`register_block_scheduler`] | `block_scheduler` |
//! | divergence mechanism | [`Divergence`](divergence::Divergence) | [`register_mechanism`] | `divergence.mechanism` |
//! | approximating unit | [`ApproxUnit`] | [`register_approx_unit`] | `approx.units` |
//! | cache replacement | [`ReplacementPolicy`] | [`register_replacement`] | a cache's `replacement` |
//! | L1D bypass | [`Bypass`] | [`register_bypass`] | `l1d.bypass` |
//! | L1D prefetcher | [`Prefetcher`] | [`register_prefetcher`] | `l1d.prefetcher` |
//! | DRAM scheduler | [`DramScheduler`] | [`register_dram_scheduler`] | `dram.scheduler` |
//!
//! An [`Observer`] changes nothing, and hears of every issue, cache access and DRAM command.

pub(crate) mod ages;
pub(crate) mod approx;
mod block_scheduler;
mod cache;
pub mod divergence;
mod dram_scheduler;
pub(crate) mod names;
pub(crate) mod observer;
pub(crate) mod registry;
mod settings;
mod slots;
pub(crate) mod table;
mod warp_scheduler;

pub use crate::base::cause::Cause;
pub use crate::base::cycle::Cycle;
pub use crate::base::program::{Pc, Program};
pub use crate::base::stats::Counter;
pub use approx::unit::{ApproxUnit, DivergentBranch, ScatteredLoad, Sites};
pub(crate) use block_scheduler::Room;
pub use block_scheduler::{BlockScheduler, Dispatch, WaitingLaunch};
pub use cache::{Bypass, GlobalLoad, LineUse, Prefetcher, ReplacementPolicy};
pub use dram_scheduler::{BankQueue, DramScheduler, WaitingRequest};
pub use names::{
    register_approx_unit, register_block_scheduler, register_bypass, register_dram_scheduler,
    register_mechanism, register_prefetcher, register_replacement, register_warp_scheduler,
};
pub use observer::{
    BlockEvent, CacheAccess, Command, Completion, DramCommand, Event, Issue, LaunchInfo, Level,
    Observer, Outcome, RequestType,
};
pub use registry::{Count, Policy, Setup, registered_counters};
pub use settings::Settings;
#[doc(inline)]
pub use settings::declare_settings as settings;
pub use slots::WarpSlots;
pub use warp_scheduler::{ActiveLanes, Candidates, WarpScheduler};
pub use warpsim_isa::safety::Technique;

/// What [`settings!`] expands to needs these.
#[doc(hidden)]
pub mod macros {
    pub use crate::base::settings::{Checked, within};
    pub use serde;
}
