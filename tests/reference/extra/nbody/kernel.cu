// All-pairs gravity with shared tiles of float4: broadcast shared loads, rsqrt and fma.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __global__ void nbody(const float4 *body, float4 *force, int n) {
  __shared__ float4 tile[64];
  float4 me = body[GID];
  float ax = 0, ay = 0, az = 0;
  for (int base = 0; base < n; base += 64) {
    tile[threadIdx.x] = body[base + threadIdx.x];
    __syncthreads();
#pragma unroll 4
    for (int j = 0; j < 64; j++) {
      float4 o = tile[j];
      float dx = o.x - me.x, dy = o.y - me.y, dz = o.z - me.z;
      float r = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), s = o.w * r * r * r;
      ax += dx * s; ay += dy * s; az += dz * s;
    }
    __syncthreads();
  }
  force[GID] = make_float4(ax, ay, az, 0);
}
