//! Device memory, and the record of all that the program has allocated.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use warpsim_sim::{Buffer, Memory};

use super::properties::PITCH_ALIGNMENT;
use super::refusal::{Answer, ensure, invalid, unsupported};
use super::{Context, Process, check_out};
use crate::abi::status::Status;
use crate::abi::wire::{Address, Extent};
use crate::record::Record;

/// The handle of the only memory pool.
const POOL: Address = 0x10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Device,
    Array,
    Managed,
    /// With its flags.
    Pinned(u32),
    /// The buffer is a copy of this part of the program's own memory, and a little around it.
    Registered(Range<Address>, u32),
}

#[derive(Default)]
pub(super) struct Allocations {
    by_address: BTreeMap<Address, (Buffer, Origin)>,
    /// The addresses of those that are registered.
    pub registered: BTreeSet<Address>,
    count: u64,
}

impl Allocations {
    /// What messages call the next one.
    pub fn next_name(&mut self, kind: &str) -> String {
        self.count += 1;
        format!("{kind}_{}", self.count)
    }

    pub fn insert(&mut self, buffer: Buffer, origin: Origin) {
        self.by_address.insert(buffer.address(), (buffer, origin));
    }

    pub fn holding(&self, address: Address) -> Option<&(Buffer, Origin)> {
        let (start, found) = self.by_address.range(..=address).next_back()?;
        (address - start < found.0.len() as u64).then_some(found)
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.by_address.keys().copied()
    }
}

impl<P: Process> Context<P> {
    /// Null for no bytes, as in CUDA.
    pub(super) fn allocate(&mut self, bytes: u64, origin: Origin) -> Answer<Address> {
        if bytes == 0 {
            return Ok(0);
        }
        let name = self.state.allocations.next_name(match origin {
            Origin::Array => "array",
            Origin::Managed => "managed",
            Origin::Pinned(_) => "pinned",
            _ => "device",
        });
        let buffer = match origin {
            Origin::Managed | Origin::Pinned(_) => self.allocate_shared(&name, bytes)?,
            _ => (self.gpu.memory_mut().allocate(&name, bytes as usize))
                .map_err(|error| Status::MemoryAllocation.because(error))?,
        };
        self.state.allocations.insert(buffer, origin);
        Ok(buffer.address())
    }

    /// A buffer that the host can reach, by the same address as kernels.
    pub(super) fn allocate_shared(&mut self, name: &str, bytes: u64) -> Answer<Buffer> {
        let taken = self.arena.take(bytes);
        let (address, view) = taken.map_err(|error| Status::MemoryAllocation.because(error))?;
        self.gpu.memory_mut().lend(name, address, view).map_err(|error| {
            self.arena.give_back(address);
            Status::MemoryAllocation.because(error)
        })
    }

    /// Frees the allocation that starts at `address`, if its origin `fits`. Null is let pass.
    pub(super) fn release(&mut self, address: Address, fits: fn(&Origin) -> bool) -> Answer {
        let all = &mut self.state.allocations.by_address;
        match all.get(&address) {
            Some(&(buffer, ref origin)) if fits(origin) => {
                all.remove(&address);
                self.gpu.memory_mut().free(buffer).map_err(invalid)?;
                self.arena.give_back(address);
                Ok(())
            }
            Some(_) => Err(invalid(format!("{address:#x} has to be freed by another call"))),
            None if address == 0 => Ok(()),
            None => Err(invalid(format!("{address:#x} is not the start of an allocation"))),
        }
    }

    pub(super) fn malloc(&mut self, out: Address, bytes: u64) -> Answer {
        check_out(out)?;
        let address = self.allocate(bytes, Origin::Device)?;
        self.give_u64(out, address)
    }

    pub(super) fn free(&mut self, address: Address) -> Answer {
        self.release(address, |origin| matches!(origin, Origin::Device | Origin::Managed))
    }

