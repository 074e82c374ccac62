//! The approximating units, on kernels whose outputs are worked out by hand and on generated ones.

mod branch_herding;
mod controller;
mod data_herding;
mod generated;
mod sites;
mod termination;

use warpsim_sim::{Config, Error, Gpu, Options};
use warpsim_tests::{Case, Simulated, config};

const MECHANISMS: [&str; 6] =
    ["gtx480", "gtx480-pwr", "gtx480-dwf", "gtx480-tbc", "gtx480-dual-path", "gtx480-its"];

/// A preset with settings under `approx`, such as `data_herding.blocks=2 loop_cap=9`.
fn machine(preset: &str, settings: &str) -> Config {
    let settings: Vec<_> = settings.split_whitespace().map(|it| format!("approx.{it}")).collect();
    config(preset, &settings.iter().map(String::as_str).collect::<Vec<_>>())
}

fn timed(case: &Case, config: &Config) -> Simulated {
    case.simulate(config, Options::default())
}

fn attempt(case: &Case, config: &Config, mut options: Options) -> Result<Simulated, Error> {
    options.max_cycles = Some(300_000);
    case.run_on(&mut Gpu::with_options(config.clone(), options).unwrap())
}

/// The words of the first `threads` threads are `expected` of their number.
#[track_caller]
fn assert_words(got: &Simulated, threads: u32, expected: impl Fn(u32) -> u32) {
    assert_eq!(got.words()[..threads as usize], (0..threads).map(expected).collect::<Vec<_>>());
}

#[test]
fn impossible_settings_are_refused_by_name() {
    for setting in [
        "branch_herding.threshold=0.4",
        "data_herding.blocks=0",
        "termination.probability=1.5",
        "termination.probability=NaN",
        "termination.instructions=2000000",
        "termination.max_lanes=32",
        "termination.target=SimdEfficiency(90.0)",
        "termination.target=Budget(-1.0)",
        "termination.epoch=0",
        "loop_cap=0",
    ] {
        let setting = format!("approx.{setting}");
        let error = machine("gtx480", "").set(&setting).unwrap_err().to_string();
        let (path, _) = setting.split_once('=').unwrap();
        assert!(error.contains(&format!("`{path}` is")), "{error}");
    }
}
