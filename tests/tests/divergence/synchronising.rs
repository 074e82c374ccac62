//! Collectives, barriers, locks and waits in divergent code give what the thread-by-thread interpreter
//! does, however they are run.

use crate::every_way;
use crate::generated::settings;
use std::process::Command;
use warpsim_tests::generator::{synchronising, synchronising_cuda};
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{Case, assert_counters_add_up, seeds};

fn check(case: &Case, seed: u64) {
    let expected = interpret(case);
    let polls = case.ptx.contains("atom") || case.module().has_independent_threads();
    for (name, mut config, options) in every_way() {
        config.set_all(&settings(seed)).unwrap();
        let (what, is_timed) = (format!("seed {seed}, {name}"), !options.functional);
        // Shown if the simulator panics.
        println!("{what}");
        let got = case.simulate(&config, options);
        case.assert_same_buffers(&what, &got.buffers, &expected.buffers);
        if !polls {
            assert_eq!(
                got.stats.counters.thread_instructions, expected.thread_instructions,
                "{what}"
            );
        }
        if is_timed {
            assert_counters_add_up(&got.stats.counters, &config, &what);
        }
    }
}

#[test]
fn programs_for_sm_52_match_the_interpreter() {
    seeds(8_000_000, 60).for_each(|seed| check(&synchronising(seed, 52), seed));
}

#[test]
fn programs_for_sm_70_match_the_interpreter() {
    seeds(9_000_000, 60).for_each(|seed| check(&synchronising(seed, 70), seed));
}

#[test]
#[ignore = "needs nvcc 12"]
fn what_nvcc_makes_of_generated_source_matches_the_interpreter() {
    let folder = tempfile::tempdir().unwrap();
    for seed in seeds(10_000_000, 40) {
        let target = [52, 70][seed as usize % 2];
        let case = synchronising_cuda(seed, target);
        std::fs::write(folder.path().join("case.cu"), &case.ptx).unwrap();
        let flags = ["-ptx", "-w", &format!("-arch=sm_{target}"), "case.cu"];
        let status = Command::new("nvcc").args(flags).current_dir(&folder).status().unwrap();
        assert!(status.success(), "{}", case.ptx);
        let ptx = std::fs::read_to_string(folder.path().join("case.ptx")).unwrap();
        check(&Case { ptx, ..case }, seed);
    }
}
