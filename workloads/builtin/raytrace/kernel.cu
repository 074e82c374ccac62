// Ray traces matte, metal and glass spheres on a chequered floor in sunlight, one pixel a thread.
// Stresses a loop over bounces around a switch on the material, and shadow rays that stop early.
enum Material { MATTE, METAL, GLASS };

struct Sphere {
  float3 centre;
  float radius;
  float3 colour;
  Material material;
};

constexpr int SPHERES = 6;
__constant__ Sphere spheres[SPHERES] = {
    {{0.1f, 1.0f, 6.0f}, 1.0f, {0.85f, 0.87f, 0.9f}, METAL},
    {{-1.2f, 0.6f, 4.1f}, 0.6f, {0.92f, 0.98f, 0.96f}, GLASS},
    {{1.7f, 0.65f, 4.9f}, 0.65f, {0.85f, 0.08f, 0.05f}, MATTE},
    {{0.45f, 0.35f, 3.7f}, 0.35f, {0.95f, 0.65f, 0.2f}, METAL},
    {{-2.3f, 0.8f, 6.8f}, 0.8f, {0.05f, 0.25f, 0.85f}, MATTE},
    {{-0.3f, 0.2f, 3.3f}, 0.2f, {0.1f, 0.6f, 0.15f}, MATTE},
};

constexpr float EPSILON = 1e-3f, FAR = 60.0f, INDEX = 1.5f;
constexpr int SKY = -1, FLOOR = SPHERES;

__device__ __forceinline__ float3 operator+(float3 a, float3 b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}

__device__ __forceinline__ float3 operator-(float3 a, float3 b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}

__device__ __forceinline__ float3 operator*(float3 a, float3 b) {
  return {a.x * b.x, a.y * b.y, a.z * b.z};
}

__device__ __forceinline__ float3 operator*(float s, float3 a) { return {s * a.x, s * a.y, s * a.z}; }

__device__ __forceinline__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

__device__ __forceinline__ float3 normalise(float3 a) { return rsqrtf(dot(a, a)) * a; }

__device__ __forceinline__ float3 sun() { return {-0.64f, 0.6f, -0.48f}; }

__device__ __forceinline__ float3 sky(float height) {
  float t = __saturatef(3.0f * height);
  return (1.0f - t) * float3{0.9f, 0.8f, 0.7f} + t * float3{0.15f, 0.35f, 0.8f};
}

// The distance along a ray to the sphere's surface, or FAR.
__device__ __forceinline__ float distance(const Sphere &sphere, float3 from, float3 ray) {
  float3 offset = sphere.centre - from;
  float along = dot(offset, ray);
  float discriminant = along * along - dot(offset, offset) + sphere.radius * sphere.radius;
  if (discriminant <= 0.0f) return FAR;
  float half = sqrtf(discriminant);
  return along - half > EPSILON ? along - half : along + half > EPSILON ? along + half : FAR;
}

__device__ __forceinline__ float3 shade(float3 point, float3 normal, float3 ray, float3 colour) {
  float3 light = float3{0.16f, 0.19f, 0.25f} * colour;
  float facing = dot(normal, sun());
  if (facing <= 0.0f) return light;
#pragma unroll 1
  for (int s = 0; s < SPHERES; ++s) {
    if (distance(spheres[s], point, sun()) < FAR) return light;
  }
  float highlight = 0.6f * __powf(__saturatef(dot(normal, normalise(sun() - ray))), 60.0f);
  return light + facing * colour + float3{highlight, highlight, highlight};
}

__device__ __forceinline__ float3 trace(float3 from, float3 ray, int bounces) {
  float3 light = {0.0f, 0.0f, 0.0f}, weight = {1.0f, 1.0f, 1.0f};
  for (int bounce = 0; bounce < bounces; ++bounce) {
    float nearest = FAR;
    int hit = SKY;
    if (from.y + FAR * ray.y < 0.0f) nearest = __fdividef(-from.y, ray.y), hit = FLOOR;
#pragma unroll 1
    for (int s = 0; s < SPHERES; ++s) {
      float t = distance(spheres[s], from, ray);
      if (t < nearest) nearest = t, hit = s;
    }
    if (hit == SKY) return light + weight * sky(ray.y);

    from = from + nearest * ray;
    float3 normal = {0.0f, 1.0f, 0.0f}, colour = {0.85f, 0.8f, 0.72f};
    Material material = MATTE;
    if (hit != FLOOR) {
      normal = normalise(from - spheres[hit].centre);
      colour = spheres[hit].colour;
      material = spheres[hit].material;
    } else if ((__float2int_rd(from.x) + __float2int_rd(from.z)) & 1) {
      colour = {0.1f, 0.12f, 0.15f};
    }

    float cosine = -dot(ray, normal);
    switch (material) {
      case MATTE: {
        float haze = 1.0f - __expf(-0.002f * nearest * nearest);
        return light + weight * ((1.0f - haze) * shade(from, normal, ray, colour) + haze * sky(0.0f));
      }
      case METAL:
        ray = ray + 2.0f * cosine * normal;
        break;
      case GLASS: {
        float ratio = INDEX;
        if (cosine > 0.0f) {  // on entry, a share by Schlick's rule mirrors the sky
          float mirrored = 0.04f + 0.96f * __powf(__saturatef(1.0f - cosine), 5.0f);
          light = light + mirrored * weight * sky(ray.y + 2.0f * cosine * normal.y);
          weight = (1.0f - mirrored) * weight;
          ratio = 1.0f / INDEX;
        }
        // A ray that entered a sphere can always leave it.
        float refracted = sqrtf(fmaxf(1.0f - ratio * ratio * (1.0f - cosine * cosine), 0.0f));
        ray = ratio * ray + (ratio * cosine - copysignf(refracted, cosine)) * normal;
        break;
      }
    }
    weight = weight * colour;
  }
  return light;
}

__device__ __forceinline__ unsigned char encode(float light) {
  return 255.0f * sqrtf(__saturatef(light)) + 0.5f;
}

extern "C" __global__ void raytrace(uchar3 *picture, int width, int height, int bounces) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (col >= width || row >= height) return;
  float3 ray = normalise({col + 0.5f - 0.5f * width, 0.27f * height - row, 1.5f * height});
  float3 light = trace({0.1f, 1.5f, 0.0f}, ray, bounces);
  picture[row * width + col] = make_uchar3(encode(light.x), encode(light.y), encode(light.z));
}
