#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/limits.h"
#include "client/import/data/load_options.h"

namespace kiln {

// What the steps of one load share: its options, its warnings, and how much it holds so far.
// Messages do not name the model's file; whoever began the load adds that.
class LoadContext {
 public:
  // `on_growth` is told, after each Reserve, about how many bytes have been reserved in all.
  explicit LoadContext(LoadOptions options = {}, std::function<void(uint64_t)> on_growth = {})
      : options_(std::move(options)), on_growth_(std::move(on_growth)) {}

  const LoadOptions& options() const { return options_; }

  // For what is simply absent, could not show in a picture, or is drawn as the nearest thing that
  // Kiln has. Each text is kept once.
  void Warn(std::string text);

  // For what would change the picture and cannot be read, such as "the texture 'a.dds' cannot be
  // read: its format is unknown". If losses are allowed it is a warning, and the caller goes on.
  // Otherwise it is DATA_LOSS, which passes up through any file that names this one.
  absl::Status Lose(std::string text);

  // Adds to the load's count, or fails if that passes the limit. Call it before making room for
  // anything whose size a file claims.
  absl::Status Reserve(const ModelLimit& limit, uint64_t count);

  // In order, each after `subject`. Very many are cut short, with a count of the rest.
  std::vector<std::string> Warnings(std::string_view subject) const;

  // The image files that have been decoded, by canonical path. A robot's meshes often share one.
  using Images = std::map<std::pair<std::filesystem::path, Transfer>, std::shared_ptr<const Image>>;
  Images& images() { return images_; }

 private:
  LoadOptions options_;
  std::function<void(uint64_t)> on_growth_;
  std::set<std::string> warnings_;
  std::map<const ModelLimit*, uint64_t> counts_;
  uint64_t reserved_bytes_ = 0;
  Images images_;
};

// The error that ended a load, as its caller is to see it: a loss says how to allow it.
absl::Status WithAdvice(const absl::Status& error);

}  // namespace kiln
