//! Keeps the verdicts of the safety analysis true to the launches that a program has made.
//!
//! A later launch can make a site unsafe that has been approximated already, as when a new kernel uses its
//! result as an index. The site is then given up, and from there on no access can fault.

use std::collections::BTreeSet;
use std::sync::Arc;

use warpsim_isa::safety::{Site, Technique, Verdict};
use warpsim_sim::approx::Sites;
use warpsim_sim::{Gpu, SafetySoFar};

use super::usage::Usage;

#[derive(Default)]
pub(super) struct Judge {
    /// That of the usage which the verdicts are for.
    version: u64,
    /// By module.
    pub verdicts: Vec<Arc<SafetySoFar>>,
    units: Vec<(Technique, Sites)>,
}

impl Judge {
    /// Brings the verdicts up to date, and says which sites that has cost.
    pub fn update(&mut self, usage: &Usage, gpu: &Gpu) -> Vec<String> {
        if std::mem::replace(&mut self.version, usage.version) == usage.version {
            return Vec::new();
        }
        self.units = gpu.approximating_units();
        let (mut all, mut withdrawn) = (Vec::new(), Vec::new());
        for (number, code) in usage.code().iter().enumerate() {
            let (safety, old) = (code.safety(), self.verdicts.get(number));
            let mut kept = old.map(|old| old.kept.clone()).unwrap_or_default();
            for old in old.filter(|_| !gpu.config().approx.allow_unsafe).into_iter() {
                let has_acted = |site: &&Site| {
                    let mut kernels = old.kernels.iter().map(|&id| &code.module[id].name);
                    let units = || self.units.iter().filter(|unit| unit.0 == site.technique);
                    kernels.any(|kernel| units().any(|unit| unit.1.has(kernel, site.place.line)))
                };
                for site @ Site { place, technique, .. } in
                    old.safety.sites().iter().filter(has_acted)
                {
                    if let Some(needed) = site.safeguards()
                        && let Some(now) =
                            safety.site(place.function, place.instruction, *technique)
                        && let Verdict::Unsafe { hazard, .. } = now.verdict
                    {
                        kept.extend(needed);
                        withdrawn.push(format!("line {} ({hazard})", place.line));
                    }
                }
            }
            let kernels = code.launches.iter().map(|launch| launch.kernel).collect();
            all.push(SafetySoFar { safety, kernels, kept, guards_all: false });
        }
        let guards_all = !withdrawn.is_empty() || self.verdicts.iter().any(|it| it.guards_all);
        self.verdicts =
            all.into_iter().map(|it| Arc::new(SafetySoFar { guards_all, ..it })).collect();
        withdrawn
    }

    /// A warning for each unit whose listed sites were in no kernel that ran.
    pub fn unused_sites(&self, has_run: impl Fn(&str) -> bool) -> Vec<String> {
        let unused = |(technique, sites): &(Technique, Sites)| match sites {
            Sites::Only(lines) => {
                let all = self.verdicts.iter().flat_map(|it| it.safety.sites());
                let found = BTreeSet::from_iter(
                    all.filter(|it| it.technique == *technique).map(|it| it.place.line),
                );
                let line = lines.iter().find(|line| !found.contains(line))?;
                Some(format!("`sites` has PTX line {line}, which is no site of a kernel that ran"))
            }
            Sites::ByKernel(kernels) if !kernels.keys().any(|name| has_run(name)) => Some(format!(
                "`sites` has no kernel that ran; its first is `{}`",
                kernels.keys().next()?
            )),
            _ => None,
        };
        self.units.iter().filter_map(unused).collect()
    }
}
