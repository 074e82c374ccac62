// The second module of `render`.

// A few threads refine their colour at length, and the colour chooses the next entry to read.
__global__ void refine(const int* indices, const float* palette, unsigned char* pixels, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float colour = palette[i];
    int next = indices[i];
    if (colour > 0.9f) {
#pragma unroll
        for (int round = 0; round < 60; round++) colour += 0.001f * __sinf(colour * round);
        next = indices[next];
    }
    pixels[i] = 100 + 100 * colour + 4 * palette[next];
}

void shade(const int* indices, const float* palette, unsigned char* pixels, int n) {
    refine<<<(n + 255) / 256, 256>>>(indices, palette, pixels, n);
}
