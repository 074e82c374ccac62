//! Whole pages, from stored results.

use serde_json::{Value, json};

use crate::sweep::{Axis, Design, Row, Sweep};
use crate::{ReadError, Stored};

/// The first two were written before results had a series and a listing.
const OLD_RUN: &str = include_str!("../stored/run-without-series.json");
const COMPARISON: &str = include_str!("../stored/comparison.json");
const RUN: &str = include_str!("../stored/run.json");
const HOSTILE: &str = "<x y='\"&z;</script>";

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn page(result: &Value) -> Result<String, ReadError> {
    Ok(Stored::read(result.to_string().as_bytes(), "name")?.page().finish())
}

#[track_caller]
fn assert_has(page: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(page.contains(part), "the page lacks {part}"));
}

#[track_caller]
fn assert_clean(page: &str, what: &str) {
    let body = &page[page.find("<body>").unwrap()..page.find("<script>").unwrap()];
    for flaw in ["<x y", "&z;", "NaN", "inf%", "inf,", "\"inf"] {
        let at = body.find(flaw);
        assert!(at.is_none(), "{what}: {}", &body[at.unwrap_or(0)..][..40]);
    }
}

#[test]
fn a_run_shows_its_figures_and_its_code() {
    let mut result = parsed(RUN);
    result["config"]["caveat"] = json!("not validated");
    result["kernels"][0]["lines"][0]["source"] =
        json!({"file": "/a/inner.h", "line": 3, "inlined_at": [{"file": "outer.cu", "line": 9}]});
    let (page, total) = (page(&result).unwrap(), &result["total"]);
    let share =
        100.0 * total["slots_fetch"].as_f64().unwrap() / total["issue_slots"].as_f64().unwrap();
    assert_has(&page, &[&format!("<title>fetch: {share:.1}%</title>"), "not validated"]);
    assert_has(&page, &["IPC over time", "DRAM use over time", "P over time", "K over time"]);
    assert_has(&page, &["fma.rn.f32 %f25", "inner.h:3 in outer.cu:9", ">outer.cu:9<"]);
}

#[test]
fn what_replay_and_exec_could_not_do_is_a_warning() {
    let mut result = parsed(RUN);
    assert!(!page(&result).unwrap().contains("class=\"warning\""));
    result["sass"] = json!({"unknown_opcodes": {"FOO": 1200, "BAR": 1}});
    result["program"] = json!({"status": 4, "untimed_launches": 2, "errors": vec![HOSTILE; 30]});
    let page = page(&result).unwrap();
    assert_has(
        &page,
        &["1,201 warp instructions", "BAR, FOO", "status 4", "2 launches", "22 more"],
    );
    assert_clean(&page, "warnings");
}

#[test]
fn an_older_run_says_what_it_lacks() {
    let page = page(&parsed(OLD_RUN)).unwrap();
    assert_has(
        &page,
        &["has no time series", "does not hold the text", "IPC over time", "Each launch"],
    );
}

#[test]
fn a_comparison_names_the_winner() {
    let mut result = parsed(COMPARISON);
    for (speedups, expected) in [
        ([1.5, 1.25], "gtx480-pwr is fastest: 1.500× the speed of gtx480 by the geometric mean."),
        (
            [1.5, 2.0],
            "gtx480-termination is fastest: 2.000× the speed of gtx480 by the geometric mean, at a loss",
        ),
        ([0.5, 0.25], "Nothing beats gtx480. gtx480-pwr comes closest"),
    ] {
        (result["means"][1]["speedup"], result["means"][2]["speedup"]) =
            (json!(speedups[0]), json!(speedups[1]));
        assert_has(
            &page(&result).unwrap(),
            &[expected, "Speed against loss", "divergence.mechanism"],
        );
    }
    result["runs"].as_array_mut().unwrap().remove(1);
    assert!(matches!(page(&result), Err(ReadError::Incomplete)));
}

/// Gives `change` each value that is not an object or an array.
fn change_leaves(value: &mut Value, change: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(|it| change_leaves(it, change)),
        Value::Object(values) => values.values_mut().for_each(|it| change_leaves(it, change)),
        leaf => change(leaf),
    }
}

#[test]
fn names_stay_text_and_odd_figures_draw_nothing_odd() {
    for (stored, name) in [(RUN, "run"), (OLD_RUN, "old run"), (COMPARISON, "comparison")] {
        for (period, odd) in [(1, 0), (1, 1), (2, 0), (3, u32::MAX), (5, 0), (7, u32::MAX)] {
            let (mut result, mut count) = (parsed(stored), 0);
            change_leaves(&mut result, &mut |leaf| {
                count += 1;
                match leaf {
                    Value::String(text) => text.push_str(HOSTILE),
                    Value::Number(_) if count % period != 0 => {}
                    Value::Number(it) if it.is_f64() && odd > 1 => *leaf = json!(f64::MAX),
                    Value::Number(_) => *leaf = json!(odd),
                    _ => {}
                }
            });
            result["format"] = json!(1);
            assert_clean(&page(&result).unwrap(), &format!("{name}, {odd} for every {period}"));
        }
    }
}

/// Time is the product of a factor for each axis; points fail where `fails` holds.
fn sweep(fails: impl Fn(usize, &[usize]) -> bool) -> Sweep {
    let axis = |name: &str, values: &[&str]| Axis {
        name: name.to_owned(),
        values: values.iter().map(|&it| it.to_owned()).collect(),
    };
    let mut sweep = Sweep {
        name: HOSTILE.to_owned(),
        workloads: vec![HOSTILE.to_owned(), "second".to_owned()],
        axes: vec![axis("count", &["2", "4", "8"]), axis(HOSTILE, &[HOSTILE, "b"])],
        planned: 13,
        ..Sweep::default()
    };
    for values in (0..6).map(|index| vec![index / 2, index % 2]) {
        let seconds = [4.0, 2.0, 1.0][values[0]] * [1.0, 0.8][values[1]];
        let design =
            Design { values, seconds, joules: 1.0 / seconds, loss: 0.0, is_on_front: true };
        let failures = [0, 1].map(|it| fails(it, &design.values).then(|| HOSTILE.to_owned()));
        sweep.overall.extend((failures == [None, None]).then(|| design.clone()));
        for (workload, failure) in failures.into_iter().enumerate() {
            sweep.rows.push(Row { workload, design: design.clone(), failure, figures: Vec::new() });
        }
    }
    sweep
}

#[test]
fn a_sweep_names_the_winner_and_the_axis_whatever_failed() {
    let main_axis = "count matters most: 8 is 4.000× as fast as 2.";
    let pages = [
        (sweep(|_, _| false), vec!["Fastest: count = 8, ", " = b.", main_axis, "12 of its 13"]),
        (sweep(|_, it| it == [2, 1]), vec!["&gt;.</strong>", main_axis, "2 points failed"]),
        (sweep(|workload, _| workload == 0), vec!["No design ran every workload", main_axis]),
        (sweep(|_, _| true), vec!["12 points failed", "Failures"]),
        (Sweep::default(), vec!["0 points"]),
    ];
    for (sweep, expected) in pages {
        let page = sweep.page().finish();
        assert_has(&page, &expected);
        assert_clean(&page, expected[0]);
    }
}
