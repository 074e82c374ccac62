// Random price paths by Box-Muller, with the accurate logf, sinf and expf.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __global__ void paths(const unsigned *seeds, float *mean, int steps) {
  unsigned s = seeds[GID];
  float price = 100, total = 0;
#pragma unroll 1
  for (int k = 0; k < steps; k++) {
    s = s * 1664525u + 1013904223u;
    float u = ((s >> 8) + 1) * (1.0f / 16777216);
    s = s * 1664525u + 1013904223u;
    float v = (s >> 8) * (1.0f / 16777216);
    price *= expf(0.001f + 0.05f * sqrtf(-2 * logf(u)) * sinf(6.2831853f * v));
    total += price;
  }
  mean[GID] = total / steps;
}
