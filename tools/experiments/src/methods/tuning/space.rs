//! What there is to choose: units, their sites and their settings.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use warpsim_isa::safety::{Safety, Technique};
use warpsim_sim::Config;
use warpsim_sim::approx::{Sites, TerminationTarget};
use warpsim_sim::stats::LineStats;
use warpsim_workloads::Outcome;

use crate::subject::Code;
use crate::text::squeezed;

/// How hard a unit approximates. It holds for all of the unit's sites.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each field is the config's field for that unit")]
pub enum Setting {
    /// For `approx.branch_herding`.
    BranchHerding { threshold: f64 },
    /// For `approx.data_herding`.
    DataHerding { blocks: u32 },
    /// For `approx.termination`.
    Termination { probability: f64, instructions: u32, max_lanes: u32 },
}

/// A PTX line, in the launches of one kernel.
pub struct Site {
    /// The kernel's name in the PTX.
    pub kernel: String,
    /// The line, from 1.
    pub line: u32,
    /// Its text.
    pub text: String,
}

/// The units that a config enables, and where they have something to do.
pub struct Space {
    /// By unit, then by kernel from the one that takes most time, and then by line.
    pub sites: Vec<Site>,
    /// The config's settings are the strongest that are tried.
    pub units: Vec<Unit>,
}

/// One unit at work on some sites.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// The numbers of its sites among all that are searched, in order.
    pub sites: Vec<u32>,
    /// How hard it approximates there.
    pub setting: Setting,
}

/// A part for each unit that is on.
pub type Choice = Vec<Part>;

/// What the search may do with one unit.
pub struct Unit {
    /// What reports call it.
    pub name: &'static str,
    /// The allowed sites at which it has something to do, each with a guess at the time that is at stake.
    pub sites: BTreeMap<u32, u64>,
    /// How many more such sites are unsafe.
    pub unsafe_sites: usize,
    /// The settings to try. Each ladder is a series from gentle to strong, which the search bisects.
    pub ladders: Vec<Vec<Setting>>,
}

impl Space {
    pub(super) fn new(config: &Config, modules: &[Code], baseline: &Outcome) -> Self {
        let verdicts = Vec::from_iter(modules.iter().map(Code::safety));
        let kernels = modules.iter().zip(&verdicts).flat_map(|(code, safety)| {
            code.kernels(baseline).map(move |(name, stats)| (code, safety, name, stats))
        });
        let mut kernels = Vec::from_iter(kernels);
        kernels.sort_by_key(|(.., stats)| Reverse(stats.counters.cycles));
        let mut all = Vec::new();
        let mut unit = |name, technique, allowed: &Sites, ladders| {
            let mut unit = Unit { name, sites: BTreeMap::new(), unsafe_sites: 0, ladders };
            for &(code, safety, kernel, stats) in &kernels {
                let is_safe = lines_of(safety, technique);
                let cycles_per_issue =
                    stats.counters.cycles as f64 / stats.counters.warp_instructions as f64;
                for it in stats
                    .lines
                    .iter()
                    .filter(|it| work(technique, it) > 0 && allowed.has(kernel, it.line))
                {
                    match is_safe.get(&it.line) {
                        None => {}
                        Some(false) if !config.approx.allow_unsafe => unit.unsafe_sites += 1,
                        Some(_) => {
                            let weight = work(technique, it) as f64 * cycles_per_issue * 1024.0;
                            unit.sites.insert(all.len() as u32, weight as u64);
                            let text = squeezed(code.module.line_text(it.line));
                            all.push(Site { kernel: kernel.to_owned(), line: it.line, text });
                        }
                    }
                }
            }
            unit
        };
        let approx = &config.approx;
        let (branch, data, stop) =
            (&approx.branch_herding, &approx.data_herding, &approx.termination);
        let mut units = Vec::new();
        if branch.enabled {
            let ladders = vec![thresholds(branch.threshold)];
            units.push(unit("branch herding", Technique::BranchHerding, &branch.sites, ladders));
        }
        if data.enabled {
            let ladder = (data.blocks..=data.blocks.max(31)).rev();
            let ladders = vec![ladder.map(|blocks| Setting::DataHerding { blocks }).collect()];
            units.push(unit("data herding", Technique::DataHerding, &data.sites, ladders));
        }
        if stop.enabled && stop.probability > 0.0 {
            let ladders = terminations(stop.max_lanes);
            units.push(unit("termination", stop.action.technique(), &stop.sites, ladders));
        }
        Self { sites: all, units }
    }
}

