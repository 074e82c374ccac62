//! What `neuralize` found, for people.

use warpsim_experiments::methods::neural::files::{activation, topology};
use warpsim_experiments::methods::neural::{Candidate, Chosen, Neuralizing, Ranked, Surrogate};
use warpsim_experiments::text::{counted, grouped};

use super::safety::safeguards;
use super::text::{loss, percent, table};
use super::tuning::times;

const REGIONS_SHOWN: usize = 10;
const CANDIDATES_SHOWN: usize = 16;

pub fn summary(title: &str, limit: f64, found: &Neuralizing) -> String {
    let cycles = counted(found.baseline.outcome.total.cycles, "cycle");
    let mut text = format!("{title}: {cycles} when exact, loss limit {}\n\n", loss(limit));
    text += &(regions(&found.regions) + &candidates(found));
    if found.rejected > 0 {
        let choices = counted(found.rejected as u64, "choice");
        text +=
            &format!("Rejected {choices} that lost too much or gained nothing on unseen inputs.\n");
    }
    if let Some(it) = &found.chosen {
        return text + &chosen(it, found.is_reseeded);
    }
    if let Some(best) = found.most_accurate() {
        let verdict = match best.loss {
            _ if found.rejected > 0 => "",
            it if it > limit => ", which is over the limit",
            it if it > Neuralizing::target(limit) => ", which leaves no margin for other inputs",
            _ => ", but no network within the limit is faster than the exact code",
        };
        text += &format!("The best loss reached is {}{verdict}.\n", loss(best.loss));
    }
    text + "Nothing helps within the limit, so the workload is unchanged.\n"
}

fn lines((first, last): (u32, u32)) -> String {
    format!("{first}-{last}")
}

fn regions(regions: &[Ranked]) -> String {
    if regions.is_empty() {
        return "No region with one entry and one exit diverged or took much time.\n".to_owned();
    }
    let row = |it: &Ranked| {
        let outcome =
            it.declined.as_ref().map_or("sampled".to_owned(), |why| format!("declined: {why}"));
        vec![lines(it.lines), percent(it.share), percent(it.waste), outcome]
    };
    let header = ["region", "of slots", "idle lanes", ""].map(String::from).to_vec();
    let rows = [header].into_iter().chain(regions.iter().take(REGIONS_SHOWN).map(row));
    let rest = match regions.len().saturating_sub(REGIONS_SHOWN) {
        0 => String::new(),
        count => format!("and {} with less divergence\n", counted(count as u64, "region")),
    };
    table(&rows.collect::<Vec<_>>(), |column| column % 3 == 0) + &rest + "\n"
}

fn candidates(found: &Neuralizing) -> String {
    if found.candidates.is_empty() {
        return String::new();
    }
    let is_chosen = |it: &Candidate| found.chosen.as_ref().is_some_and(|chosen| chosen.is(it));
    let cost = |it: &Candidate| it.newest().model.network.instructions();
    // The chosen, and then those that no other beats in both cost and loss.
    let rivals = |it: &Candidate| {
        found
            .candidates
            .iter()
            .filter(|other| cost(other) <= cost(it) && other.loss < it.loss)
            .count()
    };
    let mut shown: Vec<_> = found.candidates.iter().collect();
    shown.sort_by_key(|it| (!is_chosen(it), rivals(it)));
    shown.truncate(CANDIDATES_SHOWN);
    shown.sort_by_key(|it| (it.newest().cut.lines, cost(it)));

    let row = |it: &Candidate| {
        let (surrogate, network) = (it.newest(), &it.newest().model.network);
        let gain = |factor: Option<f64>| factor.map_or("-".to_owned(), times);
        vec![
            lines(surrogate.cut.lines),
            form(surrogate),
            activation(network).to_owned(),
            grouped(cost(it) as u64),
            if it.loss.is_finite() { loss(it.loss) } else { "-".to_owned() },
            gain(it.score.map(|score| score.speedup)),
            gain(it.score.map(|score| score.energy_gain())),
            if is_chosen(it) { "chosen" } else { it.flaw.unwrap_or("") }.to_owned(),
        ]
    };
    let header =
        ["lines", "network", "activation", "instructions", "loss", "speed-up", "energy gain"];
    let rows = [header.map(String::from).to_vec()].into_iter().chain(shown.into_iter().map(row));
    let rest = match found.candidates.len().saturating_sub(CANDIDATES_SHOWN) {
        0 => String::new(),
        count => format!("and {count} more in candidates.csv\n"),
    };
    table(&rows.collect::<Vec<_>>(), |column| !(3..7).contains(&column)) + &rest + "\n"
}

fn chosen(chosen: &Chosen, is_reseeded: bool) -> String {
    let score = chosen.score;
    let mut text = format!(
        "Chosen: {} at a loss of {} ({}), with {} less energy.\n",
        times(score.speedup),
        loss(score.loss),
        counted(score.cycles, "cycle"),
        times(score.energy_gain())
    );
    for it in &chosen.choice {
        let network = &it.model.network;
        text += &format!(
            "  lines {}: {}, {}, from {} of {} passes; on held-out samples it loses {}\n",
            lines(it.cut.lines),
            form(it),
            counted(network.weights() as u64, "weight"),
            grouped(it.samples.0 as u64),
            grouped(it.samples.1),
            loss(it.sample_loss),
        );
    }
    if !chosen.safeguards.is_empty() {
        text += &format!("  safeguards: {}\n", safeguards(&chosen.safeguards));
    }
    text += match is_reseeded {
        true => "Training and search ran on other seeds than the workload's own.\n",
        false => {
            "There are no random inputs to draw, so this loss covers the sampled passes too.\n"
        }
    };
    for other in &chosen.others {
        text += &format!(
            "Confirmed on another input: {} at a loss of {}.\n",
            times(other.speedup),
            loss(other.loss)
        );
    }
    text
}

fn form(surrogate: &Surrogate) -> String {
    topology(&surrogate.model.network) + if surrogate.is_looped { " looped" } else { "" }
}
