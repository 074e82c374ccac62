//! The commands of one channel, each against all that came shortly before it.

use super::verdict::{Checked, Coverage, require};
use std::collections::HashMap;
use warpsim_sim::config::DramConfig;
use warpsim_sim::policy::Command::{self, Activate, Precharge, Read, Write};
use warpsim_sim::policy::{Cycle, DramCommand, Event};

/// The clocks that must lie between two commands.
fn distance(config: &DramConfig, first: &DramCommand, second: &DramCommand) -> Cycle {
    let (t, groups) = (&config.timing, config.bank_groups as usize);
    let burst = config.burst_length / config.transfers_per_clock;
    let in_bank = |clocks: u32| if first.bank == second.bank { clocks } else { 0 };
    let in_group =
        |clocks: u32| if first.bank % groups == second.bank % groups { clocks } else { 0 };
    let between_bursts = t.ccd.max(burst).max(in_group(t.ccdl));
    let clocks = match (first.command, second.command) {
        (Activate, Activate) => t.rrd.max(in_bank(t.rc)),
        (Activate, Read) => in_bank(t.rcd),
        (Activate, Write) => in_bank(t.rcd.saturating_sub(t.wl + 1)),
        (Activate, Precharge) => in_bank(t.ras),
        (Precharge, Activate) => in_bank(t.rp),
        (Read, Read) | (Write, Write) => between_bursts,
        (Read, Write) => between_bursts.max((t.cl + burst + 2).saturating_sub(t.wl)),
        (Write, Read) => between_bursts.max(t.wl + burst + t.cdlr),
        (Read, Precharge) => in_bank(burst).max(in_group(t.rtpl)),
        (Write, Precharge) => in_bank(t.wl + burst + t.wr),
        _ => 0,
    };
    clocks.into()
}

fn is_burst(command: Command) -> bool {
    matches!(command, Read | Write)
}

pub fn check(
    config: &DramConfig,
    channel: usize,
    events: &[Event],
    coverage: &mut Coverage,
) -> Checked {
    let commands = Vec::from_iter(events.iter().filter_map(|event| match event {
        Event::Dram(command) if command.channel == channel => Some(command),
        _ => None,
    }));
    // Indices of the last command of each bank, and of the last of each kind there.
    let (mut last, mut latest) = (HashMap::<usize, usize>::new(), Vec::<usize>::new());
    for (index, &command) in commands.iter().enumerate() {
        let broken = |what: &'static str| move || format!("{what}: {command:?}");
        let allows =
            |before: &DramCommand, clock| before.clock + distance(config, before, command) <= clock;
        require(
            latest.iter().all(|&before| allows(commands[before], command.clock)),
            broken("early"),
        )?;
        let in_its_clock =
            commands[..index].iter().rev().take_while(|it| it.clock >= command.clock);
        require(
            in_its_clock.into_iter().all(|it| !is_burst(it.command) && is_burst(command.command)),
            broken("twice in a clock"),
        )?;

        // Rows stay open from an earlier launch, so the first command of a bank can be any.
        if let Some(previous) = last.insert(command.bank, index).map(|it| commands[it]) {
            let is_right = match (previous.command, command.command) {
                (Precharge, next) => next == Activate && previous.row == command.row,
                (Activate, next) => is_burst(next) && previous.row == command.row,
                (_, next) => next != Activate && is_burst(next) == (previous.row == command.row),
            };
            require(is_right, broken("does not fit the open row"))?;
            // The bank has had this request since its last command. Only a full return queue could hold it up.
            if !is_burst(previous.command) && config.return_queue >= config.in_flight {
                let could_go = |&clock: &Cycle| {
                    commands[..index]
                        .iter()
                        .rev()
                        .all(|it| it.clock > clock || it.clock < clock && allows(it, clock))
                };
                require(
                    !(previous.clock + 1..command.clock).any(|clock| could_go(&clock)),
                    broken("late"),
                )?;
                coverage.exact_dram_commands += 1;
            }
        }
        latest.retain(|&it| {
            (commands[it].bank, commands[it].command) != (command.bank, command.command)
        });
        latest.push(index);
    }
    Ok(())
}
