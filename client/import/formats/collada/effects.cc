#include "client/import/formats/collada/effects.h"

#include <algorithm>
#include <array>
#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <glm/gtc/type_ptr.hpp>

#include "base/text.h"
#include "client/import/formats/parsing/words.h"
#include "client/import/reader/named_file.h"

namespace kiln::collada {
namespace {

// Of Maya's placement of a texture, each with the value at which it does nothing.
constexpr auto kLostPlacements = std::to_array<std::pair<const char*, double>>({
    {"coverageU", 1},
    {"coverageV", 1},
    {"noiseU", 0},
    {"noiseV", 0},
    {"rotateFrame", 0},
    {"rotateUV", 0},
    {"stagger", 0},
    {"translateFrameU", 0},
    {"translateFrameV", 0},
});

std::string_view TextOf(Element element) { return Trimmed(element.text().get()); }

// The first element with this tag in the <extra> of `parent`, whichever program's it is.
Element ExtraOf(Element parent, const char* tag) {
  for (const Element extra : parent.children("extra")) {
    for (const Element technique : extra.children("technique")) {
      if (const Element found = technique.child(tag)) return found;
    }
  }
  return {};
}

// Maya's placement of a texture, which other exporters write too.
double PlacementOf(Element texture, const char* tag, double absent) {
  const std::string_view text = TextOf(ExtraOf(texture, tag));
  if (absl::EqualsIgnoreCase(text, "true")) return 1;
  if (absl::EqualsIgnoreCase(text, "false")) return 0;
  return ParseNumber(text).value_or(absent);
}

Sampler::Address AddressOf(Element wrap, bool maya_wraps, bool maya_mirrors) {
  const std::string_view mode = TextOf(wrap);
  if (mode == "CLAMP" || mode == "NONE") return Sampler::Address::kClamp;
  if (mode == "BORDER") return Sampler::Address::kBorder;
  if (mode.starts_with("MIRROR") || maya_mirrors) return Sampler::Address::kMirror;
  return maya_wraps || !mode.empty() ? Sampler::Address::kRepeat : Sampler::Address::kClamp;
}

Sampler SamplerOf(Element sampler, Element texture) {
  const auto address = [&](const char* wrap, const char* maya_wrap, const char* maya_mirror) {
    return AddressOf(sampler.child(wrap), PlacementOf(texture, maya_wrap, 1) != 0,
                     PlacementOf(texture, maya_mirror, 0) != 0);
  };
  const bool is_nearest = TextOf(sampler.child("magfilter")) == "NEAREST";
  return {.filter = is_nearest ? Sampler::Filter::kNearest : Sampler::Filter::kLinear,
          .address = {address("wrap_s", "wrapU", "mirrorU"), address("wrap_t", "wrapV", "mirrorV"),
                      Sampler::Address::kRepeat}};
}

}  // namespace

class Effects::Reader {
 public:
  Reader(Effects& owner, Element material)
      : owner_(owner),
        instance_(material.child("instance_effect")),
        effect_(owner.document_.Find("effect", AttributeOf(instance_, "url"))),
        technique_(effect_.child("profile_COMMON").child("technique")) {
    const std::string_view name = AttributeOf(material, "name");
    material_.name = name.empty() ? AttributeOf(material, "id") : name;
    for (const char* tag : {"constant", "lambert", "phong", "blinn"}) {
      if (!shader_) shader_ = technique_.child(tag);
    }
  }

  absl::StatusOr<Effect> Read() && {
    if (!effect_) {
      owner_.context_.Warn(Format("{} has no effect", ObjectName("material", material_.name)));
    } else if (!technique_) {
      KILN_RETURN_IF_ERROR(owner_.context_.Lose("its effect has no <profile_COMMON>"));
    }
    KILN_RETURN_IF_ERROR(shader_.name() == std::string_view("constant") ? ReadUnlit() : ReadLit());
    KILN_RETURN_IF_ERROR(ReadOpacity());
    return std::move(result_);
  }

 private:
  // It shows its emission alone, which some exporters call diffuse.
  absl::Status ReadUnlit() {
    material_.unlit = true;
    const Element slot = shader_.child(shader_.child("diffuse") ? "diffuse" : "emission");
    KILN_ASSIGN_OR_RETURN(material_.diffuse, ColorOf(slot));
    return ReadMap(slot, &PhongMaterial::diffuse_map, Transfer::kSrgb);
  }

