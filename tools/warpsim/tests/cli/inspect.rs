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

#[test]
fn check_gives_each_site_its_verdict_and_reason() {
    let sandbox = Sandbox::with("spmv");
    let listing = sandbox.succeeds("check .");
    assert!(listing.lines().all(|line| line.chars().count() <= 100));
    let words = listing.split_whitespace().collect::<Vec<_>>().join(" ");
    for entry in [
        "70 ld.global.u32 %r17, [%rd42]; data herding: guarded clamp the load at line 73 73 ld",
        "73 ld.global.f32 %f12, [%rd27]; data herding: safe",
        "178 @%p3 bra $L__BB1_3; branch herding: unsafe it may defeat a bounds guard -> 174 st.global.u32",
        "data herding 10 9 0",
    ] {
        assert!(words.contains(entry), "{entry}\n{listing}");
    }
    // Without the launches, the output may be any of the inputs.
    let alone = sandbox.succeeds("check kernel.ptx");
    assert!(alone.contains("data herding: guarded") && !alone.contains("data herding: safe"));
}

#[test]
fn the_loops_shading_and_look_ups_of_the_built_ins_can_be_approximated() {
    use warpsim_isa::safety::Technique::{BranchHerding, DataHerding, Termination};
    for (name, lines, techniques) in [
        ("mandelbrot", &[77][..], &[BranchHerding, Termination][..]),
        ("julia", &[88, 95], &[BranchHerding, Termination]),
        ("newton", &[92], &[BranchHerding, Termination]),
        ("polyroots", &[274], &[BranchHerding, Termination]),
        ("raytrace", &[139, 186, 293, 333], &[BranchHerding, Termination]),
        ("volume", &[309, 387], &[BranchHerding, Termination]),
        ("kdtree", &[347], &[Termination]),
        ("raytrace", &[160, 173], &[DataHerding]),
    ] {
        let safety = warpsim_workloads::Loaded::load(name).unwrap().safety();
        let usable = safety.sites().iter().filter(|site| site.safeguards().is_some());
        let meant = usable
            .filter(|it| lines.contains(&it.place.line) && techniques.contains(&it.technique));
        assert_eq!(meant.count(), lines.len() * techniques.len(), "{name}");
    }
}
