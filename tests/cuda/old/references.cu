// A program in the manner of CUDA 4, which only `warpsim build` compiles.
#include <cstdio>

texture<float, 2> plane;
texture<int> words;
texture<uchar4, 1, cudaReadModeNormalizedFloat> pixels;
surface<void, 2> canvas;

void show(unsigned texture);

__global__ void paint() { surf2Dwrite(10.0f * threadIdx.x, canvas, 4 * threadIdx.x, 0); }

__global__ void fetch(float *out, int skipped) {
  const float sum = tex1Dfetch(words, skipped + 1) + tex1Dfetch(pixels, 0).x;
  const unsigned odd = __ballot(threadIdx.x % 2);
  if (threadIdx.x == 0) out[0] = tex2D(plane, 1.25f, 0.5f), out[1] = sum, out[2] = odd;
}

int main() {
  float *out, got[3];
  int *numbers;
  const int given[4] = {255, 7, 8, 9};
  cudaMalloc(&out, sizeof got);
  cudaMalloc(&numbers, sizeof given);
  cudaMemcpy(numbers, given, sizeof given, cudaMemcpyHostToDevice);
  cudaArray *array;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, 4, 1, cudaArraySurfaceLoadStore);

  size_t offset;
  cudaBindSurfaceToArray(canvas, array);
  cudaBindTextureToArray(plane, array);
  cudaBindTexture(&offset, words, numbers + 2);
  cudaBindTexture(0, pixels, numbers, 4);
  paint<<<1, 4>>>();
  for (int round = 0; round < 3; round++) {
    // A setting that is made after the binding holds too.
    if (round == 1) plane.filterMode = cudaFilterModeLinear;
    if (round == 2) plane.normalized = true;
    fetch<<<1, 4>>>(out, offset / sizeof(int));
    cudaThreadSynchronize();
    cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost);
    printf("%g %g %g;", got[0], got[1], got[2]);
  }
  cudaUnbindTexture(plane);
  return cudaGetLastError();
}
