// Texture objects over linear memory, pitched memory and arrays, and a surface.
#include <cmath>

#include "check.h"

constexpr int W = 8, H = 4;

struct Textures {
    cudaTextureObject_t linear, pitched, smooth, volume, layers;
    cudaSurfaceObject_t surface;
};

__global__ void sample(Textures t, float *out) {
    out[0] = tex1Dfetch<float>(t.linear, 5);
    out[1] = tex2D<float>(t.pitched, 3.5f, 2.5f);
    out[2] = tex2D<float>(t.pitched, -3.0f, 9.0f);
    out[3] = tex2D<float>(t.smooth, 2.0f / W, 1.5f / H);
    out[4] = tex2D<float>(t.smooth, 1.0f + 2.5f / W, 0.5f / H);
    out[5] = tex3D<float4>(t.volume, 1.5f, 0.5f, 1.5f).z;
    out[6] = tex2DLayered<float>(t.layers, 1.5f, 1.5f, 1);
    surf2Dwrite(-1.0f, t.surface, 7 * sizeof(float), 3);
}

static cudaTextureObject_t texture(const cudaResourceDesc &resource, const cudaTextureDesc &how) {
    cudaTextureObject_t made = 0;
    OK(cudaCreateTextureObject(&made, &resource, &how, nullptr));
    return made;
}

static cudaResourceDesc over(cudaArray_t array) {
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeArray, resource.res.array.array = array;
    return resource;
}

template <typename T> static cudaArray_t cube(T *values, unsigned flags) {
    cudaArray_t array;
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(2, 2, 2), copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMalloc3DArray(&array, &format, copy.extent, flags));
    copy.srcPtr = make_cudaPitchedPtr(values, 2 * sizeof(T), 2, 2), copy.dstArray = array;
    OK(cudaMemcpy3D(&copy));
    return array;
}

int main() {
    float image[H][W], corner[2][2], *rows, *out;
    uchar4 colours[8];
    for (int i = 0; i < W * H; i++) image[i / W][i % W] = 10 * (i / W) + i % W;
    for (int i = 0; i < 8; i++) colours[i] = make_uchar4(0, 0, 10 * i + 1, 0);
    size_t pitch;
    cudaArray_t array;
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    OK(cudaMallocManaged(&out, 7 * sizeof(float)));
    OK(cudaMallocPitch(&rows, &pitch, sizeof image[0], H));
    OK(cudaMemcpy2D(rows, pitch, image, sizeof image[0], sizeof image[0], H, cudaMemcpyDefault));
    OK(cudaMallocArray(&array, &format, W, H, cudaArraySurfaceLoadStore));
    OK(cudaMemcpy2DToArray(array, 0, 0, rows, pitch, sizeof image[0], H, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy2DFromArray(corner, 8, array, 24, 2, 8, 2, cudaMemcpyDeviceToHost));
    EXPECT(corner[0][0] == 26 && corner[1][1] == 37);
    FAILS(cudaMemcpy2DFromArray(corner, 8, array, 28, 2, 8, 2, cudaMemcpyDefault), cudaErrorInvalidValue);

    cudaResourceDesc linear = {}, pitched = {};
    linear.resType = cudaResourceTypeLinear, linear.res.linear = {rows, format, sizeof image[0]};
    pitched.resType = cudaResourceTypePitch2D, pitched.res.pitch2D = {rows, format, W, H, pitch};
    cudaTextureDesc plain = {}, smooth = {}, scaled = {};
    smooth.filterMode = cudaFilterModeLinear, smooth.normalizedCoords = 1;
    scaled.readMode = cudaReadModeNormalizedFloat;
    const cudaResourceDesc volume = over(cube(colours, 0));
    Textures t = {texture(linear, plain), texture(pitched, plain), texture(over(array), smooth),
                  texture(volume, scaled), texture(over(cube(image[0], cudaArrayLayered)), plain)};
    const cudaResourceDesc writable = over(array);
    OK(cudaCreateSurfaceObject(&t.surface, &writable));
    sample<<<1, 1>>>(t, out);
    OK(cudaDeviceSynchronize());
    const float expected[] = {5, 23, 30, 11.5f, 2, 0.2f, 7};
    for (int i = 0; i < 7; i++) EXPECT(fabsf(out[i] - expected[i]) < 1e-5f);
    OK(cudaMemcpy2DFromArray(corner, 8, array, 24, 2, 8, 2, cudaMemcpyDeviceToHost));
    EXPECT(corner[1][0] == 36 && corner[1][1] == -1);

    cudaTextureObject_t refused;
    FAILS(cudaCreateTextureObject(&refused, &volume, &smooth, nullptr), cudaErrorInvalidFilterSetting);
    OK(cudaDestroyTextureObject(t.smooth));
    OK(cudaFreeArray(array));
    return verdict();
}
