// The light of every scene: a sun, a lamp at the camera, and some from all around.

static const float3 kToSun = normalize(float3(0.3, -0.4, 1));
static const float kSun = 0.6;
static const float kHeadlight = 0.25;
static const float kAmbient = 0.15;

// The vectors have length 1, and are in the world's frame. The normal faces the camera.
float3 shade(float3 albedo, float3 normal, float3 to_camera) {
  return albedo * (kAmbient + kHeadlight * dot(normal, to_camera) + kSun * max(dot(normal, kToSun), 0));
}

uint8_t encode_srgb(float linear) {
  float encoded = linear <= 0.0031308 ? 12.92 * linear : 1.055 * pow(linear, 1 / 2.4) - 0.055;
  return uint8_t(saturate(encoded) * 255 + 0.5);
}
