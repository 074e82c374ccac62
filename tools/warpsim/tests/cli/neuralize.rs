//! What `neuralize` promises of the folder that it writes, and what it declines.

use crate::Sandbox;
use crate::herd::loss;

const NEURALIZE: &str = "neuralize . --set sm.count=1 --out out --max-loss";
/// Spares the tests that are not about the search.
const QUICK: &str = "--topology 4 --activation relu2";

#[track_caller]
fn neuralize(sandbox: &Sandbox, options: &str) -> String {
    let report = sandbox.succeeds(&format!("{NEURALIZE} {options}"));
    assert!(report.lines().all(|line| line.chars().count() <= 100), "{report}");
    report
}

/// The cycles of `.` and of `out`, and what `out` loses of a buffer.
fn compare(sandbox: &Sandbox, buffer: &str) -> ([u64; 2], f64) {
    let runs = [". --set sm.count=1 --dump exact", "out --config out/config.ron --dump rewritten"];
    let cycles = runs.map(|it| sandbox.result(it)["total"]["cycles"].as_u64().unwrap());
    (cycles, loss(sandbox, buffer, |bytes| f32::from_le_bytes(bytes).into()))
}

fn edit_both(sandbox: &Sandbox, old: &str, new: &str) {
    ["workload.ron", "out/workload.ron"].into_iter().for_each(|it| sandbox.edit(it, old, new));
}

/// Each of 2,048 threads counts the steps from its `x` to 40, with `inner` in the loop, and runs
/// `outer` before it stores the count.
fn counting(inner: &str, outer: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let ptx = format!(
        ".version 7.0\n.target sm_52\n.address_size 64
        .entry count(.param .u64 xs, .param .u64 table, .param .u64 counts) {{
        .reg .pred p, q; .reg .u32 i, n, t; .reg .u64 a, b, c; .reg .f32 x, y;
        ld.param.u64 a, [xs]; ld.param.u64 b, [table]; ld.param.u64 c, [counts];
        mov.u32 i, %ctaid.x; mov.u32 t, %tid.x; mad.lo.u32 i, i, 128, t;
        mad.wide.u32 a, i, 4, a; mad.wide.u32 c, i, 4, c;
        ld.global.f32 x, [a]; mov.u32 n, 0;
        LOOP: add.f32 x, x, 1.0; add.u32 n, n, 1;
        {inner}
        setp.lt.f32 p, x, 40.0;
        @p bra LOOP;
        cvt.rn.f32.u32 y, n;
        {outer}
        st.global.f32 [c], y; }}"
    );
    sandbox.write("kernel.ptx", ptx);
    let workload = r#"Workload(ptx: "kernel.ptx", buffers: [
        (name: "x", dtype: F32, len: 2048, init: Uniform(seed: 1, low: 0.0, high: 30.0)),
        (name: "table", dtype: F32, len: 64, init: Fill(2.0)),
        (name: "y", dtype: F32, len: 2048, init: Zeros, output: true)],
        steps: [Launch(kernel: "count", grid: (16, 1, 1), block: (128, 1, 1),
                       args: [Buffer("x"), Buffer("table"), Buffer("y")])])"#;
    sandbox.write("workload.ron", workload);
    sandbox
}

#[track_caller]
fn assert_unchanged(sandbox: &Sandbox, options: &str, reason: &str) {
    let report = neuralize(sandbox, options);
    assert!(report.contains(reason) && report.contains("the workload is unchanged"), "{report}");
    assert_eq!(sandbox.text("out/kernel.ptx"), sandbox.text("kernel.ptx"));
}

#[test]
fn the_result_is_as_reported_and_holds_on_other_seeds() {
    let sandbox = Sandbox::small("kinematics");
    let report = neuralize(&sandbox, "0.04");
    let ([before, after], loss) = compare(&sandbox, "angles");
    let claim =
        format!("at a loss of {:.2}% ({} cycles)", 100.0 * loss, indicatif::HumanCount(after));
    assert!(report.contains(&claim) && loss <= 0.04 && before > 3 * after, "{report}");
    assert!(!sandbox.text("out/workload.ron").contains("registers: 26"));
    assert!(sandbox.text("out/network.cu").contains("__device__ inline void neural_kinematics_"));
    assert_eq!(sandbox.text("out/candidates.csv").matches(",true,false\n").count(), 1);
    edit_both(&sandbox, "seed: 1", "seed: 77");
    assert!(compare(&sandbox, "angles").1 <= 0.04);
}

