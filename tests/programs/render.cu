// Draws a picture in several kernels and two modules: `render SIZE PICTURE [MODE [INSIDE]]`. The modes do what
// makes a program hard to approximate. INSIDE is the count that an exact run prints.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

void shade(const int* rounds, const float* palette, unsigned char* pixels, int n);

const int ROUNDS = 96;

__global__ void escape(float* smooth, int size) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size * size) return;
    float re = (i % size) * 3.0f / size - 2.1f, im = (i / size) * 3.0f / size - 1.5f, x = 0, y = 0;
    int round = 0;
#pragma unroll 1
    for (; round < ROUNDS && x * x + y * y < 4; round++) {
        float next = x * x - y * y + re;
        y = 2 * x * y + im, x = next;
    }
    smooth[i] = round;
}

// A result of `escape` becomes the address of a store.
__global__ void scatter(const float* smooth, int* marks, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) marks[(int)(smooth[i] - smooth[n + i]) * 4096] = 1;
}

__global__ void number(int* indices, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) indices[i] = (i * 2654435761u >> 8) % n;
}

template <typename T>
T* on_device(const std::vector<T>& values) {
    T* copy;
    cudaMalloc(&copy, values.size() * sizeof(T));
    cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

int main(int argc, char** argv) {
    const int size = atoi(argv[1]), n = size * size, blocks = (n + 255) / 256;
    auto is = [&](const char* mode) { return argc > 3 && !strcmp(argv[3], mode); };
    float brightness = 0;
    FILE* settings = fopen("brightness.txt", "r");
    if (!settings || fscanf(settings, "%f", &brightness) != 1) return puts("no brightness"), 2;

    srand(is("clock") ? time(nullptr) : 1);
    std::vector<float> palette(n), smooth(2 * n);
    for (float& colour : palette) colour = brightness * rand() / RAND_MAX;
    float* d_smooth = on_device(smooth);
    int* indices = on_device(std::vector<int>(n));
    std::vector<unsigned char> pixels(n);
    unsigned char* d_pixels = on_device(pixels);

    number<<<blocks, 256>>>(indices, n);
    escape<<<blocks, 256>>>(d_smooth, size);
    shade(indices, on_device(palette), d_pixels, n);
    cudaMemcpy(smooth.data(), d_smooth, n * sizeof(float), cudaMemcpyDeviceToHost);
    cudaMemcpy(pixels.data(), d_pixels, n, cudaMemcpyDeviceToHost);

    int inside = 0;
    for (int i = 0; i < n; i++) inside += smooth[i] == ROUNDS;
    const bool is_exact = argc < 5 || inside == atoi(argv[4]);
    if (is("check") && !is_exact) return puts("the check failed"), 1;
    for (volatile bool waits = is("wait") && !is_exact; waits;) {}
    if (is("scatter")) {
        std::vector<float> exact(n);
        for (int i = 0; i < n; i++) exact[i] = is_exact ? smooth[i] : -1;
        cudaMemcpy(d_smooth + n, exact.data(), n * sizeof(float), cudaMemcpyHostToDevice);
        scatter<<<blocks, 256>>>(d_smooth, on_device(std::vector<int>(1)), n);
    }
    if (cudaDeviceSynchronize() != cudaSuccess) return puts("a kernel failed"), 1;

    FILE* picture = fopen(argv[2], "wb");
    fprintf(picture, "P5 %d %d 255\n", size, size);
    for (int i = 0; i < n; i++) fputc(pixels[i] + (int)smooth[i] / 4, picture);
    printf("inside %d\n", inside);
    return fclose(picture);
}
