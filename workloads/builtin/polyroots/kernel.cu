// All complex roots of a monic quartic a thread, by the Durand-Kerner method.
// Stresses a convergence loop with a long body and a long tail of trip counts.
constexpr int DEGREE = 4;

__device__ __forceinline__ float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }

__device__ __forceinline__ float2 operator*(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

__device__ __forceinline__ float2 operator/(float2 a, float2 b) {
  float scale = __fdividef(1.0f, b.x * b.x + b.y * b.y);
  return a * float2{scale * b.x, -scale * b.y};
}

// Sorts by a slanted key, since conjugate roots would tie on their real parts.
__device__ __forceinline__ void order(float2 &a, float2 &b) {
  if (a.x + 0.125f * a.y > b.x + 0.125f * b.y) {
    float2 first = b;
    b = a;
    a = first;
  }
}

// Coefficients, from that of x^3 down, and roots are each stored as DEGREE planes of n.
extern "C" __global__ void polyroots(const float *coefficients, float2 *roots, float tolerance,
                                     int limit, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float a[DEGREE];
  for (int k = 0; k < DEGREE; ++k) a[k] = coefficients[k * n + i];

  // Start on a circle about the mean of the roots, with no symmetry about the real axis.
  float2 z[DEGREE], spoke = {1.3f, 0.5f};
  for (int k = 0; k < DEGREE; ++k) {
    z[k] = {spoke.x - a[0] / DEGREE, spoke.y};
    spoke = {-spoke.y, spoke.x};
  }

  float moved;
  int count = 0;
  do {
    moved = 0.0f;
#pragma unroll
    for (int k = 0; k < DEGREE; ++k) {
      float2 value = {z[k].x + a[0], z[k].y}, product = z[k] - z[(k + 1) % DEGREE];
      for (int j = 1; j < DEGREE; ++j) value = value * z[k], value.x += a[j];
      for (int j = 2; j < DEGREE; ++j) product = product * (z[k] - z[(k + j) % DEGREE]);
      float2 step = value / product;
      z[k] = z[k] - step;
      moved += step.x * step.x + step.y * step.y;
    }
  } while (++count < limit && moved > tolerance * tolerance);

  order(z[0], z[1]), order(z[2], z[3]), order(z[0], z[2]), order(z[1], z[3]), order(z[1], z[2]);
  for (int k = 0; k < DEGREE; ++k) roots[k * n + i] = z[k];
}
