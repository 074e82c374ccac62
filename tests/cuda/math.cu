// The double-precision math library, against the host's.
#include <cmath>

#include "check.h"

constexpr int N = 64, FUNCTIONS = 24;

__host__ __device__ void evaluate(double x, double *y) {
    const double unit = x / (1 + x);
    const double all[FUNCTIONS] = {
        sin(x),    cos(x * 1e9), tan(x),    asin(unit),    acos(unit),   atan2(x, -3.0),
        sinh(x),   tanh(x),      asinh(x),  exp(x),        expm1(unit),  exp2(-x),
        log(x),    log1p(x),     log10(x),  pow(x, 1.7),   cbrt(x),      hypot(x, 2.0),
        erf(unit), erfc(x),      tgamma(x), lgamma(x + 3), fmod(1e9, x), sqrt(x) / rint(x + 1)};
    for (int f = 0; f < FUNCTIONS; f++) y[f] = all[f];
}

__global__ void table(const double *x, double *y) {
    evaluate(x[threadIdx.x], y + threadIdx.x * FUNCTIONS);
}

int main() {
    double *x, *y, expected[FUNCTIONS];
    OK(cudaMallocManaged(&x, N * sizeof(double)));
    OK(cudaMallocManaged(&y, N * FUNCTIONS * sizeof(double)));
    for (int i = 0; i < N; i++) x[i] = 0.013 + 0.37 * i;
    table<<<1, N>>>(x, y);
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < N; i++) {
        evaluate(x[i], expected);
        for (int f = 0; f < FUNCTIONS; f++) {
            const double got = y[i * FUNCTIONS + f];
            if (fabs(got - expected[f]) <= 4e-15 * fabs(expected[f])) continue;
            failures++, printf("function %d of %g: %.17g, expected %.17g\n", f, x[i], got, expected[f]);
        }
    }
    return verdict();
}
