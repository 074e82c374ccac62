// Renders a hydrogen orbital by marching rays through a volume, front to back, one pixel a thread.
// Stresses a loop that leaps over empty bricks, samples the others, and ends when a ray is opaque.
constexpr int CELLS = 32, SIDE = CELLS + 1;       // cells along an edge, and the voxels around them
constexpr int BRICK = 4, BRICKS = CELLS / BRICK;  // cells along a brick, and bricks along an edge
constexpr int ZERO = 128, CLEAR = 16;             // voxels within CLEAR of ZERO are transparent

// Set-up: the 3d wave function with m = 0, about a tilted axis.
extern "C" __global__ void fill_volume(unsigned char *voxels) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= SIDE * SIDE) return;
  float x = i % SIDE - CELLS / 2, y = i / SIDE - CELLS / 2;
#pragma unroll 1
  for (int layer = blockIdx.y; layer < SIDE; layer += gridDim.y) {
    float z = layer - CELLS / 2, axial = 0.8f * x + 0.48f * y + 0.36f * z;
    float square = x * x + y * y + z * z;
    float wave = (3.0f * axial * axial - square) * __expf(-0.45f * square * rsqrtf(square + 1e-6f));
    voxels[layer * SIDE * SIDE + i] = ZERO + __float2int_rn(23.0f * wave);
  }
}

// Set-up: the colour, times opacity, and the opacity of one step through each voxel value.
extern "C" __global__ void fill_transfer(float4 *transfer) {
  int value = (int)threadIdx.x - ZERO;
  float t = __saturatef((abs(value) - CLEAR) / (value > 0 ? 80.0f : 40.0f));
  float opacity = t * (0.25f + 0.75f * t);
  float strong = opacity, middle = opacity * (0.15f + 1.1f * t), weak = opacity * (0.05f + 0.9f * t * t);
  transfer[threadIdx.x] =
      value > 0 ? float4{strong, middle, weak, opacity} : float4{weak, middle, strong, opacity};
}

// Set-up: marks the bricks in which anything is visible. A thread checks a row of a brick's voxels.
extern "C" __global__ void mark_bricks(const unsigned char *voxels, unsigned char *occupied) {
  int x = threadIdx.x, y = blockIdx.x, z = blockIdx.y, peak = 0;
  const unsigned char *row =
      voxels + ((z * BRICK + threadIdx.z) * SIDE + y * BRICK + threadIdx.y) * SIDE + x * BRICK;
  for (int i = 0; i <= BRICK; ++i) peak = max(peak, abs(row[i] - ZERO));
  if (peak > CLEAR) occupied[(z * BRICKS + y) * BRICKS + x] = 1;
}

__device__ __forceinline__ float mix(float a, float b, float t) { return a + t * (b - a); }

__device__ __forceinline__ float trilinear(const unsigned char *v, float x, float y, float z) {
  const unsigned char *w = v + SIDE * SIDE;
  return mix(mix(mix(v[0], v[1], x), mix(v[SIDE], v[SIDE + 1], x), y),
             mix(mix(w[0], w[1], x), mix(w[SIDE], w[SIDE + 1], x), y), z);
}

// The z at which a ray leaves a brick through the faces across one axis.
__device__ __forceinline__ float leaves(unsigned cell, float start, float slope) {
  return __fdividef((cell / BRICK + (slope > 0.0f)) * BRICK - start, slope);
}

// The eye is on the volume's axis, `eye` cells before it. Rays sample the middle of each layer.
extern "C" __global__ void volume(const unsigned char *voxels, const unsigned char *occupied,
                                  const float4 *transfer, uchar3 *picture, int width, int height,
                                  float eye, float pitch) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (col >= width || row >= height) return;
  float2 slope = {(col + 0.5f - 0.5f * width) * pitch, (0.5f * height - row - 0.5f) * pitch};
  float2 start = {CELLS / 2 + eye * slope.x, CELLS / 2 + eye * slope.y};

  float3 light = {0.0f, 0.0f, 0.0f};
  float clarity = 1.0f;
  for (unsigned layer = 0; layer < CELLS && clarity > 0.02f;) {
    float x = start.x + (layer + 0.5f) * slope.x, y = start.y + (layer + 0.5f) * slope.y;
    unsigned i = __float2int_rd(x), j = __float2int_rd(y);
    if (i >= CELLS || j >= CELLS) break;

    if (occupied[(layer / BRICK * BRICKS + j / BRICK) * BRICKS + i / BRICK]) {
      float value = trilinear(voxels + (layer * SIDE + j) * SIDE + i, x - i, y - j, 0.5f);
      float4 sample = transfer[__float2int_rn(value)];
      light = {light.x + clarity * sample.x, light.y + clarity * sample.y, light.z + clarity * sample.z};
      clarity *= 1.0f - sample.w;
      ++layer;
    } else {
      float side = fminf(leaves(i, start.x, slope.x), leaves(j, start.y, slope.y));
      layer = max(layer + 1, min((layer / BRICK + 1) * BRICK, __float2uint_rn(side)));
    }
  }

  picture[row * width + col] = make_uchar3(255.0f * __saturatef(light.x + 0.02f * clarity),
                                           255.0f * __saturatef(light.y + 0.03f * clarity),
                                           255.0f * __saturatef(light.z + 0.08f * clarity));
}