  absl::Status ReadLit() {
    KILN_ASSIGN_OR_RETURN(material_.diffuse, ColorOf(shader_.child("diffuse")));
    KILN_ASSIGN_OR_RETURN(const auto emission, ColorOf(shader_.child("emission")));
    material_.emission = emission.value_or(glm::vec4(0));
    KILN_RETURN_IF_ERROR(
        ReadMap(shader_.child("diffuse"), &PhongMaterial::diffuse_map, Transfer::kSrgb));
    KILN_RETURN_IF_ERROR(
        ReadMap(shader_.child("emission"), &PhongMaterial::emission_map, Transfer::kSrgb));
    KILN_RETURN_IF_ERROR(
        ReadMap(shader_.child("ambient"), &PhongMaterial::ambient_map, Transfer::kSrgb));
    const Element bump = SlotOrExtra("bump");
    KILN_RETURN_IF_ERROR(ReadMap(bump, &PhongMaterial::bump_map, Transfer::kLinear));
    material_.bump_scale = PlacementOf(bump.child("texture"), "amount", 1);
    KILN_RETURN_IF_ERROR(ReadReflection());
    if (shader_.name() == std::string_view("lambert")) return absl::OkStatus();

    KILN_ASSIGN_OR_RETURN(const auto specular, ColorOf(shader_.child("specular")));
    KILN_ASSIGN_OR_RETURN(const auto shininess, NumberOf(shader_.child("shininess")));
    material_.specular = specular.value_or(glm::vec4(0));
    material_.shininess = shininess.value_or(0);
    // Some exporters write a share of OpenGL's greatest exponent.
    if (material_.shininess < 1) material_.shininess *= 128;
    const Element exponent = shader_.child("shininess");
    if (exponent.child("texture")) material_.shininess = 128;
    KILN_RETURN_IF_ERROR(ReadMap(exponent, &PhongMaterial::shininess_map, Transfer::kLinear));
    Element strength = shader_.child("specular");
    if (!strength.child("texture")) strength = SlotOrExtra("specularLevel");
    return ReadMap(strength, &PhongMaterial::specular_map, Transfer::kLinear);
  }

  absl::Status ReadReflection() {
    const Element slot = shader_.child("reflective");
    KILN_ASSIGN_OR_RETURN(const auto color, ColorOf(slot));
    KILN_ASSIGN_OR_RETURN(const auto share, NumberOf(shader_.child("reflectivity")));
    if (share == 0) return absl::OkStatus();
    if (slot.child("texture")) return owner_.context_.Lose("its <reflective> map cannot be drawn");
    if (color && glm::vec3(*color) != glm::vec3(0)) {
      owner_.context_.Warn("a <reflective> surface mirrors the lights, but not its surroundings");
    }
    return absl::OkStatus();
  }

  // What the standard lacks, some exporters put beside its slots, and others in an <extra>.
  Element SlotOrExtra(const char* tag) const {
    Element slot = shader_.child(tag);
    for (const Element parent : {technique_, technique_.parent(), effect_}) {
      if (!slot) slot = ExtraOf(parent, tag);
    }
    return slot;
  }

  absl::Status ReadOpacity() {
    const Element slot = shader_.child("transparent");
    std::string_view mode = AttributeOf(slot, "opaque");
    // Version 1.4.0 has no such attribute, and only this meaning.
    const bool is_old = AttributeOf(owner_.document_.root(), "version") == "1.4.0";
    if (mode.empty()) mode = is_old && slot ? "RGB_ZERO" : "A_ONE";
    const bool zero_is_opaque = mode.ends_with("ZERO");

    KILN_ASSIGN_OR_RETURN(const auto given, ColorOf(slot));
    KILN_ASSIGN_OR_RETURN(const auto factor, NumberOf(shader_.child("transparency")));
    KILN_RETURN_IF_ERROR(ReadMap(slot, &PhongMaterial::opacity_map, Transfer::kLinear));
    if (material_.opacity_map) {
      material_.opacity_map->inverted = zero_is_opaque;
      if (zero_is_opaque) return absl::OkStatus();
    }
    constexpr glm::vec3 kLuminance(0.212671, 0.71516, 0.072169);
    const glm::vec4 color = given.value_or(glm::vec4(1));
    const float level = mode.starts_with("RGB") ? glm::dot(glm::vec3(color), kLuminance) : color.a;
    // White must come to exactly 1.
    const float share = std::round(level * factor.value_or(1) * 1e4F) / 1e4F;
    material_.opacity = zero_is_opaque ? 1 - share : share;
    return absl::OkStatus();
  }

  // The element that sets or declares a parameter of the effect.
  Element Parameter(std::string_view sid) const {
    const std::string name(sid);
    Element found = instance_.find_child_by_attribute("setparam", "ref", name.c_str());
    for (const Element parent : {technique_, technique_.parent(), effect_}) {
      if (!found) found = parent.find_child_by_attribute("newparam", "sid", name.c_str());
    }
    return found;
  }

