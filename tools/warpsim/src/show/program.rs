//! What `exec` reports beyond the statistics of the launches.

use std::io::{self, Write};

use warpsim_experiments::ProgramRun;
use warpsim_experiments::text::{clipped, counted, signal_name};
use warpsim_report::names::demangled;

use super::report::Report;

pub fn write(out: &mut dyn Write, report: &Report<'_>, run: &ProgramRun) -> io::Result<()> {
    if let Some(untimed) = &run.untimed {
        let launches = counted(run.untimed_launches, "launch");
        let work = counted(untimed.warp_instructions, "warp instruction");
        writeln!(out, "Not timed, and in none of these figures: {launches}, {work}")?;
    }
    for it in &run.recombined {
        let (kernel, speedup) =
            (clipped(&demangled(&it.kernel), 50), it.cycles_before as f64 / it.cycles as f64);
        match it.rewritten {
            true => writeln!(out, "Recombined {kernel}: {speedup:.2}x on its first launch")?,
            false => writeln!(out, "Left {kernel} as it is: recombination does not help")?,
        }
    }
    let ending = match (run.status, run.signal) {
        (_, Some(signal)) => format!("was ended by {}", signal_name(signal)),
        (status, _) => format!("exited with status {}", status.unwrap_or(0)),
    };
    let finished = report.outcome.launch_count + run.untimed_launches - run.stopped_launches;
    let finished = counted(finished, "launch");
    let failed = match run.failed_launches {
        0 => String::new(),
        count => format!(", and {count} that failed"),
    };
    writeln!(out, "{} {ending} after {finished}{failed}", report.workload)
}
