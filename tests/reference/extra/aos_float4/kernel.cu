// Updates 48-byte structs in place with float4 loads and stores; 2.3 MB, so dirty lines leave L2.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
struct Item { float4 at, speed, force; };
extern "C" __global__ void advance(Item *items, float dt, int n) {
  int i = GID;
  if (i >= n) return;
  float4 p = items[i].at, v = items[i].speed, f = items[i].force;
  v.x = v.x * 0.99f + f.x * f.w * dt; v.y = v.y * 0.99f + f.y * f.w * dt; v.z = v.z * 0.99f + f.z * f.w * dt;
  p.x += v.x * dt; p.y += v.y * dt; p.z += v.z * dt; p.w += v.x * v.x + v.y * v.y + v.z * v.z;
  items[i].at = p; items[i].speed = v;
}
