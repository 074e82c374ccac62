// Microbenchmarks for the modern presets. They run on a card as under `warpsim exec`, and print one number.
//
//   curves latency KIB            cycles a load, chasing pointers through so much memory
//   curves cache KIB              bytes a cycle and SM, with one block on each SM reading the same buffer
//   curves stream KIND THREADS BLOCKS    bytes a cycle, with so many blocks on each SM; KIND is init, read, scale or triad
//   curves pipeline KIND WARPS    cycles for an instruction of each warp; KIND is one of those in `pipelines`
//
// Each takes the difference of a long and a short run, so that the launch itself does not count.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

static int attribute(cudaDeviceAttr which) {
  int value;
  cudaDeviceGetAttribute(&value, which, 0);
  return value;
}

template <class T> static T *allocate(size_t count) {
  T *pointer;
  if (cudaMalloc(&pointer, count * sizeof(T)) != cudaSuccess) exit(1);
  return pointer;
}

template <class Launch> static double cycles(Launch launch) {
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  cudaEventRecord(start);
  launch();
  cudaEventRecord(stop);
  if (cudaEventSynchronize(stop) != cudaSuccess) exit(1);
  float milliseconds;
  cudaEventElapsedTime(&milliseconds, start, stop);
  return double(milliseconds) * attribute(cudaDevAttrClockRate);
}

struct Line {
  Line *next;
  char rest[120];
};

__global__ void link_lines(Line *lines, const int *order, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) lines[order[i]].next = lines + order[(i + 1) % count];
}

// The whole block first goes round twice in the order of the chain, which leaves the caches as a long chase would.
__global__ void chase(Line *lines, const int *order, int count, int steps, long long *out) {
  long long sum = 0;
  for (int i = threadIdx.x; i < 2 * count; i += blockDim.x) sum += (long long)lines[__ldcg(order + i % count)].next;
  if (sum == 1) *out = sum;
  __syncthreads();
  if (threadIdx.x > 0) return;
  Line *line = lines + order[0];
  long long start = clock64();
#pragma unroll 32
  for (int step = 0; step < steps; ++step) line = (Line *)__ldca((long long *)&line->next);
  if (line) *out = clock64() - start;
}

static double latency(double kib) {
  int count = kib * 8, steps = 2048;
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(1));
  Line *lines = allocate<Line>(count);
  int *device_order = allocate<int>(count);
  long long *out = allocate<long long>(1), total;
  cudaMemcpy(device_order, order.data(), count * sizeof(int), cudaMemcpyHostToDevice);
  link_lines<<<count / 256 + 1, 256>>>(lines, device_order, count);
  chase<<<1, 64>>>(lines, device_order, count, steps, out);
  cudaMemcpy(&total, out, sizeof total, cudaMemcpyDeviceToHost);
  return double(total) / steps;
}

const int CACHE_THREADS = 512, CACHE_LOADS = 32;

// The size is a multiple of a row of the block's threads. A round reads CACHE_LOADS rows, and wraps at the end.
__global__ void sum_rows(const float *__restrict__ buffer, int rows, int rounds, float *out) {
  float sum = 0;
  for (int round = 0, row = 0; round < rounds; ++round) {
    const float *first = buffer + row * CACHE_THREADS + threadIdx.x;
#pragma unroll
    for (int load = 0; load < CACHE_LOADS; load += 2) sum += first[load * CACHE_THREADS] * first[(load + 1) * CACHE_THREADS];
    row = row + 2 * CACHE_LOADS <= rows ? row + CACHE_LOADS : row + CACHE_LOADS < rows ? rows - CACHE_LOADS : 0;
  }
  if (sum == 1) *out = sum;
}

static double cache(double kib) {
  int rows = std::max<int>(kib * 256 / CACHE_THREADS, CACHE_LOADS), rounds = std::max(rows / CACHE_LOADS + 1, 16);
  float *buffer = allocate<float>(rows * CACHE_THREADS);
  auto run = [&](int passes) {
    return cycles([&] { sum_rows<<<attribute(cudaDevAttrMultiProcessorCount), CACHE_THREADS>>>(buffer, rows, passes * rounds, buffer); });
  };
  run(1);
  double once = run(1);
  return 4.0 * CACHE_THREADS * CACHE_LOADS * rounds / (run(2) - once);
}

