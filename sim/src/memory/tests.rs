//! The memory system as a whole, between mock SMs.

use super::*;
use crate::Config;
use crate::policy::RequestType;

/// Each SM sends its requests as fast as it can. Returns the cycle of each reply, and the counters.
fn run(
    config: &Config,
    tick_idle: bool,
    script: &[Vec<(RequestType, SectorMask)>],
) -> (Vec<Cycle>, Counters) {
    let (mut memory, mut counters) =
        (MemorySystem::new(&config.memory_spec(), &config.test_policies()), Counters::default());
    let answered =
        script.iter().flatten().filter(|(request_type, _)| *request_type != RequestType::WriteBack);
    let expected: u32 = answered.map(|(_, sector_mask)| sector_mask.sector_count()).sum();
    let mut unsent: Vec<_> = script.iter().map(|requests| requests.iter().peekable()).collect();
    let (mut replies, mut now, mut window_end) = (Vec::new(), 0, 0);
    memory.start(0, false, tick_idle, Host::default());
    while replies.len() < expected as usize || unsent.iter_mut().any(|rest| rest.peek().is_some()) {
        assert!(now < 1_000_000, "a request was lost");
        if now == window_end {
            window_end = memory.run_replies(NEVER, None, &mut counters);
        }
        for (sm, unsent) in unsent.iter_mut().enumerate() {
            let mut port = memory.ports().into_port(sm);
            if port.replies.peek(now).is_some() {
                port.replies.pop();
                replies.push(now);
            }
            unsent.next_if(|(request_type, sector_mask)| {
                port.send(now, *request_type, 0, sector_mask, Default::default())
            });
        }
        now += 1;
        memory.run_requests(now);
    }
    let end = memory.drain(now, &mut counters);
    memory.count_traffic(end, &mut counters);
    (replies, counters)
}

fn lines(
    request_type: RequestType,
    lines: impl Iterator<Item = u64>,
) -> Vec<(RequestType, SectorMask)> {
    lines.map(|line| (request_type, SectorMask::line(line * 128, 128))).collect()
}

/// Gigabytes a second when all SMs read consecutive lines.
fn streaming_bandwidth(config: &Config) -> f64 {
    let script: Vec<_> =
        (0..15).map(|sm| lines(RequestType::GlobalLoad, (sm..60_000).step_by(15))).collect();
    let (replies, _) = run(config, false, &script);
    replies.len() as f64 * 32.0 * 0.7 / replies[replies.len() - 1] as f64
}

#[test]
fn a_sector_for_each_burst_halves_the_bandwidth_that_the_card_has() {
    let reference = streaming_bandwidth(&Config::gtx480());
    let card = streaming_bandwidth(&Config::preset("gtx480-card").unwrap());
    assert!((75.0..177.4 / 2.0).contains(&reference), "{reference}");
    assert!((140.0..177.4).contains(&card), "{card}");
}

#[test]
fn a_written_line_is_read_back_without_dram() {
    let script = [[lines(RequestType::Store, 0..1), lines(RequestType::GlobalLoad, 0..1)].concat()];
    let (replies, counters) = run(&Config::gtx480(), false, &script);
    // Four flits there, 122 cycles to the tags and one more to the crossbar, one flit back.
    assert_eq!(replies, Vec::from_iter((8 + 123 + 5..).take(8)));
    assert_eq!((counters.dram_read_sectors, counters.l2_global_read_sectors), (0, 4));
}

#[test]
fn a_partly_written_sector_is_fetched_when_it_is_read() {
    let sector = |bytes: u32| SectorMask::new(0, 1, u128::from(bytes));
    let fetched = |writes: &[u32]| {
        let mut script: Vec<_> =
            writes.iter().map(|&bytes| (RequestType::Store, sector(bytes))).collect();
        script.push((RequestType::UncachedLoad, sector(0)));
        run(&Config::gtx480(), false, &[script]).1.dram_read_sectors
    };
    assert_eq!((fetched(&[0xffff]), fetched(&[0xffff, 0xffff_0000])), (1, 0));
}

#[test]
fn misses_on_one_sector_share_a_fetch() {
    let script = vec![lines(RequestType::GlobalLoad, 7..8); 15];
    let (_, counters) = run(&Config::gtx480(), false, &script);
    assert_eq!(
        (counters.l2_read_sectors, counters.l2_read_misses, counters.dram_read_sectors),
        (60, 4, 4)
    );
}

#[test]
fn only_what_does_not_fit_is_written_back() {
    let capacity = 12 * 64 * 8;
    let (_, counters) =
        run(&Config::gtx480(), false, &[lines(RequestType::WriteBack, 0..capacity + 120)]);
    assert_eq!((counters.l2_write_backs, counters.dram_write_bursts), (120, 240));
}

#[test]
fn tiny_queues_lose_nothing_and_sleeping_changes_nothing() {
    let mut config = Config::gtx480();
    let tiny = [
        "sm.count=5",
        "dram.channels=3",
        "l2.queue=4",
        "l2.cache.sets=2",
        "l2.cache.ways=2",
        "l2.cache.mshrs=3",
        "l2.cache.mshr_merges=2",
        "dram.queue=2",
        "dram.in_flight=3",
        "dram.return_queue=1",
        "crossbar.router_flits=1",
        "crossbar.ejection_flits=4",
        "crossbar.injection_flits=4",
        "l2.latency=9",
        "dram.latency=3",
    ];
    let purposes = [
        RequestType::GlobalLoad,
        RequestType::Store,
        RequestType::Atomic,
        RequestType::WriteBack,
        RequestType::GlobalLoad,
    ];
    let request = |n: u64| {
        let hash = n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        (purposes[hash as usize % 5], SectorMask::line(hash % 400 * 32, 32 << (hash % 3)))
    };
    let script: Vec<Vec<_>> =
        (0..5).map(|sm| (0..150).map(|n| request(sm * 150 + n)).collect()).collect();
    for setting in tiny {
        config.set(setting).unwrap();
        assert!(run(&config, false, &script) == run(&config, true, &script), "after {setting}");
    }
}
