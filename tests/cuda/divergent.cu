// A kernel that recombination speeds up. The rewrite has to share the original's variables.
// options: --recombine --set sm.count=1
// tells: Recombined walk
#include "check.h"

constexpr int N = 1024, LAUNCHES = 3;
__device__ int launches;

__host__ __device__ unsigned step(unsigned x) {
    if (x >> 13 & 1) {
        for (int i = 0; i < 60; i++) x = x * 1664525 + (x >> 7);
    } else {
        for (int i = 0; i < 60; i++) x = (x ^ x << 5) * 69069 + 1;
    }
    return x;
}

__global__ void walk(unsigned *values) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = step(values[i]);
    if (i == 0) launches++;
}

int main() {
    unsigned *values;
    int count = 10;
    OK(cudaMallocManaged(&values, N * sizeof(unsigned)));
    OK(cudaMemcpyToSymbol(launches, &count, sizeof count));
    for (unsigned i = 0; i < N; i++) values[i] = i * 2654435761u;
    for (int round = 0; round < LAUNCHES; round++) walk<<<N / 256, 256>>>(values);
    OK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
    int wrong = 0;
    for (unsigned i = 0; i < N; i++) wrong += values[i] != step(step(step(i * 2654435761u)));
    EXPECT(wrong == 0 && count == 10 + LAUNCHES);
    return verdict();
}
