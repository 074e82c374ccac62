//! Dynamic termination (Matsuo et al.), around any divergence mechanism.
//!
//! The unit stands between the SM and a block's mechanism. It shortens the `stop` of each group so
//! that a chosen thread comes back after exactly K instructions. From then on the SM never sees
//! that thread, but the mechanism still does: it rides along with its group, or, where a group has
//! no other kind, is walked to its reconvergence point by events that take no time. Every such event
//! is one that the program could have caused, so no mechanism has to know of termination.

mod config;
mod controller;
mod history;
mod routes;
mod terminating;

use crate::policy::approx::unit::{Intercepted, Interceptor};
use crate::policy::divergence::Divergence;
use crate::policy::{ApproxUnit, Policy, Setup, Sites, Technique};
pub use config::{TerminationAction, TerminationConfig, TerminationTarget};
use controller::Controller;
pub use history::{TargetOutcome, TerminationSample, TerminationStats};
use routes::Routes;
use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use terminating::Terminating;

/// By SM: where the controller stood at the end of a kernel's last launch.
type Levels = Arc<Mutex<Vec<f64>>>;

pub struct Termination {
    config: TerminationConfig,
    seed: u64,
    launches: u64,
    levels: HashMap<String, Levels>,
}

impl Policy for Termination {
    const NAME: &'static str = "Termination";
    type Settings = TerminationConfig;
    const SECTION: Option<&'static str> = Some("approx.termination");

    fn new(config: &TerminationConfig, setup: &Setup<'_>) -> Self {
        Self { config: config.clone(), seed: setup.seed(), launches: 0, levels: HashMap::new() }
    }
}

impl ApproxUnit for Termination {
    fn technique(&self) -> Technique {
        self.config.action.technique()
    }

    fn sites(&self) -> Sites {
        self.config.sites.clone()
    }

    fn intercept(&mut self, launch: &Intercepted<'_>) -> Option<Box<dyn Interceptor>> {
        let (config, levels) =
            (&self.config, self.levels.entry(launch.program.name.clone()).or_default());
        let controller = |sm: usize| {
            let level = lock(levels).get(sm).copied().unwrap_or(config.probability);
            let stream = self.launches << 32 | sm as u64;
            Arc::new(Controller::new(config, level, self.seed, stream).into())
        };
        let controllers = (0..launch.sms).map(controller).collect();
        self.launches += 1;
        let routes = Routes::new(launch, config.action).into();
        Some(Box::new(Units {
            config: config.clone(),
            routes,
            controllers,
            levels: Arc::clone(levels),
        }))
    }
}

/// The units of all SMs, during one launch.
struct Units {
    config: TerminationConfig,
    routes: Arc<Routes>,
    controllers: Vec<Arc<Mutex<Controller>>>,
    levels: Levels,
}

impl Interceptor for Units {
    fn around(&self, sm: usize, mechanism: Box<dyn Divergence>) -> Box<dyn Divergence> {
        let (routes, controller) = (Arc::clone(&self.routes), Arc::clone(&self.controllers[sm]));
        Box::new(Terminating::new(mechanism, &self.config, routes, controller))
    }

    fn finish(&self) -> Box<dyn Any> {
        let (levels, histories): (_, Vec<_>) =
            self.controllers.iter().map(|it| lock(it).finish()).unzip();
        *lock(&self.levels) = levels;
        Box::new(TerminationStats::new(self.config.target, &histories))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
