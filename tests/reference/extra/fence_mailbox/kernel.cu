// Threads pass values through global memory: volatile stores, __threadfence, .cg loads, and cached loads between fences.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __global__ void exchange(const unsigned *in, const unsigned *table, unsigned *mail, unsigned *out, int rounds) {
  int i = GID, peer = blockIdx.x * 128 + ((threadIdx.x + 33) & 127);
  unsigned v = in[i];
#pragma unroll 1
  for (int r = 0; r < rounds; r++) {
    ((volatile unsigned *)mail)[i] = v;
    __threadfence();
    __syncthreads();
    v = __ldcg(mail + peer) * 3 + table[(i + r * 32) & 1023] + ((const volatile unsigned *)in)[i];
    __syncthreads();
  }
  out[i] = v;
}
