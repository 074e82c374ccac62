//! A stride prefetcher: once a load of a warp has twice moved on by the same distance, it fetches ahead.

use std::collections::HashMap;

use warpsim_sim::policy::{CacheAccess, Pc, Policy, Prefetcher, Setup, settings};

settings! {
    /// The prefetcher `Stride`.
    pub struct StrideSettings {
        /// How many strides it fetches ahead.
        distance: u64 = 2, in 1..=32;
    }
}

#[derive(Default)]
struct Stream {
    line: u64,
    stride: u64,
}

pub struct Stride {
    distance: u64,
    /// By warp slot and pc.
    streams: HashMap<(usize, Pc), Stream>,
}

impl Policy for Stride {
    const NAME: &'static str = "Stride";
    type Settings = StrideSettings;

    fn new(settings: &StrideSettings, _: &Setup<'_>) -> Self {
        Self { distance: settings.distance, streams: HashMap::new() }
    }
}

impl Prefetcher for Stride {
    fn prefetch(&mut self, access: &CacheAccess, addresses: &mut Vec<u64>) {
        let stream = self.streams.entry((access.cause.warp_slot(), access.cause.pc())).or_default();
        let line = access.address & !127;
        let stride = line.wrapping_sub(stream.line);
        if stride == 0 {
            return;
        }
        if stride == stream.stride {
            addresses.extend(
                (1..=self.distance).map(|ahead| line.wrapping_add(stride.wrapping_mul(ahead))),
            );
        }
        *stream = Stream { line, stride };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_fetches_ahead_from_the_third_access_on() {
        let mut policy = Stride::new(&StrideSettings::default(), &Setup::default());
        let fetched = [8192, 7168, 6144].map(|address| {
            let (mut access, mut addresses) = (CacheAccess::default(), Vec::new());
            access.address = address;
            policy.prefetch(&access, &mut addresses);
            addresses
        });
        assert_eq!(fetched, [vec![], vec![], vec![5120, 4096]]);
    }
}
