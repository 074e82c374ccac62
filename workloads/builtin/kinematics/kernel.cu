// Joint angles that bring the tip of a planar arm to a target, by damped least squares.
// Stresses a convergence loop with a long body, which runs longer for awkward targets.
constexpr int JOINTS = 3;
__constant__ float lengths[JOINTS] = {0.45f, 0.35f, 0.2f};
__constant__ float rest[JOINTS] = {0.6f, 1.0f, 1.0f};

// Each angle is relative to the link before it. They are stored as JOINTS planes of n.
extern "C" __global__ void kinematics(const float *xs, const float *ys, float *angles, float damping,
                                      float tolerance, int limit, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float2 target = {xs[i], ys[i]};
  float angle[JOINTS];
  for (int j = 0; j < JOINTS; ++j) angle[j] = rest[j];

  for (int count = 0; count < limit; ++count) {
    float2 reach[JOINTS];  // first the links, then from each joint to the tip
    float heading = 0.0f;
    for (int j = 0; j < JOINTS; ++j) {
      heading += angle[j];
      reach[j] = {lengths[j] * __cosf(heading), lengths[j] * __sinf(heading)};
    }
    for (int j = JOINTS - 2; j >= 0; --j) reach[j].x += reach[j + 1].x, reach[j].y += reach[j + 1].y;
    float2 error = {target.x - reach[0].x, target.y - reach[0].y};
    if (error.x * error.x + error.y * error.y < tolerance * tolerance) break;

    // Column j of the Jacobian J is reach[j] turned left. Solve (J J' + damping^2) f = error.
    float xx = damping * damping, xy = 0.0f, yy = xx;
    for (int j = 0; j < JOINTS; ++j) {
      xx += reach[j].y * reach[j].y;
      xy -= reach[j].x * reach[j].y;
      yy += reach[j].x * reach[j].x;
    }
    float scale = __fdividef(1.0f, xx * yy - xy * xy);
    float2 f = {scale * (yy * error.x - xy * error.y), scale * (xx * error.y - xy * error.x)};
    for (int j = 0; j < JOINTS; ++j) angle[j] += reach[j].x * f.y - reach[j].y * f.x;
  }

  for (int j = 0; j < JOINTS; ++j) angles[j * n + i] = angle[j];
}
