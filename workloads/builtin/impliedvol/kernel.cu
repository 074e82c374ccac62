// The volatility that each option's price implies, by Newton's method within a shrinking bracket.
// Stresses a convergence loop with a long body, and a branch in it between a step and a bisection.

// `premiums` are prices at expiry, less what the options are worth if used at once. That is the
// price of the call or the put, whichever is out of the money.
extern "C" __global__ void impliedvol(const float *strikes, const float *years, const float *premiums,
                                      float *volatilities, float forward, float tolerance, int limit,
                                      int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float strike = strikes[i], term = years[i], premium = premiums[i];
  float lesser = fminf(forward, strike), greater = fmaxf(forward, strike);
  float moneyness = __logf(__fdividef(lesser, greater));

  // The unknown is the volatility times the root of the term. The first guess is that of Brenner
  // and Subrahmanyam, which is right at the money.
  float low = 0.0f, high = 2.0f, spread = __fdividef(2.5066283f * premium, lesser);
  for (int count = 0; count < limit; ++count) {
    float d1 = __fdividef(moneyness, spread) + 0.5f * spread;
    float excess = lesser * normcdff(d1) - greater * normcdff(d1 - spread) - premium;
    if (fabsf(excess) < tolerance * premium) break;
    (excess > 0.0f ? high : low) = spread;
    spread -= __fdividef(excess, 0.39894228f * lesser * __expf(-0.5f * d1 * d1));
    if (!(spread > low && spread < high)) spread = 0.5f * (low + high);
  }
  volatilities[i] = spread * rsqrtf(term);
}
