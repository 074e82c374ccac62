//! `cudaError_t`, with CUDA's numbers and texts.

use std::ffi::CStr;

macro_rules! statuses {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Status {
            $($name = $code,)*
        }

        /// What `cudaGetErrorName` and `cudaGetErrorString` give.
        pub fn describe(code: u32) -> (&'static CStr, &'static CStr) {
            match code {
                0 => (c"cudaSuccess", c"no error"),
                $($code => (text(concat!("cudaError", stringify!($name), "\0")), $text),)*
                _ => (c"unrecognized error code", c"unrecognized error code"),
            }
        }
    };
}

fn text(terminated: &'static str) -> &'static CStr {
    CStr::from_bytes_until_nul(terminated.as_bytes()).unwrap_or_default()
}

statuses! {
    InvalidValue = 1, c"invalid argument";
    MemoryAllocation = 2, c"out of memory";
    InitializationError = 3, c"initialization error";
    CudartUnloading = 4, c"driver shutting down";
    InvalidConfiguration = 9, c"invalid configuration argument";
    InvalidPitchValue = 12, c"invalid pitch argument";
    InvalidSymbol = 13, c"invalid device symbol";
    InvalidDevicePointer = 17, c"invalid device pointer";
    InvalidTexture = 18, c"invalid texture reference";
    InvalidChannelDescriptor = 20, c"invalid channel descriptor";
    InvalidMemcpyDirection = 21, c"invalid copy direction for memcpy";
    InvalidFilterSetting = 26, c"linear filtering not supported for non-float type";
    InvalidNormSetting = 27, c"read as normalized float not supported for data type";
    InsufficientDriver = 35, c"CUDA driver version is insufficient for CUDA runtime version";
    DevicesUnavailable = 46, c"CUDA-capable device(s) is/are busy or unavailable";
    MissingConfiguration = 52, c"__global__ function call is not configured";
    InvalidDeviceFunction = 98, c"invalid device function";
    NoDevice = 100, c"no CUDA-capable device is detected";
    InvalidDevice = 101, c"invalid device ordinal";
    InvalidKernelImage = 200, c"device kernel image is invalid";
    NoKernelImageForDevice = 209, c"no kernel image is available for execution on the device";
    UnsupportedLimit = 215, c"limit is not supported on this architecture";
    PeerAccessUnsupported = 217, c"peer access is not supported between these two devices";
    InvalidPtx = 218, c"a PTX JIT compilation failed";
    InvalidResourceHandle = 400, c"invalid resource handle";
    IllegalState = 401, c"the operation cannot be performed in the present state";
    SymbolNotFound = 500, c"named symbol not found";
    NotReady = 600, c"device not ready";
    IllegalAddress = 700, c"an illegal memory access was encountered";
    LaunchOutOfResources = 701, c"too many resources requested for launch";
    LaunchTimeout = 702, c"the launch timed out and was terminated";
    PeerAccessAlreadyEnabled = 704, c"peer access is already enabled";
    PeerAccessNotEnabled = 705, c"peer access has not been enabled";
    SetOnActiveProcess = 708, c"cannot set while device is active in this process";
    ContextIsDestroyed = 709, c"context is destroyed";
    Assert = 710, c"device-side assert triggered";
    HostMemoryAlreadyRegistered = 712, c"part or all of the requested memory range is already mapped";
    HostMemoryNotRegistered = 713, c"pointer does not correspond to a registered memory region";
    HardwareStackError = 714, c"hardware stack error";
    IllegalInstruction = 715, c"an illegal instruction was encountered";
    MisalignedAddress = 716, c"misaligned address";
    InvalidAddressSpace = 717, c"operation not supported on global/shared address space";
    InvalidPc = 718, c"invalid program counter";
    LaunchFailure = 719, c"unspecified launch failure";
    CooperativeLaunchTooLarge = 720, c"too many blocks in cooperative launch";
    NotPermitted = 800, c"operation not permitted";
    NotSupported = 801, c"operation not supported";
    Unknown = 999, c"unknown error";
}
