// What CUDA has removed, for the programs that still use it. `warpsim build` switches on the parts that a source needs.
#pragma once
#pragma GCC system_header

#if defined(WARPSIM_THREAD_CALLS) && __CUDACC_VER_MAJOR__ >= 13
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadGetLimit cudaDeviceGetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadGetCacheConfig cudaDeviceGetCacheConfig
#endif

// These went with sm_70. They acted on the lanes that were active.
#if defined(WARPSIM_UNMASKED_WARP_CALLS) && defined(__CUDACC__) && \
    (__CUDACC_VER_MAJOR__ >= 13 || (defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700))
#define __any(...) __any_sync(__activemask(), __VA_ARGS__)
#define __all(...) __all_sync(__activemask(), __VA_ARGS__)
#define __ballot(...) __ballot_sync(__activemask(), __VA_ARGS__)
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
#endif

// A reference is a variable that holds an object, and `legacy.rs` puts it in constant memory. The host keeps its
// settings in the variable's shadow.
#if defined(__CUDACC__) && (defined(WARPSIM_TEXTURE_REFERENCES) || defined(WARPSIM_SURFACE_REFERENCES))
#pragma nv_diag_suppress 20091, 20092, 20093, 20094, 20095, 20096
#endif

#if defined(__CUDACC__) && defined(WARPSIM_TEXTURE_REFERENCES)
namespace warpsim {

struct Reference;
inline cudaError_t refresh(Reference &reference);

// A setting holds for the next launch even if it is made after the binding. A shadow starts as zeros.
template <class T, T initial> struct Setting {
  Reference *bound;
  int offset_from_initial;

  operator T() const { return T(int(initial) + offset_from_initial); }
  Setting &operator=(T value) {
    offset_from_initial = int(value) - int(initial);
    if (bound) refresh(*bound);
    return *this;
  }
  Setting &operator=(const Setting &other) { return *this = T(other); }
};

struct Reference {
  cudaTextureObject_t object;
  cudaResourceDesc resource;
  cudaTextureReadMode read_mode;
  cudaChannelFormatDesc channelDesc;
  Setting<int, 0> normalized, sRGB;
  Setting<cudaTextureFilterMode, cudaFilterModePoint> filterMode;
  Setting<cudaTextureAddressMode, cudaAddressModeClamp> addressMode[3];
};

}  // namespace warpsim

template <class T, int type = cudaTextureType1D, cudaTextureReadMode mode = cudaReadModeElementType>
struct texture : warpsim::Reference {};

namespace warpsim {

inline cudaError_t refresh(Reference &it) {
  cudaTextureDesc sampling = {};
  sampling.readMode = it.read_mode;
  // Linear memory is neither filtered nor addressed by coordinates.
  if (it.resource.resType != cudaResourceTypeLinear) {
    sampling.normalizedCoords = it.normalized, sampling.sRGB = it.sRGB, sampling.filterMode = it.filterMode;
    for (int axis = 0; axis < 3; axis++) sampling.addressMode[axis] = it.addressMode[axis];
  }
  if (it.object) cudaDestroyTextureObject(it.object);
  it.object = 0;
  const cudaError_t status = cudaCreateTextureObject(&it.object, &it.resource, &sampling, 0);
  return status ? status : cudaMemcpyToSymbol((const void *)&it, &it.object, sizeof it.object);
}

inline void attach(Reference &it, Reference *bound) {
  it.normalized.bound = it.sRGB.bound = it.filterMode.bound = bound;
  for (int axis = 0; axis < 3; axis++) it.addressMode[axis].bound = bound;
}

template <class T, int type, cudaTextureReadMode mode>
cudaError_t bind(const texture<T, type, mode> &reference, const cudaResourceDesc &resource) {
  Reference &it = const_cast<texture<T, type, mode> &>(reference);
  // `cudaDeviceReset` has destroyed the object if it has cleared the variable.
  cudaMemcpyFromSymbol(&it.object, (const void *)&it, sizeof it.object);
  it.resource = resource, it.read_mode = mode;
  attach(it, &it);
  return refresh(it);
}

// An object starts at an aligned address, and the program adds `offset` to its fetches.
inline size_t misalignment(size_t *offset, const void *address) {
  int alignment = 1;
  cudaDeviceGetAttribute(&alignment, cudaDevAttrTextureAlignment, 0);
  return offset ? *offset = size_t(address) % alignment : 0;
}

template <size_t channels> struct Floats;
template <> struct Floats<1> { typedef float Type; };
template <> struct Floats<2> { typedef float2 Type; };
template <> struct Floats<4> { typedef float4 Type; };
template <class T> auto channel(T texel, int) -> decltype(texel.x);
template <class T> T channel(T texel, ...);

template <class T, cudaTextureReadMode mode> struct Fetched { typedef T Type; };
template <class T> struct Fetched<T, cudaReadModeNormalizedFloat> : Floats<sizeof(T) / sizeof(channel(T(), 0))> {};

}  // namespace warpsim

