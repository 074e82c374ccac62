//! Software branch herding.

mod bounds;
mod branches;
mod clamps;

use std::collections::{BTreeMap, BTreeSet};

use warpsim_isa::safety::{
    Binding, Hazard, Launched, Place, Safeguard, Safety, Site, Technique, Verdict,
};
use warpsim_isa::{Cfg, FuncId, Module, Op, PostDominators};

use crate::emit::needs_members;
use crate::patch::Patch;
pub use bounds::Bound;
pub use branches::Rule;
use clamps::{Bases, Clamp, Size};

/// Why a branch is not herded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It is not a conditional branch that the launches reach, or the rule is for loops and it does
    /// not leave one.
    #[error("the rule does not apply to this instruction")]
    NotASite,
    /// The safety analysis forbids it.
    #[error("{0}")]
    Unsafe(Hazard),
    /// The access at this PTX line would need a safeguard.
    #[error("the access at line {0} needs a safeguard, and its bounds are not known")]
    UnknownBounds(u32),
}

/// Rewrites branches of a module as a vote, a population count and a comparison, with the
/// safeguards that they need.
#[derive(Clone, Debug)]
pub struct Herder<'a> {
    module: &'a Module,
    safety: Safety,
    /// By kernel and argument, the bytes of its buffer if all launches agree on them. `None` if each launch
    /// passes its bounds.
    sizes: Option<BTreeMap<(FuncId, usize), Option<u64>>>,
    cap: u32,
}

impl<'a> Herder<'a> {
    /// For these launches, whose arguments must point to the starts of buffers that are aligned to
    /// 16 bytes. `bytes` gives the size of each, which clamps then hold as a constant. A loop that
    /// needs a cap is left after `cap` rounds.
    pub fn new(
        module: &'a Module,
        launches: &[Binding],
        bytes: impl Fn(u64) -> u64,
        cap: u32,
    ) -> Self {
        let mut sizes = BTreeMap::new();
        for launch in launches {
            for (index, buffer) in launch.buffers.iter().enumerate() {
                let size = buffer.map(&bytes);
                let agreed = sizes.entry((launch.kernel, index)).or_insert(size);
                *agreed = size.filter(|_| *agreed == size);
            }
        }
        Self { module, safety: Safety::of_launches(module, launches), sizes: Some(sizes), cap }
    }

    /// For a module of a program, whose buffers may have any size. A kernel with clamps gets more parameters,
    /// which [`Bound`] describes.
    pub fn in_program(
        module: &'a Module,
        launches: &[Binding],
        others: &[Launched],
        cap: u32,
    ) -> Self {
        Self { module, safety: Safety::among(module, launches, others), sizes: None, cap }
    }

    /// The conditional branches that the launches can reach.
    pub fn branches(&self) -> impl Iterator<Item = Place> {
        let sites = self.safety.sites().iter();
        sites.filter(|site| site.technique == Technique::BranchHerding).map(|site| site.place)
    }

    /// The safeguards that come with herding `branch` by `rule`.
    pub fn safeguards(&self, branch: Place, rule: Rule) -> Result<&[Safeguard], Refusal> {
        let site = self.site(branch, rule)?;
        if let Verdict::Unsafe { hazard, .. } = site.verdict {
            return Err(Refusal::Unsafe(hazard));
        }
        let safeguards = site.safeguards().unwrap_or_default();
        safeguards.iter().try_for_each(|safeguard| self.clamp(safeguard).map(drop))?;
        Ok(safeguards)
    }

    /// The module with these branches herded. A branch that is named twice follows its last rule.
    pub fn rewrite(&self, choice: &[(Place, Rule)]) -> Result<Module, Refusal> {
        let choice: BTreeMap<_, _> = choice.iter().copied().collect();
        let mut safeguards = BTreeSet::new();
        for (&branch, &rule) in &choice {
            safeguards.extend(self.safeguards(branch, rule)?);
        }
        self.patched(self.module.clone(), &choice, &safeguards)
    }

