// What C++ becomes in PTX: virtual functions, pointers to functions, recursion, structs by value,
// alloca, the heap and printf. It needs no CUDA headers, so that clang can compile it too.
// features.ptx is `nvcc -arch=sm_52 -lineinfo -ptx` of it, with the folder taken out of its `.file`.
#ifdef __NVCC__
#include <alloca.h>
#include <cassert>
#include <cstdio>
#define THREAD threadIdx.x
#else
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __noinline__ __attribute__((noinline))
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define assert(x)
extern "C" __device__ int printf(const char *, ...);
extern "C" __device__ void *malloc(unsigned long);
extern "C" __device__ void free(void *);
__device__ void *operator new(unsigned long bytes) { return malloc(bytes); }
__device__ void operator delete(void *at) noexcept { free(at); }
#endif

struct Shape {
  __device__ virtual int area() const { return 0; }
  __device__ virtual ~Shape() {}
};
struct Square : Shape {
  int side;
  __device__ Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};
struct Pair : Shape {
  Shape *left, *right;
  __device__ Pair(Shape *left, Shape *right) : left(left), right(right) {}
  __device__ int area() const override { return left->area() + 2 * right->area(); }
  __device__ ~Pair() { delete left, delete right; }
};
__device__ Shape *build(int n) {
  return n < 2 ? static_cast<Shape *>(new Square(n + 2)) : new Pair(build(n - 1), build(n - 2));
}

__device__ int twice(int x) { return 2 * x; }
__device__ int negated(int x) { return -x; }
struct Entry {
  const char *name;
  int (*apply)(int);
};
__device__ Entry entries[] = {{"twice", twice}, {"negated", negated}};

struct Bins {
  int counts[3];
  char last;
};
__device__ __noinline__ Bins count(Bins bins, int n) {
  if (n == 0) return bins;
  bins.counts[n % 3] += n;
  bins.last = n;
  Bins deeper = count(bins, n - 1);
  deeper.counts[0] += bins.counts[n % 3];
  return deeper;
}

extern "C" __global__ void features(int *out) {
  int t = THREAD;
  Shape *shape = build(t % 6);
  out[4 * t] = shape->area();
  delete shape;
  out[4 * t + 1] = entries[t % 2].apply(t);
  Bins bins = count({{0, 0, 0}, 0}, t % 5);
  out[4 * t + 2] = bins.counts[0] + 100 * bins.counts[t % 3] + 10000 * bins.last;
#ifdef __NVCC__
  int *squares = static_cast<int *>(alloca(4 * t + 4));
#else
  int squares[64];
#endif
  for (int i = 0; i <= t; i++) squares[i] = i * i;
  out[4 * t + 3] = squares[t / 2];
  assert(t < 64);
  if (t < 2) printf("%s %5.2f %c %lld\n", entries[t].name, 0.5f * t, 'a' + t, -(1ll << 40));
}
