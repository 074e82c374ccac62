// Thrust's sort, scan, selection and reduction.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "check.h"

struct IsOdd {
    __host__ __device__ bool operator()(int value) const { return value & 1; }
};

int main() {
    std::vector<int> host(12000), got(host.size());
    for (size_t i = 0; i < host.size(); i++) host[i] = i * 7919 % 10007 - 5000;
    thrust::device_vector<int> values(host.begin(), host.end());
    EXPECT(thrust::reduce(values.begin(), values.end()) == std::accumulate(host.begin(), host.end(), 0));

    thrust::device_vector<int> odd(values.size());
    const auto end = thrust::copy_if(values.begin(), values.end(), odd.begin(), IsOdd());
    EXPECT(end - odd.begin() == std::count_if(host.begin(), host.end(), IsOdd()));

    thrust::sort(values.begin(), values.end());
    thrust::inclusive_scan(values.begin(), values.end(), values.begin());
    thrust::copy(values.begin(), values.end(), got.begin());
    std::sort(host.begin(), host.end());
    std::partial_sum(host.begin(), host.end(), host.begin());
    EXPECT(got == host);
    return verdict();
}
