// Monte Carlo prices of one-year double knock-out calls: one option a block, one path a thread.
// Stresses a loop that threads leave at random times, as their paths touch a barrier.
constexpr int PATHS = 128;

// Marsaglia's xorshift generator, as a number in (0, 1].
__device__ __forceinline__ float uniform(unsigned &state) {
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return ((state >> 8) + 1) * 0x1p-24f;
}

// A standard normal number, by the Box-Muller transform.
__device__ __forceinline__ float normal(unsigned &state) {
  float radius = sqrtf(fabsf(2.0f * __logf(uniform(state))));
  return radius * __cosf(6.2831853f * uniform(state));
}

extern "C" __global__ void montecarlo(const float *spots, const float *volatilities,
                                      const unsigned *seeds, float *prices, float strike, float lower,
                                      float upper, float rate, int dates) {
  __shared__ float payoffs[PATHS];
  int option = blockIdx.x, t = threadIdx.x;
  unsigned state = seeds[option * PATHS + t];
  float price = spots[option], volatility = volatilities[option], dt = 1.0f / dates;
  float drift = (rate - 0.5f * volatility * volatility) * dt, spread = volatility * sqrtf(dt);

  bool alive = true;
  for (int date = 0; date < dates && alive; ++date) {
    price *= __expf(drift + spread * normal(state));
    alive = price > lower && price < upper;
  }
  payoffs[t] = alive ? fmaxf(price - strike, 0.0f) : 0.0f;
  __syncthreads();

  for (int half = PATHS / 2; half > 0; half /= 2) {
    if (t < half) payoffs[t] += payoffs[t + half];
    __syncthreads();
  }
  if (t == 0) prices[option] = __expf(-rate) * payoffs[0] / PATHS;
}
