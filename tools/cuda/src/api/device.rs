//! The choice of a device, of which there is one, and its settings.

use warpsim_sim::Memory;

use super::refusal::{Answer, ensure, invalid};
use super::{Context, Process, State, check_flags};
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::driver::Event;
use crate::record::Record;

/// Of `cudaLimit`.
const STACK_LIMIT: u32 = 0;
const PRINTF_LIMIT: u32 = 1;
const HEAP_LIMIT: u32 = 2;
const SYNC_DEPTH_LIMIT: u32 = 3;
const L2_FETCH_LIMIT: u32 = 5;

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

    pub(super) fn choose_device(&mut self, out: Address, properties: Address) -> Answer {
        ensure(properties != 0, Status::InvalidValue, "it was given no properties")?;
        self.get_device(out)
    }

    /// Flag 1 says that `device_flags` count.
    pub(super) fn init_device(&mut self, device: i32, device_flags: u32, flags: u32) -> Answer {
        self.check_device(device)?;
        check_flags(flags, 1)?;
        if flags == 0 { Ok(()) } else { self.set_device_flags(device_flags) }
    }

    pub(super) fn set_valid_devices(&mut self, devices: Address, count: i32) -> Answer {
        ensure((0..=1).contains(&count), Status::InvalidValue, "there is only one device")?;
        let device = if count == 0 { 0 } else { Record(&self.fetch(devices, 4)?).u32(0) };
        self.check_device(device as i32)
    }

    pub(super) fn set_device_flags(&mut self, flags: u32) -> Answer {
        const SCHEDULE: u32 = 7;
        check_flags(flags, 0xFF)?;
        let why = "it was given more than one way to schedule";
        ensure((flags & SCHEDULE).count_ones() <= 1, Status::InvalidValue, why)?;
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
        match (limit, value) {
            (STACK_LIMIT, 0x8_0001..) => return Err(invalid("a stack has at most 512 KiB")),
            (PRINTF_LIMIT, _) if self.state.has_used_printf => {
                return Err(invalid("a kernel that uses printf has been launched already"));
            }
            (HEAP_LIMIT, _) => self.gpu.memory_mut().set_heap_bytes(value).map_err(invalid)?,
            (SYNC_DEPTH_LIMIT, _) if self.compute_capability()? >= 90 => {
                return Err(Status::UnsupportedLimit.because("devices from sm_90 lack this limit"));
            }
            (L2_FETCH_LIMIT, 129..) => return Err(invalid("L2 fetches at most 128 bytes")),
            _ => {}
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

    /// Banks have four bytes, as on any card whose bank size is fixed.
    pub(super) fn set_bank_size(&mut self, size: u32) -> Answer {
        ensure(size <= 2, Status::InvalidValue, "there is no such bank size")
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
