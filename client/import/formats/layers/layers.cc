#include "client/import/formats/layers/layers.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <tuple>

#include <glm/common.hpp>

namespace kiln {
namespace {

using Values = DerivedImages::Values;

// What Kiln's surfaces reflect head on, but for metals; and what a diamond does.
constexpr float kDielectric = 0.04F;
constexpr float kMostDielectric = 0.17F;
// Nothing refracts, so glass blends. This much of it remains, or it would vanish.
constexpr float kGlassOpacity = 0.25F;

float Brightest(const glm::vec3& color) { return std::max({color.r, color.g, color.b}); }

float Saturation(const glm::vec3& color) {
  return Brightest(color) > 0 ? 1 - (std::min({color.r, color.g, color.b}) / Brightest(color)) : 0;
}

bool Shows(const Signal& weight) { return Brightest(weight.factor) > 0; }

// A texel of a metallic_roughness_map.
glm::vec4 Finish(float roughness, float metallic) { return {1, roughness, metallic, 1}; }

// The roughness at which Kiln's highlight is as bright as that of a dielectric of `reflectance`.
// GGX's peak is the reflectance over the fourth power of the roughness.
float MatchPeak(float roughness, float metallic, float reflectance) {
  const float scale = std::sqrt(std::sqrt(kDielectric / std::max(reflectance, 1e-12F)));
  // However smooth it is, a surface that reflects nothing has no highlight.
  const float matched = std::min(std::max(roughness, 0.01F) * scale, 1.0F);
  return glm::mix(matched, roughness, metallic);
}

// The base colour c and the metallic m, last, for which
//   diffuse (1 - max(specular)) = c (1 - m) (1 - kDielectric)
//   specular = kDielectric (1 - m) + c m
// hold in their brightest channels. Without c, that is a quadratic in m.
glm::vec4 SolveForMetal(const glm::vec3& diffuse, const glm::vec3& specular) {
  const float mirrored = Brightest(specular);
  if (mirrored <= kDielectric) return {diffuse, 0};
  const glm::vec3 scattered = diffuse * (1 - mirrored) / (1 - kDielectric);
  const float b = Brightest(scattered) + mirrored - (2 * kDielectric);
  const float root = std::sqrt((b * b) + (4 * kDielectric * (mirrored - kDielectric)));
  const float metallic = std::clamp((root - b) / (2 * kDielectric), 0.0F, 1.0F);
  // In the other channels the two disagree.
  const glm::vec3 as_paint = scattered / std::max(1 - metallic, 1e-6F);
  const glm::vec3 as_metal =
      (specular - (kDielectric * (1 - metallic))) / std::max(metallic, 1e-6F);
  return {glm::clamp(glm::mix(as_paint, as_metal, metallic * metallic), 0.0F, 1.0F), metallic};
}

// Files that began as Phong's have strong grey highlights on paint. Solving those for a metal would
// bleach the paint.
float PaintShare(const glm::vec3& diffuse, const glm::vec3& specular) {
  return glm::smoothstep(0.05F, 0.2F, Brightest(diffuse)) *
         (1 - glm::smoothstep(0.1F, 0.3F, Saturation(specular)));
}

// The formulas. Each names its inputs first.

glm::vec4 Product(Values in) { return in[0] * in[1]; }

glm::vec4 ColorWithMetal(Values in) {
  const auto [color, reflectance, metallic] = std::tuple(in[0], in[1], in[2].x);
  const glm::vec3 solved = SolveForMetal(color, reflectance);
  const float share = (1 - PaintShare(color, reflectance)) * (1 - metallic);
  return {glm::mix(glm::vec3(color), solved, share), color.a};
}

glm::vec4 FinishWithMetal(Values in) {
  const auto [color, reflectance, metallic, roughness] = std::tuple(in[0], in[1], in[2].x, in[3].x);
  const float paint = PaintShare(color, reflectance);
  const float metal = glm::mix(SolveForMetal(color, reflectance).w * (1 - paint), 1.0F, metallic);
  const float whole = Brightest(reflectance);
  return Finish(MatchPeak(roughness, metal, glm::mix(std::min(whole, kDielectric), whole, paint)),
                metal);
}

glm::vec4 OneHighlight(Values in) {
  const auto [metallic, roughness, reflectance] = std::tuple(in[0].x, in[1].x, Brightest(in[2]));
  const auto [anisotropy, coat, coat_roughness] = std::tuple(in[3].x, in[4].x, in[5].x);
  // A stretched highlight has the peak of a round one with the geometric mean of its two widths.
  const float alpha = roughness * roughness;
  const float below = std::sqrt(std::sqrt(alpha * glm::mix(alpha, 1.0F, anisotropy * anisotropy)));
  // The two layers count by the light that each reflects.
  const float on_coat = coat * kDielectric;
  const float share = on_coat / std::max(on_coat + glm::mix(reflectance, 1.0F, metallic), 1e-6F);
  return Finish(MatchPeak(glm::mix(below, coat_roughness, share), metallic, reflectance + on_coat),
                metallic);
}

glm::vec4 WithSubsurface(Values in) {
  const auto [color, below, share] = std::tuple(in[0], in[1], in[2].x * (1 - in[3].x));
  return {glm::mix(glm::vec3(color), glm::vec3(below), share), color.a};
}

glm::vec4 WithSheen(Values in) {
  const auto [color, sheen, roughness] = std::tuple(in[0], glm::vec3(in[1]), in[2].x);
  // A fit to what the Charlie distribution reflects, over all lights and views.
  const float albedo = roughness * (0.44F - (0.2F * roughness));
  return {(glm::vec3(color) * (1 - (Brightest(sheen) * albedo))) + (sheen * albedo), color.a};
}

// What multiplies the base colour and its alpha.
glm::vec4 GlassFilter(Values in) {
  const auto [tint, passed] = std::tuple(glm::vec3(in[0]), in[1].x * (1 - in[2].x));
  return {glm::mix(glm::vec3(1), tint, passed), glm::mix(1.0F, kGlassOpacity, passed)};
}

glm::vec4 CutOut(Values in) {
  const auto [color, cutoff] = std::tuple(in[0], in[1].x);
  return {glm::vec3(color), color.a >= cutoff ? 1 : 0};
}

class Flattener {
 public:
  Flattener(const Layers& layers, const glm::vec3& color, MaterialData& material,
            DerivedImages& images, LoadContext& context)
      : layers_(layers),
        material_(material),
        options_(material.options),
        images_(images),
        context_(context),
        color_{.factor = {color, options_.base_color[3]},
               .map = material.base_color_map,
               .ignore_map_alpha = options_.ignore_map_alpha} {}

