//! The choice of a device, of which there is one, and its settings.

use warpsim_sim::Memory;

use super::refusal::{Answer, ensure, invalid};
use super::{Context, Process, State};
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::driver::Event;
use crate::record::Record;

const HEAP_LIMIT: u32 = 2;
const BUS_ID: &[u8] = b"0000:01:00.0";

pub(super) struct Settings {
    flags: u32,
    /// By `cudaLimit`. Only the heap's has an effect: the stack and printf have room enough.
    limits: [u64; 7],
    /// By `cudaMemPoolAttr`, from 1. The pool keeps nothing back, whatever they say.
    pub pool: [u64; 4],
}

impl Default for Settings {
    fn default() -> Self {
        Self { flags: 0, limits: [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0], pool: [1, 1, 1, 0] }
    }
}

impl<P: Process> Context<P> {
    pub(super) fn get_version(&mut self, out: Address) -> Answer {
        // The last release of 12, so that a program finds its "driver" new enough.
        let minor = if self.major == 12 { 9 } else { 0 };
        self.give_u32(out, self.major as u32 * 1000 + minor * 10)
    }

    pub(super) fn get_device_count(&mut self, out: Address) -> Answer {
        self.give_u32(out, 1)
    }

    pub(super) fn get_device(&mut self, out: Address) -> Answer {
        self.give_u32(out, 0)
    }

    pub(super) fn check_device(&mut self, device: i32) -> Answer {
        let why = format_args!("there is no device {device}, only device 0");
        ensure(device == 0, Status::InvalidDevice, why)
    }

    pub(super) fn set_valid_devices(&mut self, devices: Address, count: i32) -> Answer {
        ensure((0..=1).contains(&count), Status::InvalidDevice, "there is only device 0")?;
        let device = if count == 0 { 0 } else { Record(&self.fetch(devices, 4)?).u32(0) };
        self.check_device(device as i32)
    }

    pub(super) fn set_device_flags(&mut self, flags: u32) -> Answer {
        ensure(flags <= 0xFF, Status::InvalidValue, "it was given unknown flags")?;
        self.state.settings.flags = flags;
        Ok(())
    }

    pub(super) fn get_device_flags(&mut self, out: Address) -> Answer {
        const MAP_HOST: u32 = 8;
        self.give_u32(out, self.state.settings.flags | MAP_HOST)
    }

    pub(super) fn get_bus_id(&mut self, out: Address, room: i32, device: i32) -> Answer {
        self.check_device(device)?;
        ensure(room > 0, Status::InvalidValue, "there is no room for the name")?;
        self.give(out, [&BUS_ID[..BUS_ID.len().min(room as usize - 1)], &[0]].concat())
    }

    pub(super) fn can_access_peer(&mut self, out: Address, device: i32, peer: i32) -> Answer {
        self.check_device(device)?;
        self.check_device(peer)?;
        self.give_u32(out, 0)
    }

    pub(super) fn no_peer(&mut self) -> Answer {
        Err(Status::InvalidDevice.because("there is only one device"))
    }

    fn limit(&mut self, limit: u32) -> Answer<&mut u64> {
        let limits = &mut self.state.settings.limits;
        limits.get_mut(limit as usize).ok_or(Status::UnsupportedLimit.because("no such limit"))
    }

    pub(super) fn set_limit(&mut self, limit: u32, value: u64) -> Answer {
        if limit == HEAP_LIMIT {
            self.gpu.memory_mut().set_heap_bytes(value).map_err(invalid)?;
        }
        *self.limit(limit)? = value;
        Ok(())
    }

    pub(super) fn get_limit(&mut self, out: Address, limit: u32) -> Answer {
        let value = *self.limit(limit)?;
        self.give_u64(out, value)
    }

    /// The config fixes the sizes of L1D and shared memory. CUDA may ignore a preference too.
    pub(super) fn set_preference(&mut self, preference: u32) -> Answer {
        ensure(preference <= 3, Status::InvalidValue, "there is no such preference")
    }

    /// `cudaFuncCachePreferNone`, as on any card whose sizes are fixed.
    pub(super) fn get_cache_preference(&mut self, out: Address) -> Answer {
        self.give_u32(out, 0)
    }

    /// `cudaSharedMemBankSizeFourByte`.
    pub(super) fn get_bank_size(&mut self, out: Address) -> Answer {
        self.give_u32(out, 1)
    }

    pub(super) fn start_profiler(&mut self) -> Answer {
        self.driver.tell(Event::Profiling(true));
        Ok(())
    }

    pub(super) fn stop_profiler(&mut self) -> Answer {
        self.driver.tell(Event::Profiling(false));
        Ok(())
    }

    pub(super) fn reset(&mut self) -> Answer {
        self.leave()?;
        *self.gpu.memory_mut() = Memory::new();
        let old: State = std::mem::take(&mut self.state);
        old.allocations.addresses().for_each(|address| self.arena.give_back(address));
        self.last_errors.clear();
        self.reload_modules()
    }
}