#define WARPSIM_ANY template <class T, int type, cudaTextureReadMode mode>
#define WARPSIM_TEXTURE const texture<T, type, mode>

WARPSIM_ANY cudaError_t cudaBindTexture(size_t *offset, WARPSIM_TEXTURE &reference, const void *address,
                                        const cudaChannelFormatDesc &format, size_t bytes = ~0u) {
  const size_t before = warpsim::misalignment(offset, address);
  const size_t most = size_t(format.x + format.y + format.z + format.w) / 8 << 27;
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {(char *)address - before, format, bytes == ~0u ? most : before + bytes};
  return warpsim::bind(reference, resource);
}
WARPSIM_ANY cudaError_t cudaBindTexture(size_t *offset, WARPSIM_TEXTURE &reference, const void *address, size_t bytes = ~0u) {
  return cudaBindTexture(offset, reference, address, cudaCreateChannelDesc<T>(), bytes);
}
WARPSIM_ANY cudaError_t cudaBindTexture(size_t *offset, WARPSIM_TEXTURE *reference, const void *address,
                                        const cudaChannelFormatDesc *format, size_t bytes = ~0u) {
  return cudaBindTexture(offset, *reference, address, *format, bytes);
}

WARPSIM_ANY cudaError_t cudaBindTexture2D(size_t *offset, WARPSIM_TEXTURE &reference, const void *address,
                                          const cudaChannelFormatDesc &format, size_t width, size_t height, size_t pitch) {
  const size_t before = warpsim::misalignment(offset, address);
  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {(char *)address - before, format, width + before / sizeof(T), height, pitch};
  return warpsim::bind(reference, resource);
}
WARPSIM_ANY cudaError_t cudaBindTexture2D(size_t *offset, WARPSIM_TEXTURE &reference, const void *address, size_t width,
                                          size_t height, size_t pitch) {
  return cudaBindTexture2D(offset, reference, address, cudaCreateChannelDesc<T>(), width, height, pitch);
}
WARPSIM_ANY cudaError_t cudaBindTexture2D(size_t *offset, WARPSIM_TEXTURE *reference, const void *address,
                                          const cudaChannelFormatDesc *format, size_t width, size_t height, size_t pitch) {
  return cudaBindTexture2D(offset, *reference, address, *format, width, height, pitch);
}

// An array has its own format.
WARPSIM_ANY cudaError_t cudaBindTextureToArray(WARPSIM_TEXTURE &reference, const cudaArray *array,
                                               const cudaChannelFormatDesc & = cudaChannelFormatDesc()) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  resource.res.array.array = const_cast<cudaArray *>(array);
  return warpsim::bind(reference, resource);
}
WARPSIM_ANY cudaError_t cudaBindTextureToArray(WARPSIM_TEXTURE *reference, const cudaArray *array, const cudaChannelFormatDesc *) {
  return cudaBindTextureToArray(*reference, array);
}

// The next binding destroys the object.
inline cudaError_t cudaUnbindTexture(const warpsim::Reference &reference) {
  warpsim::attach(const_cast<warpsim::Reference &>(reference), 0);
  return cudaSuccess;
}
inline cudaError_t cudaUnbindTexture(const warpsim::Reference *reference) { return cudaUnbindTexture(*reference); }

#define WARPSIM_FETCH(name)                                                                                              \
  template <class T, int type, cudaTextureReadMode mode, class... Coordinates>                                           \
  __device__ __forceinline__ typename warpsim::Fetched<T, mode>::Type name(WARPSIM_TEXTURE &reference, Coordinates... at) { \
    return name<typename warpsim::Fetched<T, mode>::Type>(reference.object, at...);                                      \
  }
WARPSIM_FETCH(tex1Dfetch)
WARPSIM_FETCH(tex1D)
WARPSIM_FETCH(tex2D)
WARPSIM_FETCH(tex3D)
WARPSIM_FETCH(tex1DLayered)
WARPSIM_FETCH(tex2DLayered)
WARPSIM_FETCH(texCubemap)
WARPSIM_FETCH(texCubemapLayered)
#endif

#if defined(__CUDACC__) && defined(WARPSIM_SURFACE_REFERENCES)
template <class T, int type = 1> struct surface {
  cudaSurfaceObject_t object;
  __device__ operator cudaSurfaceObject_t() const { return object; }
};

template <class T, int type>
cudaError_t cudaBindSurfaceToArray(const surface<T, type> &reference, const cudaArray *array,
                                   const cudaChannelFormatDesc & = cudaChannelFormatDesc()) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  resource.res.array.array = const_cast<cudaArray *>(array);
  cudaSurfaceObject_t object = 0;
  cudaMemcpyFromSymbol(&object, (const void *)&reference, sizeof object);
  if (object) cudaDestroySurfaceObject(object);
  const cudaError_t status = cudaCreateSurfaceObject(&object, &resource);
  return status ? status : cudaMemcpyToSymbol((const void *)&reference, &object, sizeof object);
}
#endif
