//! What must be known of a sweep's designs as a whole, without keeping each.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_configs::PRESETS;
use warpsim_sim::config::InvalidField;
use warpsim_sim::{Config, FileError};

pub struct Survey {
    /// How many designs describe no valid machine, and the first of them with its cause.
    pub impossible: u64,
    pub first_impossible: Option<(Vec<usize>, InvalidField)>,
    /// Whether any possible design approximates nothing.
    pub has_exact: bool,
    /// A plain machine whose SM holds whatever that of any design does.
    pub roomiest: Config,
    pub caveats: BTreeSet<String>,
    /// The settings that have no effect, each with the number of designs in which that is so.
    pub idle_settings: BTreeMap<String, u64>,
}

impl Survey {
    pub fn new() -> Result<Self, FileError> {
        Ok(Self {
            impossible: 0,
            first_impossible: None,
            has_exact: false,
            roomiest: Config::preset(PRESETS[0].name)?,
            caveats: BTreeSet::new(),
            idle_settings: BTreeMap::new(),
        })
    }

    /// Designs may come in any order.
    pub fn add(&mut self, values: &[usize], config: &Config) {
        if let Err(cause) = config.validate() {
            self.impossible += 1;
            if self.first_impossible.as_ref().is_none_or(|(first, _)| values < first.as_slice()) {
                self.first_impossible = Some((values.to_vec(), cause));
            }
            return;
        }
        config
            .idle_settings()
            .into_iter()
            .for_each(|path| *self.idle_settings.entry(path).or_default() += 1);
        self.has_exact |= !config.approximates();
        self.caveats.extend(Some(&config.caveat).filter(|it| !it.is_empty()).cloned());
        let (sm, shared) = (&mut self.roomiest.sm, &mut self.roomiest.shared_memory);
        sm.warps = sm.warps.max(config.sm.warps);
        sm.registers = sm.registers.max(config.sm.registers);
        sm.register_granule = 1;
        shared.bytes = shared.bytes.max(config.shared_memory.bytes);
    }
}
