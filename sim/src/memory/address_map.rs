//! Where an address lies: channel, slice, bank and row.

use crate::memory::config::MemorySpec;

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
        let channel = (chunk % self.channels) as usize;
        (channel * self.slices_per_channel + self.slice.of(in_channel) as usize, in_channel)
    }

    /// The reverse: the device address of one within a channel.
    pub fn device_address(&self, channel: usize, in_channel: u64) -> u64 {
        let chunk = (in_channel >> self.interleave_shift) * self.channels + channel as u64;
        (chunk << self.interleave_shift) | (in_channel % (1 << self.interleave_shift))
    }

    /// A channel's address without the bits that choose the slice. L2's set comes from it.
    #[inline]
    pub fn within_slice(&self, in_channel: u64) -> u64 {
        self.within_slice.of(in_channel)
    }

    #[inline]
    pub fn bank(&self, in_channel: u64) -> usize {
        self.bank.of(in_channel) as usize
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
        for channels in 1..=7 {
            let mut config = crate::Config::gtx480().memory_spec();
            config.dram.channels = channels;
            let (map, slices) = (AddressMap::new(&config), 2 * u64::from(channels));
            let places: HashSet<_> = (0..slices * 100)
                .map(|line| map.route(line * 128))
                .map(|(slice, address)| (slice as u64, map.within_slice(address) / 128))
                .collect();
            let expected = (0..slices).flat_map(|slice| (0..100).map(move |line| (slice, line)));
            assert_eq!(places, expected.collect());
        }
    }
}
