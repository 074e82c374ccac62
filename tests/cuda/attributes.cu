// flags: -arch=sm_75
// cudaFuncAttributes::maxDynamicSharedSizeBytes is what cudaFuncSetAttribute set, and a launch may not ask for more (driver_types.h, cuda_runtime_api.h).
#include <cstdio>
__global__ void k() {}
int main() {
    cudaFuncAttributes a;
    cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024);
    cudaFuncSetAttribute(k, cudaFuncAttributePreferredSharedMemoryCarveout, 50);
    cudaFuncGetAttributes(&a, k);
    k<<<1, 32, 4096>>>();
    cudaError_t e = cudaGetLastError();
    int bad = a.maxDynamicSharedSizeBytes != 1024 || a.preferredShmemCarveout != 50 || e == cudaSuccess;
    if (bad) printf("FAIL: %d, %d, %s\n", a.maxDynamicSharedSizeBytes, a.preferredShmemCarveout, cudaGetErrorName(e)); else puts("PASS");
    return bad;
}
