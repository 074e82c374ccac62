//! Device memory, and the record of all that the program has allocated.

use warpsim_sim::Buffer;

use super::context::Context;
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::driver::Transfer;
use crate::objects::allocations::Origin;
use crate::objects::limits::PITCH_ALIGNMENT;
use crate::process::Process;
use crate::refusal::{Answer, ensure, invalid, unsupported};

/// The handle of the only memory pool.
const POOL: Address = 0x10;

/// What a pointer points at.
pub enum PointerKind {
    Unregistered,
    /// Pinned or registered.
    Host,
    Device,
    Managed,
}

impl<P: Process> Context<P> {
    /// Null for no bytes, as in CUDA.
    pub fn allocate(&mut self, bytes: u64, origin: Origin) -> Answer<Address> {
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
    pub fn allocate_shared(&mut self, name: &str, bytes: u64) -> Answer<Buffer> {
        let taken = self.arena.take(bytes);
        let (address, part) = taken.map_err(|error| Status::MemoryAllocation.because(error))?;
        self.gpu
            .memory_mut()
            .lend(name, address, part)
            .map_err(|error| Status::MemoryAllocation.because(error))
    }

    /// Frees the allocation that starts at `address`, if its origin `fits`. Null is let pass.
    pub fn release(&mut self, address: Address, fits: fn(&Origin) -> bool) -> Answer {
        let all = &mut self.state.allocations.by_address;
        match all.get(&address) {
            Some(&(buffer, ref origin)) if fits(origin) => {
                if origin.is_shared_with_host() {
                    self.driver.transfer(self.gpu.memory(), Transfer::released(buffer));
                }
                all.remove(&address);
                self.gpu.memory_mut().free(buffer).map_err(invalid)
            }
            Some(_) => Err(invalid(format!("{address:#x} has to be freed by another call"))),
            None if address == 0 => Ok(()),
            None => Err(invalid(format!("{address:#x} is not the start of an allocation"))),
        }
    }

    pub fn malloc(&mut self, bytes: u64) -> Answer<Address> {
        self.allocate(bytes, Origin::Device)
    }

    pub fn free(&mut self, address: Address) -> Answer {
        self.release(address, |origin| matches!(origin, Origin::Device | Origin::Managed))
    }

    /// The address and the pitch.
    pub fn allocate_rows(&mut self, width: u64, rows: u64) -> Answer<[u64; 2]> {
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(u64::MAX);
        Ok([self.allocate(pitch.saturating_mul(rows), Origin::Device)?, pitch])
    }

    pub fn free_bytes(&self) -> u64 {
        self.gpu.memory().capacity().saturating_sub(self.gpu.memory().allocated_bytes())
    }

    pub fn pointer_kind(&self, address: Address) -> PointerKind {
        match self.state.allocations.holding(address).map(|(_, origin)| origin) {
            Some(Origin::Pinned(_) | Origin::Registered(..)) => PointerKind::Host,
            _ if self.is_managed(address) => PointerKind::Managed,
            _ if self.gpu.memory().find(address).is_some() => PointerKind::Device,
            _ => PointerKind::Unregistered,
        }
    }

    pub fn get_pool(&mut self, device: i32) -> Answer<Address> {
        self.check_device(device)?;
        Ok(POOL)
    }

    pub fn check_pool(&mut self, pool: Address) -> Answer {
        ensure(pool == POOL, Status::InvalidValue, "there is no such memory pool")
    }

    pub fn malloc_from_pool(&mut self, bytes: u64, pool: Address) -> Answer<Address> {
        self.check_pool(pool)?;
        self.malloc(bytes)
    }

    fn pool_attribute(&mut self, pool: Address, attribute: u32) -> Answer<&mut u64> {
        self.check_pool(pool)?;
        match attribute {
            1..=4 => Ok(&mut self.state.settings.pool[attribute as usize - 1]),
            5..=8 => Err(unsupported("the usage figures of a memory pool")),
            _ => Err(invalid(format!("a memory pool has no attribute {attribute}"))),
        }
    }

    pub fn set_pool_attribute(&mut self, pool: Address, which: u32, value: u64) -> Answer {
        if let 5..=8 = which {
            self.check_pool(pool)?;
            let why = "of the usage figures, only the high watermarks can be set, and only to 0";
            return ensure(matches!(which, 6 | 8) && value == 0, Status::InvalidValue, why);
        }
        self.pool_attribute(pool, which).map(|attribute| *attribute = value)
    }

    pub fn get_pool_attribute(&mut self, pool: Address, which: u32) -> Answer<u64> {
        self.pool_attribute(pool, which).copied()
    }
}
