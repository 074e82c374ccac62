//! The machine presets of warpsim, as RON text.
//!
//! [`PRESETS`] lists them. To simulate one, give its name to `Config::preset` of the crate
//! `warpsim-sim`. The first, `gtx480`, gives every field with a comment, and the others only what differs.

/// A named config that is compiled in.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Preset {
    /// What `--config` calls it.
    pub name: &'static str,
    /// One line for `warpsim list`.
    pub description: &'static str,
    /// The config file.
    pub text: &'static str,
}

macro_rules! preset {
    ($name:literal, $description:literal) => {
        Preset {
            name: $name,
            description: $description,
            text: include_str!(concat!("../", $name, ".ron")),
        }
    };
}

/// All presets. The first is the default, and gives every field.
pub const PRESETS: &[Preset] = &[
    preset!("gtx480", "the baseline: GPGPU-Sim's GTX 480 with a post-dominator stack"),
    preset!("gtx480-card", "the baseline, with the card's behaviour where that model is simpler"),
    preset!("gtx480-pwr", "the baseline with partial warp regrouping"),
    preset!("gtx480-dwf", "the baseline with dynamic warp formation"),
    preset!("gtx480-tbc", "the baseline with thread block compaction"),
    preset!("gtx480-dual-path", "the baseline with dual-path execution"),
    preset!("gtx480-its", "the baseline with independent thread scheduling"),
    preset!("gtx480-ideal", "a bound: divergence wastes no issue slots"),
    preset!("gtx480-branch-herding", "approximate: all lanes of a branch follow their majority"),
    preset!("gtx480-data-herding", "approximate: all lanes of a load go to one block"),
    preset!("gtx480-termination", "approximate: the minority of a branch is cut short"),
    preset!("fx5800", "not validated: the narrow machine on which DWF and TBC were published"),
    preset!("v100", "a Tesla V100, checked against cards"),
    preset!("a100", "an A100, checked against a card on microbenchmarks"),
    preset!("h100", "an H100, checked against cards"),
];
