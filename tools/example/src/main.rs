//! The whole `warpsim` command, with four more policies.

mod buddies;
mod ccws;
mod pc_bypass;
mod stride;

use warpsim_sim::policy;

fn main() -> std::process::ExitCode {
    policy::register_warp_scheduler::<ccws::Ccws>();
    policy::register_bypass::<pc_bypass::ByPc>();
    policy::register_prefetcher::<stride::Stride>();
    policy::register_mechanism::<buddies::Buddies>();
    warpsim::main()
}
