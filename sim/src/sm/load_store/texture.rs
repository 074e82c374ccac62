//! The texture cache. It takes requests from the load/store unit, and has a write-back of its own.

use crate::config::TextureConfig;
use crate::cycle::{Cycle, NEVER};
use crate::memory::{Port, Purpose};
use crate::sm::read_only_cache::{Lookup, ReadOnlyCache};
use crate::stats::Counters;
use std::collections::VecDeque;

#[derive(Clone, Debug)]
pub(super) struct TextureUnit {
    /// The next cycle in which it has something to do, unless a reply comes first.
    pub wake: Cycle,
    config: TextureConfig,
    /// Most programs never need it built.
    cache: Option<Box<ReadOnlyCache>>,
    /// The loads whose texels are being filtered, each with the cycle in which that ends.
    filtering: VecDeque<(Cycle, u32)>,
}

impl TextureUnit {
    pub fn new(config: &TextureConfig) -> Self {
        Self { wake: NEVER, config: config.clone(), cache: None, filtering: VecDeque::new() }
    }

    fn cache(&mut self) -> &mut ReadOnlyCache {
        let config = &self.config.cache;
        self.cache.get_or_insert_with(|| ReadOnlyCache::new(config, Purpose::TextureFill).into())
    }

    /// Returns whether the request was taken. If not, the unit wakes when it may be.
    #[cold]
    pub fn read(&mut self, now: Cycle, address: u64, load: u32, counters: &mut Counters) -> bool {
        match self.cache().read(address, load) {
            Lookup::Hit => self.filter(now, load),
            Lookup::Miss => counters.texture_misses += 1,
            Lookup::Merged => {}
            Lookup::Refused => return false,
        }
        counters.texture_reads += 1;
        self.wake = now + 1;
        true
    }

    #[cold]
    pub fn fill(&mut self, mshr: u16, sectors: u32) {
        self.cache().fill(mshr, sectors);
        self.wake = 0;
    }

    fn filter(&mut self, now: Cycle, load: u32) {
        self.filtering.push_back((now + u64::from(self.config.latency), load));
    }

    /// Returns the load that has a part ready.
    #[cold]
    pub fn tick(&mut self, now: Cycle, port: &mut Port<'_>) -> Option<u32> {
        self.cache().send_miss(now, port);
        if let Some(load) = self.cache().serve() {
            self.filter(now, load);
        }
        let is_done = self.filtering.front().is_some_and(|&(ready, _)| ready <= now);
        let done = if is_done { self.filtering.pop_front() } else { None };
        let next = self.filtering.front().map_or(NEVER, |&(ready, _)| ready.max(now + 1));
        self.wake = if self.cache().is_busy() { now + 1 } else { next };
        done.map(|(_, load)| load)
    }
}
