//! What is refused before any point runs, and what becomes a failed row.

use super::{SWEEP, column, sandbox};

#[test]
fn mistakes_in_the_file_are_refused_with_their_place() {
    let sandbox = sandbox(r#""sm.count": [8, 15]"#);
    let valid = sandbox.text("sweep.ron");
    let values = format!("{:?}", Vec::from_iter(1..=400));
    let huge = format!(r#""clock_mhz": {values}, "dram.clock_mhz": {values}, "sm.count""#);
    for (old, new, line, expected) in [
        ("sm.count", "sm.cuont", 3, "did you mean `count`?"),
        ("sm.count", "sm.count.x", 3, "has no fields"),
        ("15", "1.5", 3, "whole number"),
        ("15", "8", 3, "`8` is given twice"),
        ("[8, 15]", "8", 3, "expected a list"),
        ("[8, 15]", "[]", 3, "empty"),
        ("[8, 15]", "[0]", 3, "no design of the sweep is possible: `sm.count` is 0"),
        ("15]", r#"15], "sm.count": [1]"#, 3, "axis `sm.count` is given twice"),
        ("15]", r#"15], "sm.scheduler": [Gto, Lr]"#, 3, "did you mean `Lrr`?"),
        ("15]", r#"15], "config": ["gtx480-pwd"]"#, 3, "did you mean `gtx480-pwr`?"),
        ("15]", r#"15], "seed": [-1]"#, 3, "out of range"),
        (r#""sm.count""#, &huge, 3, "limit of 100,000 points"),
        ("axes:", "axis:", 3, "did you mean `axes`?"),
        ("axes:", "sample: 0, axes:", 3, "at least 1"),
        ("axes:", "format: 2, novelty: 1, axes:", 3, "newer warpsim"),
        (r#"".""#, r#""mandelbort""#, 2, "did you mean `mandelbrot`?"),
        (r#"".""#, r#""none.ron""#, 2, "cannot read none.ron"),
    ] {
        sandbox.write("sweep.ron", valid.replace(old, new));
        sandbox.fails(SWEEP, 2, &[expected, &format!("sweep.ron:{line}:")]);
    }
    sandbox.fails("check sweep.ron", 2, &["cannot read none.ron"]);
    sandbox.write("sweep.ron", valid);
    sandbox.fails(&format!("{SWEEP} --set sm.count=2"), 2, &["would override `--set sm.count=2`"]);
    sandbox.fails(&format!("{SWEEP} --partition a"), 2, &["--slurm"]);
    sandbox.fails("sweep sweep.ron --out kernel.ptx", 1, &["cannot create the folder"]);
    sandbox.edit("workload.ron", "Zeros", r#"File("kernel.cu")"#);
    sandbox.fails(SWEEP, 2, &["expected a .npy file", "workload.ron:4:"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_failing_point_is_a_row_and_the_rest_go_on() {
    let sandbox = sandbox(r#""sm.warps": [0, 2, 48]"#);
    let short = sandbox.text("workload.ron").replace("6144", "6048").replace("t: 64", "t: 63");
    sandbox.write("short.ron", short);
    sandbox.edit("sweep.ron", r#"".""#, r#""short.ron", ".""#);
    for simulated in [6, 0] {
        let done = sandbox.command(SWEEP).assert().code(1);
        let output = done.get_output();
        assert!(
            String::from_utf8_lossy(&output.stdout).contains(&format!("{simulated} simulated"))
        );
        assert!(String::from_utf8_lossy(&output.stderr).contains("5 of 6 points failed"));
    }
    let status = column(&sandbox, "status");
    let causes = ["is 0", "cannot fit", "past the end of `escape`", "is 0", "cannot fit", "ok"];
    assert!(status.iter().zip(causes).all(|(status, it)| status.contains(it)), "{status:?}");
    assert!(
        column(&sandbox, "cycles")
            .iter()
            .map(String::is_empty)
            .eq([true, true, true, true, true, false])
    );

    sandbox.command(&format!("{SWEEP} --max-cycles 50")).assert().code(1);
    assert!(column(&sandbox, "status")[5].contains("50 cycles"));
}
