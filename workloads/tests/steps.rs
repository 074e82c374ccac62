//! Host loops, symbols, and what a mistaken workload is told.

use warpsim_sim::{Config, Gpu};
use warpsim_workloads::{Loaded, Outcome};

/// `append` adds a value to a list whose first element is its length. `add` adds to one element.
const PTX: &str = "
.version 8.1
.target sm_52
.address_size 64
.global .align 4 .u32 table[2] = {5, 6};

.visible .entry append(.param .u64 list, .param .u32 value) {
    .reg .b32 %r<3>;
    .reg .b64 %rd<3>;
    ld.param.u64 %rd0, [list];
    ld.param.u32 %r0, [value];
    atom.global.add.u32 %r1, [%rd0], 1;
    mad.wide.u32 %rd1, %r1, 4, %rd0;
    st.global.u32 [%rd1+4], %r0;
    ret;
}

.visible .entry add(.param .u64 cell, .param .u32 amount) {
    .reg .b32 %r<3>;
    .reg .b64 %rd<1>;
    ld.param.u64 %rd0, [cell];
    ld.param.u32 %r0, [amount];
    atom.global.add.u32 %r1, [%rd0], %r0;
    ret;
}

.visible .entry read_table(.param .u64 out) {
    .reg .b32 %r<2>;
    .reg .b64 %rd<1>;
    ld.param.u64 %rd0, [out];
    ld.global.u32 %r0, [table];
    ld.global.u32 %r1, [table+4];
    st.global.v2.u32 [%rd0], {%r0, %r1};
    ret;
}
";

/// The extra buffer is on line 5, the symbols on line 6 and the steps on line 7.
fn workload(buffer: &str, symbols: &str, steps: &str) -> String {
    format!(
        r#"Workload(ptx: "kernel.ptx", buffers: [
            (name: "list", dtype: I32, len: 8, init: Zeros, output: true),
            (name: "a", dtype: I32, len: 1, init: Fill(3), output: true),
            (name: "b", dtype: I32, len: 1, init: Fill(10.0), output: true),
            {buffer}],
            symbols: [{symbols}],
            steps: [{steps}])"#
    )
}

fn call(kernel: &str, buffer: &str, value: &str) -> String {
    let shape = "grid: (1, 1, 1), block: (1, 1, 1)";
    format!("Launch(kernel: {kernel:?}, {shape}, args: [Buffer({buffer:?}), {value}])")
}

/// The outcome, and the contents of its outputs.
type Finished = (Outcome, Vec<Vec<i32>>);

fn run(text: &str) -> Result<Finished, Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("kernel.ptx"), PTX)?;
    std::fs::write(folder.path().join("workload.ron"), text)?;
    let mut gpu = Gpu::new(Config::preset("gtx480")?)?;
    let loaded = Loaded::load(folder.path())?;
    std::fs::write(folder.path().join("workload.ron"), loaded.workload().to_ron())?;
    assert_eq!(Loaded::load(folder.path()).unwrap().workload(), loaded.workload());

    let outcome = loaded.prepare(&mut gpu)?.run()?;
    let outputs = outcome.outputs.iter().map(|output| gpu.memory().read(output.buffer)).collect();
    Ok((outcome, outputs))
}

fn outputs(steps: &str) -> Vec<Vec<i32>> {
    run(&workload("", "", steps)).unwrap().1
}

#[track_caller]
fn assert_refused(text: &str, line: u32, expected: &str) {
    let error = run(text).expect_err(expected).to_string();
    assert!(
        error.contains(expected) && error.contains(&format!("workload.ron:{line}:")),
        "{error}"
    );
}

