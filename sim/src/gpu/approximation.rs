//! What the approximating units do in one launch, and the safeguards that the simulator adds.

use super::config::{ApproxPolicy, Mechanism};
use super::context::Context;
use super::selection::Selection;
use crate::base::error::Error;
use crate::base::lowering::Lowering;
use crate::base::program::{Flow, OpClass, Pc, Program};
use crate::exec::{Kernel, LoadedModule};
use crate::policies::approx::termination::TerminationStats;
use crate::policy::ApproxUnit;
use crate::policy::approx::herder::{Action, Cap, Herder, Standing};
use crate::policy::approx::unit::{Intercepted, Interceptor};
use crate::policy::divergence::Divergence;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use warpsim_isa::safety::{Allocation, Safeguard, Site, Technique};

/// Refuses what a run without timing cannot do as the timed one does.
pub(super) fn check_functional(context: &Context) -> Result<(), Error> {
    let keeps_warps = context.own_mechanism.is_none()
        && matches!(
            context.config.divergence.mechanism,
            Mechanism::Pdom | Mechanism::DualPath | Mechanism::Ideal
        );
    for unit in &context.approx_units {
        let why = match unit.policy {
            ApproxPolicy::Termination => {
                "its draws and its controller follow each SM's order of issue"
            }
            _ if keeps_warps => continue,
            _ => "who issues together depends on timing under this divergence mechanism",
        };
        return Err(Error::Input(format!(
            "`{}` cannot run in functional mode: {why}",
            unit.path()
        )));
    }
    Ok(())
}

/// One value of each acting unit, which lasts as long as the GPU.
pub(super) struct LastingUnits(Vec<Box<dyn ApproxUnit>>);

impl LastingUnits {
    pub fn new(context: &Context) -> Self {
        Self(
            context
                .approx_units
                .iter()
                .map(|unit| context.policies.build(unit.policy, 0))
                .collect(),
        )
    }
}

pub(super) struct Approximation {
    /// By pc.
    actions: Arc<[Action]>,
    caps: usize,
    /// The accesses that must not fault, in order.
    pub clamped: Vec<Pc>,
    /// The writes that must stay in an allocation.
    pub confined: BTreeMap<Pc, Allocation>,
    /// For each unit that does not herd: its number, and its sites.
    to_intercept: Vec<(usize, Vec<(Pc, Site)>)>,
    interceptors: Vec<Box<dyn Interceptor>>,
}

impl Approximation {
    /// `None` if no unit acts. It fails if the config names a line that may not be approximated.
    pub fn new(
        context: &Context,
        module: &LoadedModule,
        kernel: &Kernel,
    ) -> Result<Option<Self>, Error> {
        if context.approx_units.is_empty() {
            return Ok(None);
        }
        module.check_declared(kernel)?;
        let Selection { sites, refused, safeguards, guards_all } = Selection::new(
            &context.approx_units,
            context.config.approx.allow_unsafe,
            module,
            &kernel.program().name,
        )?;
        let ops = &kernel.program().ops;
        let (mut actions, mut to_intercept) = (vec![Action::default(); ops.len()], Vec::new());
        let refused = refused.into_iter().map(|(place, hazard)| (place, Standing::Refused(hazard)));
        let allowed = sites.iter().flatten().map(|site| (site.place, Standing::Allowed));
        for (place, standing) in refused.chain(allowed) {
            let Some(pc) = kernel.pc_of(place) else { continue };
            actions[pc as usize].standing = Some(standing);
            if let OpClass::Memory(op) = ops[pc as usize].class {
                actions[pc as usize].load_bytes = Some(op.bytes);
            }
        }
        for (number, (unit, sites)) in context.approx_units.iter().zip(sites).enumerate() {
            let sites =
                sites.into_iter().filter_map(|site| Some((kernel.pc_of(site.place)?, site)));
            if !matches!(unit.technique, Technique::BranchHerding | Technique::DataHerding) {
                to_intercept.push((number, sites.collect()));
                continue;
            }
            for (pc, site) in sites {
                let action = &mut actions[pc as usize];
                match (site.technique, ops[pc as usize].class) {
                    (Technique::BranchHerding, _) => {
                        action.leaves_loop = site.exit_is_taken.unwrap_or(false)
                    }
                    (_, OpClass::Memory(_)) => {}
                    _ => continue,
                }
                action.units |= 1 << number;
            }
        }
        let (mut caps, mut clamped, mut confined) = (0, Vec::new(), BTreeMap::new());
        for safeguard in safeguards {
            match safeguard {
                Safeguard::Clamp { load, .. } => clamped.extend(kernel.pc_of(load)),
                Safeguard::Confine { store, allocation } => {
                    confined.extend(kernel.pc_of(store).map(|pc| (pc, allocation)))
                }
                Safeguard::Cap { exit, exit_is_taken, .. } => {
                    if let Some(pc) = kernel.pc_of(exit) {
                        actions[pc as usize].cap = Some(Cap { index: caps, exit_is_taken });
                        caps += 1;
                    }
                }
                other => return Err(Error::Input(format!("no unit can enforce {other:?}"))),
            }
        }
        for &pc in clamped.iter().chain(confined.keys()) {
            actions[pc as usize].is_guarded = true;
        }
        if guards_all {
            clamped = (0..ops.len() as Pc).collect();
        }
        clamped.sort_unstable();
        Ok(Some(Self {
            actions: actions.into(),
            caps,
            clamped,
            confined,
            to_intercept,
            interceptors: Vec::new(),
        }))
    }

