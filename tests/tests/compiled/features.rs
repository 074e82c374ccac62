//! `features.cu`, as compilers translate it, against the same program in Rust.

use std::process::Command;

use warpsim_tests::Case;

use crate::{fault, gpu};

const THREADS: usize = 40;
const PTX: &str = include_str!("features.ptx");

fn area(n: usize) -> usize {
    if n < 2 { (n + 2).pow(2) } else { area(n - 1) + 2 * area(n - 2) }
}

fn count((mut counts, last): ([usize; 3], usize), n: usize) -> ([usize; 3], usize) {
    if n == 0 {
        return (counts, last);
    }
    counts[n % 3] += n;
    let mut deeper = count((counts, n), n - 1);
    deeper.0[0] += counts[n % 3];
    deeper
}

fn case(ptx: &str, threads: usize) -> Case {
    Case::new(ptx.to_owned(), 1, threads as u32, vec![vec![0; 16 * threads]])
}

fn check(ptx: &str) {
    let expected = (0..THREADS).flat_map(|t| {
        let (counts, last) = count(([0; 3], 0), t % 5);
        let applied = if t % 2 == 0 { 2 * t } else { t.wrapping_neg() };
        [area(t % 6), applied, counts[0] + 100 * counts[t % 3] + 10_000 * last, (t / 2).pow(2)]
    });
    let expected: Vec<_> = expected.map(|word| word as u32).collect();
    let printed = warpsim_isa::print(&case(ptx, THREADS).module());
    for (ptx, functional) in [(ptx, false), (&printed, true)] {
        let mut gpu = gpu(functional);
        let run = case(ptx, THREADS).run_on(&mut gpu).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(run.words(), expected);
        let text = "twice  0.00 a -1099511627776\nnegated  0.50 b -1099511627776\n";
        assert_eq!(String::from_utf8(gpu.take_printed()).unwrap(), text);
    }
}

#[test]
fn stored_nvcc_output_computes_what_its_source_says() {
    check(PTX);
    let message = fault(&case(PTX, 65)).message;
    assert!(message.contains("thread: [64,0,0] Assertion `t < 64` failed."), "{message}");
    assert!(message.ends_with("from features.cu:77"), "{message}");
}

fn compile(compiler: &str, flags: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compiled/features.cu");
    let output = folder.path().join("features.ptx");
    let mut command = Command::new(compiler);
    assert!(
        command
            .args(flags.split(' '))
            .arg(source)
            .arg("-o")
            .arg(&output)
            .status()
            .unwrap()
            .success()
    );
    std::fs::read_to_string(output).unwrap()
}

#[test]
#[ignore = "needs nvcc"]
fn nvcc_output_of_every_kind_does_too() {
    for flags in ["-ptx", "-ptx -G", "-ptx -lineinfo -rdc=true -arch=sm_80"] {
        check(&compile("nvcc", flags));
    }
}

#[test]
#[ignore = "needs clang"]
fn clang_output_does_too() {
    let common = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_70 -nocudainc -nocudalib -S";
    for flags in ["-O2", "-O0 -g"] {
        check(&compile("clang++", &format!("{common} {flags}")));
    }
}
