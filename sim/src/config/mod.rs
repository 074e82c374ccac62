//! The description of a machine.

mod load;
mod machine;
mod merge;
mod validate;

pub use crate::divergence::{DwfConfig, ItsConfig, LanePermutation, Mechanism, PwrConfig};
pub use crate::energy::EnergyConfig;
pub use crate::memory::{DramPolicy, Replacement};
pub use crate::sm::SchedulerPolicy;
pub use load::ConfigError;
pub use machine::*;
pub use validate::InvalidField;

/// Makes each struct a strict section of the config file, to which fields can be added.
macro_rules! sections {
    ($($section:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        $section
    )*};
}
pub(crate) use sections;
