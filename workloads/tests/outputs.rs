//! The loss of a captured launch is that of what its kernel computes, however that is stored.

use warpsim_sim::{Arg, Config, Gpu, Launch, Options};
use warpsim_workloads::{Loaded, Quality};

/// Captures a kernel of `outputs.cu`, whose one buffer starts with 2,048 large floats.
fn capture(kernel: &str) -> Loaded {
    let mut gpu = Gpu::new(Config::preset("gtx480").unwrap()).unwrap();
    let module = gpu.load(warpsim_isa::parse(include_str!("outputs.ptx")).unwrap()).unwrap();
    let buffer = gpu.memory_mut().allocate("data", 2 * 4 * 2048).unwrap();
    let input = Vec::from_iter((1..=2048).flat_map(|at| (1234.5 * at as f32).to_le_bytes()));
    gpu.memory_mut().bytes_mut(buffer)[..input.len()].copy_from_slice(&input);
    let address = Arg::Bytes(buffer.address().to_le_bytes().to_vec());
    let launch = Launch::new(kernel, [8, 1, 1], [256, 1, 1]).args([address]);
    Loaded::capture(&gpu, &module, &launch).unwrap()
}

fn herded(workload: &Loaded) -> Quality {
    let mut config = Config::preset("gtx480-branch-herding").unwrap();
    config.set_all(&["approx.allow_unsafe=true"]).unwrap();
    let mut options = Options::default();
    options.functional = true;
    let exact = workload.exact_outputs(&config, &options).unwrap();
    workload.measure(&config, &options).unwrap().outputs.quality(&exact)
}

#[test]
fn the_way_of_storing_a_result_does_not_change_its_loss() {
    let truth = herded(&capture("single")).loss;
    assert!(truth > 0.05, "{truth}");
    for kernel in ["halves", "record", "pixel", "channels", "after_input"] {
        let workload = capture(kernel);
        let (loss, workload) = (herded(&workload).loss, workload.workload());
        assert!((loss / truth - 1.0).abs() < 1e-9, "{kernel}: {loss}, not {truth}\n{workload:?}");
        assert_eq!(workload.notes, [""; 0], "{kernel}");
    }
}

#[test]
fn words_that_are_only_copied_get_an_upper_bound_and_a_note() {
    let workload = capture("copied");
    assert!(workload.workload().notes[0].contains("upper bound"));
    // The table is proportional to one more than its index.
    assert!(herded(&workload).loss > 0.9 * herded(&capture("single")).loss);
}
