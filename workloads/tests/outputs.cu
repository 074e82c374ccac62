// One escape-time loop, whose result is stored in many ways.
// outputs.ptx is from `nvcc -ptx -arch=sm_70 outputs.cu`, with nvcc 12.1.
#include <cuda_fp16.h>

__device__ __forceinline__ int place() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __forceinline__ int rounds() {
    float cx = -2 + 3.f * (place() % 64) / 64, cy = -1 + 2.f * (place() / 64) / 32, x = 0, y = 0;
    int n = 0;
#pragma unroll 1
    for (; n < 100 && x * x + y * y < 4; n++) {
        float t = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = t;
    }
    return n;
}

struct Record {
    int count;
    float weight;
};

extern "C" {
__global__ void single(float* out) { out[place()] = rounds(); }
__global__ void halves(__half* out) { out[place()] = __float2half((float)rounds()); }
__global__ void record(Record* out) { out[place()] = {rounds(), place() * 1e6f}; }
__global__ void pixel(unsigned* out) { out[place()] = 0x80000000u | place() % 200 << 16 | rounds() * 2; }
__global__ void channels(uchar4* out) { out[place()] = make_uchar4(200, place() % 200, rounds(), 255); }
__global__ void after_input(float* data) { data[2048 + place()] = rounds() * (data[place()] > 0); }
__global__ void copied(unsigned* data) { data[2048 + place()] = data[rounds()]; }
}
