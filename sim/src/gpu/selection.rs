//! The sites of a module that a config chooses, and the safeguards that they need.

use super::config::{ApproxConfig, ApproxPolicy};
use crate::base::error::Error;
use crate::policy::Sites;
use crate::policy::registry::{Kind, Policies};
use std::collections::BTreeSet;
use warpsim_isa::safety::{Safeguard, Safety, Site, Technique, Verdict};

/// An approximating unit that can change a run.
pub(super) struct ActingUnit {
    pub policy: ApproxPolicy,
    pub technique: Technique,
    sites: Sites,
}

impl ActingUnit {
    pub fn all(config: &ApproxConfig, policies: &Policies) -> Vec<Self> {
        let describe = |policy| {
            let unit = policies.build(policy, 0);
            Self { policy, technique: unit.technique(), sites: unit.sites() }
        };
        config.acting_units().into_iter().map(describe).collect()
    }

    /// Of its settings.
    pub fn path(&self) -> String {
        self.policy.entry().path()
    }

    pub fn name(&self) -> String {
        self.path().rsplit('.').next().unwrap_or_default().to_owned()
    }

    fn refuse(&self, line: u32, reason: &str) -> Error {
        Error::Input(format!("`{}.sites` has PTX line {line}, which {reason}", self.path()))
    }
}

pub(super) struct Selection<'a> {
    /// By unit.
    pub sites: Vec<Vec<&'a Site>>,
    pub safeguards: BTreeSet<Safeguard>,
}

impl<'a> Selection<'a> {
    /// Refuses a listed line that is no site, or an unsafe one.
    pub fn new(
        units: &[ActingUnit],
        allow_unsafe: bool,
        safety: &'a Safety,
    ) -> Result<Self, Error> {
        let mut sites = Vec::<Vec<_>>::new();
        for unit in units {
            let all: Vec<_> =
                safety.sites().iter().filter(|site| site.technique == unit.technique).collect();
            let allowed = |site: &&Site| allow_unsafe || site.safeguards().is_some();
            let Sites::Only(lines) = &unit.sites else {
                sites.push(all.into_iter().filter(allowed).collect());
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
            sites.push(listed);
        }
        let safeguards =
            sites.iter().flatten().filter_map(|site| site.safeguards()).flatten().copied();
        Ok(Self { safeguards: safeguards.collect(), sites })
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
