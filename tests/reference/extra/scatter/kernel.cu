// Scatters words over 2 MB by a bijective hash, then reads some back: partly written sectors and write-backs.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
static __device__ unsigned slot(unsigned i) {
  i = i * 40503u & 524287; i ^= i >> 9;
  i = i * 2654435761u & 524287;
  return i ^ i >> 11;
}
extern "C" __global__ void scatter(const int *in, int *out) { out[slot(GID)] = in[GID]; }
extern "C" __global__ void gather(const int *out, int *back) { unsigned s = slot(GID); back[GID] = out[s] + out[s ^ 1]; }