    /// The address and the pitch.
    fn allocate_rows(&mut self, width: u64, rows: u64) -> Answer<[u64; 2]> {
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(u64::MAX);
        Ok([self.allocate(pitch.saturating_mul(rows), Origin::Device)?, pitch])
    }

    pub(super) fn malloc_pitch(
        &mut self,
        out: Address,
        pitch_out: Address,
        width: u64,
        height: u64,
    ) -> Answer {
        check_out(out).and(check_out(pitch_out))?;
        let [address, pitch] = self.allocate_rows(width, height)?;
        self.give_u64(out, address)?;
        self.give_u64(pitch_out, pitch)
    }

    pub(super) fn malloc_3d(&mut self, out: Address, extent: Extent) -> Answer {
        check_out(out)?;
        let [width, height, depth] = extent.0;
        let [address, pitch] = self.allocate_rows(width, height.saturating_mul(depth))?;
        self.give(out, [address, pitch, width, height].map(u64::to_le_bytes).as_flattened())
    }

    pub(super) fn get_memory_info(&mut self, free_out: Address, total_out: Address) -> Answer {
        let free = Memory::MAX_BYTES.saturating_sub(self.gpu.memory().allocated_bytes());
        let results = [(free_out, free), (total_out, Memory::MAX_BYTES)].into_iter();
        results.filter(|&(out, _)| out != 0).try_for_each(|(out, bytes)| self.give_u64(out, bytes))
    }

    pub(super) fn get_pointer_attributes(&mut self, out: Address, address: Address) -> Answer {
        const NO_DEVICE: u64 = (-2_i32 as u32 as u64) << 32;
        // The type and the device share a word. Then come the device's pointer and the host's.
        let words = match self.state.allocations.holding(address).map(|(_, origin)| origin) {
            Some(Origin::Pinned(_) | Origin::Registered(..)) => [1, address, address],
            _ if self.is_managed(address) => [3, address, address],
            _ if self.gpu.memory().find(address).is_some() => [2, address, 0],
            _ => [NO_DEVICE, 0, address],
        };
        self.give(out, words.map(u64::to_le_bytes).as_flattened())
    }

    pub(super) fn get_pool(&mut self, out: Address, device: i32) -> Answer {
        self.check_device(device)?;
        self.give_u64(out, POOL)
    }

    pub(super) fn check_pool(&mut self, pool: Address) -> Answer {
        ensure(pool == POOL, Status::InvalidValue, "there is no such memory pool")
    }

    pub(super) fn malloc_from_pool(&mut self, out: Address, bytes: u64, pool: Address) -> Answer {
        self.check_pool(pool)?;
        self.malloc(out, bytes)
    }

    /// Its index among the settings, and its size.
    fn pool_attribute(&mut self, pool: Address, attribute: u32) -> Answer<(usize, usize)> {
        self.check_pool(pool)?;
        match attribute {
            1..=3 => Ok((attribute as usize - 1, 4)),
            4 => Ok((3, 8)),
            5..=8 => Err(unsupported("the usage figures of a memory pool")),
            _ => Err(invalid(format!("a memory pool has no attribute {attribute}"))),
        }
    }

    pub(super) fn set_pool_attribute(&mut self, pool: Address, which: u32, at: Address) -> Answer {
        if let 5..=8 = which {
            self.check_pool(pool)?;
            let is_reset = matches!(which, 6 | 8) && self.fetch(at, 8)? == [0; 8];
            let why = "of the usage figures, only the high watermarks can be set, and only to 0";
            return ensure(is_reset, Status::InvalidValue, why);
        }
        let (index, bytes) = self.pool_attribute(pool, which)?;
        let mut value = self.fetch(at, bytes)?;
        value.resize(8, 0);
        self.state.settings.pool[index] = Record(&value).u64(0);
        Ok(())
    }

    pub(super) fn get_pool_attribute(&mut self, pool: Address, which: u32, out: Address) -> Answer {
        let (index, bytes) = self.pool_attribute(pool, which)?;
        self.give(out, &self.state.settings.pool[index].to_le_bytes()[..bytes])
    }
}
