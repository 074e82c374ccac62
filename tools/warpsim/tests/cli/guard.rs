//! No output replaces an input, another output, or a file of the user's in an output folder.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::Sandbox;

/// A workload whose output starts from `escape.npy`, and an input of every other kind.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.edit("workload.ron", "grid: (6, 8, 1)", "grid: (1, 1, 1)");
    sandbox.succeeds("run . --record trace --json result.json --dump .");
    sandbox.edit("workload.ron", "Zeros", r#"File("escape.npy")"#);
    for folder in ["sub", "configs", "sass"] {
        fs::create_dir(sandbox.path(folder)).unwrap();
    }
    let moved = sandbox.text("workload.ron").replace("\"kernel.", "\"../kernel.");
    sandbox.write("sub/workload.ron", moved.replace("escape.npy", "../escape.npy"));
    sandbox.write("configs/top.ron", r#"(base: "middle.ron")"#);
    sandbox.write("configs/middle.ron", r#"(base: "config.ron")"#);
    sandbox.write("configs/config.ron", "(sm: (count: 1))");
    sandbox.write("sass/kernelslist.g", "kernel-1.traceg\n");
    sandbox.write("sass/kernel-1.traceg", "-kernel name = k\n");
    sandbox.write("sweep.ron", r#"Sweep(workloads: ["."], config: "configs/top.ron")"#);
    symlink("kernel.ptx", sandbox.path("soft")).unwrap();
    symlink(".", sandbox.path("here")).unwrap();
    fs::hard_link(sandbox.path("workload.ron"), sandbox.path("hard")).unwrap();
    sandbox
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| !path.is_symlink()).flat_map(|path| match path.is_dir() {
        true => contents(&path),
        false => BTreeMap::from([(path.clone(), fs::read(path).unwrap())]),
    });
    files.collect()
}

#[track_caller]
pub fn is_refused(sandbox: &Sandbox, arguments: &str, expected: &str) {
    let before = contents(&sandbox.path(""));
    sandbox.fails(arguments, 2, &[expected]);
    assert!(contents(&sandbox.path("")) == before, "{arguments}");
}

#[test]
fn no_output_replaces_an_input() {
    let sandbox = sandbox();
    sandbox.succeeds("sweep sweep.ron --out swept");
    sandbox.write("configs/results.csv", sandbox.text("sweep.ron").replace("\".\"", "\"..\""));
    sandbox.edit("configs/results.csv", "configs/", "");
    for arguments in [
        "run . --dump .",
        "run . --dump new/..",
        "run . --dump here",
        "run . --json workload.ron",
        "run . --json hard",
        "run . --record kernel.ptx",
        "run . --record soft",
        "run sub --timeline here/escape.npy",
        "run . --config configs/top.ron --json configs/top.ron",
        "run . --config configs/top.ron --json configs/config.ron",
        "replay trace --json trace",
        "replay sass --timeline sass/kernel-1.traceg",
        "replay sass --json sass/kernelslist.g",
        "compare . --configs gtx480 --csv soft",
        "compare . --configs gtx480,configs/top.ron --json configs/middle.ron",
        "herd sub --max-loss 0.1 --out .",
        "recombine . --config configs/top.ron --out configs",
        "report result.json --out here/result.json",
        "report swept --out swept/results.csv",
        "sweep configs/results.csv --out configs",
    ] {
        is_refused(&sandbox, arguments, "which is an input");
    }
}

#[test]
fn two_outputs_are_never_one_file() {
    let sandbox = sandbox();
    for arguments in [
        "run . --json new --record ./new",
        "run . --json here/new --timeline new",
        "run . --dump out --json out/escape.png",
        "run . --config gtx480-termination --dump out --json out/escape.exact.png",
        "compare . --configs gtx480 --json result.json --csv here/result.json",
    ] {
        is_refused(&sandbox, arguments, "a file of its own");
    }
    sandbox.succeeds("run . --json /dev/null --timeline /dev/null");
}

#[test]
fn the_files_of_a_user_stay_in_an_output_folder() {
    let sandbox = sandbox();
    for (command, name) in [
        ("recombine .", "workload.ron"),
        ("herd . --max-loss 0.1", "escape.npy"),
        ("tune . --max-loss 0.1 --config gtx480-termination", "escape.exact.png"),
        ("neuralize . --max-loss 0.1", "network.cu"),
        ("study .", "results.csv"),
        ("study .", "report.html"),
        ("study .", "speed.svg"),
        ("sweep sweep.ron", "results.csv"),
    ] {
        fs::create_dir(sandbox.path("mine")).unwrap();
        sandbox.write(&format!("mine/{name}"), "mine");
        is_refused(&sandbox, &format!("{command} --out mine"), "did not write");
        fs::remove_dir_all(sandbox.path("mine")).unwrap();
    }
    // A whole config beside a workload does not make the folder ours.
    sandbox.write("config.ron", sandbox.succeeds("config"));
    is_refused(&sandbox, "recombine saxpy --out .", "did not write");
}

#[test]
fn only_what_warpsim_wrote_is_written_again() {
    let sandbox = sandbox();
    sandbox.succeeds("recombine . --out out");
    sandbox.write("out/network.cu", "mine");
    sandbox.succeeds("recombine sub --out out --set sm.count=2");
    assert!(sandbox.text("out/config.ron").contains("count: 2,"));
    is_refused(&sandbox, "neuralize . --max-loss 0.1 --out out", "out/network.cu");
    sandbox.edit("out/workload.ron", "buffers:", "/* mine */ buffers:");
    is_refused(&sandbox, "recombine . --out out", "changed since");
}

#[test]
fn a_folder_of_the_first_release_is_written_again() {
    let sandbox = Sandbox::stored("released");
    for _ in 0..2 {
        sandbox.succeeds("recombine workload --out herded");
        assert_eq!(sandbox.text("herded/kernel.ptx"), sandbox.text("workload/kernel.ptx"));
    }
    let edited = fs::File::options().append(true).open(sandbox.path("tuned/kernel.ptx")).unwrap();
    edited.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    is_refused(&sandbox, "recombine workload --out tuned", "tuned/kernel.ptx");
}
