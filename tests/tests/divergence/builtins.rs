//! Compiled kernels: built-in workloads, with each grid cut down to a few blocks.

use crate::MECHANISMS;
use crate::generated::{baseline_and_idle_pwr, costs};
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Gpu};
use warpsim_tests::config;
use warpsim_workloads::{BUILTINS, Loaded, Step};

const ONE_SM: &[&str] = &["sm.count=1"];

fn cut_down(name: &str) -> Loaded {
    let mut workload = Loaded::load(name).unwrap().workload().clone();
    for step in &mut workload.steps {
        if let Step::Launch { grid, .. } = step {
            *grid = [grid[0].min(10), 1, 1];
        }
    }
    let folder = tempfile::tempdir().unwrap();
    for (file, bytes) in BUILTINS.iter().find(|builtin| builtin.name == name).unwrap().files() {
        std::fs::write(folder.path().join(file), bytes).unwrap();
    }
    std::fs::write(folder.path().join("workload.ron"), workload.to_ron()).unwrap();
    Loaded::load(folder.path()).unwrap()
}

fn run(workload: &Loaded, config: Config) -> (Vec<Vec<u8>>, Counters) {
    let mut gpu = Gpu::new(config).unwrap();
    let outcome = workload.prepare(&mut gpu).unwrap().run().unwrap();
    let outputs = outcome.outputs.iter().map(|output| gpu.memory().bytes(output.buffer).to_vec());
    (outputs.collect(), outcome.total)
}

#[test]
fn mechanisms_keep_their_outputs_and_pwr_with_threshold_0_their_cycles() {
    for name in ["newton", "triangles", "bitonic"] {
        let workload = cut_down(name);
        let [(outputs, baseline), (_, idle_pwr)] =
            baseline_and_idle_pwr(ONE_SM).map(|config| run(&workload, config));
        assert!(baseline.divergent_branches > 0, "{name}");
        assert_eq!(costs(&idle_pwr), costs(&baseline), "{name}");
        for preset in MECHANISMS {
            let (got, counters) = run(&workload, config(preset, ONE_SM));
            assert!(got == outputs, "{name} on {preset}");
            assert_eq!(counters.thread_instructions, baseline.thread_instructions, "{name}");
        }
    }
}
