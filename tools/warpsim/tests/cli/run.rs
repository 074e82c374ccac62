//! What `run` reports.

use crate::Sandbox;

#[test]
fn the_summary_fits_a_screen_and_explains_the_run() {
    let sandbox = Sandbox::small("bfs");
    let summary = sandbox.succeeds("run .");
    assert!(summary.lines().count() <= 36, "{summary}");
    assert!(summary.lines().all(|line| line.chars().count() <= 100), "{summary}");
    let cycles = indicatif::HumanCount(sandbox.result(".")["total"]["cycles"].as_u64().unwrap());
    let cycles = format!("{cycles} cycles");
    for part in [&cycles, "8 launches", "data hazard", "29-32", "DRAM", "commit", "%r", "a second"]
    {
        assert!(summary.contains(part), "{part}: {summary}");
    }
}

#[test]
fn the_summary_shows_energy_and_the_work_of_a_mechanism() {
    let sandbox = Sandbox::small("bfs");
    let summary = sandbox.succeeds("run . --config gtx480-pwr");
    assert!(summary.lines().count() <= 36, "{summary}");
    let total = &sandbox.result(". --config gtx480-pwr")["total"];
    let paths = indicatif::HumanCount(total["regroup_paths"].as_u64().unwrap());
    for part in [&format!("Pwr: {paths} paths regrouped"), "declined", "table bits", "J: static"] {
        assert!(summary.contains(part), "{part}: {summary}");
    }
}

#[test]
fn the_result_has_the_documented_shape_and_adds_up() {
    let result = Sandbox::small("reduce").result(". --seed 7 --set sm.scheduler=Lrr");
    assert_eq!((&result["format"], &result["seed"]), (&1.into(), &7.into()));
    assert_eq!(result["config"]["sm"]["scheduler"], "Lrr");
    let sum = |list: &serde_json::Value, key: &str| -> u64 {
        list.as_array().unwrap().iter().map(|entry| entry[key].as_u64().unwrap()).sum()
    };
    for key in ["cycles", "warp_instructions", "thread_instructions", "dram_read_sectors"] {
        assert_eq!(result["total"][key], sum(&result["launches"], key), "{key}");
    }
    let launch = &result["launches"][1];
    assert_eq!(launch["kernel"], "reduce");
    assert!(result["total"].as_object().unwrap().keys().all(|key| launch.get(key).is_some()));
    assert_eq!(result["total"]["warp_instructions"], sum(&result["kernels"][0]["lines"], "issues"));
}

#[test]
fn only_the_host_part_depends_on_how_it_was_run() {
    let sandbox = Sandbox::with("reduce");
    let stable = |arguments: &str| {
        let json = sandbox.succeeds(&format!("run {arguments} --json -"));
        json.split_once("\"host\"").unwrap().0.to_owned()
    };
    assert_eq!(stable(". --functional"), stable("reduce --functional"));
    sandbox.write("workload.ron", Sandbox::small("reduce").read("workload.ron"));
    let expected = stable(".");
    assert_eq!(stable(". --threads 4"), expected);
    assert_eq!(stable("workload.ron --vector-path portable"), expected);
    for name in ["workload.ron", "kernel.ptx"] {
        sandbox.write(name, format!("\u{feff}{}", sandbox.text(name).replace('\n', "\r\n")));
    }
    assert_eq!(stable("."), expected);
}

#[test]
fn a_functional_run_has_the_same_outputs_and_counts_but_no_cycles() {
    let sandbox = Sandbox::small("mandelbrot");
    let timed = sandbox.result(". --dump timed");
    let functional = sandbox.result(". --functional --dump functional");
    assert_eq!(sandbox.read("timed/escape.npy"), sandbox.read("functional/escape.npy"));
    assert_eq!(functional["total"]["thread_instructions"], timed["total"]["thread_instructions"]);
    assert!(functional["total"].get("cycles").is_none());
    assert!(!sandbox.succeeds("run . --functional --profile").contains("data hazard"));
}

#[test]
fn the_machine_changes_the_cycles_and_the_limit_stops_them() {
    let sandbox = Sandbox::small("reduce");
    let cycles =
        |options| sandbox.result(&format!(". {options}"))["total"]["cycles"].as_u64().unwrap();
    let (full, small) = (cycles(""), cycles("--set sm.count=2"));
    assert!(small > full);
    sandbox.write("small.ron", "Config(sm: (count: 2))");
    assert_eq!(cycles("--config small.ron"), small);
    sandbox.succeeds(&format!("run . --max-cycles {full}"));
    sandbox.fails(
        &format!("run . --max-cycles {} --json out.json", full - 50),
        3,
        &["reduce", "launch 2"],
    );
    assert!(sandbox.text("out.json").contains("\"stopped\""));
}

