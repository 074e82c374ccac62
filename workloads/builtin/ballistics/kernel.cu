// Where and when each block that a volcano throws out comes down, by the midpoint method.
// Stresses a time-stepping loop that threads leave as they reach the ground.
constexpr float GRAVITY = 9.81f, SCALE_HEIGHT = 8400.0f;

// `drag` is the deceleration over the square of the speed, in the air at the ground.
__device__ __forceinline__ float2 acceleration(float height, float2 v, float drag) {
  float braking = drag * __expf(height * (-1.0f / SCALE_HEIGHT)) * sqrtf(v.x * v.x + v.y * v.y);
  return {-braking * v.x, -braking * v.y - GRAVITY};
}

extern "C" __global__ void ballistics(const float *speeds, const float *elevations, const float *diameters,
                                      float *distances, float *times, float drag_of_a_metre, float dt,
                                      int limit, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float drag = __fdividef(drag_of_a_metre, diameters[i]);
  float2 p = {0.0f, 0.0f}, v = {speeds[i] * __cosf(elevations[i]), speeds[i] * __sinf(elevations[i])};

  float2 midway;
  int steps = 0;
  do {
    float2 a = acceleration(p.y, v, drag);
    midway = {v.x + 0.5f * dt * a.x, v.y + 0.5f * dt * a.y};
    a = acceleration(p.y + 0.5f * dt * v.y, midway, drag);
    p = {p.x + dt * midway.x, p.y + dt * midway.y};
    v = {v.x + dt * a.x, v.y + dt * a.y};
  } while (++steps < limit && p.y > 0.0f);

  // Take back the part of the last step that lies under the ground.
  float late = __fdividef(p.y, midway.y);
  distances[i] = p.x - late * midway.x;
  times[i] = steps * dt - late;
}
