// A bilateral filter that leaves out neighbours of a very different colour, one pixel a thread.
// Stresses a branch in the inner loop that follows the picture's edges and its noise.
constexpr int RADIUS = 3;

__device__ __forceinline__ unsigned char noisy(int value, int noise) {
  return min(max(value + noise, 0), 255);
}

// Set-up: adds noise to the picture.
extern "C" __global__ void add_noise(uchar4 *picture, const char4 *noise, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    uchar4 pixel = picture[i];
    char4 by = noise[i];
    picture[i] = {noisy(pixel.x, by.x), noisy(pixel.y, by.y), noisy(pixel.z, by.z), pixel.w};
  }
}

// Weights are Gaussian in distance and in colour, and zero beyond two `colour_sigma`.
extern "C" __global__ void denoise(const uchar4 *picture, uchar3 *filtered, int width, int height,
                                   float space_sigma, float colour_sigma) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float by_space = __fdividef(-0.5f, space_sigma * space_sigma);
  float by_colour = __fdividef(-0.5f, colour_sigma * colour_sigma);
  int cutoff = 4.0f * colour_sigma * colour_sigma;

  uchar4 centre = picture[y * width + x];
  float red = 0.0f, green = 0.0f, blue = 0.0f, total = 0.0f;
#pragma unroll 1
  for (int dy = -RADIUS; dy <= RADIUS; ++dy) {
    const uchar4 *row = picture + min(max(y + dy, 0), height - 1) * width;
    for (int dx = -RADIUS; dx <= RADIUS; ++dx) {
      uchar4 other = row[min(max(x + dx, 0), width - 1)];
      int r = other.x - centre.x, g = other.y - centre.y, b = other.z - centre.z;
      int difference = r * r + g * g + b * b;
      if (difference < cutoff) {
        float weight = __expf(by_space * (dx * dx + dy * dy) + by_colour * difference);
        red += weight * other.x, green += weight * other.y, blue += weight * other.z;
        total += weight;
      }
    }
  }
  float scale = __fdividef(1.0f, total);
  filtered[y * width + x] = make_uchar3(scale * red + 0.5f, scale * green + 0.5f, scale * blue + 0.5f);
}
