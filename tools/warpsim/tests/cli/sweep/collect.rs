//! `--collect` and `--status` keep to the sweep that the folder recorded.

use std::fs;

use super::{SWEEP, column, sandbox, simulates};
use crate::Sandbox;

#[track_caller]
fn stays_whole(sandbox: &Sandbox, expected: &str) {
    let status = sandbox.succeeds(&format!("{SWEEP} --status"));
    assert!(status.contains("2 points: 2 ok"), "{status}");
    assert!(sandbox.succeeds(&format!("{SWEEP} --collect")).contains("Pareto front"));
    assert_eq!(sandbox.text("out/results.csv"), expected);
}

#[test]
fn the_options_of_the_first_run_are_recorded_and_need_not_be_repeated() {
    let sandbox = sandbox(r#""sm.count": [2, 4]"#);
    simulates(&sandbox, &format!("{SWEEP} --config gtx480-pwr --set sm.blocks=3 --seed 5"), 2);
    let (table, manifest) = (sandbox.text("out/results.csv"), "out/sweep-manifest.json");
    stays_whole(&sandbox, &table);
    let recorded: serde_json::Value = serde_json::from_slice(&sandbox.read(manifest)).unwrap();
    assert_eq!(recorded["base"]["set"][0], "sm.blocks=3");
    sandbox.write("base.ron", recorded["base"]["configs"][0]["ron"].as_str().unwrap());
    assert_eq!(
        sandbox.succeeds("config --config base.ron"),
        sandbox.succeeds("config --config gtx480-pwr --set sm.blocks=3")
    );
    let page = sandbox.succeeds("report out --out -");
    assert!(page.contains("on gtx480-pwr --set sm.blocks=3 --seed 5"));

    // Any one of the table and the points will do, and the inputs are not needed.
    for file in ["workload.ron", "out/results.csv"] {
        fs::remove_file(sandbox.path(file)).unwrap();
        stays_whole(&sandbox, &table);
    }
    fs::remove_dir_all(sandbox.path("out/points")).unwrap();
    stays_whole(&sandbox, &table);
}

#[test]
fn a_table_without_its_manifest_is_not_cut() {
    let sandbox = sandbox(r#""sm.count": [2, 4]"#);
    simulates(&sandbox, &format!("{SWEEP} --set sm.blocks=3"), 2);
    sandbox.edit("out/sweep-manifest.json", r#""values":[1]"#, r#""values":[7]"#);
    sandbox.fails(&format!("{SWEEP} --collect"), 2, &["left as it is"]);
    assert_eq!(column(&sandbox, "sm.count"), ["2", "4"]);
}

#[test]
fn options_choose_among_the_finished_sweeps_of_a_folder() {
    let sandbox = sandbox(r#""sm.count": [2, 4]"#);
    simulates(&sandbox, &format!("{SWEEP} --set clock_mhz=100"), 2);
    let first = sandbox.text("out/results.csv");
    simulates(&sandbox, &format!("{SWEEP} --set clock_mhz=200"), 2);
    assert_eq!(sandbox.text("out/earlier/1/results.csv"), first);
    simulates(&sandbox, &format!("{SWEEP} --set clock_mhz=100 --collect"), 0);
    assert_eq!(sandbox.text("out/results.csv"), first);
}

/// Version 0.1.0 wrote `released/`, with `--set sm.blocks=3`.
#[test]
fn a_folder_of_the_first_release_opens_whole_and_outlasts_a_new_sweep() {
    let sandbox = sandbox(r#""sm.count": [2, 4]"#);
    let stored = Sandbox::stored("sweep/released");
    fs::rename(stored.path(""), sandbox.path("out")).unwrap();
    let table = sandbox.text("out/results.csv");
    stays_whole(&sandbox, &table);
    fs::remove_file(sandbox.path("out/results.csv")).unwrap();
    stays_whole(&sandbox, &table);

    sandbox.command(SWEEP).assert().success();
    assert_eq!(sandbox.text("out/earlier/1/results.csv"), table);
    assert!(sandbox.succeeds("report out/earlier/1 --out -").contains("2 points"));
}