enum Kind { INIT, READ, SCALE, TRIAD };

template <Kind kind> __global__ void move(double *a, const double *__restrict__ b, const double *__restrict__ c, const double *__restrict__ d, size_t count) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  if (kind == INIT) a[i] = 0.5;
  if (kind == READ && b[i] == 7) a[i] = 0;
  if (kind == SCALE) a[i] = 1.5 * b[i];
  if (kind == TRIAD) a[i] = b[i] * c[i] + d[i];
}

template <Kind kind> static double stream(int threads, int blocks_per_sm, int arrays) {
  // Shared memory that nobody uses limits the blocks on an SM.
  int shared = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / (blocks_per_sm + 1) + 1;
  cudaFuncSetAttribute(move<kind>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
  size_t wave = size_t(threads) * blocks_per_sm * attribute(cudaDevAttrMultiProcessorCount), count = std::max<size_t>(12, (1 << 19) / wave) * wave;
  auto run = [&](size_t count, int block) {
    double *a = allocate<double>(4 * count);
    return cycles([&] { move<kind><<<count / block, block, shared>>>(a, a + count, a + 2 * count, a + 3 * count, count); });
  };
  // This leaves L2 with as many dirty lines as a long run has.
  run(kind == READ ? wave : attribute(cudaDevAttrL2CacheSize) / sizeof(double) / arrays, 1024);
  double once = run(count / 2, threads);
  return arrays * sizeof(double) * count / (run(count / 2 + count, threads) - once);
}

#define PIPELINE(name, type, step)                                                        \
  __global__ void name(int rounds, type *out) {                                           \
    __shared__ volatile int words[32];                                                    \
    words[threadIdx.x % 32] = 4 * (threadIdx.x % 32);                                     \
    type x = *out + 4 * (threadIdx.x % 32);                                               \
    for (int round = 0; round < rounds; ++round) {                                        \
      _Pragma("unroll") for (int i = 0; i < 128; ++i) step;                               \
    }                                                                                     \
    if (x == 1) *out = x;                                                                 \
  }
PIPELINE(fp32, float, x = x * x + x)
PIPELINE(fp64, double, x = x * x + x)
PIPELINE(multiply, int, x = x * x + x)
PIPELINE(integer, int, asm("lop3.b32 %0, %0, %1, 5, 0x96;" : "+r"(x) : "r"(round)))
PIPELINE(special, float, asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)))
PIPELINE(root, float, x = sqrtf(x))
PIPELINE(shared, int, x = *(volatile int *)((char *)words + x))

template <class T> static double pipeline(void (*kernel)(int, T *), int warps) {
  T *out = allocate<T>(1);
  cudaMemset(out, 0, sizeof(T));
  auto run = [&](int rounds) { return cycles([&] { kernel<<<1, 32 * warps>>>(rounds, out); }); };
  run(4);
  double once = run(4);
  return (run(8) - once) / (4 * 128);
}

static double pipelines(const char *kind, int warps) {
#define CHOOSE(name) if (!strcmp(kind, #name)) return pipeline(name, warps);
  CHOOSE(fp32) CHOOSE(fp64) CHOOSE(multiply) CHOOSE(integer) CHOOSE(special) CHOOSE(root) CHOOSE(shared)
  exit(2);
}

static double streams(const char *kind, int threads, int blocks) {
  if (!strcmp(kind, "init")) return stream<INIT>(threads, blocks, 1);
  if (!strcmp(kind, "read")) return stream<READ>(threads, blocks, 1);
  if (!strcmp(kind, "scale")) return stream<SCALE>(threads, blocks, 2);
  if (!strcmp(kind, "triad")) return stream<TRIAD>(threads, blocks, 4);
  exit(2);
}

int main(int argc, char **argv) {
  auto is = [&](const char *name, int arguments) { return argc == 2 + arguments && !strcmp(argv[1], name); };
  if (is("latency", 1)) printf("%.1f\n", latency(atof(argv[2])));
  else if (is("cache", 1)) printf("%.1f\n", cache(atof(argv[2])));
  else if (is("stream", 3)) printf("%.1f\n", streams(argv[2], atoi(argv[3]), atoi(argv[4])));
  else if (is("pipeline", 2)) printf("%.1f\n", pipelines(argv[2], atoi(argv[3])));
  else return 2;
}
