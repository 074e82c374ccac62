// The nearest point to each query in a two-dimensional k-d tree, one query a thread.
// Stresses a traversal with a stack, in which each thread descends and backtracks at its own times.

// The tree is complete: node 1 is the root, and k has the children 2k and 2k + 1.
// Levels split on x and y in turn.
constexpr int LEVELS = 9, NODES = 1 << LEVELS;

__device__ __forceinline__ bool splits_x(int node) { return __clz(node) & 1; }

// Set-up: puts each node's point in the box that its ancestors leave, at the given fractions of it.
extern "C" __global__ void plant(const float2 *fractions, float2 *points) {
  int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node == 0 || node >= NODES) return;
  float2 low = {0.0f, 0.0f}, high = {1.0f, 1.0f};
  for (int below = 31 - __clz(node);; --below) {
    int ancestor = node >> below;
    float2 f = fractions[ancestor];
    float2 p = {low.x + f.x * (high.x - low.x), low.y + f.y * (high.y - low.y)};
    if (below == 0) {
      points[node] = p;
      return;
    }
    bool right = node >> (below - 1) & 1;
    if (splits_x(ancestor)) {
      if (right) low.x = p.x; else high.x = p.x;
    } else {
      if (right) low.y = p.y; else high.y = p.y;
    }
  }
}

extern "C" __global__ void kdtree(const float2 *points, const float2 *queries, int *nearest,
                                  float *distances, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float2 query = queries[i];

  struct __align__(8) Branch {
    int node;
    float bound;  // no point under the node has a smaller squared distance
  } stack[LEVELS];
  int depth = 0, best = 0;
  float least = INFINITY;
  stack[depth++] = {1, 0.0f};
  while (depth > 0) {
    Branch branch = stack[--depth];
    if (branch.bound >= least) continue;
    for (int node = branch.node; node < NODES;) {
      float2 p = points[node];
      float dx = query.x - p.x, dy = query.y - p.y, square = dx * dx + dy * dy;
      if (square < least) least = square, best = node;
      float across = splits_x(node) ? dx : dy;
      node = 2 * node + (across > 0.0f);
      if (node < NODES && across * across < least) stack[depth++] = {node ^ 1, across * across};
    }
  }
  nearest[i] = best;
  distances[i] = sqrtf(least);
}
