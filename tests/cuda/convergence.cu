// Votes, shuffles, barriers and locks get all their threads, although a way out that nobody takes
// keeps the warp apart.
// flags: -arch=sm_75
// each: gtx480-pwr gtx480-dwf gtx480-tbc gtx480-dual-path gtx480-its
#include "check.h"

__global__ void ballot_after_return(const int* in, int* out) {
    int t = threadIdx.x, v = 1;
    if (t < 16) {
        v = in[t];
        if (v < 0) return;
    }
    out[t] = __ballot_sync(~0u, v > 0);
}

__global__ void barrier_after_return(const int* in, int* out, int n) {
    __shared__ int s[64];
    int t = threadIdx.x, v = 0;
    if (t < n) {
        v = in[t];
        if (v < 0) return;
    }
    s[t] = v + t;
    __syncthreads();
    out[t] = s[63 - t];
}

__global__ void reduce_with_break(const int* in, int* out) {
    int t = threadIdx.x, v = 1;
#pragma unroll 1
    for (int round = 0; round < 3; round++) {
        for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
        if (t < 16 && in[round * 16 + t] < 0) break;
    }
    out[t] = v;
}

__global__ void later_copy(const int* in, int* out) {
    int t = threadIdx.x;
    if (in[t] == (t < 16)) out[t] = __shfl_xor_sync(~0u, 100 + t, 16);
    if (in[32 + t] == (t >= 16)) out[t] = __shfl_xor_sync(~0u, 100 + t, 16);
}

__global__ void spin_lock(int* lock, volatile int* count) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    *count = *count + 1;
    __threadfence();
    atomicExch(lock, 0);
}

template <class F> bool all(int count, F holds) {
    OK(cudaDeviceSynchronize());
    for (int t = 0; t < count; t++)
        if (!holds(t)) return false;
    return true;
}

int main() {
    int *in, *out;
    OK(cudaMallocManaged(&in, 256));
    OK(cudaMallocManaged(&out, 256));
    for (int t = 0; t < 64; t++) in[t] = 1;
    ballot_after_return<<<1, 32>>>(in, out);
    EXPECT(all(32, [&](int t) { return out[t] == -1; }));
    barrier_after_return<<<1, 64>>>(in, out, 48);
    EXPECT(all(64, [&](int t) { return out[t] == 63 - t + (63 - t < 48); }));
    reduce_with_break<<<1, 32>>>(in, out);
    EXPECT(all(32, [&](int t) { return out[t] == 32 * 32 * 32; }));
    later_copy<<<1, 32>>>(in, out);
    EXPECT(all(32, [&](int t) { return out[t] == 100 + (t ^ 16); }));
    out[0] = out[1] = 0;
    spin_lock<<<2, 48>>>(out, out + 1);
    EXPECT(all(1, [&](int) { return out[1] == 96; }));
    return verdict();
}
