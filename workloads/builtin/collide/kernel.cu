// Contact forces between discs of diameter 1, found through a grid of unit cells with linked lists.
// Stresses lists of uneven length, with a branch on contact inside their walk.

// Forces add up in fixed point, so that the order of a list does not change the result.
constexpr float FIXED = 65536.0f;
constexpr int END = -1;

__device__ __forceinline__ int cell(float coordinate, int cells) {
  return min(max(__float2int_rd(coordinate), 0), cells - 1);
}

// Places each disc at an offset from its own lattice site, and links it into the list of its cell.
// So discs that are near in space are near in memory, as in a simulation that sorts them at times.
extern "C" __global__ void bin(const float2 *offsets, float2 *positions, int *heads, int *next,
                               int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int i = y * width + x;
  float2 offset = offsets[i], p = {x + offset.x, y + offset.y};
  positions[i] = p;
  next[i] = atomicExch(&heads[cell(p.y, height) * width + cell(p.x, width)], i);
}

// A contact is a damped spring along the line of centres, with friction across it.
extern "C" __global__ void collide(const float2 *positions, const float2 *velocities, const int *heads,
                                   const int *next, float2 *forces, int width, int height,
                                   float stiffness, float damping, float friction) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= width * height) return;
  float2 p = positions[i], v = velocities[i];
  int col = cell(p.x, width), row = cell(p.y, height);

  int2 sum = {0, 0};
  for (int y = max(row - 1, 0); y <= min(row + 1, height - 1); ++y) {
    for (int x = max(col - 1, 0); x <= min(col + 1, width - 1); ++x) {
      for (int j = heads[y * width + x]; j != END; j = next[j]) {
        float2 q = positions[j], apart = {q.x - p.x, q.y - p.y};
        float square = apart.x * apart.x + apart.y * apart.y;
        if (square >= 1.0f || square == 0.0f) continue;

        float inverse = rsqrtf(square), overlap = 1.0f - square * inverse;
        float2 normal = {inverse * apart.x, inverse * apart.y}, w = velocities[j];
        float parting = (w.x - v.x) * normal.x + (w.y - v.y) * normal.y;
        float sliding = (w.y - v.y) * normal.x - (w.x - v.x) * normal.y;
        float along = overlap * (damping * parting - stiffness), across = overlap * friction * sliding;
        sum.x += __float2int_rn(FIXED * (along * normal.x - across * normal.y));
        sum.y += __float2int_rn(FIXED * (along * normal.y + across * normal.x));
      }
    }
  }
  forces[i] = {sum.x / FIXED, sum.y / FIXED};
}
