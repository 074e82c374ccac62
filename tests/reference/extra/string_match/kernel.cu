// Longest prefix of any of three patterns at each position of a text: byte loads and stores, short divergent loops.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __global__ void match(const unsigned char *text, const unsigned char *patterns, unsigned char *longest, int count, int length) {
  int i = GID, best = 0;
  for (int p = 0; p < count; p++) {
    int j = 0;
    while (j < length && text[i + j] == patterns[p * length + j]) j++;
    best = max(best, j);
  }
  longest[i] = best;
}