  absl::StatusOr<glm::vec3> Run() && {
    KILN_RETURN_IF_ERROR(MergeHighlights());
    KILN_RETURN_IF_ERROR(MergeColors());
    KILN_RETURN_IF_ERROR(PassLight());
    material_.base_color_map = color_.map;
    options_.base_color[3] = color_.factor.a;
    options_.ignore_map_alpha = color_.ignore_map_alpha || !(options_.alpha_cutoff > 0);
    return glm::vec3(color_.factor);
  }

 private:
  Signal metallic() const {
    return Uniform(options_.metallic).From(material_.metallic_roughness_map, ImageChannel::kBlue);
  }

  Signal roughness() const {
    return Uniform(options_.roughness).From(material_.metallic_roughness_map, ImageChannel::kGreen);
  }

  absl::StatusOr<Signal> Multiplied(Signal first, const Signal& second) {
    if (first.map && second.map) return images_.Derive(Product, {first, second});
    const glm::vec4 factor = first.factor * second.factor;
    if (second.map) first = second;
    first.factor = factor;
    return first;
  }

  absl::Status SetFinish(DerivedImages::Formula* formula, std::initializer_list<Signal> inputs) {
    KILN_ASSIGN_OR_RETURN(const Signal finish, images_.Derive(formula, inputs, Transfer::kLinear));
    material_.metallic_roughness_map = finish.map;
    options_.roughness = finish.factor.g;
    options_.metallic = finish.factor.b;
    return absl::OkStatus();
  }

  absl::Status SetColor(DerivedImages::Formula* formula, std::initializer_list<Signal> inputs) {
    KILN_ASSIGN_OR_RETURN(color_, images_.Derive(formula, inputs));
    return absl::OkStatus();
  }

