// Warps take different long unrolled paths in each round, so they fight over the 2 KB instruction cache.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
template <int P> static __device__ __forceinline__ void rounds(unsigned &a, unsigned &b) {
#pragma unroll
  for (int k = 0; k < 24; k++) {
    a += (b << (3 + (k + P) % 5)) ^ (0x1234567u * (k + 1 + 24 * P));
    b = (b ^ (a >> (2 + (k + 2 * P) % 7))) + k + P + 1;
  }
}
extern "C" __global__ void cipher(const unsigned *in, unsigned *out, int count) {
  unsigned a = in[GID], b = a ^ 0x9e3779b9;
#pragma unroll 1
  for (int r = 0; r < count; r++) {
    unsigned which = (GID / 32 + r) & 3;
    if (which & 2) { if (which & 1) rounds<3>(a, b); else rounds<2>(a, b); }
    else if (which & 1) rounds<1>(a, b);
    else rounds<0>(a, b);
  }
  out[GID] = a ^ b;
}
