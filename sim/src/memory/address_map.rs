//! Where an address lies: channel, slice, bank and row.

use crate::memory::config::MemorySpec;
use crate::memory::packet::MAX_REQUEST_BYTES;

/// Fibonacci hashing: the upper bits of a product with 2^64 over the golden ratio.
pub(super) const HASH_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;
pub(super) const HASH_SHIFT: u32 = 40;

#[inline(always)]
fn hash(number: u64) -> u64 {
    let mixed = number.wrapping_mul(HASH_FACTOR);
    (mixed ^ mixed >> 32).wrapping_mul(HASH_FACTOR) >> HASH_SHIFT
}

/// Gathers chosen bits of an address into a number.
#[derive(Clone, Debug)]
pub(crate) struct BitField {
    /// A shift and a mask for each run of adjacent bits. Few fields have more than the first.
    first_runs: [(u32, u64); 3],
    more_runs: Vec<(u32, u64)>,
}

impl BitField {
    /// `bits` rise, and the first becomes the lowest.
    pub fn new(bits: &[u32]) -> Self {
        let mut runs: Vec<(u32, u64)> = Vec::new();
        for (place, &bit) in bits.iter().enumerate() {
            match runs.last_mut() {
                Some((shift, mask)) if *shift == bit - place as u32 => *mask |= 1 << place,
                _ => runs.push((bit - place as u32, 1 << place)),
            }
        }
        let mut runs = runs.into_iter();
        let first_runs = std::array::from_fn(|_| runs.next().unwrap_or((0, 0)));
        Self { first_runs, more_runs: runs.collect() }
    }

    #[inline(always)]
    pub fn of(&self, address: u64) -> u64 {
        let field = Self::gather(address, &self.first_runs);
        if self.more_runs.is_empty() { field } else { field | self.of_more_runs(address) }
    }

    #[cold]
    #[inline(never)]
    fn of_more_runs(&self, address: u64) -> u64 {
        Self::gather(address, &self.more_runs)
    }

    #[inline]
    fn gather(address: u64, runs: &[(u32, u64)]) -> u64 {
        runs.iter().fold(0, |field, &(shift, mask)| field | address >> shift & mask)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct AddressMap {
    channels: u64,
    is_hashed: bool,
    bank_mask: usize,
    interleave_shift: u32,
    slices_per_channel: usize,
    bank: BitField,
    slice: BitField,
    /// All bits but the slice's.
    within_slice: BitField,
    row_shift: u32,
    row_mask: u64,
}

impl AddressMap {
    pub fn new(config: &MemorySpec) -> Self {
        let dram = &config.dram;
        let slice_bits = &dram.bank_bits[..config.l2.slices_per_channel.ilog2() as usize];
        let other_bits: Vec<u32> = (0..64).filter(|bit| !slice_bits.contains(bit)).collect();
        Self {
            channels: dram.channels.into(),
            is_hashed: dram.hashed,
            bank_mask: (1 << dram.bank_bits.len()) - 1,
            interleave_shift: dram.interleave_bytes.ilog2(),
            slices_per_channel: config.l2.slices_per_channel as usize,
            bank: BitField::new(&dram.bank_bits),
            slice: BitField::new(slice_bits),
            within_slice: BitField::new(&other_bits),
            row_shift: dram.row_bits.0,
            row_mask: (2 << (dram.row_bits.1 - dram.row_bits.0)) - 1,
        }
    }

    /// The L2 slice of a device address, counted over the chip, and the address within its channel.
    #[inline]
    pub fn route(&self, address: u64) -> (usize, u64) {
        let chunk = address >> self.interleave_shift;
        let offset = address - (chunk << self.interleave_shift);
        let in_channel = (chunk / self.channels) << self.interleave_shift | offset;
        let (mut channel, mut slice) = (chunk % self.channels, self.slice.of(in_channel) as usize);
        if self.is_hashed {
            channel += self.rotation(chunk / self.channels);
            channel -= if channel >= self.channels { self.channels } else { 0 };
            let line = self.within_slice(in_channel) / u64::from(MAX_REQUEST_BYTES);
            slice ^= hash(line) as usize & (self.slices_per_channel - 1);
        }
        (channel as usize * self.slices_per_channel + slice, in_channel)
    }

    /// By how many places a hash turns the channels of one round of chunks.
    #[inline]
    fn rotation(&self, round: u64) -> u64 {
        if self.is_hashed { (hash(round) * self.channels) >> (u64::BITS - HASH_SHIFT) } else { 0 }
    }

    /// The reverse: the device address of one within a channel.
    pub fn device_address(&self, channel: usize, in_channel: u64) -> u64 {
        let round = in_channel >> self.interleave_shift;
        let place = (channel as u64 + self.channels - self.rotation(round)) % self.channels;
        let chunk = round * self.channels + place;
        (chunk << self.interleave_shift) | (in_channel % (1 << self.interleave_shift))
    }

    /// A channel's address without the bits that choose the slice. L2's set comes from it.
    #[inline]
    pub fn within_slice(&self, in_channel: u64) -> u64 {
        self.within_slice.of(in_channel)
    }

    #[inline]
    pub fn bank(&self, in_channel: u64) -> usize {
        let turn =
            if self.is_hashed { hash(self.row(in_channel)) as usize & self.bank_mask } else { 0 };
        self.bank.of(in_channel) as usize ^ turn
    }

    #[inline]
    pub fn row(&self, in_channel: u64) -> u64 {
        in_channel >> self.row_shift & self.row_mask
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn the_gtx480_map_is_as_documented() {
        let map = AddressMap::new(&crate::Config::gtx480().memory_spec());
        let in_channel = 0x123 << 16 | 0b101 << 13 | 1 << 8 | 0x44;
        let address = ((in_channel >> 8) * 6 + 4) << 8 | 0x44;
        assert_eq!(map.route(address), (4 * 2 + 1, in_channel));
        assert_eq!((map.bank(in_channel), map.row(in_channel)), (0b1011, 0x123));
        assert_eq!(map.within_slice(in_channel), (in_channel >> 9) << 8 | 0x44);
    }

    #[test]
    fn any_number_of_channels_shares_the_lines_evenly_and_without_overlap() {
        for (channels, hashed) in (1..=7).flat_map(|it| [(it, false), (it, true)]) {
            let mut config = crate::Config::gtx480().memory_spec();
            (config.dram.channels, config.dram.hashed) = (channels, hashed);
            let (map, slices) = (AddressMap::new(&config), 2 * u64::from(channels));
            let places: HashSet<_> = (0..slices * 100)
                .map(|line| map.route(line * 128))
                .map(|(slice, address)| (slice as u64, map.within_slice(address) / 128))
                .collect();
            let expected = (0..slices).flat_map(|slice| (0..100).map(move |line| (slice, line)));
            assert_eq!(places, expected.collect());
            let (slice, in_channel) = map.route(0x1234_5680);
            assert_eq!(map.device_address(slice / 2, in_channel), 0x1234_5680);
        }
    }

    #[test]
    fn a_hash_spreads_the_column_of_a_matrix_over_the_slices() {
        let slices_hit = |hashed| {
            let mut config = crate::Config::gtx480().memory_spec();
            (config.dram.channels, config.dram.hashed) = (8, hashed);
            let map = AddressMap::new(&config);
            HashSet::<_>::from_iter((0..256).map(|row| map.route(row << 14).0)).len()
        };
        assert_eq!([false, true].map(slices_hit), [1, 16]);
    }
}
