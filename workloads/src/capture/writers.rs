//! Which store last wrote each byte of device memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpsim_sim::Buffer;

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
    /// Each store whose writes are left in `buffer`, and the bytes at which they start, in order.
    pub fn of(&self, buffer: Buffer) -> BTreeMap<Site, Vec<u32>> {
        let mut starts: BTreeMap<Site, Vec<u32>> = BTreeMap::new();
        for (page, part) in pages(buffer.address()..buffer.address() + buffer.len() as u64) {
            let Some(numbers) = self.pages.get(&page) else { continue };
            for at in part.filter(|&at| numbers[at] != NONE) {
                let start = page * PAGE + at as u64 - buffer.address();
                starts.entry(self.sites[numbers[at] as usize]).or_default().push(start as u32);
            }
        }
        starts
    }
}
