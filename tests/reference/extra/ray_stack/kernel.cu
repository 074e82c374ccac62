// Rays through a tree of bounding spheres, with a traversal stack in local memory.
extern "C" __global__ void trace(const float4 *spheres, float *depth, int leaves_from) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float dx = (x - 32) * (1.0f / 80), dy = (y - 32) * (1.0f / 80), dz = rsqrtf(dx * dx + dy * dy + 1), nearest = 10;
  dx *= dz; dy *= dz;
  int stack[16], top = 0;
  stack[top++] = 0;
  while (top) {
    int node = stack[--top];
    float4 s = spheres[node];
    float b = dx * s.x + dy * s.y + dz * s.z, disc = b * b - (s.x * s.x + s.y * s.y + s.z * s.z) + s.w * s.w;
    if (disc <= 0) continue;
    float t = b - sqrtf(disc);
    if (t >= nearest) continue;
    if (node >= leaves_from) nearest = t;
    else { stack[top++] = 2 * node + 1; stack[top++] = 2 * node + 2; }
  }
  depth[y * 64 + x] = nearest;
}
