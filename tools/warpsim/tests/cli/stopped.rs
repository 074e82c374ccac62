//! A run that is stopped writes its result so far. `endings.rs` has those that a signal stops.

use serde_json::Value;

use crate::Sandbox;

#[track_caller]
fn stopped(sandbox: &Sandbox, arguments: &str, reason: &str) -> Value {
    sandbox.fails(&format!("{arguments} --json stopped.json"), 3, &[reason]);
    let result: Value = serde_json::from_slice(&sandbox.read("stopped.json")).unwrap();
    assert!(result["stopped"].as_str().unwrap().contains(reason));
    assert!(result["total"]["warp_instructions"].as_u64() > Some(0));
    let page = sandbox.succeeds("report stopped.json --out -");
    assert!(page.contains("stopped early") && page.contains(reason));
    result
}

#[test]
fn the_limit_on_cycles_leaves_the_counters_of_a_run_and_of_its_replay() {
    let sandbox = Sandbox::small("bitonic");
    let whole = sandbox.result(". --record trace");
    assert!(whole.get("stopped").is_none());
    let count = |result: &Value, name: &str| result["total"][name].as_u64().unwrap();
    let limit = count(&whole, "cycles") / 2;
    let options = format!("--max-cycles {limit} --timeline timeline");
    let run = stopped(&sandbox, &format!("run . {options} --dump dump --record half"), "cycles");
    assert!((limit..limit + 300).contains(&count(&run, "cycles")));
    assert!(count(&run, "warp_instructions") < count(&whole, "warp_instructions"));
    assert!(sandbox.text("timeline").contains("active_lanes"));
    assert!(sandbox.list("dump").is_empty() && !sandbox.path("half").exists());

    let replay = stopped(&sandbox, &format!("replay trace {options}"), "cycles");
    assert_eq!(count(&replay, "warp_instructions"), count(&run, "warp_instructions"));
    assert_eq!(replay["listings"], run["listings"]);
}

#[test]
fn a_fault_leaves_the_launches_before_it_and_no_quality() {
    let sandbox = Sandbox::new();
    let kernels = ".entry good() { ret; } .entry bad() { .reg .b32 r; mov.u32 r, 1; trap; }";
    sandbox.write("k.ptx", format!(".version 7.8\n.target sm_70\n.address_size 64\n{kernels}"));
    let steps = ["good", "bad", "good"].map(|it| {
        format!(r#"Launch(kernel: "{it}", grid: (1, 1, 1), block: (1, 1, 1), args: [])"#)
    });
    let workload = format!(r#"Workload(ptx: "k.ptx", buffers: [], steps: [{}])"#, steps.join(","));
    sandbox.write("workload.ron", workload);
    for options in ["", "--functional", "--config gtx480-termination"] {
        let result = stopped(&sandbox, &format!("run . {options}"), "trap");
        assert_eq!(result["launches"][0]["warp_instructions"], 1);
        assert_eq!(
            (&result["launches"][1]["kernel"], result.get("quality")),
            (&"bad".into(), None)
        );
    }
}
