// A Julia set, coloured by smoothed escape time, one pixel a thread.
// Stresses an escape loop whose trip count changes sharply between neighbouring pixels.
constexpr float ESCAPE = 64.0f;  // of the squared modulus

extern "C" __global__ void julia(uchar3 *picture, int width, int height, float c_re, float c_im,
                                 float pitch, int limit) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (col >= width || row >= height) return;

  float re = (col - 0.5f * width) * pitch, im = (0.5f * height - row) * pitch;
  int count = 0;
  while (count < limit && re * re + im * im <= ESCAPE) {
    float next_re = re * re - im * im + c_re;
    im = 2.0f * re * im + c_im;
    re = next_re;
    ++count;
  }

  float t = 1.0f;
  if (count < limit) t = __saturatef((count + 1 - __log2f(__log2f(re * re + im * im))) / limit);
  // From night blue through amber to white.
  float red = __saturatef(3.2f * t - 0.25f), green = __saturatef(t * (2.0f - t));
  float blue = __saturatef(0.12f + t * (2.9f + t * (-8.4f + t * 6.4f)));
  picture[row * width + col] = make_uchar3(255.0f * red, 255.0f * green, 255.0f * blue);
}
