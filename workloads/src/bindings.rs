//! Which buffers a workload passes to which kernels, for the safety analysis.

use warpsim_isa::safety::{Binding, Safety};

use crate::loaded::Loaded;
use crate::plan::Action;

impl Loaded {
    /// The sites at which it can be approximated, with the verdicts that a run of it goes by.
    pub fn safety(&self) -> Safety {
        Safety::of_launches(self.ptx().module(), &self.bindings())
    }

    /// One for each launch step. Buffers that are ever swapped count as one.
    pub fn bindings(&self) -> Vec<Binding> {
        let mut actions = Vec::new();
        flatten(&self.actions, &mut actions);
        let mut ids: Vec<u64> = (0..self.workload().buffers.len() as u64).collect();
        for action in &actions {
            if let Action::Swap(first, second) = **action {
                let (kept, merged) = (ids[first], ids[second]);
                ids.iter_mut().filter(|id| **id == merged).for_each(|id| *id = kept);
            }
        }
        let launches = actions.into_iter().filter_map(|action| {
            let Action::Launch(step) = action else { return None };
            let buffers = step.buffers().map(|index| Some(ids[index?]));
            Some(Binding::new(self.ptx().module().function(step.kernel())?, buffers.collect()))
        });
        launches.collect()
    }
}

fn flatten<'a>(actions: &'a [Action], all: &mut Vec<&'a Action>) {
    for action in actions {
        match action {
            Action::Loop { body, .. } => flatten(body, all),
            _ => all.push(action),
        }
    }
}