#[test]
fn the_controls_decide_the_network_and_threads_change_nothing() {
    let sandbox = Sandbox::small("kinematics");
    let weights = |options: &str| {
        neuralize(
            &sandbox,
            &format!("0.2 --region 100 --topology 4,3 --activation sigmoid {options}"),
        );
        sandbox.text("out/weights.json")
    };
    let links = |text: &str| {
        let file: serde_json::Value = serde_json::from_str(text).unwrap();
        let neurons = file["networks"][0]["model"]["network"]["neurons"].as_array().unwrap();
        assert!(file["format"] == 1 && neurons[0]["activation"] == "sigmoid");
        neurons.iter().map(|it| it["links"].as_array().unwrap().len()).sum::<usize>()
    };
    let whole = weights("--threads 1");
    assert_eq!(links(&whole), 2 * 4 + 4 * 3 + (3 + 2) * 3);
    assert!(whole == weights("--threads 2") && whole != weights("--seed 1"));
    assert!(links(&weights("--prune 0.4")) <= 21);
}

#[test]
fn inputs_out_of_range_fall_back_to_the_exact_code() {
    for (option, is_exact) in [("", false), ("--fallback", true)] {
        let sandbox = counting("", "");
        assert!(neuralize(&sandbox, &format!("0.04 {QUICK} {option}")).contains("Chosen"));
        edit_both(&sandbox, "low: 0.0, high: 30.0", "low: -90.0, high: -10.0");
        assert_eq!(compare(&sandbox, "y").1 == 0.0, is_exact);
    }
}

#[test]
fn two_loops_get_a_network_each() {
    let second = "st.global.f32 [a], y; ld.global.f32 x, [a];
        AGAIN: add.f32 y, y, 2.0; add.f32 x, x, 1.0;
        setp.lt.f32 p, x, 60.0; @p bra AGAIN;";
    let sandbox = counting("", second);
    let report = neuralize(&sandbox, &format!("0.04 {QUICK}"));
    assert!(!sandbox.text("out/kernel.ptx").contains("bra"), "{report}");
    assert!(compare(&sandbox, "y").1 <= 0.04);
}

#[test]
fn a_result_that_is_an_index_gets_a_safeguard_where_the_buffer_is_known() {
    let load = "mad.wide.u32 b, n, 4, b; ld.global.f32 x, [b]; mul.f32 y, y, x;";
    let report = neuralize(&counting("", load), &format!("0.04 {QUICK}"));
    assert!(report.contains("safeguards: clamp"), "{report}");
    let store = counting("", "mad.wide.u32 b, n, 4, b; st.global.f32 [b], y;");
    assert!(neuralize(&store, &format!("0.04 {QUICK}")).contains("safeguards: confine"));
    let anywhere = counting("", "or.b64 b, b, 0; mad.wide.u32 b, n, 4, b; st.global.f32 [b], y;");
    assert_unchanged(&anywhere, "0.04", "unsafe: it reaches an address");
}

#[test]
fn regions_that_cannot_be_learned_are_declined_with_the_reason() {
    for (inner, reason) in [
        ("add.s64 c, c, 0; st.global.f32 [c], x;", "it has a store at line 11"),
        ("atom.global.add.f32 y, [b], x;", "it has an atomic at line 11"),
        ("bar.warp.sync 1;", "it has a barrier at line 11"),
        ("add.s64 b, b, 0; ld.global.f32 y, [b]; add.f32 x, x, y;", "it loads data at line 11"),
        ("sub.f32 y, x, 3.0; sqrt.rn.f32 y, y; fma.rn.f32 x, y, 0.0, x;", "NaNs or infinities"),
    ] {
        assert_unchanged(&counting(inner, "add.f32 y, y, x;"), "0.04", reason);
    }
    let sandbox = counting("", "");
    assert_unchanged(&sandbox, "0", "The best loss reached is ");
    sandbox.edit("workload.ron", "grid: (16, 1, 1)", "grid: (1, 1, 1)");
    assert_unchanged(&sandbox, "0.04", "too few samples");
}

#[test]
fn bad_controls_are_refused() {
    let sandbox = counting("", "");
    for (options, expected) in [
        ("0.04 --topology 1", "from 2 to 32"),
        ("0.04 --topology 4,4,4", "one or two widths"),
        ("0.04 --activation step", "relu2"),
        ("0.04 --prune 1", "from 0 to under 1"),
        ("0.04 --region 3", "some start at line 6, 10"),
        ("0.04 --config gtx480-termination", "needs an exact machine"),
    ] {
        sandbox.fails(&format!("{NEURALIZE} {options}"), 2, &[expected]);
    }
    assert!(!sandbox.path("out").exists());
}
