//! `sweep --slurm`. The ignored tests need the cluster that `.ci/groups/slurm.sh` starts: its arrays
//! take at most 4 tasks, and its partition `closed` accepts jobs but starts none.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::resume::start;
use super::{SWEEP, sandbox, simulates};
use crate::Sandbox;

/// Slurm itself must not take this for a pattern, nor a shell for code.
const ODD_FOLDER: &str = "o'\"$(x)`y`%j;é";

/// A sandbox whose `calm/results.csv` is that of a local sweep.
fn with_local_results(axes: &str) -> Sandbox {
    assert!(std::env::var_os("WARPSIM_TEST_CLUSTER").is_some(), "run `.ci/run slurm`");
    let sandbox = sandbox(axes);
    sandbox.command("sweep sweep.ron --out calm").output().unwrap();
    sandbox
}

/// What a command writes to standard error.
#[track_caller]
fn notes(sandbox: &Sandbox, arguments: &str, status: i32) -> String {
    let done = sandbox.command(arguments).timeout(Duration::from_secs(120)).assert().code(status);
    String::from_utf8(done.get_output().stderr.clone()).unwrap()
}

#[track_caller]
fn slurm(line: &str) -> String {
    let mut words = line.split_whitespace();
    let output = Command::new(words.next().unwrap()).args(words).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn job_id(notes: &str) -> &str {
    notes.split_once("submitted job ").expect(notes).1.split_once(':').unwrap().0
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn without_sbatch_the_message_says_so_and_the_folder_stays_usable() {
    let sandbox = sandbox("");
    let mut sweep = sandbox.command(&format!("{SWEEP} --slurm"));
    let done = sweep.env("PATH", sandbox.path("empty")).assert().code(1);
    assert!(String::from_utf8_lossy(&done.get_output().stderr).contains("cannot find `sbatch`"));
    assert!(sandbox.list("out/slurm").is_empty());
    simulates(&sandbox, SWEEP, 1);
}

#[test]
#[ignore = "needs Slurm"]
fn several_arrays_give_the_local_results() {
    let axes = r#""config": ["gtx480", "gtx480-termination"], "sm.count": [0, 2, 3, 4, 5]"#;
    let sandbox = with_local_results(axes);
    let options = "--seed 5 --set sm.blocks=3 --max-cycles 999999";
    notes(&sandbox, &format!("sweep sweep.ron --out calm {options}"), 1);
    let sweep = format!("sweep sweep.ron --out {ODD_FOLDER} {options} --slurm");
    let first = notes(&sandbox, &format!("{sweep} --points-per-task 2 --jobs 2 --time 5"), 1);
    let expected = ["8 points in 4 tasks", "2 points in 1 task", "2 of 10 points failed"];
    assert!(expected.iter().all(|part| first.contains(part)), "{first}");
    let job = slurm(&format!("scontrol show job {}", job_id(&first)));
    assert!(job.contains("TimeLimit=00:05:00") && job.contains("ArrayTaskThrottle=2"), "{job}");
    assert_eq!(
        sandbox.text(&format!("{ODD_FOLDER}/results.csv")),
        sandbox.text("calm/results.csv")
    );
    assert!(sandbox.text(&format!("{ODD_FOLDER}/slurm/1/task-3.log")).contains("saved"));
    assert!(!notes(&sandbox, &sweep, 1).contains("submitted"));
    notes(&sandbox, &sweep.replace(ODD_FOLDER, r"a\%a"), 1);
    assert_eq!(sandbox.text(r"a\%a/results.csv"), sandbox.text("calm/results.csv"));
}

#[test]
#[ignore = "needs Slurm"]
fn only_what_is_neither_done_nor_queued_is_submitted_again() {
    let sandbox = with_local_results(r#""sm.count": [1, 2, 3, 4, 5, 6]"#);
    let submit = format!("{SWEEP} --slurm --no-wait --points-per-task 2");
    let status = || sandbox.succeeds(&format!("{SWEEP} --status"));
    let first = notes(&sandbox, &format!("{submit} --partition closed"), 0);
    let job = job_id(&first);
    assert!(status().contains(&format!("6 queued, 0 missing\nSlurm jobs: {job}\n")));
    assert!(!notes(&sandbox, &submit, 0).contains("submitted"));

    slurm(&format!("scancel {job}_1"));
    assert!(status().contains("4 queued, 2 missing"));
    assert!(notes(&sandbox, &submit, 0).contains("2 points in 1 task"));
    wait_until(|| status().contains("2 ok, 0 failed, 0 in running tasks, 4 queued"));

    // No sweep is waiting, so the last task collects. It needs the sweep's file no more.
    sandbox.write("sweep.ron", "edited");
    slurm(&format!("scontrol update job {job} partition=open"));
    wait_until(|| sandbox.text("out/results.csv") == sandbox.text("calm/results.csv"));
}

#[test]
#[ignore = "needs Slurm"]
fn a_killed_sweep_and_cancelled_job_end_with_the_local_results() {
    let sandbox = with_local_results(&format!(r#""clock_mhz": {:?}"#, Vec::from_iter(600..660)));
    let sweep = format!("{SWEEP} --slurm --points-per-task 30");
    let mut waiting = start(&sandbox, &sweep);
    wait_until(|| sandbox.path("out/slurm").exists() && sandbox.list("out/points").len() > 3);
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    let batch: serde_json::Value =
        serde_json::from_str(&sandbox.text("out/slurm/1/tasks.json")).unwrap();
    slurm(&format!("scancel --name {}", batch["job_name"].as_str().unwrap()));
    assert!(!notes(&sandbox, &sweep, 0).contains("60 points"));
    assert_eq!(sandbox.text("out/results.csv"), sandbox.text("calm/results.csv"));
}

#[test]
#[ignore = "needs Slurm"]
fn a_task_whose_input_has_changed_saves_nothing() {
    let sandbox = with_local_results("");
    let sweep = format!("{SWEEP} --slurm --partition closed");
    let waiting =
        sandbox.process(&sweep).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let status = || sandbox.succeeds(&format!("{SWEEP} --status"));
    wait_until(|| status().contains("Slurm jobs"));
    let job = status().lines().nth(1).unwrap().replace("Slurm jobs: ", "");
    sandbox.edit("workload.ron", "F32(-0.5)", "F32(-0.6)");
    slurm(&format!("scontrol update job {job} partition=open"));
    let output = waiting.wait_with_output().unwrap();
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(notes.contains("has changed since it was submitted"), "{notes}");
    assert!(notes.contains("1 of 1 point did not end") && output.status.code() == Some(1));
    assert_eq!(sandbox.list("out/points"), ["lock"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_refusal_is_passed_on() {
    let sandbox = with_local_results("");
    for (option, expected) in [
        ("--partition nowhere", "invalid partition"),
        ("--time soon", "--time"),
        ("--sbatch=--nonsense", "--nonsense"),
    ] {
        sandbox.fails(&format!("{SWEEP} --slurm {option}"), 1, &["`sbatch` failed", expected]);
    }
}
