//! Damaged input ends in a result or a clear error, and every valid machine works.
//!
//! `WARPSIM_TEST_SCALE=100 cargo test --test hardening` tries a hundred times as much.

mod files;
mod machines;
mod ptx;
mod random_config;
mod released_api;
mod traces;

use std::path::{Path, PathBuf};

use warpsim_sim::{Config, Gpu, Options};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn text_of(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

/// Small machines with each mechanism, which are quick to build.
fn small_machines() -> Vec<Config> {
    let small = ["sm.count=2", "dram.channels=1", "l2.latency=20", "dram.latency=10"];
    let presets = ["", "-card", "-pwr", "-dwf", "-tbc", "-dual-path", "-its"];
    presets.map(|it| warpsim_tests::config(&format!("gtx480{it}"), &small)).to_vec()
}

/// A GPU that gives up soon, since damage makes endless loops.
fn impatient_gpu(config: &Config, functional: bool) -> Gpu {
    let mut options = Options::default();
    options.max_cycles = Some(if functional { 1000 } else { 10_000 });
    options.functional = functional;
    Gpu::with_options(config.clone(), options).unwrap()
}
