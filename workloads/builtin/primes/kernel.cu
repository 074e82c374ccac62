// Whether each of many random numbers is prime: trial division, then Miller and Rabin's test.
// Stresses one long arm without an `else`, which the fifth of the numbers that have no small factor take.

// The product of a and b, over 2^32, modulo n (Montgomery). `inverse` is 1 / n modulo 2^32.
__device__ __forceinline__ unsigned multiply(unsigned a, unsigned b, unsigned n, unsigned inverse) {
  unsigned high = __umulhi(a, b), excess = __umulhi(a * b * inverse, n);
  return high < excess ? high - excess + n : high - excess;
}

// These three bases decide every odd n between 61 and 2^32 (Jaeschke).
__constant__ unsigned bases[3] = {2, 7, 61};

__device__ __forceinline__ bool passes_miller_rabin(unsigned n) {
  unsigned inverse = n;
  for (int round = 0; round < 4; ++round) inverse *= 2 - n * inverse;
  unsigned one = -n % n, twos = __ffs(n - 1) - 1, odd = (n - 1) >> twos;
#pragma unroll 1
  for (int b = 0; b < 3; ++b) {
    unsigned power = ((unsigned long long)bases[b] << 32) % n, x = one;
    for (unsigned bits = odd; bits != 0; bits >>= 1) {
      x = multiply(x, bits & 1 ? power : one, n, inverse);
      power = multiply(power, power, n, inverse);
    }
    bool passes = x == one || x == n - one;
    for (unsigned square = 1; square < twos && !passes; ++square) {
      x = multiply(x, x, n, inverse);
      passes = x == n - one;
    }
    if (!passes) return false;
  }
  return true;
}

// Bit k is set if k is prime.
constexpr unsigned long long SMALL_PRIMES = 0x28208a20a08a28acull;

extern "C" __global__ void primes(const unsigned *numbers, unsigned char *is_prime, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  unsigned n = numbers[i];
  bool prime = n < 64 && (SMALL_PRIMES >> n & 1);
  bool has_factor = n % 2 == 0 | n % 3 == 0 | n % 5 == 0 | n % 7 == 0 | n % 11 == 0 | n % 13 == 0;
  if (n >= 64 & !has_factor) prime = passes_miller_rabin(n);
  is_prime[i] = prime;
}
