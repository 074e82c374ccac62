//! What version 0.1.0 wrote, under `released/`, still opens whole. Cycles and counters may change as
//! the model does, so they are not compared. Traces and sweep folders have their stored files beside
//! their own tests. None of these is ever written anew.

use serde_json::Value;

use crate::Sandbox;

fn stored(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&sandbox.read(name)).unwrap()
}

/// Every key of `old` is in `new`. Names, and all fields of a config, have the same value too. What
/// depends on the host is left out.
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            for (key, old) in fields.iter().filter(|(key, _)| *key != "host") {
                let path = format!("{path}/{key}");
                assert_holds(new.get(key).unwrap_or_else(|| panic!("{path} is gone")), old, &path);
            }
        }
        // These have an item for each interval of time, so their length follows the cycles.
        Value::Array(_) if path.contains("/series/") => assert!(new.is_array(), "{path}"),
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (index, old) in items.iter().enumerate() {
                assert_holds(&new[index], old, &format!("{path}/{index}"));
            }
        }
        // A comparison is run on today's presets, whose energies are part of the model.
        Value::Number(_) if path.starts_with("/configs/") && path.contains("/energy/") => {
            assert!(new.is_number(), "{path}")
        }
        Value::Number(_) if !path.contains("/config/") => assert!(new.is_number(), "{path}"),
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn a_workload_and_a_config_give_the_stored_keys_and_outputs() {
    let sandbox = Sandbox::stored("released");
    let result = sandbox.result("workload --config config.ron --dump again");
    assert_holds(&result, &stored(&sandbox, "run.json"), "");
    assert!(sandbox.read("again/escape.npy") == sandbox.read("dump/escape.npy"));
}

#[test]
fn a_comparison_keeps_its_keys() {
    let sandbox = Sandbox::stored("released");
    sandbox.succeeds("compare workload --configs gtx480,gtx480-pwr --set sm.count=1 --json again");
    assert_holds(&stored(&sandbox, "again"), &stored(&sandbox, "comparison.json"), "");
}

#[test]
fn the_folders_of_tune_and_herd_run_with_their_stored_settings() {
    let sandbox = Sandbox::stored("released");
    for folder in ["tuned", "herded"] {
        let result = sandbox.result(&format!("{folder} --config {folder}/config.ron"));
        assert_holds(&result, &stored(&sandbox, &format!("{folder}.json")), folder);
    }
}

#[test]
fn stored_results_are_drawn() {
    let sandbox = Sandbox::stored("released");
    for (result, shown) in [("run.json", "mandelbrot"), ("comparison.json", "gtx480-pwr")] {
        assert!(sandbox.succeeds(&format!("report {result} --out -")).contains(shown));
    }
}

#[test]
fn a_sweep_file_of_format_1_runs_all_its_points() {
    let sandbox = Sandbox::stored("released");
    sandbox.succeeds("sweep sweep.ron --out out");
    let table = sandbox.text("out/results.csv");
    assert!(table.contains("workload,Gto,0,ok,"), "{table}");
    assert_eq!(table.lines().count(), 3);
}
