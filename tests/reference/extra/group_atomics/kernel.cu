// Group-by on skewed keys: contended global atomicAdd and atomicMax, and one counter for all.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __global__ void group(const unsigned *in, unsigned *sums, unsigned *peaks, unsigned *rare) {
  unsigned k = in[GID], g = ((k & 1023) * (k >> 10 & 1023)) >> 11, h = k;
  for (int r = 0; r < 8; r++) h = (h * 31 + (h >> 7)) & 0xfffff;
  atomicAdd(&sums[g], h & 255);
  if (k % 4 == 0) atomicMax(&peaks[g], k);
  if (k % 64 == 1) atomicAdd(rare, 1);
}
