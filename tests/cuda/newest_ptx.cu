// The newest PTX that can run does, with the options that nvcc stored for ptxas.
// flags: -gencode arch=compute_75,code=compute_75 -gencode arch=compute_80,code=compute_80 -gencode arch=compute_90,code=compute_90 -Xptxas -dlcm=ca
// tells: runs its PTX for sm_80, since that for sm_90 cannot run
// tells: thread block clusters
#include "check.h"

__global__ void target(int* out) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mov.u32 %0, %%cluster_ctarank;" : "=r"(*out));
#elif defined(__CUDA_ARCH__)
    *out = __CUDA_ARCH__;
#endif
}

int main() {
    int* out;
    OK(cudaMallocManaged(&out, sizeof *out));
    target<<<1, 1>>>(out);
    OK(cudaDeviceSynchronize());
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaFuncGetAttributes(&attributes, target));
    EXPECT(*out == 800 && properties.major == 8 && attributes.ptxVersion == 80);
    EXPECT(attributes.cacheModeCA == 1);
    return verdict();
}
