//! The addresses of a warp, as a base and a shape.

use warpsim_sim::divergence::{LaneMask, WARP_SIZE};

use crate::bytes::Bytes;

pub type Addresses = [u64; WARP_SIZE];

/// The most bytes of a [`Table`].
pub const MAX_TABLE_BYTES: usize = 1 + size_of::<Addresses>();

/// The lanes of a mask, lowest first.
#[inline(always)]
pub fn lanes_of(mut mask: LaneMask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % WARP_SIZE);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The address of lane 0 and the step from lane to lane, if those give the addresses of `lanes`,
/// which must not be empty.
pub fn as_stride(lanes: LaneMask, addresses: &Addresses) -> Option<(u64, u64)> {
    let mut first_two = lanes_of(lanes);
    let first = first_two.next()?;
    let stride = first_two.next().map_or(0, |second| {
        let difference = addresses[second].wrapping_sub(addresses[first]);
        if second == first + 1 {
            difference
        } else {
            (difference as i64 / (second - first) as i64) as u64
        }
    });
    let base = addresses[first].wrapping_sub(stride.wrapping_mul(first as u64));
    let fits = |lane: usize| addresses[lane] == base.wrapping_add(stride.wrapping_mul(lane as u64));
    lanes_of(lanes).all(fits).then_some((base, stride))
}

/// Only the bits `keep` of each address are kept.
#[inline(always)]
pub fn fill_stride(base: u64, stride: u64, keep: u64, addresses: &mut Addresses) {
    let mut next = base;
    for address in addresses {
        *address = next & keep;
        next = next.wrapping_add(stride);
    }
}

/// The distance of each lane's address from the lowest. Its first byte has, in two bits, the
/// logarithm of the bytes of an entry, and above them the low zero bits that the entries leave out.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    form: u8,
    entries: &'a [u8],
}

impl<'a> Table<'a> {
    /// The lowest address of `lanes`.
    pub fn base(lanes: LaneMask, addresses: &Addresses) -> u64 {
        lanes_of(lanes).map(|lane| addresses[lane]).fold(u64::MAX, u64::min)
    }

    pub fn write(out: &mut Vec<u8>, lanes: LaneMask, base: u64, addresses: &Addresses) {
        let (mut packed, mut count) = ([0; WARP_SIZE], 0);
        let used = if lanes == LaneMask::MAX {
            &addresses[..]
        } else {
            for lane in lanes_of(lanes) {
                packed[count] = addresses[lane];
                count += 1;
            }
            &packed[..count]
        };
        let bits = used.iter().fold(0, |bits, address| bits | (address - base));
        let shift = bits.trailing_zeros() % u64::BITS;
        let width = (u64::BITS - (bits >> shift).leading_zeros()).div_ceil(8).next_power_of_two();
        out.push((shift << 2 | width.ilog2()) as u8);
        let entries = used.iter().map(|address| (address - base) >> shift);
        match width {
            1 => out.extend(entries.map(|it| it as u8)),
            2 => out.extend(entries.flat_map(|it| (it as u16).to_le_bytes())),
            4 => out.extend(entries.flat_map(|it| (it as u32).to_le_bytes())),
            _ => out.extend(entries.flat_map(u64::to_le_bytes)),
        }
    }

    #[inline(always)]
    pub fn read(bytes: &mut Bytes<'a>, lanes: LaneMask) -> Option<Self> {
        let form = bytes.u8()?;
        let count = if lanes == LaneMask::MAX { WARP_SIZE } else { lanes.count_ones() as usize };
        Some(Self { form, entries: bytes.take(count << (form & 3))? })
    }

    /// `lanes` are those that it was read for. Only the bits `keep` of each address are kept.
    pub fn fill(self, lanes: LaneMask, base: u64, keep: u64, addresses: &mut Addresses) {
        let address = |entry: u64| base.wrapping_add(entry << (self.form >> 2)) & keep;
        match self.form & 3 {
            0 => self.spread(lanes, addresses, |it| address(u8::from_le_bytes(it).into())),
            1 => self.spread(lanes, addresses, |it| address(u16::from_le_bytes(it).into())),
            2 => self.spread(lanes, addresses, |it| address(u32::from_le_bytes(it).into())),
            _ => self.spread(lanes, addresses, |it| address(u64::from_le_bytes(it))),
        }
    }

    #[inline(always)]
    fn spread<const N: usize>(
        self,
        lanes: LaneMask,
        addresses: &mut Addresses,
        address: impl Fn([u8; N]) -> u64,
    ) {
        let (entries, _) = self.entries.as_chunks::<N>();
        match entries.first_chunk::<WARP_SIZE>() {
            // A loop of known length becomes vector instructions.
            Some(all) => (0..WARP_SIZE).for_each(|lane| addresses[lane] = address(all[lane])),
            None => {
                lanes_of(lanes).zip(entries).for_each(|(lane, &it)| addresses[lane] = address(it))
            }
        }
    }
}
