//! The modern presets: machine-like code computes what the PTX does, and the parts take the time that they should.

mod exact;
mod lowering;
mod ptxas;
mod timing;

use warpsim_sim::Config;
use warpsim_tests::config;

/// A preset with few SMs and channels, and launches that start at once. `settings` are split at spaces.
fn small(preset: &str, settings: &str) -> Config {
    let few = "sm.count=2 dram.channels=2 launch.latency=0 sm.registers=262144";
    config(preset, &Vec::from_iter(few.split_whitespace().chain(settings.split_whitespace())))
}
