//! The library that stands in for `libcudart.so` inside a CUDA program. It forwards each call to
//! `warpsim`, and keeps only what cannot leave the process.

#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "it exports C functions, and follows the program's pointers")]
#![allow(non_snake_case)]

#[path = "../src/abi/mod.rs"]
mod abi;
mod link;
mod loads;

use std::ffi::c_char;
use std::sync::{Mutex, PoisonError};

use abi::calls::{Call, for_all_calls};
use abi::status::{Status, describe};
use abi::wire::{Address, Argument, Dim3, Extent, FIRST_SPARE, Pitched};

macro_rules! export {
    ($($kind:ident { $(
        $name:ident => $method:ident($($argument:ident: $type:ty),* $(; $stream:ident)?);
    )* })*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type,)* $($stream: Address)?) -> u32 {
            #[allow(unused_mut)]
            let mut words = Vec::new();
            $($argument.put(&mut words);)*
            $($stream.put(&mut words);)?
            link::call(Call::$name as u64, &words)
        }
    )*)*};
}

for_all_calls!(export);

macro_rules! spare {
    ($name:ident, $index:literal) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            call_spare($index)
        }
    };
}

#[inline(never)]
extern "C" fn call_spare(index: u64) -> u32 {
    link::call(FIRST_SPARE + index, &[])
}

include!(concat!(env!("OUT_DIR"), "/spares.rs"));

/// A module's handle is the address of its fat binary's wrapper.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary(wrapper: Address) -> Address {
    warpsimRegisterModule(wrapper);
    wrapper
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd() {}

#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(module: Address) {
    if link::is_open_and_idle() {
        warpsimLeave();
    }
    warpsimUnregisterModule(module);
}

/// The program is about to use a managed variable, so it cannot go on if this fails.
#[unsafe(no_mangle)]
extern "C" fn __cudaInitModule(module: Address) -> c_char {
    if warpsimInitModule(module) != 0 {
        link::die("the program's managed variables could not be set up", 2);
    }
    1
}

/// What `<<<>>>` has given and its kernel has not yet taken, with the thread that gave it. The
/// arguments of a launch may themselves launch.
static CONFIGURATIONS: Mutex<Vec<(u64, Configuration)>> = Mutex::new(Vec::new());

type Configuration = (Dim3, Dim3, u64, Address);

#[unsafe(no_mangle)]
extern "C" fn __cudaPushCallConfiguration(
    grid: Dim3,
    block: Dim3,
    shared: u64,
    stream: Address,
) -> u32 {
    let mut all = CONFIGURATIONS.lock().unwrap_or_else(PoisonError::into_inner);
    all.push((link::thread(), (grid, block, shared, stream)));
    0
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPopCallConfiguration(
    grid: &mut Dim3,
    block: &mut Dim3,
    shared: &mut u64,
    stream: &mut Address,
) -> u32 {
    let mut all = CONFIGURATIONS.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(index) = all.iter().rposition(|&(thread, _)| thread == link::thread()) else {
        return Status::MissingConfiguration as u32;
    };
    (*grid, *block, *shared, *stream) = all.remove(index).1;
    0
}

/// Work is done as it is issued, so a host function's turn has come at once.
#[unsafe(no_mangle)]
extern "C" fn cudaLaunchHostFunc(
    stream: Address,
    function: Option<extern "C" fn(Address)>,
    data: Address,
) -> u32 {
    let Some(function) = function else { return Status::InvalidValue as u32 };
    let status = cudaStreamSynchronize(stream);
    if status == 0 {
        function(data);
    }
    status
}

/// Unlike a host function, a callback runs after a failure too, and is told of it.
#[unsafe(no_mangle)]
extern "C" fn cudaStreamAddCallback(
    stream: Address,
    callback: Option<extern "C" fn(Address, u32, Address)>,
    data: Address,
    flags: u32,
) -> u32 {
    let (Some(callback), 0) = (callback, flags) else { return Status::InvalidValue as u32 };
    let status = cudaStreamSynchronize(stream);
    if status == Status::InvalidResourceHandle as u32 {
        return status;
    }
    callback(stream, status, data);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(status: u32) -> *const c_char {
    describe(status).0.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(status: u32) -> *const c_char {
    describe(status).1.as_ptr()
}

#[repr(C)]
struct ChannelFormat([i32; 5]);

#[unsafe(no_mangle)]
extern "C" fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: i32) -> ChannelFormat {
    ChannelFormat([x, y, z, w, kind])
}
