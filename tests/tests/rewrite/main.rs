//! The printer and the rewriters. Tests that need `ptxas` are ignored; `.ci/run nvcc` runs them.

mod herd;
mod neural;
mod printer;
mod recombine;

use std::process::Command;

use warpsim_isa::{Module, parse};
use warpsim_workloads::{BUILTINS, Loaded};

fn parsed(text: &str) -> Module {
    parse(text).unwrap_or_else(|error| panic!("{}", error.render("printed.ptx", text)))
}

fn builtins() -> impl Iterator<Item = Loaded> {
    BUILTINS.iter().map(|builtin| Loaded::load(builtin.name).unwrap())
}

/// What `ptxas` says against a module, if it refuses it.
fn objection(text: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.ptx"), text).unwrap();
    let target = format!("-arch={}", parsed(text).target[0]);
    let arguments = [&target, "--compile-only", "-O0", "in.ptx", "-o", "out.cubin"];
    let done = Command::new("ptxas").args(arguments).current_dir(folder.path()).output();
    let done = done.expect("ptxas is on the PATH");
    (!done.status.success()).then(|| String::from_utf8_lossy(&done.stderr).into_owned())
}

#[track_caller]
fn assert_assembles(text: &str) {
    if let Some(objection) = objection(text) {
        panic!("{text}\n{objection}");
    }
}