#[test]
fn counters_follow_their_loops() {
    let inner = call("append", "list", "Counter()");
    let outer = call("append", "list", r#"Counter(of: "outer", start: 7, step: -10)"#);
    let steps = format!(
        r#"Repeat(name: "outer", times: 2, steps: [Repeat(times: 2, steps: [{inner}]), Repeat(times: 1, steps: [{outer}])])"#
    );
    assert_eq!(outputs(&steps)[0], [6, 0, 1, 7, 0, 1, -3, 0]);
    assert_eq!(outputs(&format!("Repeat(times: 0, steps: [{inner}])"))[0], [0; 8]);
}

#[test]
fn a_flag_ends_a_loop_or_else_its_limit_does() {
    let body = [call("add", "a", "I32(-1)"), call("append", "list", "Counter(start: 1)")].join(",");
    let until =
        |limit| format!(r#"RepeatUntilClear(flag: "a", max_times: {limit}, steps: [{body}])"#);
    assert_eq!(outputs(&until(3))[0], [3, 1, 2, 3, 0, 0, 0, 0]);
    assert_eq!(outputs(&until(1000)), outputs(&until(3)));
    assert_refused(&workload("", "", &until(2)), 7, "`a` is still set after 2 rounds");
}

#[test]
fn launches_fills_and_outputs_follow_a_swap() {
    let swap_and_add = format!(r#"Swap("a", "b"), {}"#, call("add", "a", "I32(1)"));
    assert_eq!(outputs(&swap_and_add)[1..], [[11], [3]]);
    assert_eq!(
        outputs(&format!(r#"{swap_and_add}, Fill(buffer: "b", value: -2)"#))[1..],
        [[11], [-2]]
    );
}

#[test]
fn a_symbol_replaces_the_start_of_its_variable() {
    let step = call("read_table", "list", "");
    for (symbol, expected) in [("len: 1, init: Zeros", [0, 6]), ("len: 2, init: Fill(9)", [9, 9])] {
        let symbol = format!(r#"(name: "table", dtype: U32, {symbol})"#);
        assert_eq!(run(&workload("", &symbol, &step)).unwrap().1[0][..2], expected);
    }
}

#[test]
fn statistics_add_up_and_the_list_of_launches_is_bounded() {
    let rounds = Outcome::MAX_LISTED_LAUNCHES as u64 + 1;
    let (first, repeated) = (call("append", "list", "I32(1)"), call("add", "a", "I32(1)"));
    let steps = format!("{first}, Repeat(times: {rounds}, steps: [{repeated}])");
    let (outcome, outputs) = run(&workload("", "", &steps)).unwrap();
    assert_eq!(outputs[1], [3 + rounds as i32]);
    assert_eq!(
        (outcome.launch_count, outcome.launches.len()),
        (rounds + 1, Outcome::MAX_LISTED_LAUNCHES)
    );
    assert_eq!(outcome.total.warp_instructions, 6 + 4 * rounds);
    let [append, add] = &outcome.kernels[..] else { panic!("expected two kernels") };
    assert_eq!(append.counters.cycles + add.counters.cycles, outcome.total.cycles);
    assert_eq!(add.lines.iter().map(|line| line.issues).collect::<Vec<_>>(), [rounds; 4]);
}

#[test]
fn mistakes_in_buffers_are_placed_and_explained() {
    for (fields, expected) in [
        (r#"name: "a", dtype: U8, len: 1, init: Zeros"#, "already a buffer `a`"),
        (r#"name: "../c", dtype: U8, len: 1, init: Zeros"#, "used as a file name"),
        (r#"name: "c", dtype: f32, len: 1, init: Zeros"#, "did you mean `F32`?"),
        (r#"name: "c", dtype: U8, len: 1, init: Zeros, ouptut: true"#, "did you mean `output`?"),
        (r#"name: "c", dtype: U8, len: 1"#, "missing field `init`"),
        (r#"name: "c", dtype: F64, len: 18446744073709551615, init: Zeros"#, "4 GiB"),
        (r#"name: "c", dtype: U8, len: 1, init: Fill(256)"#, "from 0 to 255"),
        (r#"name: "c", dtype: U8, len: 1, init: Uniform(seed: 1, low: 2, high: 1)"#, "low <= high"),
        (r#"name: "c", dtype: U8, len: 1, init: File("none.npy")"#, "none.npy"),
        (r#"name: "c", dtype: U8, len: 1, init: File("kernel.ptx")"#, "expected a .npy file"),
        (
            r#"name: "c", dtype: U8, len: 5, init: Zeros, image: (width: 2, height: 2)"#,
            "`len` is 5",
        ),
    ] {
        assert_refused(&workload(&format!("({fields})"), "", ""), 5, expected);
    }
}

#[test]
fn mistakes_in_symbols_and_the_header_are_placed_and_explained() {
    let symbol = |name, len| format!("(name: {name:?}, dtype: U32, len: {len}, init: Zeros),");
    assert_refused(&workload("", &symbol("tabel", 2), ""), 6, "`table`");
    assert_refused(&workload("", &symbol("table", 3), ""), 6, "room for 2 U32");
    assert_refused(&workload("", &symbol("table", 2).repeat(2), ""), 6, "already a symbol");
    let valid = workload("", "", "");
    assert_refused(&valid.replace("kernel.ptx", "none.ptx"), 1, "cannot read");
    assert_refused(&valid.replace("(ptx", "(format: 2, novelty: 1, ptx"), 1, "newer warpsim");
}

#[test]
fn mistakes_in_steps_are_placed_and_explained() {
    let repeat = |times: u32, body: &str| format!("Repeat(times: {times}, steps: [{body}])");
    let valid = call("add", "a", "I32(1)");
    for (steps, expected) in [
        (call("apend", "list", "I32(1)"), "did you mean `append`?"),
        (call("append", "lsit", "I32(1)"), "did you mean `list`?"),
        (call("append", "list", ""), "argument"),
        (call("append", "list", "F64(1)"), "argument"),
        (call("append", "list", "F32(1e39)"), "too large for F32"),
        (valid.replace("args", "shared_bytes: 50000, args"), "cannot fit an SM"),
        (call("add", "a", "Counter()"), "inside a loop"),
        (repeat(2, &call("add", "a", r#"Counter(of: "x")"#)), "unknown enclosing loop"),
        (repeat(2, &call("add", "a", "Counter(start: 2147483647)")), "overflows"),
        (repeat(2, r#"Swap("a", "b")"#), "must launch a kernel"),
        (repeat(u32::MAX, &valid), "at most 100000000 steps"),
        ((0..9).fold(valid.clone(), |body, _| repeat(1, &body)), "at most 8 deep"),
        (r#"Swap("a", "list")"#.to_owned(), "one type and length"),
        (r#"Fill(buffer: "a", value: 0.5)"#.to_owned(), "not 0.5"),
    ] {
        assert_refused(&workload("", "", &steps), 7, expected);
    }
    assert_eq!(outputs(&(0..8).fold(valid, |body, _| repeat(1, &body)))[1], [4]);
}
