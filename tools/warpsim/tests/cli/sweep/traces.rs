//! Traces among the workloads of a sweep.

use super::{SWEEP, column, sandbox, simulates};
use crate::Sandbox;

fn with_trace(axes: &str) -> Sandbox {
    let sandbox = sandbox(axes);
    sandbox.succeeds("run . --functional --record a.trace");
    sandbox.edit("sweep.ron", r#"".""#, r#"".", "a.trace""#);
    sandbox
}

#[test]
fn a_trace_gives_the_cycles_of_its_workload_until_it_is_recorded_again() {
    let sandbox = with_trace(r#""config": ["gtx480-pwr", "fx5800"]"#);
    assert!(sandbox.succeeds(SWEEP).contains("Not validated"));
    let cycles = column(&sandbox, "cycles");
    assert!(cycles[..2] == cycles[2..] && cycles[0] != cycles[1]);
    sandbox.write("other.ron", sandbox.text("workload.ron").replace("-0.5", "-0.6"));
    sandbox.succeeds("run other.ron --functional --record a.trace");
    simulates(&sandbox, SWEEP, 2);
    assert_ne!(column(&sandbox, "cycles")[2..], cycles[2..]);
}

#[test]
fn failures_read_the_same_wherever_the_sweep_starts() {
    let sandbox =
        with_trace(r#""sm.warps": [2, 48], "approx.data_herding.enabled": [false, true]"#);
    sandbox.command(SWEEP).assert().code(1);
    let status = column(&sandbox, "status");
    assert!(status[4].starts_with("a.trace") && status[4].contains("cannot fit"), "{status:?}");
    assert!(status[6] == "ok" && status[7].contains("has no values"), "{status:?}");
    sandbox.command("sweep --out other").arg(sandbox.path("sweep.ron")).assert().code(1);
    assert_eq!(sandbox.text("out/results.csv"), sandbox.text("other/results.csv"));
}

#[test]
fn a_trace_that_no_point_could_replay_is_refused() {
    let sandbox = with_trace("");
    sandbox.fails(
        &format!("{SWEEP} --config gtx480-termination"),
        2,
        &["no values", "sweep.ron:2:"],
    );
    let mut trace = sandbox.read("a.trace");
    let middle = trace.len() / 2;
    trace[middle] ^= 1;
    for damaged in [&trace[..], &trace[..middle]] {
        sandbox.write("a.trace", damaged);
        sandbox.fails(SWEEP, 2, &["a.trace"]);
    }
    assert!(!sandbox.path("out").exists());
}
