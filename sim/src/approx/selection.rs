//! The sites of a module that a config chooses, and the safeguards that they need.

use super::{ApproxConfig, Sites, TerminationAction};
use crate::error::Error;
use std::collections::BTreeSet;
use warpsim_isa::safety::{Safeguard, Safety, Site, Technique, Verdict};

/// A unit that acts.
pub(super) struct Unit<'a> {
    /// Its section under `approx`.
    pub name: &'static str,
    technique: Technique,
    sites: &'a Sites,
}

impl ApproxConfig {
    pub(super) fn acting_units(&self) -> impl Iterator<Item = Unit<'_>> {
        let Self { branch_herding: branch, data_herding: data, termination, .. } = self;
        let terminates = termination.enabled && termination.probability > 0.0;
        [
            (branch.enabled, "branch_herding", Technique::BranchHerding, &branch.sites),
            (data.enabled, "data_herding", Technique::DataHerding, &data.sites),
            (terminates, "termination", termination.action.technique(), &termination.sites),
        ]
        .into_iter()
        .filter_map(|(acts, name, technique, sites)| {
            acts.then_some(Unit { name, technique, sites })
        })
    }
}

impl TerminationAction {
    /// The technique under which the safety analysis lists the sites for this action.
    pub fn technique(self) -> Technique {
        match self {
            Self::Skip => Technique::Termination,
            Self::Exit => Technique::TerminationByExit,
        }
    }
}

pub(super) struct Selection<'a> {
    pub sites: Vec<&'a Site>,
    pub safeguards: BTreeSet<Safeguard>,
}

impl<'a> Selection<'a> {
    /// Refuses a listed line that is no site, or an unsafe one.
    pub fn new(config: &ApproxConfig, safety: &'a Safety) -> Result<Self, Error> {
        let mut sites = Vec::new();
        for unit in config.acting_units() {
            let all: Vec<_> =
                safety.sites().iter().filter(|site| site.technique == unit.technique).collect();
            let allowed = |site: &&Site| config.allow_unsafe || site.safeguards().is_some();
            let Sites::Only(lines) = unit.sites else {
                sites.extend(all.into_iter().filter(allowed));
                continue;
            };
            let lines: BTreeSet<_> = lines.iter().copied().collect();
            let listed: Vec<_> =
                all.iter().copied().filter(|site| lines.contains(&site.place.line)).collect();
            let found: BTreeSet<_> = listed.iter().map(|site| site.place.line).collect();
            if let Some(&line) = lines.difference(&found).next() {
                return Err(unit.refuse(line, &no_site(unit.technique, &all, line)));
            }
            for site in listed.iter().filter(|site| !allowed(site)) {
                if let Verdict::Unsafe { hazard, chain } = &site.verdict {
                    let chain = join(chain.iter().map(|place| place.line), " -> ");
                    let reason = format!(
                        "is unsafe: {hazard} (lines {chain}); `approx.allow_unsafe=true` forces it"
                    );
                    return Err(unit.refuse(site.place.line, &reason));
                }
            }
            sites.extend(listed);
        }
        let safeguards = sites.iter().filter_map(|site| site.safeguards()).flatten().copied();
        Ok(Self { safeguards: safeguards.collect(), sites })
    }
}

impl Unit<'_> {
    fn refuse(&self, line: u32, reason: &str) -> Error {
        Error::Input(format!("`approx.{}.sites` has PTX line {line}, which {reason}", self.name))
    }
}

fn no_site(technique: Technique, all: &[&Site], line: u32) -> String {
    let what = match technique {
        Technique::DataHerding => "a load from device memory that is not volatile",
        _ => "a conditional branch",
    };
    let nearest = all.iter().map(|site| site.place.line).min_by_key(|it| it.abs_diff(line));
    let hint =
        nearest.map_or("the PTX has none".to_owned(), |it| format!("the nearest is at {it}"));
    format!("is not {what} in a kernel that runs; {hint}")
}

fn join(lines: impl Iterator<Item = u32>, separator: &str) -> String {
    lines.map(|line| line.to_string()).collect::<Vec<_>>().join(separator)
}
