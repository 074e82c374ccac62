// Counts the matches of a pattern in DNA by Horspool's method, one segment of the text a thread.
// Stresses nested loops: comparisons that stop at a mismatch, inside shifts of uneven size.
constexpr int LETTERS = 4;

// A match belongs to the segment in which it starts.
extern "C" __global__ void strings(const unsigned char *text, const unsigned char *pattern, int *matches,
                                   int text_length, int pattern_length, int segment) {
  __shared__ int shifts[LETTERS];
  int last = pattern_length - 1;
  if (threadIdx.x < LETTERS) {
    int k = last - 1;
    while (k >= 0 && pattern[k] != threadIdx.x) --k;
    shifts[threadIdx.x] = last - k;
  }
  __syncthreads();

  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i * segment >= text_length) return;
  int end = min((i + 1) * segment, text_length - last), count = 0;
  for (int at = i * segment; at < end; at += shifts[text[at + last]]) {
    int k = last;
    while (k >= 0 && text[at + k] == pattern[k]) --k;
    if (k < 0) ++count;
  }
  matches[i] = count;
}
