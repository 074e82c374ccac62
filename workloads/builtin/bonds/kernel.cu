// The yield to maturity and the duration of each bond, by Newton's method on its cash flows.
// Stresses nested loops: the inner runs over a bond's coupons, and the outer until it converges.

// Coupons come twice a year, and the next one in half a year. Prices are shares of the face value.
extern "C" __global__ void bonds(const float *prices, const float *rates, const int *periods,
                                 float *yields, float *durations, float tolerance, int limit, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float price = prices[i], coupon = 0.5f * rates[i];
  int last = periods[i];

  // The value is a polynomial in one period's discount, and Horner's rule gives its slope too.
  float discount = __fdividef(1.0f, 1.0f + coupon), slope, step;
  int count = 0;
  do {
    float value = 1.0f + coupon;
    slope = 0.0f;
    for (int period = last; period > 0; --period) {
      slope = slope * discount + value;
      value = value * discount + (period > 1 ? coupon : -price);
    }
    step = __fdividef(value, slope);
    discount -= step;
  } while (++count < limit && fabsf(step) > tolerance);

  yields[i] = 2.0f * (1.0f / discount - 1.0f);
  durations[i] = __fdividef(0.5f * discount * slope, price);
}
