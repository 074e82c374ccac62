//! Independent thread scheduling, as Volta has it: convergence barriers that give way.
//!
//! A stack entry is a convergence barrier, at which lanes wait for the rest of their warp. A path
//! that keeps going round a loop in which it polls memory yields. Other lanes of its warp then run,
//! if need be from beyond their barrier, and the lanes meet again as late as they can: before the
//! next instruction for which it matters who issues together.

use super::{Block, Divergence, Event, HomeWarps, SimtStack};
use crate::config::sections;
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::program::{Flow, Pc};

sections! {
    /// Independent thread scheduling.
    pub struct ItsConfig {
        /// A path yields each time it has gone round a polling loop so many times.
        pub yield_after: u32,
    }
}

#[derive(Clone, Copy, Default)]
struct Turn {
    polls: u32,
    /// Lanes get their turn in rotation, from this one.
    next_lane: u32,
}

pub(super) struct Its {
    config: ItsConfig,
    homes: HomeWarps,
    turns: Vec<Turn>,
}

impl Its {
    pub fn new(config: &ItsConfig) -> Self {
        Self { config: config.clone(), homes: HomeWarps::default(), turns: Vec::new() }
    }
}

impl Divergence for Its {
    fn start(&mut self, block: &mut Block<'_>) {
        self.turns.clear();
        self.turns.resize(block.warps().len(), Turn::default());
        self.homes.start(block);
    }

    fn resolve(&mut self, _slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let Some(warp) = self.homes.claim(event) else { return };
        self.homes.apply(warp, event);
        if polls_again(event, block) {
            let turn = &mut self.turns[warp];
            turn.polls = (turn.polls + 1) % self.config.yield_after;
            if turn.polls == 0 && yield_to_others(self.homes.stack(warp), turn, block) {
                block.counters().yields += 1;
            }
        }
        self.homes.resume(block);
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        self.homes.positions(warp)
    }

    fn moves_threads(&self) -> bool {
        false
    }

    fn table_bits(&self, warps: usize) -> u64 {
        // A pc for each thread.
        (warps * WARP_SIZE) as u64 * u64::from(Pc::BITS)
    }
}

fn polls_again(event: &Event<'_>, block: &Block<'_>) -> bool {
    let Flow::Branch { target, .. } = event.flow else { return false };
    target <= event.pc && !event.taken.is_empty() && block.control_flow().loop_polls(event.pc)
}

/// Puts the next lanes that can make progress on top of the stack, if there are any.
fn yield_to_others(stack: &mut SimtStack, turn: &mut Turn, block: &Block<'_>) -> bool {
    let able = stack.positions().skip(1).filter_map(|(entry, lanes)| {
        let stop = block.control_flow().postpone(entry.pc, entry.stop, |path| !path.collective);
        (stop != entry.pc).then_some((lanes, stop))
    });
    let distance = |lanes: LaneMask| lanes.rotate_right(turn.next_lane).trailing_zeros();
    let Some((lanes, stop)) = able.min_by_key(|&(lanes, _)| distance(lanes)) else { return false };
    turn.next_lane = (turn.next_lane + distance(lanes) + 1) % LaneMask::BITS;
    stack.raise(&lanes, stop);
    true
}
