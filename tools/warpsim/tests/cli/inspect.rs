//! `list`, `config` and `check`.

use warpsim_configs::PRESETS;
use warpsim_workloads::BUILTINS;

use crate::Sandbox;

#[test]
fn everything_built_in_is_listed_and_valid() {
    let sandbox = Sandbox::new();
    let list = sandbox.succeeds("list");
    assert!(list.lines().all(|line| line.chars().count() <= 100));
    for name in BUILTINS.iter().map(|it| it.name).chain(PRESETS.iter().map(|it| it.name)) {
        assert!(list.contains(&format!("  {name} ")), "{name}");
        assert!(sandbox.succeeds(&format!("check {name}")).contains("valid"));
    }
}

#[test]
fn a_printed_config_reads_back() {
    let sandbox = Sandbox::new();
    let printed = sandbox
        .succeeds("config --config gtx480-card --set dram.channels=5 --set sm.scheduler=TwoLevel");
    assert!(printed.contains("channels: 5,") && printed.contains("scheduler: TwoLevel,"));
    sandbox.write("saved.ron", &printed);
    assert_eq!(sandbox.succeeds("config --config saved.ron"), printed);
}

#[test]
fn check_tells_files_apart_by_content() {
    let sandbox = Sandbox::small("bfs");
    for (contents, verdict) in [
        (sandbox.text("kernel.ptx"), "valid PTX with 3 kernels"),
        (sandbox.text("workload.ron"), "valid workload"),
        ("(sm: (count: 3))".to_owned(), "valid config"),
    ] {
        sandbox.write("file.txt", contents);
        assert!(sandbox.succeeds("check file.txt").contains(verdict));
    }
    sandbox.fails("check kernel.cu", 2, &["not PTX, a workload or a config"]);
    sandbox.fails("check . --set sm.registers=1024", 2, &["cannot fit an SM", "workload.ron:11:"]);
}
