//! The quality that `run` and `compare` report.

use serde_json::Value;

use crate::Sandbox;

const HERDING: &str = ". --config gtx480-branch-herding";

fn escape_times(sandbox: &Sandbox, file: &str) -> Vec<i32> {
    let bytes = sandbox.read(file);
    let (elements, _) = bytes[bytes.len() - 4 * 6144..].as_chunks();
    elements.iter().map(|&element| i32::from_le_bytes(element)).collect()
}

#[test]
fn the_loss_is_that_of_the_dumped_outputs() {
    let sandbox = Sandbox::small("mandelbrot");
    assert!(sandbox.result(". --dump exact").get("quality").is_none());
    let quality = &sandbox.result(&format!("{HERDING} --dump got"))["quality"];
    let [got, exact] = ["got/escape.npy", "exact/escape.npy"].map(|it| escape_times(&sandbox, it));
    let errors = || got.iter().zip(&exact).map(|(got, exact)| (got - exact).abs());
    let loss = f64::from(errors().sum::<i32>()) / f64::from(exact.iter().sum::<i32>());
    assert!(loss > 0.0 && (quality["loss"].as_f64().unwrap() - loss).abs() < 1e-12);
    assert_eq!(quality["metric"], "RelativeL1");
    assert!(
        sandbox.succeeds(&format!("run {HERDING}")).contains(&format!("loss {:.2}%", 100.0 * loss))
    );

    let files = ["escape.difference.png", "escape.exact.png", "escape.npy", "escape.png"];
    assert_eq!(sandbox.list("got"), files);
    assert!(sandbox.read("got/escape.exact.png") == sandbox.read("exact/escape.png"));
    assert!(sandbox.read("got/escape.png") != sandbox.read("exact/escape.png"));

    sandbox.edit("workload.ron", "output: true,", "output: true, metric: MissRate,");
    let quality = &sandbox.result(HERDING)["quality"];
    let misses = errors().filter(|&error| error > 0).count() as f64 / 6144.0;
    assert!((quality["loss"].as_f64().unwrap() - misses).abs() < 1e-12);
    assert_eq!(quality["metric"], "MissRate");
    sandbox.edit("workload.ron", "output: true,", "");
    sandbox.fails("run .", 2, &["`metric` needs `output: true`"]);
}

#[test]
fn compare_gives_the_quality_of_run_in_every_form() {
    let sandbox = Sandbox::small("mandelbrot");
    let table =
        sandbox.succeeds("compare . --configs gtx480,gtx480-branch-herding --json j --csv c");
    let result: Value = serde_json::from_slice(&sandbox.read("j")).unwrap();
    let quality = &sandbox.result(HERDING)["quality"];
    assert_eq!(&result["runs"][1]["quality"], quality);
    assert_eq!(result["means"][1]["worst_loss"], quality["loss"]);
    let loss = quality["loss"].as_f64().unwrap();
    assert!(table.contains("Quality loss") && table.contains(&format!("{:.2}%", 100.0 * loss)));
    let row = csv::Reader::from_path(sandbox.path("c")).unwrap().records().nth(1).unwrap().unwrap();
    assert!((row[4].parse::<f64>().unwrap() - loss).abs() < 1e-12 && &row[5] == "RelativeL1");
}
