// Floyd-Warshall on 40 nodes: 40 short launches on warm caches, with blocks that end in a partial warp.
extern "C" __global__ void relax(int *dist, int n, int k) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int through = dist[y * n + k] + dist[k * n + x];
  if (through < dist[y * n + x]) dist[y * n + x] = through;
}
