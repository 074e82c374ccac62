//! The divergence mechanisms: the same results as the baseline, at costs that can be derived.

mod builtins;
mod calls;
mod following;
mod generated;
mod issues;
mod progress;
mod replay;
mod synchronising;
mod watchdog;

use warpsim_sim::{Config, Options, VectorPath};
use warpsim_tests::{config, functional};

/// The preset of each mechanism but the baseline.
const MECHANISMS: [&str; 6] =
    ["gtx480-pwr", "gtx480-dwf", "gtx480-tbc", "gtx480-dual-path", "gtx480-its", "gtx480-ideal"];

/// Each mechanism and a run without timing, with a name for messages.
fn every_way() -> Vec<(&'static str, Config, Options)> {
    let presets = ["gtx480"].into_iter().chain(MECHANISMS);
    let timed = presets.map(|it| (it, config(it, &[]), Options::default()));
    timed.chain([("untimed", config("gtx480", &[]), functional(VectorPath::best()))]).collect()
}

/// A preset whose mechanism does not depend on the defaults, with `overrides` on top. Lanes are
/// not permuted, PWR takes every path of up to half a warp, and it and DWF wait long for company.
fn pinned(preset: &str, overrides: &[&str]) -> Config {
    let pins = [
        "divergence.lane_permutation=Identity",
        "divergence.pwr.threshold=16",
        "divergence.pwr.min_path_length=0",
        "divergence.pwr.table_entries=8",
        "divergence.pwr.full_at=32",
        "divergence.pwr.timeout=100000",
        "divergence.pwr.min_busy_warps=0",
        "divergence.pwr.extra_slots=0",
        "divergence.dwf.lookup_entries=16",
        "divergence.dwf.min_busy_warps=0",
        "divergence.its.yield_after=4",
    ];
    let mut config = config(preset, &pins);
    config.set_all(overrides).expect("valid overrides");
    config
}

/// The mechanisms that mix the threads of several warps.
const REGROUPING: [&str; 3] = ["gtx480-pwr", "gtx480-dwf", "gtx480-tbc"];

/// Four instructions, after which `%p0` is false in lanes `8 w` to `8 w + 7` of warp `w`. These 32
/// *thin* threads of a block of four warps fit in one. `%r1` is the warp, and `%r2` the lane.
const QUARTERS: &str = "shr.u32 %r1, %r0, 5;
    and.b32 %r2, %r0, 31;
    shr.u32 %r3, %r2, 3;
    setp.ne.u32 %p0, %r1, %r3;";

fn is_thin(thread: usize) -> bool {
    thread / 32 == thread % 32 / 8
}

/// So many instructions that each add 1 to `register`.
fn additions(register: &str, count: u64) -> String {
    format!("add.u32 {register}, {register}, 1;\n").repeat(count as usize)
}
