// Nearest-centre assignment over row-major points: strided loads that thrash L1.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __global__ void assign(const int *points, const int *centres, int *label, int n, int dims, int k) {
  int i = GID;
  if (i >= n) return;
  int best = 0x7fffffff, which = 0;
  for (int c = 0; c < k; c++) {
    int sum = 0;
    for (int d = 0; d < dims; d++) {
      int e = points[i * dims + d] - centres[c * dims + d];
      sum += e * e;
    }
    if (sum < best) { best = sum; which = c; }
  }
  label[i] = which;
}
