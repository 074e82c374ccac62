//! The sites of a module that a config chooses, and the safeguards that they need.

use super::config::{ApproxConfig, ApproxPolicy};
use crate::base::error::Error;
use crate::exec::LoadedModule;
use crate::policy::Sites;
use crate::policy::registry::{Kind, Policies};
use std::collections::BTreeSet;
use warpsim_isa::safety::{Hazard, Place, Safeguard, Site, Technique, Verdict};

/// An approximating unit that can change a run.
pub(super) struct ActingUnit {
    pub policy: ApproxPolicy,
    pub technique: Technique,
    pub sites: Sites,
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

    /// Those of `all` sites that are at `lines`, each of which must have one.
    fn at_lines<'a>(
        &self,
        lines: &BTreeSet<u32>,
        all: &[&'a Site],
    ) -> Result<Vec<&'a Site>, Error> {
        let listed =
            Vec::from_iter(all.iter().copied().filter(|it| lines.contains(&it.place.line)));
        match lines.difference(&listed.iter().map(|site| site.place.line).collect()).next() {
            Some(&line) => Err(self.refuse(line, &no_site(self.technique, all, line))),
            None => Ok(listed),
        }
    }

    fn refuse_if_unsafe(&self, site: &Site) -> Result<(), Error> {
        let Verdict::Unsafe { hazard, chain } = &site.verdict else { return Ok(()) };
        let chain = join(chain.iter().map(|place| place.line), " -> ");
        let reason =
            format!("is unsafe: {hazard} (lines {chain}); `approx.allow_unsafe=true` forces it");
        Err(self.refuse(site.place.line, &reason))
    }

    fn refuse(&self, line: u32, reason: &str) -> Error {
        Error::Input(format!("`{}.sites` has PTX line {line}, which {reason}", self.path()))
    }
}

pub(super) struct Selection {
    /// By unit: where it acts in this kernel.
    pub sites: Vec<Vec<Site>>,
    /// The unsafe sites of the units' techniques.
    pub refused: Vec<(Place, Hazard)>,
    /// Those that the sites of all kernels need.
    pub safeguards: BTreeSet<Safeguard>,
    /// See [`SafetySoFar::guards_all`](crate::exec::SafetySoFar::guards_all).
    pub guards_all: bool,
}

impl Selection {
    /// Refuses a listed line that is no site, or an unsafe one.
    pub fn new(
        units: &[ActingUnit],
        allow_unsafe: bool,
        module: &LoadedModule,
        kernel: &str,
    ) -> Result<Self, Error> {
        let so_far = module.safety_so_far();
        let safety = so_far.as_ref().map_or_else(|| module.safety(), |it| &it.safety);
        let is_launched = |name: &str| {
            module.module().function(name).is_some_and(|id| match &so_far {
                Some(so_far) => so_far.kernels.contains(&id),
                None => module.is_declared(id),
            })
        };
        let mut safeguards = so_far.as_ref().map(|it| it.kept.clone()).unwrap_or_default();
        let (mut sites, guards_all) = (Vec::new(), so_far.as_ref().is_some_and(|it| it.guards_all));
        for unit in units {
            let all =
                Vec::from_iter(safety.sites().iter().filter(|it| it.technique == unit.technique));
            let allowed = |site: &&Site| allow_unsafe || site.safeguards().is_some();
            let lines = match &unit.sites {
                Sites::All => all.iter().copied().filter(allowed).map(|it| it.place.line).collect(),
                // In a running program, the others may be in kernels that are yet to come.
                Sites::Only(lines) if so_far.is_some() => {
                    let lines = BTreeSet::from_iter(lines);
                    all.iter().map(|it| it.place.line).filter(|it| lines.contains(it)).collect()
                }
                Sites::Only(lines) => lines.iter().copied().collect(),
                Sites::ByKernel(kernels) => {
                    let launched = Vec::from_iter(kernels.iter().filter(|it| is_launched(it.0)));
                    if let Some(name) =
                        kernels.keys().next().filter(|_| launched.is_empty() && so_far.is_none())
                    {
                        let path = unit.path();
                        return Err(Error::Input(format!(
                            "`{path}.sites` has no kernel that runs; its first is `{name}`"
                        )));
                    }
                    launched.into_iter().flat_map(|it| it.1).copied().collect()
                }
            };
            let mut chosen = unit.at_lines(&lines, &all)?;
            // A program that has made a listed site unsafe midway goes on without it.
            if unit.sites == Sites::All || guards_all {
                chosen.retain(allowed);
            }
            chosen
                .iter()
                .filter(|site| !allowed(site))
                .try_for_each(|site| unit.refuse_if_unsafe(site))?;
            safeguards.extend(chosen.iter().filter_map(|site| site.safeguards()).flatten());
            chosen.retain(|site| unit.sites.has(kernel, site.place.line));
            sites.push(chosen.into_iter().cloned().collect());
        }
        let is_wanted = |site: &&Site| units.iter().any(|unit| unit.technique == site.technique);
        let refused =
            safety.sites().iter().filter(is_wanted).filter_map(|site| match site.verdict {
                Verdict::Unsafe { hazard, .. } => Some((site.place, hazard)),
                _ => None,
            });
        Ok(Self { sites, refused: refused.collect(), safeguards, guards_all })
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
