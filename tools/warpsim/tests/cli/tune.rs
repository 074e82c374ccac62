//! What `tune` promises of the folder that it writes.

use crate::Sandbox;

/// Tunes `.` on one SM, and holds the result to the limit and to what was printed. Returns that,
/// and the speed-up.
#[track_caller]
fn tune(sandbox: &Sandbox, options: &str, limit: f64) -> (String, f64) {
    let command = format!("tune . --set sm.count=1 --out out --max-loss {limit} {options}");
    let report = sandbox.succeeds(&command);
    assert!(report.lines().all(|line| line.chars().count() <= 100), "{report}");
    let (_, again) = report.split_once("To run it: warpsim run ").unwrap();
    let [before, after] = [". --set sm.count=1", again].map(|it| sandbox.result(it));
    assert!(after["quality"]["loss"].as_f64().unwrap_or(0.0) <= limit, "{report}");
    let [before, after] = [before, after].map(|it| it["total"]["cycles"].as_u64().unwrap());
    assert!(
        after <= before && report.contains(&format!("{} cycles", indicatif::HumanCount(after)))
    );
    (report, before as f64 / after as f64)
}

#[test]
fn an_image_gets_pictures_and_a_fixed_input_is_not_confirmed() {
    let sandbox = Sandbox::small("mandelbrot");
    let (report, speedup) =
        tune(&sandbox, "--config gtx480-termination --budget 12 --seed 5", 0.03);
    assert!(speedup > 1.05 && report.contains("not confirmed"), "{report}");
    assert_eq!(
        sandbox.list("out").join(" "),
        "config.ron escape.approximate.png escape.difference.png escape.exact.png kernel.ptx \
         workload.ron"
    );
    sandbox.succeeds("run out --config out/config.ron --dump again");
    assert!(sandbox.read("again/escape.png") == sandbox.read("out/escape.approximate.png"));
}

#[test]
fn a_random_input_is_confirmed_and_threads_change_nothing() {
    let sandbox = Sandbox::small("kinematics");
    let units = "--config gtx480-branch-herding --set approx.termination.enabled=true --budget 30";
    let (report, speedup) = tune(&sandbox, units, 0.01);
    assert!(speedup > 1.1 && report.contains("Confirmed in 2 runs on other inputs"), "{report}");
    let config = sandbox.text("out/config.ron");
    assert_eq!(tune(&sandbox, &format!("{units} --threads 1"), 0.01).0, report);
    assert_eq!(sandbox.text("out/config.ron"), config);
}

#[test]
fn a_choice_that_fails_on_other_seeds_gives_way_to_a_gentler_one() {
    let sandbox = Sandbox::small("kinematics");
    let options = "--config gtx480-branch-herding --budget 24";
    // Each limit is just above the loss of some setting on this input, where others may lose more.
    let outcomes = [0.5, 0.625, 0.75].map(|threshold| {
        let config = format!(
            "--config gtx480-branch-herding --set approx.branch_herding.threshold={threshold}"
        );
        let loss = sandbox.result(&format!(". {config}"))["quality"]["loss"].as_f64().unwrap();
        tune(&sandbox, options, loss * 1.0001)
    });
    let fell_back =
        |(report, speedup): &(String, f64)| report.contains("Rejected") && *speedup > 1.0;
    assert!(outcomes.iter().any(fell_back), "{outcomes:?}");
}

#[test]
fn where_nothing_helps_the_workload_is_written_unchanged() {
    let sandbox = Sandbox::small("mandelbrot");
    for options in ["--config gtx480-branch-herding", "--config gtx480-data-herding"] {
        let (report, speedup) = tune(&sandbox, &format!("{options} --budget 12"), 0.0);
        assert!(speedup == 1.0 && report.contains("Nothing helps"), "{report}");
        assert_eq!(sandbox.text("out/workload.ron"), sandbox.text("workload.ron"));
        assert_eq!(sandbox.text("out/config.ron"), sandbox.succeeds("config --set sm.count=1"));
    }
}

#[test]
fn what_cannot_be_tuned_is_told_so_and_writes_nothing() {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.write("mute.ron", sandbox.text("workload.ron").replace("output: true,", ""));
    let before = sandbox.list("");
    sandbox.fails("tune . --max-loss 0.1 --out out", 2, &["gtx480 approximates nothing"]);
    for (arguments, status, expected) in [
        ("mute.ron --max-loss 0.1 --out out", 2, "has no output buffer"),
        (". --max-loss 5 --out out", 2, "0.05 for 5%"),
        (". --max-loss -0.1 --out out", 2, "from 0 to 1"),
        (". --max-loss NaN --out out", 2, "from 0 to 1"),
        (". --max-loss 0.1 --out .", 2, "own folder"),
        (". --max-loss 0.1 --out kernel.ptx", 1, "not a folder"),
        (". --max-loss 0.1 --out out --set approx.termination.sites=Only([1])", 2, "PTX line 1"),
        (". --max-loss 0.1 --out out --max-cycles 10", 3, "mandelbrot"),
    ] {
        sandbox.fails(
            &format!("tune {arguments} --config gtx480-termination"),
            status,
            &[expected],
        );
    }
    assert_eq!(sandbox.list(""), before);
}