  // The numbers of a slot such as <diffuse>, in place or in a parameter; perhaps none.
  absl::StatusOr<std::vector<double>> ValueOf(Element slot) const {
    if (const Element reference = slot.child("param"))
      slot = Parameter(AttributeOf(reference, "ref"));
    for (const char* tag : {"color", "float", "float3", "float4"}) {
      if (const Element value = slot.child(tag)) return NumbersIn(value);
    }
    return std::vector<double>();
  }

  absl::StatusOr<std::optional<float>> NumberOf(Element slot) const {
    KILN_ASSIGN_OR_RETURN(const std::vector<double> numbers, ValueOf(slot));
    if (numbers.empty()) return std::nullopt;
    return numbers.front();
  }

  absl::StatusOr<std::optional<glm::vec4>> ColorOf(Element slot) const {
    KILN_ASSIGN_OR_RETURN(std::vector<double> numbers, ValueOf(slot));
    if (numbers.empty()) return std::nullopt;
    if (numbers.size() < 3) numbers.assign(3, double{numbers.front()});
    numbers.resize(4, 1);
    return glm::make_vec4(numbers.data());
  }

  // Through a sampler and, before version 1.5, a surface. Many exporters skip one or both.
  Element ImageElementOf(Element texture, Element sampler) const {
    const std::string_view source = TextOf(sampler.child("source"));
    for (const std::string_view id : {AttributeOf(sampler.child("instance_image"), "url"),
                                      TextOf(Parameter(source).child("surface").child("init_from")),
                                      source, AttributeOf(texture, "texture")}) {
      if (const Element image = owner_.document_.Find("image", id)) return image;
    }
    return {};
  }

  absl::Status ReadMap(Element slot, Effect::Map member, Transfer transfer) {
    const Element texture = slot.child("texture");
    if (!texture) return absl::OkStatus();
    MapData& map = (material_.*member).emplace().data;
    const Element sampler = Parameter(AttributeOf(texture, "texture")).child("sampler2D");
    const Element image = ImageElementOf(texture, sampler);
    if (!image) {
      owner_.context_.Warn(Format("the texture {} is left out: there is no such image",
                                  Quoted(AttributeOf(texture, "texture"))));
      return absl::OkStatus();
    }
    KILN_ASSIGN_OR_RETURN(map.image, owner_.ImageOf(image, transfer));
    if (map.image == nullptr) return absl::OkStatus();
    map.sampler = SamplerOf(sampler, texture);
    map.uv_transform =
        TiledUvs({PlacementOf(texture, "repeatU", 1), PlacementOf(texture, "repeatV", 1)},
                 {PlacementOf(texture, "offsetU", 0), PlacementOf(texture, "offsetV", 0)});
    result_.uv_names.emplace_back(member, AttributeOf(texture, "texcoord"));
    for (const auto& [tag, neutral] : kLostPlacements) {
      if (PlacementOf(texture, tag, neutral) == neutral) continue;
      KILN_RETURN_IF_ERROR(owner_.context_.Lose(
          Format("the <{}> of {} cannot be applied", tag, Quoted(map.image->name))));
    }
    return absl::OkStatus();
  }

  Effects& owner_;
  Element instance_;
  Element effect_;
  Element technique_;
  Element shader_;
  Effect result_;
  PhongMaterial& material_ = result_.material;
};

absl::StatusOr<const Effect*> Effects::Of(Element material) {
  const auto [entry, is_new] = effects_.try_emplace(material);
  if (is_new && material) {
    absl::StatusOr<Effect> effect = Reader(*this, material).Read();
    if (!effect.ok()) return InContext(Describe(material), effect.status());
    entry->second = *std::move(effect);
  }
  return &entry->second;
}

absl::StatusOr<ImageLibrary::Shared> Effects::ImageOf(Element image, Transfer transfer) {
  const Element source = image.child("init_from");
  const Element hex = source.child("hex") ? source.child("hex") : image.child("data");
  if (!hex) {
    const std::string_view uri = TextOf(source.child("ref") ? source.child("ref") : source);
    return images_.Find(folder_, DecodeUri(absl::StripPrefix(uri, "file://")), transfer);
  }
  const auto read = [&]() -> absl::StatusOr<std::string> {
    std::string digits(TextOf(hex));
    std::erase_if(digits, absl::ascii_isspace);
    std::string bytes;
    if (absl::HexStringToBytes(digits, &bytes)) return bytes;
    return InvalidArgument("{} is not in hexadecimal", Describe(image));
  };
  return images_.Embedded(image.internal_object(), AttributeOf(image, "id"), transfer, read);
}

}  // namespace kiln::collada
