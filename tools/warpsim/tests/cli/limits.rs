//! Input past a limit of docs/reference/limits.md is refused in little memory, and a host that is too small
//! for valid input says so.

use crate::Sandbox;

const WORKLOAD: &str = r#"Workload(ptx: "k.ptx", buffers: [], steps: [
    Launch(kernel: "k", grid: (1, 1, 1), block: (1, 1, 1), args: [])])"#;

/// A workload of one thread that runs `body`, after `declarations`.
fn sandbox(declarations: &str, body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let header = ".version 7.8\n.target sm_70\n.address_size 64";
    sandbox.write("k.ptx", format!("{header}\n{declarations}\n.entry k() {{\n{body}\nret; }}"));
    sandbox.write("workload.ron", WORKLOAD);
    sandbox
}

#[track_caller]
fn ends_within(mebibytes: u32, sandbox: &Sandbox, arguments: &str, status: i32, expected: &str) {
    let limit = format!("ulimit -v {}", mebibytes << 10);
    let done = sandbox.process_after(&limit, arguments).output().unwrap();
    let message = String::from_utf8_lossy(&done.stderr);
    assert!(
        done.status.code() == Some(status) && message.contains(expected),
        "{expected}: {done:?}"
    );
}

#[test]
fn a_workload_past_a_limit_is_refused() {
    let buffer =
        |name, len: u64| format!(r#"(name: "{name}", dtype: U8, len: {len}, init: Fill(1)),"#);
    let buffers = |list: String| ("buffers: [", format!("buffers: [{list}"));
    let launch = WORKLOAD.lines().last().unwrap().trim_end_matches("])").to_owned() + "])";
    let repeat = |times: u32, depth| {
        let open = format!("Repeat(times: {times}, steps: [").repeat(depth);
        ("steps: [", format!("steps: [{open}{launch}{},", "])".repeat(depth)))
    };
    for ((old, new), expected) in [
        (buffers(buffer("a", (4 << 30) + 1)), "4 GiB"),
        (buffers(buffer("a", 3 << 30) + &buffer("b", 2 << 30)), "4 GiB"),
        (("grid: (1, 1", "grid: (1, 65536".into()), "65535"),
        (("grid: (1", "grid: (2147483648".into()), "2147483647"),
        (("block: (1, 1", "block: (1024, 2".into()), "1024"),
        (("args", "shared_bytes: 1048577, args".into()), "1048576"),
        (("args", "registers: 4294967295, args".into()), "sm.registers"),
        (repeat(1, 9), "at most 8"),
        (repeat(1, 50_000), "nested too deeply"),
        (repeat(10_001, 2), "100000000 steps"),
        (("steps", " ".repeat(8 << 20) + "steps"), "8 MiB"),
    ] {
        let sandbox = sandbox("", "");
        sandbox.edit("workload.ron", old, &new);
        ends_within(2048, &sandbox, "run .", 2, expected);
    }
}

#[test]
fn ptx_past_a_limit_is_refused() {
    let each = |count, line: &dyn Fn(u32) -> String| String::from_iter((0..count).map(line));
    let live = each(33_000, &|i| format!("mov.u32 r{i}, %tid.x;\n"))
        + &each(33_000, &|i| format!("add.u32 r0, r0, r{i};\n"));
    let variables = each(2, &|i| format!(".global .b8 x{i}[2147483648];"));
    for (declarations, body, status, expected) in [
        ("", "{".repeat(100_000), 2, "64 deep"),
        ("", format!(".reg .b32 r; mov.b32 r, {}1;", "(".repeat(100_000)), 2, "64 deep"),
        ("", format!(".reg .b32 r<33000>;\n{live}"), 2, "32768 words"),
        ("", ".local .b8 x[65537]; st.local.u8 [x], 1;".into(), 2, "64 KiB"),
        (".global .b8 x[2147483649];", String::new(), 2, "k.ptx:4"),
        (".global .b8 x[2][1000000000] = {{1}, {2}};", String::new(), 2, "256 MiB"),
        (&variables, String::new(), 2, "`x"),
        (".func f() { call f; ret; }", "call f;".into(), 3, "4096 recursive calls"),
    ] {
        ends_within(2048, &sandbox(declarations, &body), "run .", status, expected);
    }
}

#[test]
fn a_machine_or_a_sweep_past_a_limit_and_endless_files_are_refused() {
    let sandbox = sandbox("", "");
    let values = format!("{:?}", Vec::from_iter(1..48));
    let axes = format!(r#""sm.count": {values}, "l2.latency": {values}, "dram.latency": {values}"#);
    sandbox.write("sweep.ron", format!(r#"Sweep(workloads: ["."], axes: {{{axes}}})"#));
    for (arguments, expected) in [
        ("run . --set sm.count=1025", "1024"),
        ("run . --set dram.channels=129", "128"),
        ("run . --set l2.cache.sets=65536 --set l2.cache.ways=1024", "16777216"),
        ("sweep sweep.ron --out out", "100,000 points"),
        ("run . --config /dev/zero", "8 MiB"),
        ("check /dev/zero", "64 MiB"),
        ("replay /dev/zero", "not a trace"),
    ] {
        ends_within(2048, &sandbox, arguments, 2, expected);
    }
}

#[test]
fn a_host_with_too_little_memory_says_so_and_leaves_no_file() {
    let sandbox =
        sandbox("", ".local .b8 x[65000]; .reg .b32 r; mov.u32 r, %tid.x; st.local.u8 [r], 1;");
    sandbox.edit("workload.ron", "(1, 1, 1), block: (1,", "(9000, 1, 1), block: (256,");
    let caches =
        "run . --set sm.count=1024 --set l1d.cache.sets=4096 --set constant_cache.sets=8192";
    for arguments in ["run . --record trace", caches] {
        ends_within(128, &sandbox, arguments, 1, "too little memory");
        assert_eq!(sandbox.list(""), ["k.ptx", "workload.ron"]);
    }
    let buffer = r#"buffers: [(name: "big", dtype: U8, len: 4000000000, init: Zeros)"#;
    sandbox.edit("workload.ron", "buffers: [", buffer);
    ends_within(
        2048,
        &sandbox,
        "run .",
        2,
        "`big` needs 4000000000 bytes, which is more than the host",
    );
}
