//! What there is to choose: units, their sites and their settings.

use std::collections::BTreeMap;
use std::fmt;

use warpsim_isa::safety::{Safety, Technique};
use warpsim_sim::Config;
use warpsim_sim::approx::{Sites, TerminationTarget};
use warpsim_sim::stats::LineStats;
use warpsim_workloads::Outcome;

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

/// One unit at work on some PTX lines, which are in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// The PTX lines, from 1.
    pub lines: Vec<u32>,
    /// How hard it approximates there.
    pub setting: Setting,
}

/// A part for each unit that is on.
pub type Choice = Vec<Part>;

/// What the search may do with one unit.
pub struct Unit {
    /// What reports call it.
    pub name: &'static str,
    /// The allowed lines at which it has something to do, each with how often.
    pub sites: BTreeMap<u32, u64>,
    /// How many more such lines are unsafe.
    pub unsafe_sites: usize,
    /// The settings to try. Each ladder is a series from gentle to strong, which the search bisects.
    pub ladders: Vec<Vec<Setting>>,
}

impl Unit {
    /// The units that `config` enables. Its settings are the strongest that are tried.
    pub fn all(config: &Config, safety: &Safety, baseline: &Outcome) -> Vec<Self> {
        let unit = |name, technique, sites: &Sites, ladders| {
            let mut unit = Self { name, sites: BTreeMap::new(), unsafe_sites: 0, ladders };
            for (line, is_safe) in lines_of(safety, technique) {
                let stats = baseline.kernels.iter().flat_map(|kernel| &kernel.lines);
                let work = stats.filter(|it| it.line == line).map(|it| work(technique, it)).sum();
                if work == 0 || matches!(sites, Sites::Only(lines) if !lines.contains(&line)) {
                    continue;
                } else if is_safe || config.approx.allow_unsafe {
                    unit.sites.insert(line, work);
                } else {
                    unit.unsafe_sites += 1;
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
        units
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
pub fn configure(config: &Config, choice: &[Part]) -> Config {
    let mut config = config.exact();
    for part in choice {
        let sites = Sites::Only(part.lines.clone());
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
