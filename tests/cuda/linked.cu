// Two files that are compiled apart and linked, for debugging.
// flags: -rdc=true -G linked_other.cu
#include "check.h"

extern __device__ int offset;
__device__ int scaled(int value);
static __device__ __noinline__ int helper(int value) { return value + 1; }

__global__ void apply(int *out) { out[threadIdx.x] = scaled(helper(threadIdx.x)); }

int main() {
    int *out, hundred = 100;
    OK(cudaMallocManaged(&out, 4 * sizeof(int)));
    OK(cudaMemcpyToSymbol(offset, &hundred, sizeof hundred));
    apply<<<1, 4>>>(out);
    OK(cudaDeviceSynchronize());
    EXPECT(out[0] == 103 && out[3] == 112);
    return verdict();
}
