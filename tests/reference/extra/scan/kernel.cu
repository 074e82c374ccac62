// Work-efficient exclusive prefix sum in three launches: barriers and growing bank conflicts.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __global__ void scan(const int *in, int *out, int *totals) {
  extern __shared__ int s[];
  int t = threadIdx.x, n = 2 * blockDim.x, base = blockIdx.x * n, step = 1;
  s[2 * t] = in[base + 2 * t];
  s[2 * t + 1] = in[base + 2 * t + 1];
  for (int d = n / 2; d > 0; d /= 2, step *= 2) {
    __syncthreads();
    if (t < d) s[step * (2 * t + 2) - 1] += s[step * (2 * t + 1) - 1];
  }
  if (t == 0) { totals[blockIdx.x] = s[n - 1]; s[n - 1] = 0; }
  for (int d = 1; d < n; d *= 2) {
    step /= 2;
    __syncthreads();
    if (t < d) {
      int a = step * (2 * t + 1) - 1, b = a + step, v = s[a];
      s[a] = s[b]; s[b] += v;
    }
  }
  __syncthreads();
  out[base + 2 * t] = s[2 * t];
  out[base + 2 * t + 1] = s[2 * t + 1];
}
extern "C" __global__ void add_offsets(int *out, const int *offsets) { out[GID] += offsets[blockIdx.x]; }
