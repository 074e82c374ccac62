//! The methods of the study, and what each makes of a workload.

use warpsim_sim::Config;
use warpsim_sim::approx::TerminationTarget;

use super::settings::Study;
use crate::failure::Failure;
use crate::methods::by_module;
use crate::methods::herding::herd;
use crate::methods::neural::{Controls, NeuralSearch, Neuralizing};
use crate::methods::recombination::recombine;
use crate::methods::tuning::Tuner;
use crate::subject::{Code, Shared, Subject};

/// How a method is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The divergence mechanism of this preset.
    Mechanism(&'static str),
    /// The approximating unit of this preset, tuned.
    Unit(&'static str),
    /// Software branch herding.
    Herd,
    /// Software thread recombination.
    Recombine,
    /// Neural networks in place of divergent regions.
    Neuralize,
}

/// One answer to divergence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// What reports call it.
    pub name: &'static str,
    /// How it is applied.
    pub kind: Kind,
}

const fn method(name: &'static str, kind: Kind) -> Method {
    Method { name, kind }
}

/// No method, but the bound on what a mechanism can gain.
pub(super) const IDEAL: Method = method("ideal", Kind::Mechanism("gtx480-ideal"));
/// The mechanism that each method other than a mechanism is also combined with.
pub const PWR: Method = method("PWR", Kind::Mechanism("gtx480-pwr"));
pub(super) const BRANCH_HERDING: Method =
    method("branch herding", Kind::Unit("gtx480-branch-herding"));
pub(super) const DATA_HERDING: Method = method("data herding", Kind::Unit("gtx480-data-herding"));
pub(super) const TERMINATION: Method = method("termination", Kind::Unit("gtx480-termination"));
pub(super) const SOFTWARE_HERDING: Method = method("software herding", Kind::Herd);
pub(super) const RECOMBINATION: Method = method("recombination", Kind::Recombine);
pub(super) const NEURALIZER: Method = method("Neuralizer", Kind::Neuralize);

/// A new mechanism joins the study with a line here.
pub const METHODS: [Method; 11] = [
    PWR,
    method("DWF", Kind::Mechanism("gtx480-dwf")),
    method("TBC", Kind::Mechanism("gtx480-tbc")),
    method("dual-path", Kind::Mechanism("gtx480-dual-path")),
    method("ITS", Kind::Mechanism("gtx480-its")),
    BRANCH_HERDING,
    DATA_HERDING,
    TERMINATION,
    SOFTWARE_HERDING,
    RECOMBINATION,
    NEURALIZER,
];

/// What a method runs in place of a workload on the baseline.
pub(super) struct Setup {
    /// `None` if the program is unchanged.
    pub rewritten: Option<Shared>,
    pub config: Config,
}

impl Method {
    /// Whether it leaves the outputs as they are.
    pub fn is_exact(self) -> bool {
        matches!(self.kind, Kind::Mechanism(_) | Kind::Recombine)
    }

    /// Whether it changes the machine, and not the program.
    pub fn is_hardware(self) -> bool {
        matches!(self.kind, Kind::Mechanism(_) | Kind::Unit(_))
    }

    /// `None` if its search finds nothing that helps.
    pub(super) fn apply(
        self,
        study: &Study<'_>,
        workload: &dyn Subject,
    ) -> Result<Option<Setup>, Failure> {
        let Study { config, options, limit, .. } = *study;
        let (workers, budget) = (&study.workers.with_progress(()), study.budget);
        let in_hardware = |config| Setup { rewritten: None, config };
        let in_software = |rewritten| Setup { rewritten: Some(rewritten), config: config.clone() };
        Ok(match self.kind {
            Kind::Mechanism(preset) => Some(in_hardware(with_mechanism(config, preset)?)),
            _ if !workload.has_values() => None,
            Kind::Unit(preset) => {
                let mut config = config.clone();
                config.approx = Config::preset(preset)?.approx;

                let tuning =
                    Tuner { workload, config: &config, options, workers, limit, budget }.tune()?;
                tuning.chosen.map(|_| in_hardware(tuning.config))
            }
            Kind::Herd => herd(workload, (config, options), workers, limit, budget, false)?
                .rewritten
                .map(in_software),
            Kind::Recombine => {
                let search = |it: &dyn Subject, code: &Code| {
                    recombine(it, code, config, options, workers, Default::default())
                };
                by_module(workload, (config, options), search, |it| it.workload.clone())?
                    .rewritten
                    .map(in_software)
            }
            Kind::Neuralize => {
                let search = |workload: &dyn Subject, code: &Code| {
                    let controls = Controls::default();
                    NeuralSearch { workload, code, config, options, workers, limit, controls }
                        .neuralize()
                };
                by_module(workload, (config, options), search, Neuralizing::workload)?
                    .rewritten
                    .map(in_software)
            }
        })
    }

    /// `config` with this method's unit, if it has one, set so that it counts its sites and changes nothing.
    pub(super) fn watching(self, config: &Config) -> Result<Option<Config>, Failure> {
        let preset = match self.kind {
            Kind::Unit(preset) => preset,
            Kind::Herd => "gtx480-branch-herding",
            _ => return Ok(None),
        };
        let mut config = config.clone();
        config.approx = Config::preset(preset)?.approx;
        let approx = &mut config.approx;
        (approx.branch_herding.threshold, approx.data_herding.blocks) = (1.0, 32);
        (approx.termination.instructions, approx.loop_cap) = (1_000_000, 1_000_000_000);
        approx.termination.target = TerminationTarget::Fixed;
        Ok(Some(config))
    }

    /// `config` with this method's divergence mechanism, if it has one.
    pub(super) fn under(self, config: &Config) -> Result<Config, Failure> {
        match self.kind {
            Kind::Mechanism(preset) => with_mechanism(config, preset),
            _ => Ok(config.clone()),
        }
    }
}

/// The mechanisms' own settings stay those of `config`.
fn with_mechanism(config: &Config, preset: &str) -> Result<Config, Failure> {
    let (mut config, chosen) = (config.clone(), Config::preset(preset)?.divergence);
    config.divergence.mechanism = chosen.mechanism;
    config.divergence.lane_permutation = chosen.lane_permutation;
    config.divergence.lane_decoders |= chosen.lane_decoders;
    Ok(config)
}
