//! The machine presets of warpsim.
