//! Each block runs once, on an SM with room, and no SM with room is left waiting.

use super::verdict::{Checked, require};
use warpsim_sim::Config;
use warpsim_sim::policy::{BlockEvent, Event};
use warpsim_sim::stats::LaunchStats;

pub fn check(config: &Config, stats: &LaunchStats, events: &[Event]) -> Checked {
    let (blocks, sms) = (stats.counters.blocks, config.sm.count as usize);
    let room = u64::from(stats.blocks_per_sm).min(blocks.div_ceil(sms as u64)) as usize;
    let (mut resident, mut started) = (vec![Vec::<BlockEvent>::new(); sms], 0);
    // The events of a cycle come by SM, whereas blocks are handed out by their numbers.
    let mut events = events.to_vec();
    events.sort_by_key(|event| match event {
        Event::BlockStart(block) => (block.cycle, block.block),
        _ => (event.cycle(), 0),
    });
    let mut events = events.iter().peekable();
    let end = stats.start_cycle + stats.counters.cycles;
    let mut last_end = 0;
    for now in stats.start_cycle + 1..end {
        let (mut served, mut ending) = (Vec::new(), Vec::new());
        while let Some(event) = events.next_if(|it| it.cycle() <= now) {
            match *event {
                Event::BlockStart(block) => {
                    let others = &mut resident[block.sm];
                    let fits = others.len() < room
                        && others.iter().all(|it| (it.slots & block.slots).is_empty());
                    require(fits && block.block == started, || {
                        format!("no room or out of turn: {block:?}")
                    })?;
                    others.push(block);
                    served.push(block.sm);
                    started += 1;
                }
                Event::BlockEnd(block) => ending.push(block),
                _ => {}
            }
        }
        let waiting = (0..sms).find(|sm| resident[*sm].len() < room && !served.contains(sm));
        require(started == blocks || waiting.is_none(), || {
            format!("late: SM {waiting:?} gets no block in cycle {now}")
        })?;
        for block in ending {
            let position = resident[block.sm].iter().position(|it| it.block == block.block);
            resident[block.sm].remove(position.ok_or_else(|| format!("ends twice: {block:?}"))?);
            last_end = now;
        }
    }
    let is_whole = started == blocks && resident.iter().all(Vec::is_empty) && last_end + 1 == end;
    require(is_whole, || "the launch does not end with its last block".into())
}
