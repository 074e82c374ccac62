// A program at a fixed address, whose own data lies among the addresses of its device variables.
// flags: -Xcompiler -no-pie
#include "check.h"

__device__ int large[4 << 20];
static int sent = 41, received;

__global__ void increment(int *value) { *value += 1 + large[7]; }

int main() {
    int *value, one = 1;
    OK(cudaMemcpyToSymbol(large, &one, sizeof one, 7 * sizeof(int)));
    OK(cudaMalloc(&value, sizeof(int)));
    OK(cudaMemcpy(value, &sent, sizeof sent, cudaMemcpyHostToDevice));
    increment<<<1, 1>>>(value);
    OK(cudaMemcpy(&received, value, sizeof received, cudaMemcpyDeviceToHost));
    EXPECT(received == 43);
    return verdict();
}