    /// `twin`, whose instructions are numbered like the module's, with the safeguards under which
    /// those that are these loads in the module may give any value.
    pub(crate) fn tolerate(
        &self,
        twin: Module,
        loads: &[(FuncId, usize)],
    ) -> Result<(Module, Vec<Safeguard>), Refusal> {
        let mut safeguards = BTreeSet::new();
        for &(function, index) in loads {
            let site = self.safety.site(function, index, Technique::DataHerding);
            match &site.ok_or(Refusal::NotASite)?.verdict {
                Verdict::Safe => {}
                Verdict::Guarded(needed) => safeguards.extend(needed),
                Verdict::Unsafe { hazard, .. } => return Err(Refusal::Unsafe(*hazard)),
            }
        }
        safeguards.retain(|it| {
            !matches!(it, Safeguard::Clamp { load, .. }
                if loads.contains(&(load.function, load.instruction)))
        });
        Ok((self.patched(twin, &BTreeMap::new(), &safeguards)?, Vec::from_iter(safeguards)))
    }

    fn patched(
        &self,
        mut module: Module,
        choice: &BTreeMap<Place, Rule>,
        safeguards: &BTreeSet<Safeguard>,
    ) -> Result<Module, Refusal> {
        let mut clamps = BTreeMap::new();
        for safeguard in safeguards {
            let clamp = self.clamp(safeguard)?;
            clamps.extend(clamp.map(|clamp| (safeguard, clamp.with_parameters(&mut module))));
        }
        for (id, function) in (0..).map(FuncId).zip(&mut module.functions) {
            let (mut patch, mut bases) =
                (Patch::new(function, needs_members(self.module)), Bases::new());
            for (&branch, &rule) in choice.iter().filter(|(branch, _)| branch.function == id) {
                branches::herd(&mut patch, self.site(branch, rule)?, rule);
            }
            // Caps come second, so that they overrule the vote.
            for safeguard in safeguards {
                if let Safeguard::Cap { exit, exit_is_taken, header } = *safeguard
                    && exit.function == id
                {
                    branches::cap(&mut patch, exit.instruction, exit_is_taken, header, self.cap);
                } else if let Some(clamp) =
                    clamps.get(safeguard).filter(|it| it.place.function == id)
                {
                    clamp.write(&mut patch, &mut bases);
                }
            }
            patch.apply();
        }
        Ok(module)
    }

    /// The site whose verdict covers what `rule` does at `branch`.
    fn site(&self, branch: Place, rule: Rule) -> Result<&Site, Refusal> {
        let site = |technique| {
            self.safety
                .site(branch.function, branch.instruction, technique)
                .ok_or(Refusal::NotASite)
        };
        let herding = site(Technique::BranchHerding)?;
        match (rule, herding.exit_is_taken) {
            (Rule::Stragglers(_), None) => Err(Refusal::NotASite),
            // Such lanes run nothing that they should not, which is all that termination allows.
            (Rule::Stragglers(_), Some(is_taken))
                if self.leads_to_reconvergence(branch, is_taken) =>
            {
                site(Technique::Termination)
            }
            _ => Ok(herding),
        }
    }

    fn leads_to_reconvergence(&self, branch: Place, is_taken: bool) -> bool {
        let function = &self.module[branch.function];
        let next = match function.body[branch.instruction].op {
            Op::Branch { target, .. } if is_taken => function[target].position,
            _ => branch.instruction + 1,
        };
        PostDominators::new(&Cfg::new(function)).reconvergence(branch.instruction) == Some(next)
    }

    /// `None` for a cap.
    fn clamp(&self, safeguard: &Safeguard) -> Result<Option<Clamp>, Refusal> {
        match *safeguard {
            Safeguard::Cap { .. } => Ok(None),
            Safeguard::Clamp { load: place, allocation }
            | Safeguard::Confine { store: place, allocation } => {
                let size_of = |argument| match &self.sizes {
                    Some(sizes) => sizes.get(&(place.function, argument))?.map(Size::Known),
                    None => Some(Size::OfArgument(argument)),
                };
                let clamp = Clamp::new(self.module, place, allocation, size_of);
                clamp.map(Some).ok_or(Refusal::UnknownBounds(place.line))
            }
            _ => Err(Refusal::NotASite),
        }
    }
}
