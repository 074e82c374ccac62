//! What a sweep takes from its folder, and what it runs again.

use std::process::{Child, Stdio};
use std::time::Duration;

use super::{SWEEP, column, sandbox, simulates};
use crate::Sandbox;

const GRID: &str = r#""sm.count": [1, 2, 3, 4, 5, 6], "sm.scheduler": [Gto, Lrr, TwoLevel]"#;

pub fn start(sandbox: &Sandbox, arguments: &str) -> Child {
    sandbox.process(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// The files of the points that have ended.
fn saved(sandbox: &Sandbox) -> Vec<String> {
    let names = sandbox.path("out/points").exists().then(|| sandbox.list("out/points"));
    names.into_iter().flatten().filter(|name| name.len() == 32).collect()
}

#[test]
fn a_sweep_that_is_killed_again_and_again_ends_with_the_same_file() {
    let sandbox = sandbox(GRID);
    simulates(&sandbox, "sweep sweep.ron --out calm", 18);
    for points in [0, 1, 4, 8, 12] {
        let mut sweep = start(&sandbox, SWEEP);
        while saved(&sandbox).len() < points && sweep.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        sweep.kill().unwrap();
        sweep.wait().unwrap();
    }
    // A power failure can also cut files that were whole.
    let saved = saved(&sandbox);
    for name in [&format!("out/points/{}", saved[0]), "out/sweep-manifest.json"] {
        sandbox.write(name, &sandbox.read(name)[..100]);
    }
    simulates(&sandbox, SWEEP, 18 - saved.len() + 1);
    assert_eq!(sandbox.text("out/results.csv"), sandbox.text("calm/results.csv"));
}

#[test]
fn two_sweeps_in_one_folder_take_turns() {
    let sandbox = sandbox(r#""sm.count": [1, 2, 3, 4]"#);
    let sweeps = [(); 2]
        .map(|()| sandbox.process(SWEEP).stdout(Stdio::piped()).stderr(Stdio::null()).spawn());
    let outputs = sweeps.map(|sweep| sweep.unwrap().wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()));
    let printed = outputs.map(|output| String::from_utf8(output.stdout).unwrap()).concat();
    assert!(printed.contains(" 4 simulated") && printed.contains(" 0 simulated"), "{printed}");
    assert_eq!(column(&sandbox, "status"), ["ok"; 4]);
}

#[test]
fn only_new_points_run() {
    let sandbox = sandbox(r#""sm.count": [2, 4]"#);
    let status = || sandbox.succeeds(&format!("{SWEEP} --status"));
    assert!(status().ends_with("2 missing\n") && !sandbox.path("out").exists());
    simulates(&sandbox, SWEEP, 2);
    sandbox.edit("sweep.ron", "2, 4]", r#"2, 3, 4], "sm.scheduler": [Gto]"#);
    assert_eq!(status(), "3 points: 2 ok, 0 failed, 0 in running tasks, 0 queued, 1 missing\n");
    sandbox.command(&format!("{SWEEP} --collect")).assert().code(1);
    assert_eq!(column(&sandbox, "sm.count"), ["2", "4"]);
    simulates(&sandbox, SWEEP, 1);
    assert_eq!(column(&sandbox, "sm.count"), ["2", "3", "4"]);
    sandbox.edit("workload.ron", "buffers:", "/* a remark */ buffers:");
    simulates(&sandbox, SWEEP, 0);
}

#[test]
fn a_changed_input_is_never_served_from_old_results() {
    let sandbox = sandbox(r#""config": ["top.ron"]"#);
    sandbox.succeeds("run . --functional --dump .");
    sandbox.edit("workload.ron", "Zeros", r#"File("escape.npy")"#);
    sandbox.write("top.ron", r#"(base: "base.ron")"#);
    sandbox.write("base.ron", "(sm: (count: 3))");
    simulates(&sandbox, SWEEP, 1);
    for (file, old, new) in [
        ("workload.ron", "F32(-0.5)", "F32(-0.6)"),
        ("kernel.ptx", "0f40800000", "0f40000000"),
        ("base.ron", "3", "4"),
    ] {
        let cycles = column(&sandbox, "cycles");
        sandbox.edit(file, old, new);
        simulates(&sandbox, SWEEP, 1);
        assert_ne!(column(&sandbox, "cycles"), cycles, "{file}");
    }
    let mut data = sandbox.read("escape.npy");
    *data.last_mut().unwrap() ^= 1;
    sandbox.write("escape.npy", data);
    for options in ["", "--seed 1", "--max-cycles 9999999", "--set sm.blocks=2"] {
        simulates(&sandbox, &format!("{SWEEP} {options}"), 1);
    }
    simulates(&sandbox, &format!("{SWEEP} --threads 1 --vector-path portable"), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn another_build_of_the_same_version_runs_everything_again() {
    let sandbox = sandbox("");
    simulates(&sandbox, SWEEP, 1);
    let sweep_with_copy = |appended: &str| {
        let script = format!("cp \"$0\" copy && printf '{appended}' >> copy && ./copy {SWEEP}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_warpsim")]).current_dir(sandbox.path(""));
        String::from_utf8(shell.output().unwrap().stdout).unwrap()
    };
    assert!(sweep_with_copy("").contains(" 0 simulated"));
    assert!(sweep_with_copy("x").contains(" 1 simulated"));
}
