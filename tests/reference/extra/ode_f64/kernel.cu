// Van der Pol oscillators by fourth-order Runge-Kutta in double precision, then a square root and a division.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
static __device__ double accel(double x, double v) { return 1.5 * (1 - x * x) * v - x; }
extern "C" __global__ void rk4(double *xs, double *vs, double h, int steps) {
  double x = xs[GID], v = vs[GID];
#pragma unroll 1
  for (int s = 0; s < steps; s++) {
    double a1 = accel(x, v), v2 = v + h / 2 * a1, a2 = accel(x + h / 2 * v, v2), v3 = v + h / 2 * a2;
    double a3 = accel(x + h / 2 * v2, v3), v4 = v + h * a3, a4 = accel(x + h * v3, v4);
    x += h / 6 * (v + 2 * v2 + 2 * v3 + v4);
    v += h / 6 * (a1 + 2 * a2 + 2 * a3 + a4);
  }
  double r = sqrt(x * x + v * v);
  xs[GID] = x / r; vs[GID] = r;
}
