//! Branch herding (Sartori and Kumar): all lanes of a branch follow their majority.

use crate::policy::{ApproxUnit, DivergentBranch, Policy, Setup, Sites, Technique, settings};

settings! {
    /// Branch herding.
    pub struct BranchHerdingConfig {
        /// Whether the unit is there.
        enabled: bool = false;
        /// The branches that it acts on.
        sites: Sites = Sites::All;
        /// The share of the active lanes that a side needs to take the others along, from 0.5 to 1.
        threshold: f64 = 0.5, in 0.5..=1.0;
    }
}

pub struct BranchHerding(BranchHerdingConfig);

impl Policy for BranchHerding {
    const NAME: &'static str = "BranchHerding";
    type Settings = BranchHerdingConfig;
    const SECTION: Option<&'static str> = Some("approx.branch_herding");

    fn new(config: &BranchHerdingConfig, _: &Setup<'_>) -> Self {
        Self(config.clone())
    }
}

impl ApproxUnit for BranchHerding {
    fn technique(&self) -> Technique {
        Technique::BranchHerding
    }

    fn sites(&self) -> Sites {
        self.0.sites.clone()
    }

    fn steer(
        &mut self,
        &DivergentBranch { active, taken, leaves_loop, .. }: &DivergentBranch,
    ) -> Option<bool> {
        let majority = taken.max(active - taken);
        let herds = f64::from(majority) / f64::from(active) >= self.0.threshold;
        herds.then_some(if 2 * taken == active { leaves_loop } else { taken == majority })
    }
}
