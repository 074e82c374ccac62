//! The policies and observers that hear of an SM's cache accesses.

use crate::base::cause::Cause;
use crate::policy::observer::Events;
use crate::policy::registry::Policies;
use crate::policy::{Bypass, CacheAccess, Event, Level, Prefetcher, RequestType};
use crate::sm::config::L1dConfig;

#[derive(Default)]
pub struct Hooks {
    pub bypass: Option<Box<dyn Bypass>>,
    prefetcher: Option<Box<dyn Prefetcher>>,
    /// The addresses that it has just asked for, and the load and the block slot that made it.
    pub prefetches: Vec<u64>,
    pub prefetching_for: (Cause, u8),
    /// The accesses to L1D that the warp schedulers have not heard of, if they want to.
    pub for_schedulers: Option<Vec<CacheAccess>>,
    pub events: Events,
}

impl Hooks {
    pub fn new(
        config: &L1dConfig,
        policies: &Policies,
        sm: usize,
        keeps_accesses: bool,
    ) -> Option<Box<Self>> {
        (config.bypass.is_some() || config.prefetcher.is_some() || keeps_accesses).then(|| {
            Box::new(Self {
                bypass: config.bypass.map(|name| policies.build(name, sm)),
                prefetcher: config.prefetcher.map(|name| policies.build(name, sm)),
                for_schedulers: keeps_accesses.then(Vec::new),
                ..Self::default()
            })
        })
    }

    pub fn has_prefetcher(&self) -> bool {
        self.prefetcher.is_some()
    }

    /// `block` is the slot of the block, for an access at the tags of L1D.
    #[cold]
    #[inline(never)]
    pub fn tell(&mut self, access: CacheAccess, block: Option<u8>) {
        self.events.add(|| Event::Cache(access));
        if access.level != Level::L1d {
            return;
        }
        self.for_schedulers.iter_mut().for_each(|accesses| accesses.push(access));
        self.bypass.iter_mut().for_each(|bypass| bypass.observe(&access));
        if let (Some(prefetcher), Some(block), RequestType::GlobalLoad) =
            (&mut self.prefetcher, block, access.request_type)
        {
            self.prefetching_for = (access.cause, block);
            prefetcher.prefetch(&access, &mut self.prefetches);
        }
    }
}
