// FIR filter with taps in constant memory, then a divergent look-up in a 12 KB constant table.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
__constant__ int taps[15];
__constant__ int curve[3072];
extern "C" __global__ void convolve(const unsigned short *in, int *out, int n) {
  int i = GID;
  if (i >= n) return;
  unsigned sum = 0;
#pragma unroll 5
  for (int k = 0; k < 15; k++) sum += in[i + k] * taps[k];
  out[i] = curve[(sum >> 6) % 3072] + curve[in[i] & 63];
}
