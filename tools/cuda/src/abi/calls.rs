//! The calls that the library forwards, and the method of `Context` that answers each.
//!
//! To add a call, write its line here and its method in `api/`. A line gives the C arguments in
//! order; trailing ones that do not matter may be left out. An argument named `out` receives what the
//! method returns, and `; stream` is a last argument that is only checked. A call that passes structs
//! or has several results goes through a method in `cudart/`, whose name starts with `c_`. The
//! `_ptsz` and `_ptds` names need no line, unless they differ.

/// How a call stands to the work that the device was given before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Sent along with the next other call, and not answered.
    Registration,
    /// Works even after a kernel has failed.
    Always,
    /// Fails once a kernel has.
    Queued,
    /// Waits for the device: kernels' output is printed, and their failures are returned.
    Waits,
}

/// Hands the table to the macro `$then`.
macro_rules! for_all_calls {
    ($then:ident) => { $then! {
        Registration {
            warpsimRegisterModule => register_module(module: Address);
            __cudaRegisterFunction => register_kernel(module: Address, kernel: Address, stub: Address, name: Address);
            __cudaRegisterVar => register_variable(module: Address, variable: Address, stub: Address, name: Address);
            __cudaRegisterManagedVar => register_managed(module: Address, slot: Address, stub: Address, name: Address);
            warpsimUnregisterModule => unregister_module(module: Address);
        }
        Always {
            warpsimInitModule => init_module(module: Address);
            warpsimLeave => leave();
            __cudaGetKernel => get_kernel(out: Address, kernel: Address);
            cudaGetKernel => get_checked_kernel(out: Address, kernel: Address);
            cudaGetLastError => get_last_error();
            cudaPeekAtLastError => peek_at_last_error();
            cudaRuntimeGetVersion => c_get_version(out: Address);
            cudaDriverGetVersion => c_get_version(out: Address);
            cudaGetDeviceCount => get_device_count(out: Address);
            cudaGetDevice => get_device(out: Address);
            cudaChooseDevice => c_choose_device(out: Address, properties: Address);
            cudaSetDevice => check_device(device: i32);
            cudaInitDevice => init_device(device: i32, device_flags: u32, flags: u32);
            cudaSetValidDevices => c_set_valid_devices(devices: Address, count: i32);
            cudaSetDeviceFlags => set_device_flags(flags: u32);
            cudaGetDeviceFlags => get_device_flags(out: Address);
            cudaGetDeviceProperties => c_get_properties(out: Address, device: i32);
            cudaGetDeviceProperties_v2 => c_get_properties(out: Address, device: i32);
            cudaDeviceGetAttribute => c_get_attribute(out: Address, attribute: u32, device: i32);
            cudaDeviceGetPCIBusId => c_get_bus_id(out: Address, room: i32, device: i32);
            cudaDeviceCanAccessPeer => can_access_peer(out: Address, device: i32, peer: i32);
            cudaDeviceEnablePeerAccess => no_peer();
            cudaDeviceDisablePeerAccess => no_peer();
            cudaDeviceReset => reset();
            cudaThreadExit => reset();
        }
        Waits {
            cudaDeviceSynchronize => nothing();
            cudaThreadSynchronize => nothing();
            cudaStreamSynchronize => nothing(; stream);
            cudaStreamQuery => nothing(; stream);
            cudaEventSynchronize => check_event(event: Address);
            cudaEventQuery => check_event(event: Address);
            cudaFree => free(address: Address);
            cudaFreeHost => free_host(address: Address);
            cudaFreeArray => free_array(array: Address);
            cudaMemcpy => copy(to: Address, from: Address, bytes: u64, kind: u32);
            cudaMemcpyPeer => copy_peer(to: Address, to_device: i32, from: Address, from_device: i32, bytes: u64);
            cudaMemcpy2D => copy_2d(to: Address, to_pitch: u64, from: Address, from_pitch: u64, width: u64, height: u64, kind: u32);
            cudaMemcpy3D => c_copy_3d(parameters: Address);
            cudaMemcpyToSymbol => copy_to_symbol(symbol: Address, from: Address, bytes: u64, offset: u64, kind: u32);
            cudaMemcpyFromSymbol => copy_from_symbol(to: Address, symbol: Address, bytes: u64, offset: u64, kind: u32);
            cudaMemcpyToArray => copy_to_array(array: Address, x: u64, y: u64, from: Address, bytes: u64, kind: u32);
            cudaMemcpyFromArray => copy_from_array(to: Address, array: Address, x: u64, y: u64, bytes: u64, kind: u32);
            cudaMemcpyArrayToArray => copy_between_arrays(to: Address, to_x: u64, to_y: u64, from: Address, from_x: u64, from_y: u64, bytes: u64, kind: u32);
            cudaMemcpy2DToArray => copy_2d_to_array(array: Address, x: u64, y: u64, from: Address, pitch: u64, width: u64, height: u64, kind: u32);
            cudaMemcpy2DFromArray => copy_2d_from_array(to: Address, pitch: u64, array: Address, x: u64, y: u64, width: u64, height: u64, kind: u32);
            cudaMemcpy2DArrayToArray => copy_2d_between_arrays(to: Address, to_x: u64, to_y: u64, from: Address, from_x: u64, from_y: u64, width: u64, height: u64, kind: u32);
        }
        Queued {
            cudaLaunchKernel => c_launch(kernel: Address, grid: Dim3, block: Dim3, args: Address, shared: u64; stream);
            __cudaLaunchKernel => c_launch(kernel: Address, grid: Dim3, block: Dim3, args: Address, shared: u64; stream);
            cudaLaunchKernelExC => c_launch_extended(config: Address, kernel: Address, args: Address);
            cudaFuncGetAttributes => get_kernel_attributes(out: Address, kernel: Address);
            cudaFuncGetName => get_kernel_name(out: Address, kernel: Address);
            cudaFuncSetAttribute => set_kernel_attribute(kernel: Address, attribute: u32, value: i32);
            cudaFuncSetCacheConfig => set_kernel_preference(kernel: Address, preference: u32);
            cudaFuncSetSharedMemConfig => set_kernel_bank_size(kernel: Address, size: u32);
            cudaOccupancyMaxActiveBlocksPerMultiprocessor => get_occupancy(out: Address, kernel: Address, threads: i32, shared: u64);
            cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags => get_occupancy_with(out: Address, kernel: Address, threads: i32, shared: u64, flags: u32);
            cudaOccupancyAvailableDynamicSMemPerBlock => get_available_shared(out: Address, kernel: Address, blocks: i32, threads: i32);

            cudaDeviceSetLimit => set_limit(limit: u32, value: u64);
            cudaThreadSetLimit => set_limit(limit: u32, value: u64);
            cudaDeviceGetLimit => get_limit(out: Address, limit: u32);
            cudaThreadGetLimit => get_limit(out: Address, limit: u32);
            cudaDeviceSetCacheConfig => set_preference(preference: u32);
            cudaThreadSetCacheConfig => set_preference(preference: u32);
            cudaDeviceSetSharedMemConfig => set_bank_size(size: u32);
            cudaDeviceGetCacheConfig => get_cache_preference(out: Address);
            cudaThreadGetCacheConfig => get_cache_preference(out: Address);
            cudaDeviceGetSharedMemConfig => get_bank_size(out: Address);
            cudaProfilerStart => start_profiler();
            cudaProfilerStop => stop_profiler();

            cudaMalloc => malloc(out: Address, bytes: u64);
            cudaMallocAsync => malloc(out: Address, bytes: u64; stream);
            cudaMallocFromPoolAsync => malloc_from_pool(out: Address, bytes: u64, pool: Address; stream);
            cudaFreeAsync => free(address: Address; stream);
            cudaMallocPitch => c_malloc_pitch(out: Address, pitch_out: Address, width: u64, height: u64);
            cudaMalloc3D => c_malloc_3d(out: Address, extent: Extent);
            cudaMemGetInfo => c_get_memory_info(free_out: Address, total_out: Address);
            cudaPointerGetAttributes => c_get_pointer_attributes(out: Address, address: Address);
            cudaDeviceGetDefaultMemPool => get_pool(out: Address, device: i32);
            cudaDeviceGetMemPool => get_pool(out: Address, device: i32);
            cudaMemPoolSetAttribute => c_set_pool_attribute(pool: Address, attribute: u32, value: Address);
            cudaMemPoolGetAttribute => c_get_pool_attribute(pool: Address, attribute: u32, out: Address);
            cudaMemPoolTrimTo => check_pool(pool: Address);
            cudaGetSymbolAddress => get_symbol_address(out: Address, symbol: Address);
            cudaGetSymbolSize => get_symbol_size(out: Address, symbol: Address);

            cudaMallocHost => malloc_host(out: Address, bytes: u64);
            cudaHostAlloc => host_alloc(out: Address, bytes: u64, flags: u32);
            cudaMallocManaged => malloc_managed(out: Address, bytes: u64, flags: u32);
            cudaHostRegister => host_register(address: Address, bytes: u64, flags: u32);
            cudaHostUnregister => host_unregister(address: Address);
            cudaHostGetDevicePointer => get_device_pointer(out: Address, address: Address, flags: u32);
            cudaHostGetFlags => get_host_flags(out: Address, address: Address);
            cudaMemPrefetchAsync => c_prefetch(address: Address, bytes: u64, to: u64, fourth: u64, fifth: u64);
            cudaMemPrefetchAsync_v2 => c_prefetch_v2(address: Address, bytes: u64, to: u64, flags: u32, stream: Address);
            cudaMemAdvise => c_advise(address: Address, bytes: u64, advice: u32, at: u64);
            cudaMemAdvise_v2 => c_advise_v2(address: Address, bytes: u64, advice: u32, at: u64);
            cudaStreamAttachMemAsync => attach(stream: Address, address: Address, bytes: u64, flags: u32);
            cudaStreamAttachMemAsync_ptsz => attach_per_thread(stream: Address, address: Address, bytes: u64, flags: u32);

            cudaMemcpyAsync => copy(to: Address, from: Address, bytes: u64, kind: u32; stream);
            cudaMemcpyPeerAsync => copy_peer(to: Address, to_device: i32, from: Address, from_device: i32, bytes: u64; stream);
            cudaMemcpy2DAsync => copy_2d(to: Address, to_pitch: u64, from: Address, from_pitch: u64, width: u64, height: u64, kind: u32; stream);
            cudaMemcpy3DAsync => c_copy_3d(parameters: Address; stream);
            cudaMemcpyToSymbolAsync => copy_to_symbol(symbol: Address, from: Address, bytes: u64, offset: u64, kind: u32; stream);
            cudaMemcpyFromSymbolAsync => copy_from_symbol(to: Address, symbol: Address, bytes: u64, offset: u64, kind: u32; stream);
            cudaMemcpyToArrayAsync => copy_to_array(array: Address, x: u64, y: u64, from: Address, bytes: u64, kind: u32; stream);
            cudaMemcpyFromArrayAsync => copy_from_array(to: Address, array: Address, x: u64, y: u64, bytes: u64, kind: u32; stream);
            cudaMemcpy2DToArrayAsync => copy_2d_to_array(array: Address, x: u64, y: u64, from: Address, pitch: u64, width: u64, height: u64, kind: u32; stream);
            cudaMemcpy2DFromArrayAsync => copy_2d_from_array(to: Address, pitch: u64, array: Address, x: u64, y: u64, width: u64, height: u64, kind: u32; stream);
            cudaMemset => fill(to: Address, value: i32, bytes: u64);
            cudaMemsetAsync => fill(to: Address, value: i32, bytes: u64; stream);
            cudaMemset2D => fill_2d(to: Address, pitch: u64, value: i32, width: u64, height: u64);
            cudaMemset2DAsync => fill_2d(to: Address, pitch: u64, value: i32, width: u64, height: u64; stream);
            cudaMemset3D => fill_3d(to: Pitched, value: i32, extent: Extent);
            cudaMemset3DAsync => fill_3d(to: Pitched, value: i32, extent: Extent; stream);

            cudaMallocArray => c_malloc_array(out: Address, format: Address, width: u64, height: u64, flags: u32);
            cudaMalloc3DArray => c_malloc_3d_array(out: Address, format: Address, extent: Extent, flags: u32);
            cudaArrayGetInfo => c_get_array_info(format_out: Address, extent_out: Address, flags_out: Address, array: Address);
            cudaGetChannelDesc => c_get_array_format(out: Address, array: Address);
            cudaCreateTextureObject => c_create_texture(out: Address, resource: Address, sampling: Address, view: Address);
            cudaDestroyTextureObject => destroy_texture(texture: u64);
            cudaCreateSurfaceObject => c_create_surface(out: Address, resource: Address);
            cudaDestroySurfaceObject => destroy_surface(surface: u64);
            cudaGetSurfaceObjectResourceDesc => get_surface_resource(out: Address, surface: u64);
            cudaGetTextureObjectResourceDesc => get_texture_resource(out: Address, texture: u64);
            cudaGetTextureObjectTextureDesc => get_texture_sampling(out: Address, texture: u64);

            cudaStreamCreate => create_stream(out: Address);
            cudaStreamCreateWithFlags => create_stream_with(out: Address, flags: u32);
            cudaStreamCreateWithPriority => create_stream_with(out: Address, flags: u32);
            cudaStreamDestroy => destroy_stream(stream: Address);
            cudaStreamGetFlags => get_stream_flags(stream: Address, out: Address);
            cudaStreamGetId => get_stream_id(stream: Address, out: Address);
            cudaStreamGetPriority => get_stream_zero(stream: Address, out: Address);
            cudaStreamGetDevice => get_stream_zero(stream: Address, out: Address);
            cudaStreamIsCapturing => get_stream_zero(stream: Address, out: Address);
            cudaDeviceGetStreamPriorityRange => c_get_priority_range(least_out: Address, greatest_out: Address);
            cudaStreamWaitEvent => wait_for_event(stream: Address, event: Address, flags: u32);
            cudaEventCreate => create_event(out: Address);
            cudaEventCreateWithFlags => create_event_with(out: Address, flags: u32);
            cudaEventDestroy => destroy_event(event: Address);
            cudaEventRecord => record_event(event: Address; stream);
            cudaEventRecordWithFlags => record_event_with(event: Address, stream: Address, flags: u32);
            cudaEventElapsedTime => get_elapsed_time(out: Address, start: Address, end: Address);
            cudaEventElapsedTime_v2 => get_elapsed_time(out: Address, start: Address, end: Address);
        }
    } };
}

pub(crate) use for_all_calls;

macro_rules! declare {
    ($($kind:ident { $($name:ident => $method:ident $arguments:tt;)* })*) => {
        /// A call, by its C name. Those named `warpsim…` are made by the library itself.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(non_camel_case_types)]
        pub enum Call {
            $($($name,)*)*
        }

        impl Call {
            /// In order of number.
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn kind(self) -> Kind {
                match self {
                    $($(Self::$name)|* => Kind::$kind,)*
                }
            }
        }
    };
}

for_all_calls!(declare);
