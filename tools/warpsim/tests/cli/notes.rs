//! A result says how it differs from a card's, wherever it is shown.

use crate::Sandbox;

/// The summary, the JSON and the page of a command all say so.
#[track_caller]
fn says(sandbox: &Sandbox, arguments: &str, expected: &str) {
    let printed = sandbox.succeeds(&format!("{arguments} --json result.json"));
    let shown =
        [printed, sandbox.text("result.json"), sandbox.succeeds("report result.json --out -")];
    assert_eq!(shown.map(|text| text.contains(expected)), [true; 3], "{arguments}");
}

#[test]
fn an_approximated_run_and_the_notes_of_a_workload_are_told() {
    let sandbox = Sandbox::small("kinematics");
    assert!(sandbox.result(".").get("notes").is_none());
    says(&sandbox, "run . --config gtx480-branch-herding", "approximated by branch herding");
    sandbox.succeeds("herd . --set sm.count=1 --max-loss 0.05 --out herded");
    says(&sandbox, "run herded", "PTX is approximated");
    says(&sandbox, "compare . herded --configs gtx480,gtx480-pwr", "PTX is approximated");
    sandbox.write("sweep.ron", r#"Sweep(workloads: ["herded"])"#);
    assert!(sandbox.succeeds("sweep sweep.ron --out out").contains("herded: Its PTX is"));
}
