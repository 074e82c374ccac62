//! Damaged sweep files and folders.

use warpsim_tests::fuzz::{TextMutator, fuzz};

use crate::Sandbox;

const SWEEP: &str = r#"Sweep(
    format: 1,
    workloads: ["workload.ron", "."],
    config: "gtx480-card",
    axes: {
        "sm.count": [8, 15],
        "sm.scheduler": [Gto, Lrr],
        "seed": [1, 2],
        "dram": [(channels: 4, clock_mhz: 1200), (bank_bits: [8, 9], row_bits: (16, 27))],
    },
    sample: 2,
)
"#;

/// Whether the command succeeds. Otherwise it must blame its input, by one of these names.
fn accepts(sandbox: &Sandbox, arguments: &str, names: &[&str]) -> bool {
    let done = sandbox.process(arguments).output().unwrap();
    let message = String::from_utf8_lossy(&done.stderr);
    let is_clear = message.len() < 4096 && names.iter().any(|name| message.contains(name));
    assert!(done.status.success() || done.status.code() == Some(2) && is_clear, "{message}");
    done.status.success()
}

#[test]
fn a_damaged_sweep_is_refused_with_its_place_or_counted() {
    let (sandbox, mutator) = (Sandbox::small("mandelbrot"), TextMutator::new(vec![SWEEP.into()]));
    let read = |text: &String| {
        sandbox.write("sweep.ron", text);
        accepts(&sandbox, "check sweep.ron", &["sweep.ron"])
    };
    fuzz("sweep.ron", 40, |random| mutator.mutant(random), read);
}

#[test]
fn a_missing_config_is_refused_with_the_line_that_names_it() {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.write("sweep.ron", SWEEP.replace("gtx480-card", "no/such.ron"));
    sandbox.fails("check sweep.ron", 2, &["cannot read", "no/such.ron", "sweep.ron:4:"]);
}

#[test]
fn a_damaged_folder_is_refused_by_name_or_drawn() {
    let (sandbox, names) =
        (Sandbox::stored("sweep/format-1"), ["results.csv", "sweep-manifest.json"]);
    for name in names {
        let mutator = TextMutator::new(vec![sandbox.text(name)]);
        let whole = sandbox.read(name);
        let read = |text: &String| {
            sandbox.write(name, text);
            accepts(&sandbox, "report . --out -", &names)
        };
        fuzz(name, 30, |random| mutator.mutant(random), read);
        sandbox.write(name, whole);
    }
}
