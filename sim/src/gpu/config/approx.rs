//! The `approx` section of a config.

use crate::base::settings::{Checked, require, sections, within};
use crate::policies::approx::branch_herding::BranchHerdingConfig;
use crate::policies::approx::data_herding::DataHerdingConfig;
use crate::policies::approx::termination::TerminationConfig;
use crate::policy::names::ApproxPolicy;
use crate::policy::registry::Kind;

/// With the three built-in ones, they fit a byte.
const MAX_UNITS: usize = 5;

sections! {
    /// The units that trade exact results for speed.
    pub struct ApproxConfig {
        /// All lanes of a branch follow their majority.
        pub branch_herding: BranchHerdingConfig,
        /// All lanes of a load go to the most popular blocks.
        pub data_herding: DataHerdingConfig,
        /// The minority of a branch is cut short.
        pub termination: TerminationConfig,
        /// Registered units that act too.
        pub units: Vec<ApproxPolicy>,
        /// The most rounds that a thread makes of a loop which approximation might keep from ending.
        pub loop_cap: u32,
        /// Approximate at unsafe sites too. The program may then fault or hang.
        pub allow_unsafe: bool,
    }
}

impl ApproxConfig {
    /// The units that can change a run. Termination with probability 0 cannot.
    pub(crate) fn acting_units(&self) -> Vec<ApproxPolicy> {
        let builtins = [
            (self.branch_herding.enabled, ApproxPolicy::BranchHerding),
            (self.data_herding.enabled, ApproxPolicy::DataHerding),
            (
                self.termination.enabled && self.termination.probability > 0.0,
                ApproxPolicy::Termination,
            ),
        ];
        builtins
            .into_iter()
            .filter(|it| it.0)
            .map(|it| it.1)
            .chain(self.units.iter().copied())
            .collect()
    }

    pub(super) fn validate(&self) -> Checked {
        self.termination.target.validate()?;
        let units = &self.units;
        for (index, unit) in units.iter().enumerate() {
            require(unit.entry().section.is_none(), "approx.units", || {
                format!("has {unit:?}, which `{}.enabled` turns on", unit.entry().path())
            })?;
            require(index < MAX_UNITS && !units[..index].contains(unit), "approx.units", || {
                format!("is {units:?}, but must be at most {MAX_UNITS} different units")
            })?;
        }
        within("approx.loop_cap", self.loop_cap, 1..=1_000_000_000)
    }
}
