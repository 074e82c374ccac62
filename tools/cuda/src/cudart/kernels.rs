//! The C side of launches, and of the attributes of kernels.

use super::pointers::CValue;
use crate::abi::status::Status;
use crate::abi::wire::{Address, Dim3};
use crate::api::{Context, KernelAttributes};
use crate::process::Process;
use crate::record::Record;
use crate::refusal::{Answer, ensure, unsupported};

const ATTRIBUTE_BYTES: u64 = 72;
const MAX_ATTRIBUTES: u32 = 64;

/// `cudaFuncAttributes`.
impl CValue for KernelAttributes {
    fn to_c(&self) -> Vec<u8> {
        let sizes = [self.shared_bytes, self.constant_bytes, self.local_bytes];
        let numbers = [
            self.max_threads,
            self.registers,
            self.target,
            self.target,
            self.caches_loads.into(),
            self.max_dynamic_shared,
            self.carveout.unwrap_or(-1) as u32,
        ];
        let mut bytes = [sizes.to_c(), numbers.to_c()].concat();
        bytes.resize(144, 0);
        bytes
    }
}

/// `args` points at a pointer to each argument.
fn arguments(process: &mut impl Process, args: Address, sizes: Vec<usize>) -> Answer<Vec<Vec<u8>>> {
    let mut values: Vec<_> = sizes.into_iter().map(|size| vec![0; size]).collect();
    if !values.is_empty() {
        let pointers = process.bytes(args, 8 * values.len())?;
        let pointers = pointers.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
        let mut parts: Vec<_> = pointers.zip(values.iter_mut().map(Vec::as_mut_slice)).collect();
        let why = "the pointer to an argument is null";
        ensure(parts.iter().all(|&(address, _)| address != 0), Status::InvalidValue, why)?;
        process.read(&mut parts)?;
    }
    Ok(values)
}

impl<P: Process> Context<P> {
    pub(super) fn c_launch(
        &mut self,
        kernel: Address,
        Dim3(grid): Dim3,
        Dim3(block): Dim3,
        args: Address,
        shared: u64,
    ) -> Answer {
        self.launch(kernel, grid, block, shared, |process, sizes| arguments(process, args, sizes))
    }

    pub(super) fn c_launch_extended(
        &mut self,
        config: Address,
        kernel: Address,
        args: Address,
    ) -> Answer {
        let config = self.process.bytes(config, 52)?;
        let config = Record(&config);
        let [shared, stream, attributes] = config.u64s(24);
        self.check_stream(stream)?;
        ensure(config.u32(48) <= MAX_ATTRIBUTES, Status::InvalidValue, "too many attributes")?;
        for index in 0..u64::from(config.u32(48)) {
            let attribute =
                self.process.bytes(attributes.wrapping_add(index * ATTRIBUTE_BYTES), 20)?;
            match Record(&attribute).u32s::<5>(0) {
                [2, _, is_on, ..] if is_on != 0 => return Err(unsupported("cooperative launches")),
                [4, _, x, y, z] if x.max(y).max(z) > 1 => {
                    return Err(unsupported("thread block clusters"));
                }
                [7 | 12, ..] => return Err(unsupported("events that a launch records")),
                // The rest are hints, or let work overlap.
                _ => {}
            }
        }
        self.c_launch(kernel, Dim3(config.u32s(0)), Dim3(config.u32s(12)), args, shared)
    }
}
