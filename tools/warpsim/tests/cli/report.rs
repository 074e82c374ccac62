//! `report`, and the timeline of `run`.

use serde_json::Value;

use crate::Sandbox;

const SWEEP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/sweep/format-1");

#[test]
fn each_kind_of_result_becomes_a_page() {
    let sandbox = Sandbox::small("mandelbrot");
    std::fs::create_dir(sandbox.path("sweep")).unwrap();
    for name in ["results.csv", "sweep-manifest.json"] {
        sandbox.write(&format!("sweep/{name}"), std::fs::read(format!("{SWEEP}/{name}")).unwrap());
    }
    sandbox.succeeds("run . --json run.json");
    sandbox.succeeds("run . --functional --json functional.json");
    sandbox.succeeds("compare . --configs gtx480,gtx480-termination --json compare.json");
    for (input, charts, expected) in [
        ("run.json", 6, "fma.rn.f32 %f25"),
        ("functional.json", 1, "fma.rn.f32 %f25"),
        ("compare.json", 6, "Speed against loss"),
        ("sweep", 10, "2 points failed"),
    ] {
        assert_eq!(sandbox.succeeds(&format!("report {input} --out page.html")), "");
        let page = sandbox.text("page.html");
        assert!(page.contains(expected), "{input}");
        assert_eq!(page.matches("<svg ").count(), charts, "{input}");
    }

    let page = sandbox.succeeds("report run.json --out -");
    let as_windows_saves_it = format!("\u{feff}{}", sandbox.text("run.json").replace('\n', "\r\n"));
    sandbox.command("report - --out -").write_stdin(as_windows_saves_it).assert().stdout(page);
}

#[test]
fn what_is_not_a_result_is_refused_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    let deep = format!("{{\"total\":{}1{}}}", "{\"a\":".repeat(500), "}".repeat(500));
    for (contents, expected) in [
        ("", "line 1"),
        ("{\n\"total\": {", "line 2"),
        ("[1]", "neither `total`"),
        ("{\"traceEvents\": []}", "neither `total`"),
        ("{\"format\": 2, \"total\": 7}", "needs a newer warpsim"),
        ("{\"total\": {}}", "`warp_instructions` is missing"),
        ("{\"total\": {\"warp_instructions\": -1}}", "not a number from 0 up"),
        (&deep, "recursion limit"),
    ] {
        sandbox.write("bad.json", contents);
        sandbox.fails("report bad.json --out page.html", 2, &["bad.json", expected]);
    }
    sandbox.fails("report missing.json --out page.html", 2, &["missing.json"]);
    sandbox.fails("report . --out page.html", 2, &["not a sweep folder"]);
    sandbox.write("good.json", "{\"total\": {\"warp_instructions\": 1}}");
    sandbox.fails("report good.json --out ./good.json", 2, &["would overwrite"]);
    sandbox.fails("report good.json --out missing/page.html", 1, &["cannot write"]);
    assert_eq!(sandbox.list("."), ["bad.json", "good.json"]);
}

fn events(sandbox: &Sandbox, category: &str) -> Vec<Value> {
    let mut timeline: Value = serde_json::from_slice(&sandbox.read("timeline.json")).unwrap();
    let events = std::mem::take(timeline["traceEvents"].as_array_mut().unwrap());
    events.into_iter().filter(|event| event["cat"] == category).collect()
}

#[test]
fn a_timeline_has_each_issue_with_its_text_and_changes_no_result() {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.edit("workload.ron", "(6, 8, 1)", "(2, 1, 1)");
    let result = sandbox.result(". --timeline timeline.json --timeline-sms 0-");
    assert_eq!(result, sandbox.result("."));
    let (issues, ptx) = (events(&sandbox, "issue"), sandbox.text("kernel.ptx"));
    assert_eq!(result["total"]["warp_instructions"], issues.len());
    let lanes = issues.iter().map(|it| it["args"]["active_lanes"].as_u64().unwrap());
    assert_eq!(result["total"]["lane_instructions"], lanes.sum::<u64>());
    let lines: Vec<_> = ptx.lines().collect();
    for issue in &issues {
        let line = lines[issue["args"]["line"].as_u64().unwrap() as usize - 1];
        assert!(line.split_whitespace().eq(issue["name"].as_str().unwrap().split(' ')));
    }

    sandbox.result(". --timeline timeline.json --timeline-blocks 1 --timeline-warps 2 --timeline-cycles 100-1099");
    let slices = [events(&sandbox, "issue"), events(&sandbox, "wait")].concat();
    assert_eq!(slices.iter().map(|it| it["dur"].as_u64().unwrap()).sum::<u64>(), 1000);
    assert!(sandbox.text("timeline.json").contains("mandelbrot, launch 0, block 1 (SM 1)"));
}

#[test]
fn a_timeline_that_cannot_be_made_is_refused_or_warned_of() {
    let sandbox = Sandbox::small("mandelbrot");
    for (options, expected) in [
        ("--timeline t.json --functional", "--functional"),
        ("--timeline-warps 0", "--timeline"),
        ("--timeline t.json --timeline-cycles 9-3", "backwards"),
        ("--timeline t.json --timeline-warps x", "expected a number"),
        ("--timeline t.json --timeline-sms 15", "no SM 15"),
        ("--timeline t.json --json t.json", "a file of its own"),
    ] {
        sandbox.fails(&format!("run . {options}"), 2, &[expected]);
    }
    let done =
        sandbox.command("run . --timeline timeline.json --timeline-blocks 999").assert().success();
    assert!(String::from_utf8_lossy(&done.get_output().stderr).contains("timeline is empty"));
    assert!(events(&sandbox, "issue").is_empty());
}
