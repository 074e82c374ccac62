//! What `herd` found, for people.

use std::collections::BTreeSet;

use warpsim_experiments::methods::Score;
use warpsim_experiments::methods::herding::{Branch, Herding, Trial};
use warpsim_experiments::subject::Code;
use warpsim_experiments::text::{clipped, counted, grouped, squeezed};
use warpsim_isa::safety::{Allocation, Safeguard};
use warpsim_rewrite::neural::Surroundings;
use warpsim_sim::Config;

use super::safety::safeguards;
use super::text::{loss, table};
use super::tuning::{UNCONFIRMED, times};

const BRANCHES_SHOWN: usize = 12;

pub fn summary(title: &str, code: &Code, config: &Config, limit: f64, herding: &Herding) -> String {
    let cycles = counted(herding.baseline.outcome.total.cycles, "cycle");
    let mut text = format!("{title}: {cycles} when exact, loss limit {}\n\n", loss(limit));
    text += &branches(code, herding);
    if herding.confirmation.rejected > 0 {
        let choices = counted(herding.confirmation.rejected as u64, "choice");
        text +=
            &format!("Rejected {choices} that lost too much or gained nothing on other inputs.\n");
    }
    text + &match &herding.confirmation.chosen {
        Some((trial, others)) => chosen(code, config, trial) + &confirmation(others),
        None => "Nothing helps within the limit, so the workload is unchanged.\n".to_owned(),
    }
}

fn figures(score: Score) -> String {
    format!("{} at a loss of {}", times(score.speedup), loss(score.loss))
}

fn branches(code: &Code, herding: &Herding) -> String {
    if herding.branches.is_empty() {
        return "No branch diverged.\n".to_owned();
    }
    let row = |branch: &Branch| {
        let is_alone =
            |trial: &&Trial| matches!(trial.choice[..], [(only, _)] if only == branch.place);
        let outcome = match (&branch.rules, herding.trials.iter().find(is_alone)) {
            (Err(refusal), _) => clipped(&format!("declined: {refusal}"), 58),
            (_, Some(best)) => format!("{}: {}", best.choice[0].1, figures(best.score)),
            _ => "no gain found within the limit".to_owned(),
        };
        let text = squeezed(code.module.line_text(branch.place.line));
        vec![
            branch.place.line.to_string(),
            clipped(&text, 22),
            grouped(branch.divergences),
            outcome,
        ]
    };
    let header = ["line", "branch", "diverged", "best alone"].map(String::from).to_vec();
    let rows = [header].into_iter().chain(herding.branches.iter().take(BRANCHES_SHOWN).map(row));
    let rest = match herding.branches.len().saturating_sub(BRANCHES_SHOWN) {
        0 => String::new(),
        count => format!("and {} that diverged less\n", counted(count as u64, "branch")),
    };
    table(&rows.collect::<Vec<_>>(), |column| column % 2 == 1) + &rest + "\n"
}

fn chosen(code: &Code, config: &Config, Trial { choice, score }: &Trial) -> String {
    let mut text = format!("Chosen: {} ({}).\n", figures(*score), counted(score.cycles, "cycle"));
    let (mut needed, herder) = (BTreeSet::new(), code.herder(config));
    for &(branch, rule) in choice {
        text += &format!("  line {}: {rule}\n", branch.line);
        needed.extend(herder.safeguards(branch, rule).unwrap_or_default());
    }
    let needed = Vec::from_iter(needed);
    if !needed.is_empty() {
        text += &format!("  safeguards: {}\n", safeguards(&needed));
    }
    if matches!(code.surroundings, Surroundings::Buffers(_))
        && needed.iter().any(|it| {
            matches!(
                it,
                Safeguard::Clamp { allocation: Allocation::Argument(_), .. }
                    | Safeguard::Confine { allocation: Allocation::Argument(_), .. }
            )
        })
    {
        text += "  The clamps hold the sizes of the buffers, so herd again if those change.\n";
    }
    text
}

fn confirmation(others: &[Score]) -> String {
    if others.is_empty() {
        return format!("{UNCONFIRMED}\n");
    }
    let speedup = others.iter().map(|score| score.speedup).fold(f64::INFINITY, f64::min);
    let lost = loss(others.iter().map(|score| score.loss).fold(0.0, f64::max));
    let seeds = counted(others.len() as u64, "other input");
    format!("Confirmed on {seeds}: at least {}, at a loss of at most {lost}.\n", times(speedup))
}