    /// The branches at which a unit or a safeguard acts, in order. They must stay branches in machine code.
    pub fn branches(&self, program: &Program) -> Vec<Pc> {
        let acts = |pc: &Pc| {
            self.actions[*pc as usize].units != 0 || self.actions[*pc as usize].cap.is_some()
        };
        let intercepted = self.to_intercept.iter().flat_map(|(_, sites)| sites).map(|(pc, _)| *pc);
        let all = (0..self.actions.len() as Pc).filter(acts).chain(intercepted);
        let is_branch = |pc: &Pc| matches!(program.ops[*pc as usize].flow, Flow::Branch { .. });
        Vec::from_iter(BTreeSet::from_iter(all.filter(is_branch)))
    }

    /// Only now does a unit go on from where the launches before have left it.
    pub fn start(
        &mut self,
        context: &Context,
        units: &mut LastingUnits,
        kernel: &Kernel,
        lowering: Option<&Lowering>,
    ) -> Result<(), Error> {
        // A unit between the SM and the mechanism sees the code that is timed.
        let start = |pc: Pc| lowering.map_or(pc, |it| it.starts[pc as usize]);
        let place = |pc: Pc| lowering.map_or(pc, |it| it.places[pc as usize]);
        for (number, sites) in &self.to_intercept {
            let launch = Intercepted {
                program: lowering.map_or(kernel.program(), |it| &it.program),
                functions: kernel.functions().map(|it| start(it.start)..start(it.end)).collect(),
                is_trap: &|pc| kernel.is_trap(lowering.map_or(pc, |it| it.ops[pc as usize].origin)),
                sites: &Vec::from_iter(sites.iter().map(|(pc, site)| (place(*pc), site.clone()))),
                sms: context.config.sm.count as usize,
            };
            self.interceptors.push(units.0[*number].intercept(&launch).ok_or_else(|| {
                let unit = context.approx_units[*number].policy;
                Error::Input(format!(
                    "the technique of the unit {unit:?} must be `BranchHerding` or `DataHerding`"
                ))
            })?);
        }
        Ok(())
    }

    /// The units of an SM.
    pub fn herder(&self, context: &Context, sm: usize) -> Herder {
        let units = context.approx_units.iter().map(|unit| context.policies.build(unit.policy, sm));
        Herder::new(
            Arc::clone(&self.actions),
            units.collect(),
            self.caps,
            context.config.approx.loop_cap,
        )
    }

    /// Puts the termination unit of an SM, if it has one, around the mechanism of a block slot.
    pub fn around(&self, sm: usize, mechanism: Box<dyn Divergence>) -> Box<dyn Divergence> {
        self.interceptors.iter().fold(mechanism, |mechanism, unit| unit.around(sm, mechanism))
    }

    /// Ends the launch.
    pub fn finish(&self) -> Option<TerminationStats> {
        self.interceptors
            .iter()
            .filter_map(|unit| unit.finish().downcast().ok())
            .fold(None, |_, stats| Some(stats))
            .map(|stats| *stats)
    }

    /// Adds to a fault what was being approximated.
    pub fn explain(context: &Context, mut error: Error) -> Error {
        if let Error::Fault(fault) = &mut error {
            let units = Vec::from_iter(
                context.approx_units.iter().map(|unit| unit.name().replace('_', " ")),
            );
            let forced = if context.config.approx.allow_unsafe {
                ", at unsafe sites too (`approx.allow_unsafe`)"
            } else {
                ""
            };
            fault.message += &format!("\n  with {} on{forced}", units.join(" and "));
        }
        error
    }
}
