// Cheapest path down a grid, several rows a launch with a shrinking halo: min, barriers, shared memory.
extern "C" __global__ void descend(const int *wall, const int *src, int *dst, int cols, int first, int rows) {
  __shared__ int cost[256];
  int t = threadIdx.x, x = blockIdx.x * (256 - 2 * rows) - rows + t, v = 0;
  bool inside = x >= 0 && x < cols;
  if (inside) cost[t] = src[x];
  int left = x > 0 ? t - 1 : t, right = x < cols - 1 ? t + 1 : t;
  for (int r = 0; r < rows; r++) {
    __syncthreads();
    bool live = inside && t > r && t < 255 - r;
    if (live) v = min(min(cost[left], cost[right]), cost[t]) + wall[(first + r) * cols + x];
    __syncthreads();
    if (live) cost[t] = v;
  }
  if (inside && t >= rows && t < 256 - rows) dst[x] = v;
}
