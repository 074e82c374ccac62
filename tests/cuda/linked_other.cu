// The other half of linked.cu.
__device__ int offset;
static __device__ __noinline__ int helper(int value) { return 3 * value; }
__device__ int scaled(int value) { return helper(value) + offset; }
