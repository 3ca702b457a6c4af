#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <tuple>
#include <utility>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_context.h"

namespace kiln {

enum class ImageChannel : uint8_t { kRed, kGreen, kBlue, kAlpha, kBrightness };

// The maps that Kiln draws with, made from those that files have. Each result is worked out once,
// however many materials ask for it.
class DerivedImages {
 public:
  using Shared = std::shared_ptr<const Image>;

  // `context` must outlive it.
  explicit DerivedImages(LoadContext& context) : context_(context) {}

  bool HasAlpha(const Shared& image) { return SummaryOf(image).has_alpha; }
  // From 0 to 1.
  float MeanBrightness(const Shared& image) { return SummaryOf(image).mean_brightness; }

  // `base`, or white if that is null, with its channel `into` taken from `source`.
  absl::StatusOr<Shared> Merged(const Shared& base, ImageChannel into, const Shared& source,
                                ImageChannel from, bool inverted);

  // `bump` if it holds normals. Otherwise the normals of the heights in its `channel`.
  absl::StatusOr<Shared> Normals(const Shared& bump, ImageChannel channel);

 private:
  struct Summary {
    bool has_alpha;
    bool holds_normals;
    float mean_brightness;
  };

  const Summary& SummaryOf(const Shared& image);

  LoadContext& context_;
  std::map<Shared, Summary> summaries_;
  std::map<std::tuple<Shared, ImageChannel, Shared, ImageChannel, bool>, Shared> merged_;
  std::map<std::pair<Shared, ImageChannel>, Shared> normals_;
};

}  // namespace kiln
