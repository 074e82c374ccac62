//! The command has the policies of this crate, and each has its effect.

use serde_json::Value;
use std::path::Path;

fn warpsim(folder: &Path, arguments: &str) -> assert_cmd::assert::Assert {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_warpsim-example"));
    command.current_dir(folder).args(arguments.split(' ')).assert()
}

fn total(arguments: &str) -> Value {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads");
    let done = warpsim(&folder, &format!("run {arguments} --json -")).success();
    serde_json::from_slice::<Value>(&done.get_output().stdout).unwrap()["total"].take()
}

#[test]
fn each_policy_gains_where_it_should() {
    for (workload, policy, figure, least_gain, counter) in [
        ("rows.ron", "sm.scheduler=Ccws", "cycles", 2.0, "ccws_victim_hits"),
        ("rows.ron", "l1d.bypass=ByPc", "cycles", 2.0, "by_pc_bypassed"),
        ("stream.ron", "l1d.prefetcher=Stride", "cycles", 2.0, "l1d_prefetches"),
        ("particles", "divergence.mechanism=Buddies", "warp_instructions", 1.0, "regroup_warps"),
    ] {
        let (plain, with) = (total(workload), total(&format!("{workload} --set {policy}")));
        let gain = plain[figure].as_f64().unwrap() / with[figure].as_f64().unwrap();
        assert!(gain > least_gain && with[counter].as_u64() > Some(0), "{policy}: {gain}");
    }
}

#[test]
fn settings_are_checked_swept_and_reported() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (folder.path(), |name| std::fs::read_to_string(folder.path().join(name)));
    let workload = Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads/stream.ron");
    let sweep = format!(
        r#"Sweep(workloads: [{workload:?}], axes: {{"l1d.prefetcher": [Stride], "l1d.bypass": [ByPc],
            "policies.Stride.distance": [1, 4]}})"#
    );
    std::fs::write(path.join("sweep.ron"), sweep).unwrap();
    warpsim(path, "sweep sweep.ron --out swept").success();
    let rows = text("swept/results.csv").unwrap();
    let cycles = Vec::from_iter(rows.lines().map(|row| row.split(',').nth(5).unwrap()));
    assert!(cycles[0] == "cycles" && cycles[1] != cycles[2] && rows.contains("by_pc_bypassed"));
    warpsim(path, "report swept --out sweep.html").success();
    assert!(text("sweep.html").unwrap().contains("policies.Stride.distance"));

    let refused = warpsim(path, "config --set policies.Stride.distance=0").code(2);
    assert!(String::from_utf8_lossy(&refused.get_output().stderr).contains("from 1 to 32"));
}

#[test]
fn the_guide_shows_the_scheduler_that_is_tested() {
    let (_, code) = include_str!("youngest.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../../../docs/guide/extending.md").contains(code));
}
