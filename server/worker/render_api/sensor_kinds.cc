#include "server/worker/render_api/sensor_kinds.h"

#include <algorithm>
#include <vector>

#include <absl/strings/str_join.h>

#include "base/text.h"

namespace kiln::worker {
namespace {

void SetBit(uint32_t bit, std::vector<uint32_t>& words) {
  words.resize(std::max<size_t>(words.size(), (bit / 32) + 1));
  words[bit / 32] |= 1U << (bit % 32);
}

}  // namespace

void CheckOutputs(const google::protobuf::RepeatedPtrField<std::string>& names,
                  std::initializer_list<render::Feature> offered, SensorSpec& spec,
                  ValueChecker& check) {
  using render::OutputKind;
  std::vector<OutputKind> kinds;
  for (const render::Feature feature : offered) {
    kinds.push_back(*std::ranges::find(render::kOutputKinds, feature, &OutputKind::feature));
  }
  for (const std::string& name : names) {
    const auto kind = std::ranges::find(kinds, name, &OutputKind::name);
    if (kind == kinds.end()) {
      const auto name_of = [](std::string* out, const OutputKind& known) { *out += known.name; };
      return check.Fail(InvalidArgument("there is no output {}; there are: {}", Quoted(name),
                                        absl::StrJoin(kinds, ", ", name_of)));
    }
    if (std::ranges::contains(spec.outputs, name, &OutputKind::name)) {
      return check.Fail(InvalidArgument("output {} is named twice", Quoted(name)));
    }
    spec.outputs.push_back(*kind);
  }
  if (spec.outputs.empty()) spec.outputs = {kinds.front()};
  for (const OutputKind& output : spec.outputs) spec.sensor.features.Add(output.feature);
}

void CheckNoise(const v1::RangeNoise& noise, uint64_t seed, render::SensorSettings& sensor,
                ValueChecker& check) {
  check.Leading("the noise's stddev", noise.stddev(), kNotNegative, {&sensor.noise_stddev[0], 3});
  sensor.dropout = check.Number("the noise's dropout", noise.dropout(), kFraction);
  sensor.seed = seed;
  sensor.first_world = noise.first_world();
  sensor.features.Add(render::Feature::kNoise,
                      sensor.dropout > 0 || sensor.noise_stddev != glm::vec3(0));
}

void IgnoreBody(uint32_t body, const render::Scene::Options& scene, SensorSpec& spec,
                ValueChecker& check) {
  if (body >= scene.bodies) {
    return check.Fail(InvalidArgument("ignore_bodies names body {}, but {} has {} bodies", body,
                                      scene.name, scene.bodies));
  }
  SetBit(body, spec.ignored_bodies);
}

void IgnoreLabel(uint32_t label, SensorSpec& spec, ValueChecker& check) {
  // Their bits then take at most 2 MiB.
  constexpr uint32_t kLastLabel = (1U << 24) - 1;
  if (label > kLastLabel) {
    return check.Fail(
        InvalidArgument("ignore_labels names {}, but takes 0 to {}", label, kLastLabel));
  }
  SetBit(label, spec.ignored_labels);
}

}  // namespace kiln::worker
