//! Variants of a workload, and the folders that hold them.

use std::fs;
use std::path::Path;

use warpsim_sim::{Config, Options};
use warpsim_workloads::{BUILTINS, Loaded, Metric, Outputs, Step};

const WORKLOAD: &str = r#"// y = 2 x + y
Workload(
    ptx: "../saxpy.ptx",
    buffers: [
        (name: "x", dtype: F32, len: 5, init: File("../weights.npy")),
        (name: "y", dtype: F32, len: 5, init: Uniform(seed: 1, low: 0, high: 1), output: true,
         image: (width: 5, height: 1), metric: MissRate),
        (name: "same", dtype: F32, len: 5, init: File("../weights.npy")),
        (name: "namesake", dtype: F32, len: 5, init: File("weights.npy")),
        (name: "nested", dtype: F32, len: 5, init: File("./data/weights.npy")),
    ],
    steps: [Repeat(times: 1, steps: [
        Launch(kernel: "saxpy", grid: (1, 1, 1), block: (32, 1, 1), registers: 7,
               args: [Buffer("x"), Buffer("y"), F32(2.0), I32(5)]),
    ])],
)"#;

/// Writes the workload to `root/case`, with files inside and outside of that folder.
fn scattered(root: &Path) -> Loaded {
    let file = |builtin, name| {
        let mut files = BUILTINS.iter().find(|it| it.name == builtin).unwrap().files();
        files.find(|(file, _)| *file == name).unwrap().1
    };
    fs::create_dir_all(root.join("case/data")).unwrap();
    fs::write(root.join("saxpy.ptx"), file("saxpy", "kernel.ptx")).unwrap();
    for name in ["weights.npy", "case/weights.npy", "case/data/weights.npy"] {
        fs::write(root.join(name), file("stencil", "weights.npy")).unwrap();
    }
    fs::write(root.join("case/workload.ron"), WORKLOAD).unwrap();
    Loaded::load(root.join("case")).unwrap()
}

fn config() -> Config {
    Config::load_with("gtx480", &["sm.count=2"]).unwrap()
}

fn outputs(workload: &Loaded) -> Outputs {
    workload.exact_outputs(&config(), &Options::default()).unwrap()
}

fn list(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_written_folder_needs_no_other_file() {
    let (source, root) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (original, out) = (scattered(source.path()), root.path().join("a/b"));
    let expected = outputs(&original);
    original.write_folder(&out, &config(), &expected.pictures(&expected)).unwrap();
    drop(source);
    assert_eq!(list(root.path()), ["a"]);
    assert_eq!(
        list(&out).join(" "),
        "2-weights.npy config.ron data saxpy.ptx weights.npy workload.ron y.approximate.png \
         y.difference.png y.exact.png"
    );
    assert_eq!(outputs(&Loaded::load(&out).unwrap()), expected);
    assert_eq!(Config::load(out.join("config.ron")), Ok(config()));
}

#[test]
fn a_folder_that_exists_keeps_its_other_files() {
    let out = tempfile::tempdir().unwrap();
    for name in ["notes.txt", "workload.ron"] {
        fs::write(out.path().join(name), "old").unwrap();
    }
    Loaded::load("saxpy").unwrap().write_folder(out.path(), &config(), &[]).unwrap();
    assert_eq!(list(out.path()), ["config.ron", "kernel.ptx", "notes.txt", "workload.ron"]);
    let text = fs::read_to_string(out.path().join("workload.ron")).unwrap();
    assert_eq!(text, include_str!("../builtin/saxpy/workload.ron"));
}

#[test]
fn a_folder_that_cannot_be_written_leaves_nothing() {
    let root = tempfile::tempdir().unwrap();
    let (workload, before) = (scattered(root.path()), list(root.path()));
    let refusal = |name| workload.check_folder(&root.path().join(name)).unwrap_err().to_string();
    assert!(refusal("case/data/..").contains("own folder"));
    assert!(refusal("saxpy.ptx/out").contains("is not a folder"));
    workload.check_folder(&root.path().join("out")).unwrap();
    fs::remove_file(root.path().join("case/data/weights.npy")).unwrap();
    assert!(workload.write_folder(&root.path().join("out"), &config(), &[]).is_err());
    assert_eq!(list(root.path()), before);
}

#[test]
fn other_seeds_give_other_inputs() {
    let root = tempfile::tempdir().unwrap();
    let workload = scattered(root.path());
    let drawn = |draw| outputs(&workload.reseeded(draw).unwrap());
    assert_eq!(drawn(0), outputs(&workload));
    let quality = drawn(1).quality(&drawn(2));
    assert_eq!((quality.metric, quality.loss), (Metric::MissRate, 1.0));
    assert!(Loaded::load("mandelbrot").unwrap().reseeded(1).is_none());
}

#[test]
fn other_ptx_is_run_and_written() {
    let root = tempfile::tempdir().unwrap();
    let (original, out) = (scattered(root.path()), root.path().join("out"));
    let text = original.ptx().module().text().replace("st.global", "// st.global");
    let rewritten = original.with_ptx(&text, |_, registers| registers.map(|it| it + 2)).unwrap();
    rewritten.write_folder(&out, &config(), &[]).unwrap();
    let again = Loaded::load(&out).unwrap();
    assert_eq!(outputs(&again), outputs(&rewritten));
    assert_ne!(outputs(&again), outputs(&original));
    let Step::Repeat { steps, .. } = &again.workload().steps[0] else { panic!("a loop") };
    assert!(matches!(steps[0], Step::Launch { registers: Some(9), .. }));
    assert!(original.with_ptx(&text.replace("saxpy", "other"), |_, it| it).is_err());
}
