//! The verdicts of the safety analysis as text for people.

use warpsim_experiments::text::{clipped, squeezed};
use warpsim_isa::Module;
use warpsim_isa::safety::{Place, Safeguard, Safety, Site, Technique, Verdict};

use warpsim_report::names::demangled;

use super::text::{COLUMNS, table};

const TECHNIQUES: [(Technique, &str); 4] = [
    (Technique::BranchHerding, "branch herding"),
    (Technique::Termination, "termination"),
    (Technique::TerminationByExit, "termination by exit"),
    (Technique::DataHerding, "data herding"),
];

/// Every branch and load with its verdicts, by function, and then their totals.
pub fn listing(module: &Module, safety: &Safety) -> String {
    let mut text = String::new();
    for sites in safety.sites().chunk_by(|a, b| a.place.function == b.place.function) {
        let function = &module[sites[0].place.function];
        let kind = if function.is_kernel { "kernel" } else { "function" };
        let name = demangled(&function.name);
        let mangled =
            if name == function.name { String::new() } else { format!(" ({})", function.name) };
        text += &format!("\n{kind} {name}{mangled}\n");
        for sites in sites.chunk_by(|a, b| a.place == b.place) {
            text += &quoted(module, sites[0].place, "");
            for alike in sites.chunk_by(|a, b| a.verdict == b.verdict) {
                text += &verdict(module, alike);
            }
        }
    }
    if text.is_empty() { text } else { format!("{text}\n{}", totals(safety)) }
}

/// The verdict that these sites of one instruction share.
fn verdict(module: &Module, sites: &[Site]) -> String {
    let is_meant = |technique| sites.iter().any(|site| site.technique == technique);
    let names: Vec<_> = TECHNIQUES.iter().filter(|it| is_meant(it.0)).map(|it| it.1).collect();
    let heading = format!("{:8}{}:", "", names.join(", "));
    match &sites[0].verdict {
        Verdict::Safe => format!("{heading} safe\n"),
        Verdict::Guarded(needed) => format!("{heading} guarded\n{}", wrapped(&safeguards(needed))),
        Verdict::Unsafe { hazard, chain } => {
            let links = chain[1..].iter().map(|&place| quoted(module, place, "        ->"));
            format!("{heading} unsafe\n{:10}{hazard}\n{}", "", links.collect::<String>())
        }
    }
}

/// `clamp the loads at lines 7, 9; cap the loop at line 12`.
pub fn safeguards(needed: &[Safeguard]) -> String {
    let (mut loads, mut stores, mut exits) = (Vec::new(), Vec::new(), Vec::new());
    for safeguard in needed {
        match safeguard {
            Safeguard::Clamp { load, .. } => loads.push(load.line.to_string()),
            Safeguard::Confine { store, .. } => stores.push(store.line.to_string()),
            Safeguard::Cap { exit, .. } => exits.push(exit.line.to_string()),
            _ => {}
        }
    }
    let clause = |(what, lines): (&str, Vec<String>)| {
        let ending = if lines.len() == 1 { "" } else { "s" };
        (!lines.is_empty()).then(|| format!("{what}{ending} at line{ending} {}", lines.join(", ")))
    };
    let clauses =
        [("clamp the load", loads), ("confine the store", stores), ("cap the loop", exits)];
    clauses.into_iter().filter_map(clause).collect::<Vec<_>>().join("; ")
}

fn quoted(module: &Module, place: Place, indent: &str) -> String {
    let line = format!("{indent}{:6}  {}", place.line, squeezed(module.line_text(place.line)));
    clipped(&line, COLUMNS) + "\n"
}

fn wrapped(words: &str) -> String {
    let mut lines = vec![String::new()];
    for word in words.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < COLUMNS - 10 => *line += &format!(" {word}"),
            _ => lines.push(format!(" {word}")),
        }
    }
    lines.iter().map(|line| format!("{:9}{line}\n", "")).collect()
}

fn totals(safety: &Safety) -> String {
    let mut rows = vec![["sites for", "safe", "guarded", "unsafe"].map(String::from).to_vec()];
    for (technique, name) in TECHNIQUES {
        let mut counts = [0; 3];
        for site in safety.sites().iter().filter(|site| site.technique == technique) {
            counts[site.safeguards().map_or(2, |needed| needed.len().min(1))] += 1;
        }
        rows.push([name.to_owned()].into_iter().chain(counts.map(|it| it.to_string())).collect());
    }
    table(&rows, |column| column == 0)
}
