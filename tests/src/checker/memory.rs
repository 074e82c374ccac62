//! No request is lost or doubled between L1D and DRAM, and none is faster than its way.

use super::verdict::{Checked, require};
use std::collections::{HashMap, HashSet};
use warpsim_sim::Config;
use warpsim_sim::policy::{Command, Cycle, Event, Level, Outcome, RequestType};
use warpsim_sim::stats::Counters;

pub fn check(config: &Config, counters: &Counters, events: &[Event]) -> Checked {
    let (to_l2, to_sm) = (
        Cycle::from(config.crossbar.latency + config.l2.latency),
        Cycle::from(config.crossbar.latency),
    );
    let line_bytes = u64::from(config.l1d.cache.line_bytes);
    // The misses that have not left their SM, and by SM the lines that it has fetched and not evicted.
    let (mut unsent, mut lines) = (HashSet::new(), HashSet::new());
    // By instruction and 128-byte line: when it first sent a packet, and whether L2 has yet to see the latest.
    let mut sent = HashMap::new();
    let (mut senders, mut slices) = (HashSet::new(), HashSet::new());
    // By instruction: when L2 last saw one of its loads.
    let (mut in_l2, mut l2_accesses, mut bursts) = (HashMap::new(), 0, 0);
    for event in events {
        let (now, broken) =
            (event.cycle(), |what: &'static str| move || format!("{what}: {event:?}"));
        match *event {
            Event::Cache(access)
                if access.level == Level::L1d && access.request_type == RequestType::GlobalLoad =>
            {
                let line = (access.unit, access.address / line_bytes);
                if let Some(evicted) = access.evicted {
                    lines.remove(&(access.unit, evicted / line_bytes));
                }
                if access.outcome == Outcome::Miss {
                    require(unsent.insert((access.cause, line.1)), broken("misses twice"))?;
                    lines.insert(line);
                }
                require(
                    access.outcome == Outcome::Bypass || lines.contains(&line),
                    broken("finds a line that it never fetched"),
                )?;
            }
            Event::Packet { cause, request_type, address, .. } => {
                require(
                    request_type != RequestType::GlobalLoad
                        || unsent.remove(&(cause, address / line_bytes)),
                    broken("has no miss"),
                )?;
                senders.insert(cause);
                sent.entry((cause, address / 128)).or_insert((now, true)).1 = true;
            }
            Event::Cache(access) if access.level == Level::L2 => {
                let (first, is_unseen) = sent
                    .get_mut(&(access.cause, access.address / 128))
                    .ok_or_else(broken("has no packet"))?;
                require(now >= *first + to_l2, broken("early"))?;
                require(
                    slices.insert((now, access.unit)),
                    broken("the slice serves two in a cycle"),
                )?;
                (*is_unseen, l2_accesses) = (false, l2_accesses + 1);
                if matches!(
                    access.request_type,
                    RequestType::GlobalLoad | RequestType::UncachedLoad
                ) {
                    in_l2.insert(access.cause, now);
                }
            }
            Event::LoadReturn { cause, .. } => {
                require(
                    in_l2.remove(&cause).is_none_or(|seen| now >= seen + to_sm),
                    broken("early"),
                )?;
            }
            Event::Dram(dram) => {
                require(senders.contains(&dram.cause), broken("has no packet"))?;
                bursts += u64::from(matches!(dram.command, Command::Read | Command::Write));
            }
            _ => {}
        }
    }
    require(unsent.is_empty() && sent.values().all(|it| !it.1), || {
        "a request is lost on its way to L2".into()
    })?;
    let counted = (
        counters.l2_read_sectors + counters.l2_write_sectors,
        counters.dram_read_bursts + counters.dram_write_bursts,
    );
    require((l2_accesses, bursts) == counted, || {
        format!("{l2_accesses} L2 accesses and {bursts} bursts, but {counted:?} are counted")
    })
}
