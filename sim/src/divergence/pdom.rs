//! The baseline: warp `w` stays in slot `w`, with a stack of its own.

use super::{Assignments, Divergence, Event, SimtStack};
use crate::lanes::LaneMask;
use crate::program::Pc;

#[derive(Default)]
pub(super) struct Pdom {
    stacks: Vec<SimtStack>,
}

impl Divergence for Pdom {
    fn start(&mut self, warps: &[LaneMask], assign: &mut Assignments) {
        self.stacks.resize_with(warps.len(), SimtStack::default);
        for (warp, (stack, &lanes)) in self.stacks.iter_mut().zip(warps).enumerate() {
            stack.reset(lanes);
            assign.extend(stack.group(warp).map(|group| (warp, group)));
        }
    }

    fn resolve(&mut self, warp: usize, event: Event, assign: &mut Assignments) {
        let stack = &mut self.stacks[warp];
        stack.apply(event);
        if let Some(group) = stack.group(warp) {
            assign.push((warp, group));
        }
    }

    fn parked(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        self.stacks[warp].parked()
    }
}
