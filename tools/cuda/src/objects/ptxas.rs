//! The options of `ptxas` that change how a kernel runs. nvcc stores them beside the PTX, for the
//! driver that compiles it.

use warpsim_isa::{CacheDefault, LaunchBounds, with_cache_defaults};

#[derive(Clone, Debug, Default)]
pub struct PtxasOptions {
    /// Each option, and each value, in order.
    words: Vec<String>,
}

impl PtxasOptions {
    pub fn new(text: &str) -> Self {
        let words = text.split([' ', '=']).filter(|word| !word.is_empty());
        Self { words: words.map(str::to_owned).collect() }
    }

    /// Of an option that is given twice, the last counts.
    fn value(&self, names: [&str; 2]) -> Option<&str> {
        let pair = self.words.windows(2).rfind(|pair| names.contains(&pair[0].as_str()))?;
        Some(&pair[1])
    }

    fn cache_default(&self, forced: [&str; 2], default: [&str; 2]) -> Option<CacheDefault<'_>> {
        let forced = self.value(forced);
        let operator = forced.or(self.value(default))?;
        Some(CacheDefault { operator, is_forced: forced.is_some() })
    }

    pub fn loads(&self) -> Option<CacheDefault<'_>> {
        self.cache_default(["-flcm", "--force-load-cache"], ["-dlcm", "--def-load-cache"])
    }

    /// The cache options become part of the text, so that captures and traces keep them.
    pub fn apply(&self, ptx: String) -> String {
        let stores =
            self.cache_default(["-fscm", "--force-store-cache"], ["-dscm", "--def-store-cache"]);
        match (self.loads(), stores) {
            (None, None) => ptx,
            (loads, stores) => with_cache_defaults(&ptx, loads, stores),
        }
    }

    /// What `-maxrregcount` allows a kernel of `target`. Bounds in its source take precedence.
    pub fn max_registers(&self, target: u32, bounds: LaunchBounds) -> Option<u32> {
        let least = if target >= 70 { 24 } else { 16 };
        let limit = match self.value(["-maxrregcount", "--maxrregcount"])? {
            "archmin" => least,
            number => number.parse().ok()?,
        };
        (bounds == LaunchBounds::default()).then_some(limit.max(least))
    }
}
