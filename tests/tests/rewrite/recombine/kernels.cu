// The shapes in which nvcc compiles branches. `nvcc -ptx -arch=sm_52 kernels.cu` gives kernels.ptx.
// Each thread reads a word of `in`, which decides its arms, and writes one of `out`.
#define KERNEL(name) extern "C" __global__ void name(const unsigned *in, unsigned *out)
#define ROLLED _Pragma("unroll 1")

template <unsigned FACTOR> __device__ __forceinline__ unsigned churn(unsigned x) {
  ROLLED for (int round = 0; round < 12; ++round) x = (x ^ x >> 7) * FACTOR + round;
  return x;
}

__device__ __noinline__ unsigned far_away(unsigned x) { return churn<11>(x); }

__device__ __forceinline__ unsigned in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ __forceinline__ unsigned in_grid() { return blockIdx.x * block_size() + in_block(); }
__device__ __forceinline__ unsigned count() { return gridDim.x * block_size() - 13; }

__device__ __forceinline__ unsigned by_kind(unsigned kind, unsigned x) {
  switch (kind) {
    case 0: return churn<3>(x);
    case 1: return churn<5>(x + 1);
    case 2: return churn<7>(x + 2);
    case 3: return churn<9>(x + 3);
    case 4: return churn<13>(x + 4);
    default: return x;
  }
}

KERNEL(single) {
  unsigned i = in_grid();
  if (i >= count()) return;
  unsigned x = in[i] + i;
  if (in[i] % 4 == 0) x = churn<3>(x);
  out[i] = x;
}

KERNEL(binary) {
  unsigned i = in_grid();
  if (i >= count()) return;
  if (in[i] & 1) out[i] = churn<3>(threadIdx.x) + blockDim.x * blockDim.y * blockDim.z;
  else out[i] += far_away(threadIdx.y + threadIdx.z);
}

KERNEL(wide_and_narrow) {
  unsigned i = in_grid(), x = in[i];
  double wide = x;
  unsigned short narrow = x + i;
  bool flag = x & 16;
  if (x & 1) ROLLED for (int k = 0; k < 9; ++k) wide = wide * 0.5 + narrow, narrow *= 3, flag ^= narrow & 8;
  else ROLLED for (int k = 0; k < 9; ++k) wide = wide * 0.25 - k, narrow += 7, flag |= narrow == 99;
  out[i] = flag ? (long long)wide : narrow;
}

KERNEL(same_every_round) {
  unsigned i = in_grid(), kind = in[i] % 6, x = i;
  ROLLED for (int round = 0; round < 3; ++round) x = by_kind(kind, x) + round;
  out[i] = x;
}

KERNEL(grid_stride) {
  ROLLED for (unsigned i = in_grid(); i < 2 * count(); i += count() + 13) out[i] = by_kind(in[i] % 6, i);
}

KERNEL(with_break) {
  unsigned i = in_grid(), dice = in[i], x = i;
  ROLLED for (int round = 0; round < 4; ++round, dice >>= 3) {
    if (dice & 1) {
      x = churn<3>(x);
      if (x % 4 == 0) return;
    } else {
      x = churn<5>(x);
      if (x % 8 == 0) break;
    }
    x += round;
  }
  out[i] = x;
}

KERNEL(tiles) {
  __shared__ unsigned tile[256];
  unsigned i = in_grid(), t = in_block(), x = i;
  ROLLED for (int round = 0; round < 2; ++round) {
    tile[t] = x;
    __syncthreads();
    if (i < count()) x = by_kind((in[i] >> round) % 6, tile[(t + 1) % block_size()]);
    __syncthreads();
  }
  out[i] = x;
}

KERNEL(left_before_barrier) {
  __shared__ unsigned first;
  unsigned i = in_grid();
  if (in_block() == 0) first = in[i];
  if (in_block() % 5 == 3) return;
  __syncthreads();
  out[i] = in[i] & 1 ? churn<3>(first + i) : churn<5>(first);
}

KERNEL(vote_after) {
  unsigned i = in_grid();
  if (i % 7 == 0) return;
  unsigned x = in[i] & 1 ? churn<3>(i) : churn<5>(i);
  out[i] = __ballot_sync(~0u, x & 4) + x;
}

KERNEL(one_after_another) {
  unsigned i = in_grid(), x = in[i] & 1 ? churn<3>(i) : churn<5>(i);
  atomicAdd(&out[i], x);
  atomicAdd(&out[i], in[i] & 2 ? churn<7>(x) : churn<9>(x));
}

// The local array is in use only if the input is all ones, as in `sinf` for huge arguments.
KERNEL(rarely_local) {
  unsigned i = in_grid(), x = i, dice = in[i], table[8];
  if (dice == ~0u) ROLLED for (int k = 0; k < 8; ++k) table[k] = i * k;
  ROLLED for (int round = 0; round < 2; ++round) {
    if (dice >> round & 1) {
      x = churn<3>(x);
      if (dice == ~0u) x += table[x % 8]++;
      x = churn<7>(x);
    } else {
      x = churn<5>(x);
    }
  }
  out[i] = x;
}