#[test]
fn the_profile_lists_every_instruction_with_its_issues() {
    let sandbox = Sandbox::small("mandelbrot");
    let output = sandbox.succeeds("run . --profile");
    let (_, profile) = output.split_once("a second").unwrap();
    let ptx = sandbox.text("kernel.ptx");
    for line in ptx.lines().filter(|line| line.ends_with(';')) {
        assert!(profile.contains(&line.split_whitespace().collect::<Vec<_>>().join(" ")), "{line}");
    }
    let row = profile.lines().find(|row| row.contains("st.global")).unwrap();
    assert_eq!(row.split_whitespace().skip(1).take(2).collect::<Vec<_>>(), ["192", "32.0"]);
}

#[test]
fn the_log_shows_the_chosen_components_alone() {
    let sandbox = Sandbox::small("mandelbrot");
    let log = |command: &mut assert_cmd::Command| {
        String::from_utf8(command.assert().success().get_output().stderr.clone()).unwrap()
    };
    let dram = log(&mut sandbox.command("run . --log dram"));
    assert!(!dram.is_empty() && dram.lines().all(|line| line.contains("warpsim::dram")), "{dram}");
    assert_eq!(log(sandbox.command("run .").env("WARPSIM_LOG", "dram")), dram);
    assert_eq!(log(sandbox.command("run .").env("WARPSIM_LOG", "")), "");
    let sandbox = Sandbox::small("bitonic");
    for component in ["dispatch", "issue", "l1d", "crossbar", "l2"] {
        let lines = log(&mut sandbox.command(&format!("run . --log {component}")));
        assert!(lines.contains(&format!("warpsim::{component}")), "{component}");
    }
}

#[test]
fn the_termination_unit_reports_its_controller_and_follows_the_seed() {
    let sandbox = Sandbox::small("mandelbrot");
    let run = ". --config gtx480-termination --set approx.termination.target=SimdEfficiency(0.8)";
    let record =
        |seed| sandbox.result(&format!("{run} --seed {seed}"))["launches"][0]["termination"].take();
    let first = record(1);
    assert_eq!(first["samples"][0]["instructions"], 32.0);
    assert!(first["outcome"].is_string() && first == record(1) && first != record(2));
}

#[test]
fn device_text_is_shown_apart_from_the_json_and_lines_have_their_source() {
    let sandbox = Sandbox::new();
    let ptx = r#".version 7.8 .target sm_70 .address_size 64 .file 1 "hello.cu"
        .extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 values);
        .global .b8 text[] = {104, 105, 10, 0};
        .entry unused(.param .texref t) { ret; }
        .entry k() { .reg .b32 r; .reg .b64 at;
        .loc 1 7 3
        mov.u64 at, text; call (r), vprintf, (at, 0); }"#;
    sandbox.write("k.ptx", ptx);
    let launch = r#"Launch(kernel: "k", grid: (2, 1, 1), block: (1, 1, 1), args: [])"#;
    sandbox.write("workload.ron", format!(r#"(ptx: "k.ptx", buffers: [], steps: [{launch}])"#));

    let profile = sandbox.succeeds("run . --profile");
    assert!(profile.starts_with("hi\nhi\n") && profile.contains("  hello.cu:7\n"), "{profile}");
    let done = sandbox.command("run . --json -").assert().success().stderr("hi\nhi\n");
    let result: serde_json::Value = serde_json::from_slice(&done.get_output().stdout).unwrap();
    let source = &result["kernels"][0]["lines"][0]["source"];
    assert_eq!(*source, serde_json::json!({"file": "hello.cu", "line": 7}));
    sandbox.fails("check k.ptx", 2, &["k.ptx:4:", "`.texref` is not supported"]);
}

#[test]
fn the_log_of_requests_and_the_figures_by_part_add_up_to_the_counters() {
    let sandbox = Sandbox::small("mandelbrot");
    let result = sandbox.result("workload.ron --requests requests.csv --breakdown");
    assert_eq!(result["total"], sandbox.result("workload.ron")["total"]);
    let total = |counter: &str| result["total"][counter].as_u64().unwrap();
    let sum = |parts: &str, figure: &str| -> u64 {
        result[parts].as_array().unwrap().iter().map(|it| it[figure].as_u64().unwrap()).sum()
    };
    assert_eq!(sum("by_sm", "warp_instructions"), total("warp_instructions"));
    assert_eq!(sum("by_sm", "blocks"), total("blocks"));
    assert_eq!(sum("by_channel", "dram_activates"), total("dram_activates"));
    let log = sandbox.text("requests.csv");
    assert!(log.starts_with("cycle,launch,sm,warp,pc,line,type,address,level,unit,outcome\n"));
    let stores = log.lines().filter(|row| row.contains(",Store,") && row.contains(",L2,")).count();
    assert!(stores > 0 && stores as u64 == total("l2_write_sectors"));
}
