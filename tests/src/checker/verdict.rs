//! What a check gives.

/// A broken rule, in words.
pub type Checked = Result<(), String>;

/// How much was checked exactly, so that a test can tell that it was not too little.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Coverage {
    pub issues: u64,
    /// Those that could not have come a cycle sooner or later.
    pub exact_issues: u64,
    pub exact_fetches: u64,
    pub exact_dram_commands: u64,
}

pub fn require(holds: bool, broken: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(broken()) }
}
