//! `warpsim recombine`.

use crate::Sandbox;

const RECOMBINE: &str = "recombine workload.ron --set sm.count=1 --out out";

fn cycles(sandbox: &Sandbox, workload: &str) -> f64 {
    let result = sandbox.result(&format!("{workload} --config out/config.ron"));
    result["total"]["cycles"].as_f64().unwrap()
}

fn assert_same_outputs(sandbox: &Sandbox) {
    sandbox.succeeds("run workload.ron --dump expected");
    sandbox.succeeds("run out --dump got");
    for file in sandbox.list("expected") {
        assert!(sandbox.read(&format!("got/{file}")) == sandbox.read(&format!("expected/{file}")));
    }
}

#[test]
fn each_model_wins_and_the_folder_gives_what_was_reported() {
    for (name, model) in [("primes", "single"), ("gamma", "binary"), ("particles", "multiple")] {
        let sandbox = Sandbox::small(name);
        let report = sandbox.succeeds(RECOMBINE);
        let speedup = cycles(&sandbox, "workload.ron") / cycles(&sandbox, "out");
        assert!(speedup >= 1.2, "{report}");
        for part in
            [&format!("{model} branch"), "probability", "warps", &format!("taken: {speedup:.3}x")]
        {
            assert!(report.contains(part), "{report}");
        }
        assert_same_outputs(&sandbox);
    }
}

#[test]
fn redundant_warps_change_the_launch_and_hold_when_all_threads_take_one_arm() {
    let sandbox = Sandbox::small("particles");
    let report = sandbox.succeeds(&format!("{RECOMBINE} --layout reserved --force"));
    assert!(report.contains("with 3 redundant warps") && !report.contains("packed"), "{report}");
    assert!(sandbox.text("out/workload.ron").contains("(352, 1, 1)"));
    for file in ["workload.ron", "out/workload.ron"] {
        sandbox.edit(file, "high: 4", "high: 1");
    }
    assert_same_outputs(&sandbox);

    let sandbox = Sandbox::small("particles");
    let report = sandbox.succeeds(&format!("{RECOMBINE} --layout reserved --force --margin 6"));
    assert!(report.contains("with 7 redundant warps"), "{report}");
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let [one, two] = [1, 2].map(|threads| {
        let sandbox = Sandbox::small("gamma");
        (
            sandbox.succeeds(&format!("{RECOMBINE} --threads {threads}")),
            sandbox.read("out/kernel.ptx"),
        )
    });
    assert!(one == two);
}

#[test]
fn where_nothing_helps_the_workload_is_unchanged() {
    let sandbox = Sandbox::small("bitonic");
    let report = sandbox.succeeds(RECOMBINE);
    assert!(report.contains("declined: ") && report.contains("Nothing helps"), "{report}");
    for file in ["workload.ron", "kernel.ptx"] {
        assert!(sandbox.read(file) == sandbox.read(&format!("out/{file}")));
    }
}

#[test]
fn a_kernel_with_two_shapes_of_block_is_declined() {
    let sandbox = Sandbox::small("primes");
    let second = r#"steps: [Launch(kernel: "primes", grid: (1, 1, 1), block: (64, 1, 1),
        args: [Buffer("numbers"), Buffer("is_prime"), I32(64)]),"#;
    sandbox.edit("workload.ron", "steps: [", second);
    let report = sandbox.succeeds(RECOMBINE);
    assert!(report.contains("different blocks") && report.contains("Nothing helps"), "{report}");
}

#[test]
fn bad_input_writes_nothing() {
    let sandbox = Sandbox::small("primes");
    sandbox.fails(&format!("{RECOMBINE} --margin -1"), 2, &["from 0 to 10"]);
    sandbox.fails(&format!("{RECOMBINE} --config gtx480-termination"), 2, &["exact machine"]);
    sandbox.fails(&format!("{RECOMBINE} --max-cycles 100"), 3, &["primes"]);
    sandbox.fails("recombine workload.ron --out .", 2, &["own folder"]);
    assert!(!sandbox.path("out").exists());
}
