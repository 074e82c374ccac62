//! Prints the simulator's speed on each built-in workload, from reading it to its last cycle.
//! Arguments choose workloads by name, and `--config NAME|FILE` chooses the machine.

use std::error::Error;
use std::time::{Duration, Instant};

use warpsim_sim::{Config, Gpu, Options};
use warpsim_workloads::{BUILTINS, Loaded};

const TIME_FOR_EACH: Duration = Duration::from_millis(400);

fn main() -> Result<(), Box<dyn Error>> {
    let (mut config, mut chosen) = ("gtx480".to_owned(), Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--config" => config = arguments.next().ok_or("--config needs a preset or a file")?,
            // Cargo adds it.
            "--bench" => {}
            _ => chosen.push(argument),
        }
    }
    let mut names: Vec<&str> = chosen.iter().map(String::as_str).collect();
    if names.is_empty() {
        names.extend(BUILTINS.iter().map(|builtin| builtin.name));
    }
    println!(
        "{:16}{:>18}{:>14}{:>18}",
        "workload", "warp instructions", "timed M/s", "functional M/s"
    );
    let mut logarithms = [0.0; 2];
    for name in &names {
        let (instructions, timed) = measure(name, &config, false)?;
        let (_, functional) = measure(name, &config, true)?;
        println!("{name:16}{instructions:>18}{timed:>14.2}{functional:>18.2}");
        logarithms = [logarithms[0] + timed.ln(), logarithms[1] + functional.ln()];
    }
    let [timed, functional] = logarithms.map(|sum| (sum / names.len() as f64).exp());
    println!("{:34}{timed:>14.2}{functional:>18.2}", "geometric mean");
    Ok(())
}

/// The warp instructions, and millions of them a second in the fastest of several runs.
fn measure(name: &str, config: &str, functional: bool) -> Result<(u64, f64), Box<dyn Error>> {
    let (first_start, mut fastest) = (Instant::now(), Duration::MAX);
    loop {
        let start = Instant::now();
        let mut options = Options::default();
        options.functional = functional;
        let mut gpu = Gpu::with_options(Config::load(config)?, options)?;
        let instructions = Loaded::load(name)?.prepare(&mut gpu)?.run()?.total.warp_instructions;
        fastest = fastest.min(start.elapsed());
        if first_start.elapsed() > TIME_FOR_EACH {
            return Ok((instructions, instructions as f64 / fastest.as_secs_f64() / 1e6));
        }
    }
}
