//! The cycles of the built-in workloads, so that no change moves them unseen.
//!
//! After a change to the model that is meant to move them, run this with `UPDATE_PINS=1`, and
//! measure the figures in the docs again.

use warpsim_sim::Gpu;
use warpsim_tests::config;
use warpsim_workloads::{BUILTINS, Loaded};

const PINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/reference/builtin-cycles.csv");

#[test]
fn the_built_in_workloads_take_their_pinned_cycles() {
    let mut measured = String::from("workload,cycles,warp_instructions\n");
    for builtin in BUILTINS {
        let mut gpu = Gpu::new(config("gtx480", &[])).unwrap();
        let loaded = Loaded::load(builtin.name).unwrap();
        let total = loaded.prepare(&mut gpu).unwrap().run().unwrap().total;
        measured += &format!("{},{},{}\n", builtin.name, total.cycles, total.warp_instructions);
    }
    if std::env::var_os("UPDATE_PINS").is_some() {
        std::fs::write(PINS, &measured).unwrap();
    }
    let pinned = std::fs::read_to_string(PINS).unwrap();
    assert_eq!(Vec::from_iter(measured.lines()), Vec::from_iter(pinned.lines()));
}
