// CUB's collectives of a block, and one algorithm of the whole device.
#include <algorithm>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_reduce.cuh>
#include <numeric>
#include <vector>

#include "check.h"

constexpr int THREADS = 128, EACH = 4, N = THREADS * EACH;

__global__ void sort_and_scan(int *values) {
    using Sort = cub::BlockRadixSort<int, THREADS, EACH>;
    using Scan = cub::BlockScan<int, THREADS>;
    __shared__ Sort::TempStorage sort;
    __shared__ Scan::TempStorage scan;
    int mine[EACH];
    for (int i = 0; i < EACH; i++) mine[i] = values[threadIdx.x * EACH + i];
    Sort(sort).Sort(mine);
    Scan(scan).InclusiveSum(mine, mine);
    for (int i = 0; i < EACH; i++) values[threadIdx.x * EACH + i] = mine[i];
}

int main() {
    const int many = 40 * N;
    int *values, *sum;
    OK(cudaMallocManaged(&values, many * sizeof(int)));
    OK(cudaMallocManaged(&sum, sizeof(int)));
    for (int i = 0; i < many; i++) values[i] = i * 7919 % 1009 - 400;
    std::vector<int> host(values, values + many);
    std::sort(host.begin(), host.begin() + N);
    std::partial_sum(host.begin(), host.begin() + N, host.begin());

    sort_and_scan<<<1, THREADS>>>(values);
    void *scratch = nullptr;
    size_t bytes = 0;
    OK(cub::DeviceReduce::Sum(scratch, bytes, values, sum, many));
    OK(cudaMalloc(&scratch, bytes));
    OK(cub::DeviceReduce::Sum(scratch, bytes, values, sum, many));
    OK(cudaDeviceSynchronize());
    EXPECT(std::equal(host.begin(), host.end(), values));
    EXPECT(*sum == std::accumulate(host.begin(), host.end(), 0));
    return verdict();
}
