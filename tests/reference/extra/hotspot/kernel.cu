// Two steps of heat flow on 16 x 16 shared tiles with a halo, with divisions.
extern "C" __global__ void hotspot(const float *power, const float *temp, float *out, int n, int steps, float rx, float ry, float rz) {
  __shared__ float t[16][16], p[16][16];
  int tx = threadIdx.x, ty = threadIdx.y, inner = 16 - 2 * steps;
  int x = blockIdx.x * inner - steps + tx, y = blockIdx.y * inner - steps + ty;
  bool inside = x >= 0 && x < n && y >= 0 && y < n, live = false;
  if (inside) { t[ty][tx] = temp[y * n + x]; p[ty][tx] = power[y * n + x]; }
  int w = x > 0 ? tx - 1 : tx, e = x < n - 1 ? tx + 1 : tx, u = y > 0 ? ty - 1 : ty, d = y < n - 1 ? ty + 1 : ty;
  float v = 0;
  for (int s = 0; s < steps; s++) {
    __syncthreads();
    live = inside && tx > s && tx < 15 - s && ty > s && ty < 15 - s;
    if (live) {
      float c = t[ty][tx];
      v = c + 0.1f * (p[ty][tx] + (t[u][tx] + t[d][tx] - 2 * c) / ry + (t[ty][w] + t[ty][e] - 2 * c) / rx + (80 - c) / rz);
    }
    __syncthreads();
    if (live) t[ty][tx] = v;
  }
  if (live) out[y * n + x] = v;
}