  // Of the part that is not metal, head on.
  absl::StatusOr<Signal> Reflectance() {
    const float root = (layers_.ior - 1) / (layers_.ior + 1);
    Signal tint = layers_.specular_color;
    tint.factor = glm::min(tint.factor * root * root, 1.0F);
    return Multiplied(tint, layers_.specular);
  }

  // Only a metal reflects so much. But one grey for a whole surface that has a colour is Phong's.
  bool MayBeMetal(const Signal& reflectance) const {
    const bool is_painted = !reflectance.map && Saturation(reflectance.factor) < 0.1F &&
                            Brightest(color_.factor) > kDielectric;
    return Brightest(reflectance.factor) > kMostDielectric && !is_painted;
  }

  absl::Status MergeHighlights() {
    KILN_ASSIGN_OR_RETURN(Signal reflectance, Reflectance());
    bool is_in_material = !layers_.roughness;
    Signal rough = is_in_material ? roughness() : *layers_.roughness;
    if (MayBeMetal(reflectance)) {
      const Signal metal = metallic();
      KILN_RETURN_IF_ERROR(SetFinish(FinishWithMetal, {color_, reflectance, metal, rough}));
      KILN_RETURN_IF_ERROR(SetColor(ColorWithMetal, {color_, reflectance, metal}));
      reflectance = Uniform(kDielectric);
      rough = roughness();
      is_in_material = true;
    }
    WarnOfTint(reflectance.factor, context_);
    const bool is_stretched = Shows(layers_.anisotropy);
    const bool has_coat = Shows(layers_.clearcoat);
    if (is_stretched) context_.Warn("anisotropy is drawn as a round highlight");
    if (has_coat) context_.Warn("a clearcoat shares one highlight with the surface below it");
    const bool is_usual =
        !reflectance.map && std::abs(Brightest(reflectance.factor) - kDielectric) < 1e-3F;
    if (is_usual && is_in_material && !is_stretched && !has_coat) return absl::OkStatus();
    return SetFinish(OneHighlight, {metallic(), rough, reflectance, layers_.anisotropy,
                                    layers_.clearcoat, layers_.clearcoat_roughness});
  }

  absl::Status MergeColors() {
    if (Shows(layers_.subsurface)) {
      context_.Warn("subsurface scattering is drawn as a matt colour");
      KILN_RETURN_IF_ERROR(SetColor(
          WithSubsurface, {color_, layers_.subsurface_color, layers_.subsurface, metallic()}));
    }
    if (!Shows(layers_.sheen_color)) return absl::OkStatus();
    context_.Warn("sheen is drawn as its mean over all directions");
    return SetColor(WithSheen, {color_, layers_.sheen_color, layers_.sheen_roughness});
  }

  absl::Status PassLight() {
    if (!Shows(layers_.transmission)) return absl::OkStatus();
    KILN_ASSIGN_OR_RETURN(
        const Signal filter,
        images_.Derive(GlassFilter, {layers_.attenuation_color, layers_.transmission, metallic()}));
    if (!filter.map && filter.factor == glm::vec4(1)) return absl::OkStatus();
    context_.Warn("transmission is drawn as a blend, which neither bends nor blurs what is behind");
    if (options_.alpha_mode != AlphaMode::kBlend && options_.alpha_cutoff > 0) {
      KILN_RETURN_IF_ERROR(SetColor(CutOut, {color_, Uniform(options_.alpha_cutoff)}));
    }
    Blend(options_);
    KILN_ASSIGN_OR_RETURN(color_, Multiplied(color_, filter));
    return absl::OkStatus();
  }

  const Layers& layers_;
  MaterialData& material_;
  MaterialOptions& options_;
  DerivedImages& images_;
  LoadContext& context_;
  Signal color_;
};

}  // namespace

absl::Status Flatten(const Layers& layers, glm::vec3& color, MaterialData& material,
                     DerivedImages& images, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(color, Flattener(layers, color, material, images, context).Run());
  return absl::OkStatus();
}

void WarnOfTint(const glm::vec3& highlight, LoadContext& context) {
  // Fainter ones hardly show.
  if (Saturation(highlight) > 0.3F && Brightest(highlight) > kDielectric / 2) {
    context.Warn("a tinted highlight is drawn white");
  }
}

}  // namespace kiln
