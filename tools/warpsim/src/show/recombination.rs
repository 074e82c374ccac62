//! What `recombine` found, for people.

use warpsim_experiments::methods::recombination::Recombination;
use warpsim_experiments::methods::recombination::search::{Rejection, Trial, Verdict, pays};
use warpsim_experiments::ratios::factor;
use warpsim_experiments::text::{counted, grouped};
use warpsim_report::names::demangled;
use warpsim_rewrite::recombine::{Arm, Decline, Layout, Plan};

use super::text::{percent, table};
use super::tuning::times;

pub fn summary(title: &str, found: &Recombination) -> String {
    let before = found.baseline.outcome.total.cycles;
    let mut text = format!("{title}: {} as it is\n", counted(before, "cycle"));
    for verdicts in found.verdicts.chunk_by(|a, b| a.kernel == b.kernel) {
        text += &kernel(verdicts);
    }
    for kernel in &found.mixed {
        text += &format!(
            "\nKernel {}\n  declined: its launches have different blocks\n",
            demangled(kernel)
        );
    }
    if found.workload.is_none() {
        return text + "\nNothing helps, so the workload is unchanged.\n";
    }
    let taken = found.verdicts.iter().filter(|verdict| verdict.taken.is_some()).count();
    text + &format!(
        "\nRecombined {}: {} ({}), with identical outputs.\n",
        counted(taken as u64, "branch"),
        speedup(before, found.cycles),
        counted(found.cycles, "cycle")
    )
}

fn speedup(before: u64, after: u64) -> String {
    times(factor(before as f64, after as f64))
}

fn kernel(verdicts: &[Verdict]) -> String {
    let mut text = format!("\nKernel {}\n", demangled(&verdicts[0].kernel));
    for verdict in verdicts {
        let branch = &verdict.branch;
        let arm = |arm: &Arm| match arm.warps {
            Some(warps) => {
                format!("{} in {}", percent(arm.probability), counted(warps.into(), "warp"))
            }
            None => percent(arm.probability),
        };
        let arms = branch.arms.iter().map(arm).collect::<Vec<_>>().join(", ");
        text += &match &branch.plans {
            Err(why @ (Decline::Convergent | Decline::EndsLoop | Decline::Empty)) => {
                format!("  line {} ({arms}), declined: {why}\n", branch.line)
            }
            Err(why) => format!(
                "  line {}, {} branch ({arms})\n    declined: {why}\n",
                branch.line, branch.model
            ),
            Ok(_) => details(verdict),
        };
    }
    text
}

fn details(verdict: &Verdict) -> String {
    let branch = &verdict.branch;
    let mut text = format!(
        "  line {}, {} branch, diverged {}\n",
        branch.line,
        branch.model,
        counted(branch.divergences, "time")
    );
    let indented = |label: &str| format!("    {label}");
    let row = |label, cell: fn(&Arm) -> String| {
        [indented(label)].into_iter().chain(branch.arms.iter().map(cell)).collect()
    };
    let rows = [
        row("arm at line", |arm| arm.line.map_or("rest".to_owned(), |line| line.to_string())),
        row("probability", |arm| percent(arm.probability)),
        row("warps", |arm| arm.warps.map_or("-".to_owned(), |warps| warps.to_string())),
    ];
    text += &table(&rows, |column| column == 0);
    for Trial { plan, cycles } in &verdict.trials {
        let outcome = match cycles {
            Ok(cycles) => speedup(verdict.cycles_before, *cycles),
            Err(Rejection::Slower) => "slower".to_owned(),
            Err(Rejection::Differs) => "differs".to_owned(),
            Err(Rejection::Failed(_)) => "failed".to_owned(),
        };
        text += &format!("    {outcome:>7}  {}\n", describe(plan));
    }
    text + &format!("    {}\n", decision(verdict))
}

fn describe(plan: &Plan) -> String {
    let layout = match plan.layout {
        Layout::Packed => "packed".to_owned(),
        _ => format!("reserved, with {}", counted(plan.redundant_warps.into(), "redundant warp")),
    };
    if let Some(strips) = plan.strips {
        let rounds = counted(strips.rounds.into(), "round");
        return format!("{layout}, after every {rounds} of the loop at line {}", strips.line);
    }
    let from =
        plan.before_loop.map_or("the branch".to_owned(), |it| format!("the loop at line {it}"));
    let to = plan.returns_at.map_or("the end".to_owned(), |line| format!("line {line}"));
    format!("{layout}, from {from} to {to}")
}

fn decision(verdict: &Verdict) -> String {
    if let Some(Trial { plan, cycles: Ok(cycles) }) = verdict.taken.map(|at| &verdict.trials[at]) {
        let [x, y, z] = plan.shape.block;
        return format!(
            "taken: {}, {}\n      block ({x}, {y}, {z}), {} registers, {} more bytes of shared memory",
            speedup(verdict.cycles_before, *cycles),
            describe(plan),
            plan.shape.registers,
            grouped(plan.shared_bytes)
        );
    }
    let outcomes = || verdict.trials.iter().map(|trial| &trial.cycles);
    let failure = outcomes().find_map(|outcome| match outcome {
        Err(Rejection::Differs) => Some("the outputs changed, so threads of the kernel race"),
        Err(Rejection::Failed(why)) => why.lines().next(),
        _ => None,
    });
    let fastest = outcomes().flatten().min();
    let reason = match (failure, fastest) {
        (Some(failure), None) => failure,
        _ if verdict.trials.is_empty() => "other branches promise more",
        (.., Some(&cycles)) if pays(verdict.cycles_before, cycles) => {
            "another branch gains more, and after that this one does not pay"
        }
        _ => "it gains under 1% when timed",
    };
    format!("declined: {reason}")
}
