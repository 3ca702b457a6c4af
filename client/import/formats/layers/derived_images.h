#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <glm/vec3.hpp>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_context.h"
#include "client/import/formats/layers/signal.h"

namespace kiln {

// The maps that Kiln draws with, made from those that files have. Each result is worked out once,
// however many materials ask for it.
class DerivedImages {
 public:
  using Shared = std::shared_ptr<const Image>;
  // Of some signals at one point, linear.
  using Values = std::span<const glm::vec4>;
  using Formula = glm::vec4(Values);

  // `context` must outlive it.
  explicit DerivedImages(LoadContext& context) : context_(context) {}

  bool HasAlpha(const Shared& image) { return SummaryOf(image).has_alpha; }
  // Of its bytes, from 0 to 1.
  glm::vec3 MeanColor(const Shared& image) { return SummaryOf(image).mean_color; }

  // `formula` of the inputs: a factor if none has a map, and otherwise a map as fine as their
  // finest, whose values are from 0 to 1. A map that is placed otherwise than the first is a loss.
  absl::StatusOr<Signal> Derive(Formula* formula, std::initializer_list<Signal> inputs,
                                Transfer transfer = Transfer::kSrgb);

  // Whether the two maps lie alike on a surface, and so can become one. If not, `map` is a loss.
  absl::StatusOr<bool> CanJoin(const MapData& map, const MapData& other);

  // `base`, or white if that is null, with its channel `into` taken from `source`.
  absl::StatusOr<Shared> Merged(const Shared& base, ImageChannel into, const Shared& source,
                                ImageChannel from, bool inverted);

  // `bump` if it holds normals. Otherwise the normals of the heights in its `channel`.
  absl::StatusOr<Shared> Normals(const Shared& bump, ImageChannel channel);

 private:
  struct Summary {
    bool has_alpha;
    bool holds_normals;
    glm::vec3 mean_color;
  };

  // All that a signal's values depend on. The floats are as bits, since NaN has no order.
  using SignalKey = std::tuple<Shared, std::array<uint32_t, 4>, uint32_t,
                               std::optional<ImageChannel>, Transfer, bool>;

  static SignalKey KeyOf(const Signal& signal);

  const Summary& SummaryOf(const Shared& image);

  LoadContext& context_;
  std::map<Shared, Summary> summaries_;
  std::map<std::tuple<Shared, ImageChannel, Shared, ImageChannel, bool>, Shared> merged_;
  std::map<std::pair<Shared, ImageChannel>, Shared> normals_;
  std::map<std::tuple<uintptr_t, Transfer, std::vector<SignalKey>>, Shared> derived_;
};

}  // namespace kiln
