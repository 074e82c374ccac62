//! An L1D bypass by PC: a load instruction whose requests rarely hit goes past the cache from then on.

use std::collections::HashMap;

use warpsim_sim::policy::{
    Bypass, CacheAccess, Cause, Count, Counter, GlobalLoad, Outcome, Pc, Policy, RequestType,
    Setup, settings,
};

settings! {
    /// The bypass policy `ByPc`.
    pub struct ByPcSettings {
        /// Requests of an instruction that it is judged by.
        samples: u32 = 256, in 1..=1_000_000;
        /// It goes past L1D if fewer of them than this found their line present or on its way.
        min_hit_rate: f64 = 0.1, in 0.0..=1.0;
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    requests: u32,
    hits: u32,
}

pub struct ByPc {
    settings: ByPcSettings,
    /// By launch and pc.
    histories: HashMap<(u64, Pc), History>,
    bypassed: Count,
}

impl Policy for ByPc {
    const NAME: &'static str = "ByPc";
    type Settings = ByPcSettings;
    const COUNTERS: &'static [Counter] =
        &[Counter::new("by_pc_bypassed", "loads", "Loads of a warp that went past L1D.")];

    fn new(settings: &ByPcSettings, setup: &Setup<'_>) -> Self {
        let [bypassed] = setup.counters();
        Self { settings: settings.clone(), histories: HashMap::new(), bypassed }
    }
}

impl ByPc {
    fn history(&mut self, cause: Cause) -> &mut History {
        self.histories.entry((cause.launch(), cause.pc())).or_default()
    }
}

impl Bypass for ByPc {
    fn bypasses(&mut self, load: &GlobalLoad<'_>) -> bool {
        let History { requests, hits } = *self.history(load.cause);
        let bypasses = requests >= self.settings.samples
            && f64::from(hits) < self.settings.min_hit_rate * f64::from(requests);
        self.bypassed.add(bypasses.into());
        bypasses
    }

    fn observe(&mut self, access: &CacheAccess) {
        let samples = self.settings.samples;
        let history = self.history(access.cause);
        if access.request_type == RequestType::GlobalLoad && history.requests < samples {
            history.requests += 1;
            history.hits += u32::from(access.outcome != Outcome::Miss);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_instruction_that_misses_goes_past() {
        let mut policy = ByPc::new(&ByPcSettings::default(), &Setup::default());
        let instructions = [(3, Outcome::Hit), (7, Outcome::Miss)].map(|(pc, outcome)| {
            let mut access = CacheAccess::default();
            (access.cause, access.request_type, access.outcome) =
                (Cause::new(1, 0, 0, pc), RequestType::GlobalLoad, outcome);
            (0..256).for_each(|_| policy.observe(&access));
            access.cause
        });
        assert_eq!(
            instructions.map(|cause| policy.bypasses(&GlobalLoad::new(cause, 1, &[0; 32]))),
            [false, true]
        );
    }
}
