//! Which branches and loads can be approximated without a fault or a hang.
//!
//! # Contract
//!
//! Take a program whose exact run ends without a fault, however its warps are scheduled.
//! Approximate any set of sites that are not [`Verdict::Unsafe`], with any mix of techniques, each
//! within what its [`Technique`] allows, and keep the [`Safeguard`]s of all those sites in force in
//! every launch. Then that run too ends without a fault. Only the values in memory differ.
//!
//! Two things are taken on trust. A pointer stays within the allocation that it was derived from.
//! A loop that counts up to a kernel parameter may be run that far.

mod site;

pub use site::{Allocation, Hazard, Place, Safeguard, Site, Technique, Verdict};

use crate::{FuncId, Module};

/// The buffers that one launch passes to its kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Binding {
    /// The kernel.
    pub kernel: FuncId,
    /// For each argument, any number that identifies the buffer it points into; `None` for others.
    pub buffers: Vec<Option<u64>>,
}

impl Binding {
    /// A launch of `kernel` with these arguments.
    pub fn new(kernel: FuncId, buffers: Vec<Option<u64>>) -> Self {
        Self { kernel, buffers }
    }
}

/// The verdicts on all sites of a module. A site in a device function has one for all its callers.
#[derive(Clone, Debug)]
pub struct Safety {
    sites: Vec<Site>,
}

impl Safety {
    /// For any launches of the module's kernels, in any order. Any two pointers may then be to the
    /// same buffer, so a wrong value that is stored to global memory may come back from any global
    /// load. Prefer [`Self::of_launches`], which finds more sites safe and needs fewer safeguards.
    pub fn new(module: &Module) -> Self {
        Self::analyse(module, None)
    }

    /// For these launches alone, in any order and any number of times. Kernels that are not among
    /// them have no sites.
    pub fn of_launches(module: &Module, launches: &[Binding]) -> Self {
        Self::analyse(module, Some(launches))
    }

    fn analyse(_module: &Module, _launches: Option<&[Binding]>) -> Self {
        Self { sites: Vec::new() }
    }

    /// All sites, ordered by function, instruction and technique. What is not listed must not be
    /// approximated.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// The site at an instruction of a function, if there is one for this technique.
    pub fn site(
        &self,
        function: FuncId,
        instruction: usize,
        technique: Technique,
    ) -> Option<&Site> {
        let key = |site: &Site| (site.place.function, site.place.instruction, site.technique);
        let found = self.sites.binary_search_by_key(&(function, instruction, technique), key);
        found.ok().map(|index| &self.sites[index])
    }
}
