//! A cache-conscious warp scheduler, after Rogers, O'Connor and Aamodt (MICRO 2012).
//!
//! A warp that misses on a line which it has lately had evicted has lost locality, and its score rises. Scores
//! are stacked, highest first. Warps that end up above a cutoff may not use memory, which leaves L1D to the rest.

use std::collections::{HashMap, VecDeque};

use warpsim_sim::policy::{
    CacheAccess, Candidates, Count, Counter, Cycle, Outcome, Policy, RequestType, Setup,
    WarpScheduler, WarpSlots, settings,
};

settings! {
    /// The scheduler `Ccws`.
    pub struct CcwsSettings {
        /// Evicted lines that are remembered for each warp.
        victim_tags: usize = 16, in 1..=256;
        /// The score of a warp that has lost no locality. The cutoff is this times the warps.
        base_score: u64 = 100, in 1..=100_000;
        /// How hard lost locality throttles the other warps.
        throttle: u64 = 8, in 0..=1024;
    }
}

#[derive(Clone, Default)]
struct Warp {
    victims: VecDeque<u64>,
    /// Its score falls by one a cycle, and is back at the base in this cycle.
    calm_at: Cycle,
}

pub struct Ccws {
    settings: CcwsSettings,
    warps: Vec<Warp>,
    resident: WarpSlots,
    /// The warp that fetched each line of L1D.
    owners: HashMap<u64, usize>,
    victim_hits: u64,
    issues: u64,
    counts: [Count; 2],
}

impl Policy for Ccws {
    const NAME: &'static str = "Ccws";
    type Settings = CcwsSettings;
    const COUNTERS: &'static [Counter] = &[
        Counter::new(
            "ccws_victim_hits",
            "misses",
            "Misses on a line that the same warp had fetched.",
        ),
        Counter::new(
            "ccws_throttled",
            "cycles",
            "Cycles in which a ready warp was kept from memory.",
        ),
    ];

    fn new(settings: &CcwsSettings, setup: &Setup<'_>) -> Self {
        let (warps, (resident, owners)) =
            (vec![Warp::default(); WarpSlots::CAPACITY], Default::default());
        Self {
            settings: settings.clone(),
            warps,
            resident,
            owners,
            victim_hits: 0,
            issues: 1,
            counts: setup.counters(),
        }
    }
}

impl Ccws {
    fn cutoff(&self) -> u64 {
        self.settings.base_score * self.resident.len() as u64
    }

    /// The warps above the cutoff. Among equal scores those are the youngest.
    fn throttled(&self, warps: &Candidates<'_>) -> WarpSlots {
        let excess = |slot: usize| self.warps[slot].calm_at.saturating_sub(warps.now);
        let mut by_age =
            Vec::from_iter(warps.blocks.iter().flat_map(|&block| (block & warps.resident).iter()));
        by_age.sort_by_key(|&slot| std::cmp::Reverse(excess(slot)));
        let mut below = 0;
        let is_above = |&slot: &usize| {
            let start = below;
            below += self.settings.base_score + excess(slot);
            start >= self.cutoff()
        };
        by_age.into_iter().filter(is_above).collect()
    }
}

impl WarpScheduler for Ccws {
    fn choose(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        self.resident = warps.resident;
        let mut allowed = warps.ready;
        if !(warps.ready & warps.memory).is_empty() {
            allowed = allowed - (self.throttled(warps) & warps.memory);
            self.counts[1].add(u64::from(allowed != warps.ready));
        }
        self.issues += u64::from(!allowed.is_empty());
        if allowed.contains(warps.last) { Some(warps.last) } else { warps.oldest(allowed) }
    }

    fn start_block(&mut self, slots: WarpSlots) {
        slots.iter().for_each(|slot| self.warps[slot] = Warp::default());
    }

    fn observes_l1d(&self) -> bool {
        true
    }

    fn observe(&mut self, access: &CacheAccess) {
        if let Some(line) = access.evicted
            && let Some(owner) = self.owners.remove(&line)
        {
            let victims = &mut self.warps[owner].victims;
            victims.push_front(line);
            victims.truncate(self.settings.victim_tags);
        }
        let (slot, line) = (access.cause.warp_slot(), access.address & !127);
        let is_load_miss =
            access.outcome == Outcome::Miss && access.request_type == RequestType::GlobalLoad;
        if is_load_miss && self.resident.contains(slot) {
            self.owners.insert(line, slot);
            if self.warps[slot].victims.contains(&line) {
                self.victim_hits += 1;
                self.counts[0].add(1);
                let score = self.victim_hits * self.settings.throttle * self.cutoff() / self.issues;
                self.warps[slot].calm_at =
                    access.cycle + score.saturating_sub(self.settings.base_score);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsim_sim::policy::Cause;

    #[test]
    fn a_warp_that_misses_its_own_victim_keeps_the_others_from_memory_for_a_while() {
        let mut ccws = Ccws::new(&CcwsSettings::default(), &Setup::default());
        let (mut warps, blocks) = (Candidates::default(), [(0..4).collect()]);
        (warps.blocks, warps.resident, warps.memory, warps.ready) =
            (&blocks, blocks[0], blocks[0], WarpSlots::of(3));
        assert_eq!(ccws.choose(&warps), Some(3));
        for (slot, address, evicted) in [(0, 0, None), (1, 128, Some(0)), (0, 0, Some(128))] {
            let mut miss = CacheAccess::default();
            (miss.cause, miss.address, miss.evicted) =
                (Cause::new(1, 0, slot, 0), address, evicted);
            (miss.outcome, miss.request_type) = (Outcome::Miss, RequestType::GlobalLoad);
            ccws.observe(&miss);
        }
        assert_eq!((ccws.choose(&warps), ccws.counts[0].get()), (None, 1));
        warps.now = 2000;
        assert_eq!(ccws.choose(&warps), Some(3));
    }
}
