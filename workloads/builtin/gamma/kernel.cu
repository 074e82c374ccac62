// The distribution function of the gamma distribution, P(a, x), one value a thread, for a of 2 or more.
// Stresses a two-way branch between two loops: a series below x = a + 1, and a continued fraction above.
constexpr float TOLERANCE = 1e-6f;
constexpr int LIMIT = 200;

// Stirling's series for the logarithm of the gamma function.
__device__ __forceinline__ float log_gamma(float a) {
  float r = __fdividef(1.0f, a);
  return (a - 0.5f) * __logf(a) - a + 0.9189385f + r * (1.0f / 12 - r * r * (1.0f / 360 - r * r / 1260));
}

__device__ __forceinline__ float series(float a, float x) {
  float term = __fdividef(1.0f, a), sum = term;
  for (int k = 0; k < LIMIT && term > TOLERANCE * sum; ++k) {
    a += 1.0f;
    term *= __fdividef(x, a);
    sum += term;
  }
  return sum;
}

// Legendre's continued fraction, by Lentz's method.
__device__ __forceinline__ float fraction(float a, float x) {
  float b = x + 1.0f - a, c = 1e30f, d = __fdividef(1.0f, b), value = d, change = 0.0f;
  for (int k = 1; k <= LIMIT && fabsf(change - 1.0f) > TOLERANCE; ++k) {
    float numerator = k * (a - k);
    b += 2.0f;
    d = __fdividef(1.0f, b + numerator * d);
    c = b + __fdividef(numerator, c);
    change = c * d;
    value *= change;
  }
  return value;
}

extern "C" __global__ void incomplete_gamma(const float *shapes, const float *xs, float *below, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float a = shapes[i], x = xs[i];
  float front = __expf(a * __logf(x) - x - log_gamma(a));
  below[i] = x < a + 1.0f ? front * series(a, x) : 1.0f - front * fraction(a, x);
}
