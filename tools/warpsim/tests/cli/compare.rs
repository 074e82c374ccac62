//! What `compare` reports.

use serde_json::Value;

use crate::Sandbox;

/// A sandbox with two sizes of a small Mandelbrot set: `.` and `half.ron`.
fn two_workloads() -> Sandbox {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.write("half.ron", sandbox.text("workload.ron").replace("(6, 8, 1)", "(6, 4, 1)"));
    sandbox.write("one-sm.ron", "(sm: (count: 1), clock_mhz: 350)");
    sandbox
}

#[test]
fn each_figure_follows_from_separate_runs() {
    let sandbox = two_workloads();
    let table = sandbox.succeeds("compare . half.ron --configs gtx480,one-sm.ron --json out.json");
    let result: Value = serde_json::from_slice(&sandbox.read("out.json")).unwrap();
    let mut product = 1.0;
    for (index, workload) in [".", "half.ron"].into_iter().enumerate() {
        let first = sandbox.result(workload);
        let second = sandbox.result(&format!("{workload} --config one-sm.ron"));
        let figure = |run: &Value, key| run["total"][key].as_f64().unwrap();
        let time = |run| figure(run, "cycles") / run["config"]["clock_mhz"].as_f64().unwrap();
        let speedup = time(&first) / time(&second);
        let energy = figure(&second, "energy_joules") / figure(&first, "energy_joules");
        let run = &result["runs"][2 * index + 1];
        assert_eq!((&run["workload"], &run["total"]), (&workload.into(), &second["total"]));
        assert!((run["speedup"].as_f64().unwrap() - speedup).abs() < 1e-12);
        assert!((run["energy_ratio"].as_f64().unwrap() - energy).abs() < 1e-12);
        assert!(table.contains(&format!("{speedup:.3}x")) && run.get("quality").is_none());
        product *= speedup;
    }
    assert!((result["means"][1]["speedup"].as_f64().unwrap() - product.sqrt()).abs() < 1e-12);
    assert!(table.contains(&format!("{:.3}x", product.sqrt())) && !table.contains("Quality"));
}

#[test]
fn the_csv_keeps_names_as_text_and_is_the_same_on_any_number_of_threads() {
    let sandbox = two_workloads();
    sandbox.write("=a,\"é\".ron", sandbox.read("half.ron"));
    sandbox.write("none.ron", r#"(ptx: "kernel.ptx", buffers: [], steps: [])"#);
    let command = "compare =a,\"é\".ron none.ron --configs gtx480,gtx480-pwr --csv -";
    let text = sandbox.succeeds(command);
    assert_eq!(sandbox.succeeds(&format!("{command} --threads 1")), text);
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let cycles = reader.headers().unwrap().iter().position(|it| it == "cycles").unwrap();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 6);
    assert_eq!([&rows[1][0], &rows[1][1]], ["'=a,\"é\".ron", "gtx480-pwr"]);
    assert_eq!(rows[0][cycles], sandbox.result("half.ron")["total"]["cycles"].to_string());
    assert_eq!([&rows[3][2], &rows[4][0], &rows[4][2]], ["1.0", "geometric mean", "1.0"]);
}

#[test]
fn all_is_checked_before_any_run_and_a_failure_names_its_run() {
    let sandbox = two_workloads();
    sandbox.write("narrow.ron", "(sm: (registers: 1024))");
    for (arguments, status, expected) in [
        (". --configs gtx480,gtx480-pwt", 2, "did you mean `gtx480-pwr`?"),
        (". --configs gtx480,", 2, "--configs"),
        (". mandelbrod --configs gtx480", 2, "did you mean `mandelbrot`?"),
        (". --configs gtx480,narrow.ron", 2, ". on narrow.ron"),
        (". --configs gtx480 --set sm.count=0", 2, "`sm.count` is 0"),
        (". --configs gtx480 --json - --csv -", 2, "the same place"),
        (". --configs gtx480 --csv none/out.csv", 1, "cannot write"),
        ("half.ron --configs gtx480-tbc --csv out.csv", 3, "half.ron on gtx480-tbc"),
    ] {
        sandbox.fails(&format!("compare {arguments} --max-cycles 1"), status, &[expected]);
    }
    assert!(!sandbox.path("out.csv").exists());
}

#[test]
fn a_method_has_its_share_of_the_ideal_or_else_a_cause() {
    let sandbox = two_workloads();
    let machines = "--configs gtx480,gtx480-pwr,gtx480-ideal,gtx480-data-herding --set sm.count=1";
    let table = sandbox.succeeds(&format!("compare . {machines} --json out.json"));
    let result: Value = serde_json::from_slice(&sandbox.read("out.json")).unwrap();
    let figure = |run: usize, key| result["runs"][run][key].as_f64().unwrap();
    let share = (figure(1, "speedup") - 1.0) / (figure(2, "speedup") - 1.0);
    assert!((0.1..1.0).contains(&share) && (figure(1, "share_of_ideal") - share).abs() < 1e-9);
    assert!(result["runs"][1].get("cause").is_none());
    assert!(table.contains("on gtx480-data-herding: no load scatters"), "{table}");
}
