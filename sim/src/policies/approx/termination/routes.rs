//! How terminated threads get to the end of their path.

use super::config::TerminationAction;
use crate::base::program::{Flow, Pc};
use crate::policy::approx::unit::Intercepted;
use std::collections::VecDeque;
use std::ops::Range;
use warpsim_isa::safety::Site;

/// What the unit knows of an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub flow: Flow,
    pub guarded: bool,
    /// The first pc of its function.
    pub function: Pc,
    /// The first branch, call, return or exit from here on.
    pub stretch_end: Pc,
    /// Whether a thread can get from here to an unguarded `ret` or `exit`, and whether the shortest
    /// way takes this branch. That way passes every reconvergence point as soon as any can.
    pub has_way_out: bool,
    pub way_out_is_taken: bool,
    /// Whether the unit may cut short the side that goes on, and the taken one.
    pub terminable_sides: [bool; 2],
}

/// A [`Step`] for each pc of a kernel.
#[derive(Debug)]
pub(super) struct Routes(Vec<Step>);

impl Routes {
    pub fn new(launch: &Intercepted<'_>, action: TerminationAction) -> Self {
        let ops = &launch.program.ops;
        let steps = ops.iter().map(|op| Step {
            flow: op.flow,
            guarded: op.guard.is_some(),
            function: 0,
            stretch_end: 0,
            has_way_out: false,
            way_out_is_taken: false,
            terminable_sides: [false; 2],
        });
        let mut routes = Self(steps.collect());
        // Functions from which an exiting thread could return to a place with no way out.
        let mut dead_ends = Vec::new();
        for pcs in launch.functions.clone() {
            routes.find_stretches(pcs.clone());
            if !dead_ends.contains(&pcs.start) {
                routes.find_ways_out(pcs.clone(), launch.is_trap);
            }
            for pc in pcs.filter(|_| action == TerminationAction::Exit) {
                if let Flow::Call { target } = routes.at(pc).flow
                    && !routes.at(pc + 1).has_way_out
                {
                    dead_ends.push(target);
                }
            }
        }
        for &(pc, ref site) in launch.sites {
            routes.0[pc as usize].terminable_sides = routes.terminable_sides(pc, site);
        }
        routes
    }

    #[inline]
    pub(super) fn at(&self, pc: Pc) -> &Step {
        &self.0[pc as usize]
    }

    fn find_stretches(&mut self, function: Range<Pc>) {
        let mut end = function.end - 1;
        for pc in function.clone().rev() {
            let step = &mut self.0[pc as usize];
            if !step.flow.goes_straight() {
                end = pc;
            }
            (step.function, step.stretch_end) = (function.start, end);
        }
    }

    /// Searches breadth first, backward from the function's ends.
    fn find_ways_out(&mut self, function: Range<Pc>, is_trap: impl Fn(Pc) -> bool) {
        let mut comes_from = vec![Vec::new(); function.len()];
        let mut queue = VecDeque::new();
        for pc in function.clone() {
            let Step { flow, guarded, .. } = *self.at(pc);
            let leaves = matches!(flow, Flow::Return | Flow::Exit);
            if let Flow::Branch { target, .. } = flow {
                comes_from[(target - function.start) as usize].push((pc, true));
            }
            if guarded || !(leaves || matches!(flow, Flow::Branch { .. }) || is_trap(pc)) {
                comes_from[(pc + 1 - function.start) as usize].push((pc, false));
            } else if leaves {
                queue.push_back((pc, false));
            }
        }
        while let Some((pc, is_taken)) = queue.pop_front() {
            let step = &mut self.0[pc as usize];
            if !step.has_way_out {
                (step.has_way_out, step.way_out_is_taken) = (true, is_taken);
                queue.extend(&comes_from[(pc - function.start) as usize]);
            }
        }
    }

    /// In a loop the side that stays; elsewhere those that have anything to run.
    fn terminable_sides(&self, pc: Pc, site: &Site) -> [bool; 2] {
        let Flow::Branch { target, reconvergence } = self.at(pc).flow else { return [false; 2] };
        let has_code = |start: Pc| {
            let step = self.at(start);
            let only_leaves = match step.flow {
                Flow::Branch { target, .. } => Some(target) == reconvergence,
                flow => matches!(flow, Flow::Return | Flow::Exit),
            };
            Some(start) != reconvergence && (step.guarded || !only_leaves)
        };
        [(pc + 1, false), (target, true)].map(|(start, is_taken)| {
            site.exit_is_taken != Some(is_taken) && has_code(start) && self.at(start).has_way_out
        })
    }
}
