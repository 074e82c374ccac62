// flags: -arch=sm_75
// cuda_runtime_api.h: cudaMemcpy3D between arrays needs equal element sizes; a texture's devPtr and pitch must be aligned to textureAlignment and texturePitchAlignment.
#include <cstdio>
int bad;
void refused(const char *what, cudaError_t e) { if (e == cudaSuccess) bad++, printf("accepted: %s\n", what); }
int main() {
    char *d; cudaMalloc(&d, 4096);
    cudaChannelFormatDesc f = cudaCreateChannelDesc<float>(), c = cudaCreateChannelDesc<unsigned char>();
    cudaMemcpy3DParms p = {};
    cudaMalloc3DArray(&p.srcArray, &f, make_cudaExtent(4, 4, 4));
    cudaMalloc3DArray(&p.dstArray, &c, make_cudaExtent(16, 4, 4));
    p.extent = make_cudaExtent(4, 4, 4), p.kind = cudaMemcpyDeviceToDevice;
    refused("copy from a float array to a byte array", cudaMemcpy3D(&p));
    cudaResourceDesc r = {}; cudaTextureDesc t = {}; cudaTextureObject_t o;
    r.resType = cudaResourceTypePitch2D, r.res.pitch2D = {d, f, 5, 5, 20};
    refused("pitch of 20 bytes", cudaCreateTextureObject(&o, &r, &t, 0));
    r.res.pitch2D = {d + 4, f, 5, 5, 512};
    refused("texture at an offset of 4 bytes", cudaCreateTextureObject(&o, &r, &t, 0));
    puts(bad ? "FAIL" : "PASS");
    return bad != 0;
}
