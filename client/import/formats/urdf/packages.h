// ROS packages, and the files that a URDF names in them or beside itself.

#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace kiln {

// Looks in the caller's folders, then around the URDF, then where ROS's variables lead. A package
// is known by the name in its package.xml, or by that of its folder.
class RosPackages {
 public:
  RosPackages(const std::filesystem::path& urdf, std::span<const std::string> given);

  // The package's folder. NOT_FOUND says how to supply it.
  absl::StatusOr<std::filesystem::path> FindPackage(const std::string& name);

  // Takes a path, a `package://`, `model://` or `file://` URI, or a path after `$(find PACKAGE)`.
  // NOT_FOUND does not repeat the name.
  absl::StatusOr<std::filesystem::path> FindFile(std::string_view name);

 private:
  using Path = std::filesystem::path;
  using Index = std::multimap<std::string, Path>;

  // The first of the package's folders that has `relative`, which may be empty.
  std::optional<Path> Search(const std::string& package, std::string_view relative);
  absl::StatusOr<Path> FindInPackage(const std::string& package, std::string_view relative);
  // The packages at or below `root`, by the names in their manifests.
  const Index& Crawl(const Path& root);

  std::vector<Path> given_;
  // The URDF's folder, and each one above it.
  std::vector<Path> ancestors_;
  std::map<Path, Index> crawled_;
};

}  // namespace kiln
