//! What `herd` promises of the folder that it writes.

use crate::Sandbox;

/// Herds `.` on one SM, and holds the result to what was printed. Returns that, and the speed-up.
#[track_caller]
fn herd(sandbox: &Sandbox, options: &str) -> (String, f64) {
    let report = sandbox.succeeds(&format!("herd . --set sm.count=1 --out out {options}"));
    assert!(report.lines().all(|line| line.chars().count() <= 100), "{report}");
    let (_, again) = report.split_once("To run it: warpsim run ").unwrap();
    let runs = [". --set sm.count=1 --dump exact".to_owned(), format!("{again} --dump rewritten")];
    let [before, after] = runs.map(|it| sandbox.result(&it)["total"]["cycles"].as_u64().unwrap());
    assert!(
        after <= before && report.contains(&format!("{} cycles", indicatif::HumanCount(after)))
    );
    (report, before as f64 / after as f64)
}

/// The relative L1 error between two dumps of a buffer of four-byte elements.
pub fn loss(sandbox: &Sandbox, buffer: &str, value: fn([u8; 4]) -> f64) -> f64 {
    let [exact, herded] = ["exact", "rewritten"].map(|folder| {
        let file = sandbox.read(&format!("{folder}/{buffer}.npy"));
        let data = &file[file.iter().position(|&byte| byte == b'\n').unwrap() + 1..];
        data.as_chunks().0.iter().map(|&bytes| value(bytes)).collect::<Vec<_>>()
    });
    let error: f64 = exact.iter().zip(&herded).map(|(exact, got)| (exact - got).abs()).sum();
    error / exact.iter().map(|exact| exact.abs()).sum::<f64>()
}

#[test]
fn the_result_is_faster_and_within_the_limit_when_it_is_run_again() {
    let sandbox = Sandbox::small("kinematics");
    for limit in [0.0005, 0.05] {
        let (report, speedup) = herd(&sandbox, &format!("--max-loss {limit}"));
        assert!(speedup > 1.05 && report.contains("Confirmed on"), "{report}");
        let loss = loss(&sandbox, "angles", |bytes| f32::from_le_bytes(bytes).into());
        assert!(0.0 < loss && loss <= limit, "{loss}");
        assert!(report.contains(&format!("at a loss of {:.2}% (", 100.0 * loss)), "{report}");
    }
    assert!(sandbox.text("out/kernel.ptx").contains("vote.ballot.b32"));
    let registers = |file| {
        let text = sandbox.text(file);
        text.split_once("registers: ").unwrap().1.split_once(',').unwrap().0.parse::<u32>().unwrap()
    };
    assert!(registers("out/workload.ron") >= registers("workload.ron"));
}

#[test]
fn plain_herding_uses_the_majority_alone_and_threads_change_nothing() {
    let sandbox = Sandbox::small("kinematics");
    assert!(herd(&sandbox, "--max-loss 0.0005 --plain").0.contains("Nothing helps"));
    let (report, _) = herd(&sandbox, "--max-loss 0.05 --plain");
    assert!(report.contains(": majority\n"), "{report}");
    assert_eq!(herd(&sandbox, "--max-loss 0.05 --plain --threads 1").0, report);
}

#[test]
fn an_image_gets_pictures_and_a_fixed_input_is_not_confirmed() {
    let sandbox = Sandbox::small("mandelbrot");
    let (report, speedup) = herd(&sandbox, "--max-loss 0.5");
    assert!(speedup > 1.0 && report.contains("not confirmed"), "{report}");
    assert!(loss(&sandbox, "escape", |bytes| i32::from_le_bytes(bytes).into()) <= 0.5);
    assert!(sandbox.read("rewritten/escape.png") == sandbox.read("out/escape.approximate.png"));
}

#[test]
fn where_nothing_helps_the_workload_is_written_unchanged() {
    for (builtin, reason) in [("mandelbrot", "no gain found"), ("bfs", "declined: it")] {
        let sandbox = Sandbox::small(builtin);
        let (report, speedup) = herd(&sandbox, "--max-loss 0");
        assert!(
            speedup == 1.0 && report.contains("Nothing helps") && report.contains(reason),
            "{report}"
        );
        for file in ["kernel.ptx", "workload.ron"] {
            assert_eq!(sandbox.text(&format!("out/{file}")), sandbox.text(file));
        }
    }
}

#[test]
fn bad_requests_are_refused_before_anything_is_written() {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.fails("herd . --out out --max-loss 5", 2, &["from 0 to 1"]);
    sandbox.fails("herd . --out . --max-loss 0.1", 2, &["own folder"]);
    sandbox.fails(
        "herd . --out out --max-loss 0.1 --config gtx480-termination",
        2,
        &["exact machine"],
    );
    sandbox.edit("workload.ron", "output: true", "output: false");
    sandbox.fails("herd . --out out --max-loss 0.1", 2, &["no output buffer"]);
    assert!(!sandbox.path("out").exists());
}
