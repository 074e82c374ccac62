//! Each kind of mistake gets its status, its place and its cause.

use crate::Sandbox;

#[test]
fn mistakes_on_the_command_line() {
    let sandbox = Sandbox::with("saxpy");
    for (arguments, expected) in [
        ("run mandlebrot", "did you mean `mandelbrot`?"),
        ("check mandlebrot", "did you mean `mandelbrot`?"),
        ("run none.ron", "cannot read none.ron"),
        ("run kernel.ptx", "not a workload"),
        ("run kernel.cu", "as in `warpsim run -- ./app`"),
        ("config --config gpgpusim.config", "is the preset `gtx480`"),
        ("run . --config gtx48", "did you mean `gtx480`?"),
        ("run . --config workload.ron", "expected struct `Config`"),
        ("run . --set sm.cuont=8", "did you mean `count`?"),
        ("run . --set sm.scheduler=lrr", "did you mean `Lrr`?"),
        ("run . --set sm.count=0", "`sm.count` is 0"),
        ("run . --set sm.count", "expected PATH=VALUE"),
        ("run . --threads 0", "--threads"),
        ("run . --seed many", "--seed"),
        ("run . --vector-path mmx", "portable"),
        ("run . --log drum", "did you mean `dram`?"),
        ("run . --profile --json -", "--profile"),
        ("", "Usage"),
    ] {
        sandbox.fails(arguments, 2, &[expected]);
    }
}

#[test]
fn mistakes_in_files_are_found_by_run_and_by_check() {
    for (file, old, new, expected) in [
        ("kernel.ptx", "fma.rn.f32", "fmaa.rn.f32", &["kernel.ptx:", "fmaa", "^"][..]),
        (
            "workload.ron",
            "\"spmv\"",
            "\"spvm\"",
            &["workload.ron:16:", "did you mean `spmv`?", "^"],
        ),
        ("workload.ron", "Buffer(\"y\"), ", "", &["workload.ron:16:", "argument"]),
        (
            "workload.ron",
            "len: 1201",
            "len: 1200",
            &["offsets.npy", "expected 1200 elements, found 1201"],
        ),
        (
            "workload.ron",
            "I32, len: 1201",
            "U32, len: 1201",
            &["expected U32 elements, found '<i4'"],
        ),
    ] {
        let sandbox = Sandbox::with("spmv");
        sandbox.edit(file, old, new);
        sandbox.fails("run .", 2, expected);
        sandbox.fails(&format!("check {file}"), 2, expected);
    }
}

#[test]
fn ptx_that_parses_but_cannot_run_is_shown() {
    let sandbox = Sandbox::new();
    let header = ".version 8.1\n.target sm_52\n.address_size 64\n.extern .func elsewhere();";
    sandbox
        .write("a.ptx", format!("{header}\n.entry k() {{\n  call.uni elsewhere, ();\n  ret;\n}}"));
    sandbox.fails("check a.ptx", 2, &["a.ptx:6:3", "elsewhere", "^"]);
}

#[test]
fn a_bad_address_names_the_line_the_thread_and_the_nearest_buffer() {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.edit("workload.ron", "len: 6144", "len: 6048");
    sandbox.edit("workload.ron", "height: 64", "height: 63");
    for mode in ["", "--functional"] {
        let expected = ["mandelbrot", "kernel.ptx:", "thread", "past the end of `escape`"];
        sandbox.fails(&format!("run . --dump out {mode}"), 3, &expected);
        assert!(sandbox.list("out").is_empty());
    }
}

#[test]
fn a_loop_that_does_not_end_is_a_failure_of_the_program() {
    let sandbox = Sandbox::small("bfs");
    sandbox.edit(
        "workload.ron",
        "Repeat(times: 4",
        r#"RepeatUntilClear(flag: "level", max_times: 2"#,
    );
    sandbox.fails("run . --functional", 3, &["`level` is still set after 2 rounds"]);
}
