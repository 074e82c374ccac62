//! Approximating hardware: branch herding, data herding and the termination unit.
//!
//! [`crate::LoadedModule::safety`] lists the sites at which they can act.

mod branch_herding;
mod config;
mod data_herding;
mod herder;
mod loop_cap;
mod selection;
mod termination;

pub use config::{
    ApproxConfig, BranchHerdingConfig, DataHerdingConfig, Sites, TerminationAction,
    TerminationConfig, TerminationTarget,
};
pub(crate) use herder::{Group, Herder};
pub use termination::{TargetOutcome, TerminationSample, TerminationStats};

use crate::config::{Config, Mechanism};
use crate::divergence::Divergence;
use crate::error::Error;
use crate::exec::{Kernel, LoadedModule};
use crate::program::{OpClass, Pc};
use herder::Action;
use loop_cap::Cap;
use selection::Selection;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use termination::{Controller, Routes, Terminating};
use warpsim_isa::safety::{Safeguard, Technique};

impl ApproxConfig {
    /// Whether any unit can change a run. Termination with probability 0 cannot.
    pub(crate) fn acts(&self) -> bool {
        self.acting_units().next().is_some()
    }

    /// Adds to a fault what was being approximated.
    pub(crate) fn explain(&self, mut error: Error) -> Error {
        if let Error::Fault(fault) = &mut error
            && self.acts()
        {
            let units: Vec<_> = self.acting_units().map(|it| it.name.replace('_', " ")).collect();
            let forced = if self.allow_unsafe {
                ", at unsafe sites too (`approx.allow_unsafe`)"
            } else {
                ""
            };
            fault.message += &format!("\n  with {} on{forced}", units.join(" and "));
        }
        error
    }
}

/// Refuses what a run without timing cannot do as the timed one does.
pub(crate) fn check_functional(config: &Config, own_mechanism: bool) -> Result<(), Error> {
    let keeps_warps = !own_mechanism
        && matches!(config.divergence.mechanism, Mechanism::Pdom | Mechanism::DualPath);
    for unit in config.approx.acting_units() {
        let why = match unit.name {
            "termination" => "its draws and its controller follow each SM's order of issue",
            _ if keeps_warps => continue,
            _ => "who issues together depends on timing under this divergence mechanism",
        };
        let name = unit.name;
        return Err(Error::Input(format!("`approx.{name}` cannot run in functional mode: {why}")));
    }
    Ok(())
}

/// What the termination units keep from launch to launch.
#[derive(Default)]
pub(crate) struct Lasting {
    launches: u64,
    /// By kernel and SM: where the controller stood.
    levels: HashMap<String, Vec<f64>>,
}

/// The approximation of one launch.
pub(crate) struct Approximation<'a> {
    config: &'a ApproxConfig,
    kernel: &'a Kernel,
    /// By pc.
    actions: Vec<Action>,
    caps: usize,
    /// The loads that must not fault, in order.
    pub clamped: Vec<Pc>,
    routes: Option<Arc<Routes>>,
    /// By SM, if there are `routes`.
    controllers: Vec<Arc<Mutex<Controller>>>,
}

impl<'a> Approximation<'a> {
    /// `None` if no unit acts. It fails if the config names a line that may not be approximated.
    pub fn new(
        config: &'a ApproxConfig,
        module: &LoadedModule,
        kernel: &'a Kernel,
    ) -> Result<Option<Self>, Error> {
        if !config.acts() {
            return Ok(None);
        }
        module.check_declared(kernel)?;
        let Selection { sites, safeguards } = Selection::new(config, module.safety())?;
        let ops = &kernel.program().ops;
        let (mut actions, mut terminable) = (vec![Action::default(); ops.len()], Vec::new());
        for site in sites {
            let Some(pc) = kernel.pc_of(site.place) else { continue };
            let action = &mut actions[pc as usize];
            match (site.technique, ops[pc as usize].class) {
                (Technique::BranchHerding, _) => {
                    action.herd_branch = Some(site.exit_is_taken.unwrap_or(false));
                }
                (Technique::DataHerding, OpClass::Memory(op)) => action.herd_load = Some(op.bytes),
                _ => terminable.push((pc, site)),
            }
        }
        let (mut caps, mut clamped) = (0, Vec::new());
        for safeguard in safeguards {
            match safeguard {
                Safeguard::Clamp { load, .. } => clamped.extend(kernel.pc_of(load)),
                Safeguard::Cap { exit, exit_is_taken, .. } => {
                    if let Some(pc) = kernel.pc_of(exit) {
                        actions[pc as usize].cap = Some(Cap { index: caps, exit_is_taken });
                        caps += 1;
                    }
                }
                other => return Err(Error::Input(format!("no unit can enforce {other:?}"))),
            }
        }
        clamped.sort_unstable();
        let terminates = config.acting_units().any(|unit| unit.name == "termination");
        let routes =
            terminates.then(|| Routes::new(kernel, &terminable, config.termination.action));
        Ok(Some(Self {
            config,
            kernel,
            actions,
            caps,
            clamped,
            routes: routes.map(Arc::new),
            controllers: Vec::new(),
        }))
    }

    /// Gives each SM its controller, which goes on from the kernel's last launch.
    pub fn start(&mut self, lasting: &mut Lasting, sm_count: u32, seed: u64) {
        let config = &self.config.termination;
        let levels = lasting.levels.get(&self.kernel.program().name);
        for sm in (0..sm_count).filter(|_| self.routes.is_some()) {
            let level = levels.map_or(config.probability, |levels| levels[sm as usize]);
            let stream = lasting.launches << 32 | u64::from(sm);
            self.controllers.push(Arc::new(Controller::new(config, level, seed, stream).into()));
        }
        lasting.launches += 1;
    }

    /// The herding units of an SM.
    pub fn herder(&'a self) -> Herder<'a> {
        Herder::new(self)
    }

    /// Puts the termination unit of an SM, if it has one, around the mechanism of a block slot.
    pub fn around(&self, sm: usize, mechanism: Box<dyn Divergence>) -> Box<dyn Divergence> {
        let Some(routes) = self.routes.clone() else { return mechanism };
        let controller = Arc::clone(&self.controllers[sm]);
        Box::new(Terminating::new(mechanism, &self.config.termination, routes, controller))
    }

    /// Ends the launch.
    pub fn finish(&self, lasting: &mut Lasting) -> Option<TerminationStats> {
        self.routes.as_ref()?;
        let finish = |it: &Arc<Mutex<Controller>>| {
            it.lock().unwrap_or_else(PoisonError::into_inner).finish()
        };
        let (levels, histories): (_, Vec<_>) = self.controllers.iter().map(finish).unzip();
        lasting.levels.insert(self.kernel.program().name.clone(), levels);
        Some(TerminationStats::new(self.config.termination.target, &histories))
    }
}
