//! Prints the host's time for a warp instruction on each kind of work, and how that changes with the
//! size of the grid, the number of SMs and the host's threads. Arguments choose among the rows.

use std::error::Error;
use std::time::Instant;

use warpsim_sim::{Config, Gpu, HostThreads, Options};
use warpsim_workloads::{BUILTINS, Loaded};

const RUNS: usize = 5;

/// A built-in kernel, with its buffers and its launch for a grid of so many blocks.
struct Kind {
    name: &'static str,
    kernel: &'static str,
    blocks: u32,
    describe: fn(u32) -> (String, String),
}

const KINDS: [Kind; 4] = [
    Kind { name: "compute", kernel: "mandelbrot", blocks: 1000, describe: inside_the_set },
    Kind { name: "divergent", kernel: "particles", blocks: 600, describe: |n| particles(n, 3) },
    Kind { name: "memory", kernel: "saxpy", blocks: 4000, describe: |n| saxpy(n, 256, 0) },
    // All of shared memory goes to one block of one warp.
    Kind { name: "latency", kernel: "saxpy", blocks: 15_000, describe: |n| saxpy(n, 32, 49152) },
];

/// About 100 million warp instructions.
const LONG: Kind =
    Kind { name: "long", kernel: "particles", blocks: 2700, describe: |n| particles(n, 30) };

/// Every pixel takes all its iterations, so nothing diverges.
fn inside_the_set(blocks: u32) -> (String, String) {
    let (pixels, rows) = (blocks * 128, blocks * 8);
    (
        format!(r#"(name: "escape", dtype: I32, len: {pixels}, init: Zeros)"#),
        format!(
            r#"grid: (1, {blocks}, 1), block: (16, 8, 1), registers: 12,
            args: [Buffer("escape"), I32(16), I32({rows}), F32(-0.1), F32(-0.1), F32(1e-6), I32(96)]"#
        ),
    )
}

fn uniform(name: &str, dtype: &str, len: u32, low: i32, high: i32) -> String {
    let init = format!("Uniform(seed: {}, low: {low}, high: {high})", name.as_bytes()[0]);
    format!(r#"(name: "{name}", dtype: {dtype}, len: {len}, init: {init}),"#)
}

fn particles(blocks: u32, steps: u32) -> (String, String) {
    let count = blocks * 256;
    let vectors = ["position", "velocity"].map(|name| uniform(name, "F32", 3 * count, -1, 1));
    (
        uniform("kinds", "I32", count, 0, 4) + &vectors.concat(),
        format!(
            r#"grid: ({blocks}, 1, 1), block: (256, 1, 1), registers: 32, args: [Buffer("kinds"),
            Buffer("position"), Buffer("velocity"), F32(0.05), I32({steps}), I32({count})]"#
        ),
    )
}

fn saxpy(blocks: u32, threads: u32, shared_bytes: u32) -> (String, String) {
    let count = blocks * threads;
    (
        ["x", "y"].map(|name| uniform(name, "F32", count, -1, 1)).concat(),
        format!(
            r#"grid: ({blocks}, 1, 1), block: ({threads}, 1, 1), registers: 7,
            shared_bytes: {shared_bytes}, args: [Buffer("x"), Buffer("y"), F32(2.5), I32({count})]"#
        ),
    )
}

#[derive(Clone, Copy)]
struct Variant {
    title: &'static str,
    grid_factor: u32,
    settings: &'static [&'static str],
    threads: usize,
    functional: bool,
}

const PLAIN: Variant =
    Variant { title: "plain", grid_factor: 1, settings: &[], threads: 1, functional: false };

const VARIANTS: [Variant; 6] = [
    PLAIN,
    Variant { title: "2 threads", threads: 2, ..PLAIN },
    Variant { title: "10x grid", grid_factor: 10, ..PLAIN },
    Variant { title: "128 SMs", grid_factor: 4, settings: &["sm.count=128"], ..PLAIN },
    Variant { title: "PWR", settings: &["divergence.mechanism=Pwr"], ..PLAIN },
    Variant { title: "functional", functional: true, ..PLAIN },
];

/// The warp instructions, and the nanoseconds for each.
fn measure(kind: &Kind, variant: Variant) -> Result<(u64, f64), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let builtin = BUILTINS.iter().find(|it| it.name == kind.kernel).ok_or("no such built-in")?;
    for (file, bytes) in builtin.files() {
        std::fs::write(folder.path().join(file), bytes)?;
    }
    let (buffers, launch) = (kind.describe)(kind.blocks * variant.grid_factor);
    let steps = format!(r#"[Launch(kernel: "{}", {launch})]"#, kind.kernel);
    let workload = format!(r#"Workload(ptx: "kernel.ptx", buffers: [{buffers}], steps: {steps})"#);
    std::fs::write(folder.path().join("workload.ron"), workload)?;

    let (mut config, mut options) = (Config::load("gtx480")?, Options::default());
    config.set_all(variant.settings)?;
    options.threads = HostThreads::Exactly(variant.threads);
    options.functional = variant.functional;
    let mut gpu = Gpu::with_options(config, options)?;
    let loaded = Loaded::load(folder.path())?;
    let prepared = loaded.prepare(&mut gpu)?;
    let start = Instant::now();
    let instructions = prepared.run()?.total.warp_instructions;
    Ok((instructions, start.elapsed().as_secs_f64() * 1e9 / instructions as f64))
}

/// The best of each variant. They take turns, so that a slow spell of the host spares none.
fn measure_all(kind: &Kind, variants: &[Variant]) -> Result<Vec<(u64, f64)>, Box<dyn Error>> {
    let mut best = vec![(0, f64::INFINITY); variants.len()];
    for _ in 0..RUNS {
        for (best, &variant) in best.iter_mut().zip(variants) {
            let (instructions, time) = measure(kind, variant)?;
            *best = (instructions, time.min(best.1));
        }
    }
    Ok(best)
}

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo adds `--bench`.
    let chosen: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let titles = VARIANTS.map(|variant| format!("{:>12}", variant.title)).concat();
    println!("nanoseconds a warp instruction\n{:10}{:>14}{titles}", "kind", "instructions");
    let rows = KINDS.iter().map(|kind| (kind, &VARIANTS[..])).chain([(&LONG, &VARIANTS[..2])]);
    for (kind, variants) in rows {
        if chosen.is_empty() || chosen.iter().any(|name| name == kind.name) {
            let results = measure_all(kind, variants)?;
            let times: String = results.iter().map(|(_, time)| format!("{time:>12.1}")).collect();
            println!("{:10}{:>14}{times}", kind.name, results[0].0);
        }
    }
    Ok(())
}
