// Reflection models. Directions have length 1 and point away from the surface: `wi` to the light,
// `wo` to the eye, and `wh` half way between. A light's colour is what a white matt surface that
// faces it shows, so every BRDF here is times pi.

import lights;
import materials;
import scene;

// Left undivided, so that a product of them costs one division.
struct Ratio {
  float numerator;
  float denominator;

  float times(float x) { return x * numerator / denominator; }
}
Ratio operator*(Ratio a, Ratio b) {
  return { a.numerator * b.numerator, a.denominator * b.denominator };
}

// D, times pi: the GGX (Trowbridge-Reitz) distribution of microfacet normals. Walter et al.,
// "Microfacet Models for Refraction through Rough Surfaces" (2007).
Ratio ggx_distribution(float alpha2, float n_dot_h) {
  return { alpha2, sqr(sqr(n_dot_h) * (alpha2 - 1) + 1) };
}

// G1 / (2 cos theta), where G1 is Smith's masking function for GGX, from the same paper.
Ratio smith_masking(float alpha2, float cos_theta) {
  return { 1, cos_theta + sqrt(lerp(sqr(cos_theta), 1, alpha2)) };
}

// F: Schlick's approximation of the Fresnel reflectance (1994).
float3 schlick_fresnel(float3 f0, float cos_theta) {
  return lerp(f0, float3(1), pow(1 - cos_theta, 5));
}

static const float kDielectricF0 = 0.04;
// A mirror's highlight would be a point, which no ray hits.
static const float kMinRoughness = 0.03;

// The light that leaves along `wo`: f(wo, wi) cos(theta_i), times the light's colours.
[ForceInline]
float3 reflected_light(Features features, Surface surface, ViewLight light, float3 wi, float3 wo) {
  float3 n = surface.shading_normal, wh = fast_normalize(wi + wo);
  float n_dot_i = dot(n, wi), n_dot_h = saturate(dot(n, wh));
  float3 lambert = surface.albedo * light.color() * n_dot_i;
  if (features.has(Feature.BlinnPhong) && surface.shading == Shading.BlinnPhong) {
    // As in OpenGL's fixed pipeline, the highlight has no cosine.
    float highlight =
        surface.shininess() > 0 ? surface.specular() * pow(n_dot_h, surface.shininess()) : 0;
    return lambert + light.specular_color() * highlight;
  }
  if (!features.has(Feature.MetallicRoughness) || surface.shading != Shading.MetallicRoughness)
    return lambert;

  // glTF 2.0, appendix B: the specular BRDF is F D G / (4 |n.wi| |n.wo|), with G = G1(wi) G1(wo).
  float metallic = saturate(surface.metallic());
  float alpha = sqr(clamp(surface.roughness(), kMinRoughness, 1)), alpha2 = sqr(alpha);
  Ratio D = ggx_distribution(alpha2, n_dot_h);
  Ratio G_i = smith_masking(alpha2, n_dot_i), G_o = smith_masking(alpha2, abs(dot(n, wo)));
  float o_dot_h = saturate(dot(wo, wh));
  float3 F_dielectric = schlick_fresnel(float3(kDielectricF0), o_dot_h);
  float3 F = lerp(F_dielectric, schlick_fresnel(surface.albedo, o_dot_h), metallic);
  return lambert * ((1 - metallic) * (1 - F_dielectric)) +
         light.specular_color() * F * (D * (G_i * G_o)).times(n_dot_i);
}
