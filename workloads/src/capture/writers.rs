//! Which store last wrote each byte of device memory.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::stores::{Log, PAGE, Store, pages};

/// A store instruction: its PTX line, and the bytes that a lane writes.
pub(super) type Site = (u32, u8);

/// The mark of a byte at which no surviving write starts.
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Writers {
    /// The stores that ran, in order of first execution.
    pub sites: Vec<Site>,
    numbers: FxHashMap<Site, u32>,
    /// By page, for each byte: the number of the site whose write starts there.
    pages: FxHashMap<u64, Box<[u32]>>,
}

impl Log for Writers {
    fn add(&mut self, store: &Store) {
        let site = (store.line, store.lane_bytes);
        let number = *self.numbers.entry(site).or_insert_with(|| {
            self.sites.push(site);
            self.sites.len() as u32 - 1
        });
        for (page, part) in pages(store.addresses.clone()) {
            let page = self.pages.entry(page).or_insert_with(|| vec![NONE; PAGE as usize].into());
            // Writes are aligned to their size, so none crosses a page.
            for write in page[part].chunks_mut(store.lane_bytes.into()) {
                write.fill(NONE);
                write[0] = number;
            }
        }
    }
}

impl Writers {
    /// Each store that has writes left wholly within `addresses`, and their offsets there, in order.
    pub fn of(&self, addresses: Range<u64>) -> BTreeMap<Site, Vec<u32>> {
        let mut starts: BTreeMap<Site, Vec<u32>> = BTreeMap::new();
        for (page, part) in pages(addresses.clone()) {
            let Some(numbers) = self.pages.get(&page) else { continue };
            for at in part.filter(|&at| numbers[at] != NONE) {
                let (site, start) = (self.sites[numbers[at] as usize], page * PAGE + at as u64);
                if start + u64::from(site.1) <= addresses.end {
                    starts.entry(site).or_default().push((start - addresses.start) as u32);
                }
            }
        }
        starts
    }

    /// For bytes that the host has overwritten.
    pub fn forget(&mut self, addresses: Range<u64>) {
        for (page, part) in pages(addresses) {
            self.pages.get_mut(&page).into_iter().for_each(|page| page[part.clone()].fill(NONE));
        }
    }

    /// For bytes that have been copied: their copies count as written by the same stores.
    pub fn copy(&mut self, from: Range<u64>, to: u64) {
        let starts = self.of(from.clone());
        self.forget(to..to + (from.end - from.start));
        for ((line, lane_bytes), starts) in starts {
            for start in starts.into_iter().map(|it| to + u64::from(it)) {
                if start.is_multiple_of(lane_bytes.into()) {
                    self.add(&Store {
                        line,
                        lane_bytes,
                        addresses: start..start + u64::from(lane_bytes),
                    });
                }
            }
        }
    }
}