/// The lines that have sites for `technique`, and whether all those of a line are safe or guarded.
fn lines_of(safety: &Safety, technique: Technique) -> BTreeMap<u32, bool> {
    let mut lines = BTreeMap::new();
    for site in safety.sites().iter().filter(|site| site.technique == technique) {
        *lines.entry(site.place.line).or_insert(true) &= site.safeguards().is_some();
    }
    lines
}

/// How often a line diverged, or how many requests it scattered into beyond the first.
fn work(technique: Technique, line: &LineStats) -> u64 {
    match technique {
        Technique::DataHerding => line.memory_requests.saturating_sub(line.issues),
        _ => line.divergent_branches,
    }
}

/// In steps of half a lane, since fewer than 32 may be active.
fn thresholds(lowest: f64) -> Vec<Setting> {
    let steps = (32..=62).rev().map(|step| f64::from(step) / 64.0).filter(|&it| it > lowest);
    steps.chain([lowest]).map(|threshold| Setting::BranchHerding { threshold }).collect()
}

/// One ladder stops ever wider minorities at once, which suits work whose every step counts alike.
/// The others grant ever fewer instructions, which suits work that converges.
fn terminations(widest: u32) -> Vec<Vec<Setting>> {
    let setting = |probability, instructions, max_lanes| Setting::Termination {
        probability,
        instructions,
        max_lanes,
    };
    let rare = [0.1, 0.3, 0.6].map(|probability| setting(probability, 0, 1));
    let by_lanes = rare.into_iter().chain((1..=widest).map(|lanes| setting(1.0, 0, lanes)));
    let grants = [2048, 1024, 512, 384, 256, 192, 128, 96, 64, 48, 32, 24, 16, 8, 4, 0];
    let by_instructions = |lanes| grants.map(|it| setting(1.0, it, lanes)).to_vec();
    let mut ladders = vec![by_lanes.collect(), by_instructions(widest)];
    ladders.extend((widest >= 4).then(|| by_instructions(widest / 4)));
    ladders
}

/// `config` with just the units of `choice` on.
pub fn configure(config: &Config, all: &[Site], choice: &[Part]) -> Config {
    let mut config = config.exact();
    for part in choice {
        let mut kernels = BTreeMap::<_, Vec<_>>::new();
        for site in part.sites.iter().map(|&index| &all[index as usize]) {
            kernels.entry(site.kernel.clone()).or_default().push(site.line);
        }
        let sites = Sites::ByKernel(kernels);
        match part.setting {
            Setting::BranchHerding { threshold } => {
                let unit = &mut config.approx.branch_herding;
                (unit.enabled, unit.sites, unit.threshold) = (true, sites, threshold);
            }
            Setting::DataHerding { blocks } => {
                let unit = &mut config.approx.data_herding;
                (unit.enabled, unit.sites, unit.blocks) = (true, sites, blocks);
            }
            Setting::Termination { probability, instructions, max_lanes } => {
                let unit = &mut config.approx.termination;
                (unit.enabled, unit.sites, unit.target) = (true, sites, TerminationTarget::Fixed);
                (unit.probability, unit.instructions) = (probability, instructions);
                unit.max_lanes = max_lanes;
            }
        }
    }
    config
}

impl Setting {
    /// Whether the seed has a bearing on what it does.
    pub fn is_random(self) -> bool {
        matches!(self, Self::Termination { probability, .. } if probability < 1.0)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BranchHerding { threshold } => write!(f, "threshold {threshold:.3}"),
            Self::DataHerding { blocks } => write!(f, "blocks {blocks}"),
            Self::Termination { probability, instructions, max_lanes } => {
                write!(f, "P {probability}, K {instructions}, max_lanes {max_lanes}")
            }
        }
    }
}
