//! `warpsim sweep`.

mod bad_input;
mod collect;
mod fuzz;
mod resume;
#[cfg(unix)]
mod slurm;
mod traces;

use std::collections::HashMap;

use crate::Sandbox;

const SWEEP: &str = "sweep sweep.ron --out out";

/// A sandbox with a small workload, and `sweep.ron` with these axes over it.
fn sandbox(axes: &str) -> Sandbox {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.write("sweep.ron", format!("Sweep(\nworkloads: [\".\"],\naxes: {{{axes}}},\n)"));
    sandbox
}

/// The cells of each row of `out/results.csv`, by column.
fn rows(sandbox: &Sandbox) -> Vec<HashMap<String, String>> {
    let csv = csv::Reader::from_path(sandbox.path("out/results.csv")).unwrap();
    csv.into_deserialize().map(Result::unwrap).collect()
}

fn column(sandbox: &Sandbox, name: &str) -> Vec<String> {
    rows(sandbox).iter().map(|row| row[name].clone()).collect()
}

/// Runs a sweep that succeeds, and simulates so many points.
#[track_caller]
fn simulates(sandbox: &Sandbox, arguments: &str, points: usize) {
    let printed = sandbox.succeeds(arguments);
    assert!(printed.contains(&format!(", {points} simulated, ")), "{printed}");
}

#[test]
fn each_row_has_what_run_gives() {
    let sandbox = sandbox(
        r#""config": ["gtx480-pwr", "gtx480-termination"], "sm.count": [2, 5], "seed": [3, 4],
           "dram": [(channels: 4, clock_mhz: 500)]"#,
    );
    simulates(&sandbox, &format!("{SWEEP} --set clock_mhz=500"), 8);
    let header = "workload,config,sm.count,seed,dram,status,cycles,";
    assert!(sandbox.text("out/results.csv").starts_with(header));
    assert_eq!(column(&sandbox, "sm.count"), ["2", "2", "5", "5", "2", "2", "5", "5"]);
    for row in rows(&sandbox) {
        let result = sandbox.result(&format!(
            ". --config {} --set clock_mhz=500 --set sm.count={} --set dram={} --seed {}",
            row["config"],
            row["sm.count"],
            row["dram"].replace(' ', ""),
            row["seed"],
        ));
        // Both are read by the same parser, which may round the last digit.
        let cell = |name: &str| serde_json::from_str(&row[name]).unwrap_or(serde_json::Value::Null);
        for (name, value) in result["total"].as_object().unwrap() {
            assert!(value.is_array() || cell(name) == *value, "{name}");
        }
        assert_eq!(cell("loss"), result["quality"]["loss"]);
        let seconds: f64 = row["simulated_seconds"].parse().unwrap();
        assert_eq!(seconds, row["cycles"].parse::<f64>().unwrap() / 500e6);
    }
}

#[test]
fn the_best_points_and_the_front_are_printed() {
    let sandbox = sandbox(r#""sm.count": [1, 8], "approx.branch_herding.enabled": [false, true]"#);
    let printed = sandbox.succeeds(SWEEP);
    let lines: Vec<_> =
        printed.lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" ")).collect();
    let starts =
        ["fastest 8 true", "fastest lossless 8 false", "least energy", "Pareto front 8 true"];
    assert!(starts.iter().zip(&lines[1..]).all(|(start, it)| it.starts_with(start)), "{printed}");
    assert!(lines[5..].iter().any(|line| line.starts_with("8 false")), "{printed}");
}

#[test]
fn a_sample_follows_the_seed_and_not_the_number_of_jobs() {
    let sandbox = sandbox(r#""sm.count": [1, 2, 3, 4, 5, 6, 7, 8], "sm.blocks": [1, 2, 3, 4, 5]"#);
    sandbox.edit("sweep.ron", "axes:", "sample: 3, axes:");
    assert_eq!(sandbox.succeeds("check sweep.ron"), "sweep.ron: valid sweep of 3 points\n");
    simulates(&sandbox, &format!("{SWEEP} --jobs 1"), 3);
    simulates(&sandbox, "sweep sweep.ron --out other --jobs 3", 3);
    assert_eq!(sandbox.text("out/results.csv"), sandbox.text("other/results.csv"));
    let counts = column(&sandbox, "sm.count");
    simulates(&sandbox, &format!("{SWEEP} --sample 5"), 2);
    simulates(&sandbox, &format!("{SWEEP} --seed 1"), 3);
    assert_ne!(column(&sandbox, "sm.count"), counts);
}

#[test]
fn paths_are_relative_to_the_file_and_names_stay_text() {
    let sandbox = sandbox("");
    std::fs::create_dir(sandbox.path("sub")).unwrap();
    let name = "=é 1,'2'.ron";
    sandbox.write(
        &format!("sub/{name}"),
        sandbox.text("workload.ron").replace("kernel.", "../kernel."),
    );
    sandbox.write("sub/007", "(sm: (count: 3))");
    let sweep = format!("(workloads: [{name:?}],\r\naxes: {{\"config\": [\"007\"]}})");
    sandbox.write("sub/sweep.ron", format!("\u{feff}{sweep}"));
    simulates(&sandbox, "sweep sub/sweep.ron --out out", 1);
    assert_eq!(column(&sandbox, "workload"), [format!("'{name}")]);
    assert_eq!(column(&sandbox, "config"), ["'007"]);
}

#[test]
fn the_examples_of_the_manual_are_valid() {
    let sandbox = Sandbox::new();
    for example in crate::docs::blocks(&crate::docs::page("guide/sweeps.md"), "ron") {
        sandbox.write("sweep.ron", example);
        assert!(sandbox.succeeds("check sweep.ron").contains("valid sweep"));
    }
}
