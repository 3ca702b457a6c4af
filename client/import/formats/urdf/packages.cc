#include "client/import/formats/urdf/packages.h"

#include <deque>
#include <ranges>
#include <system_error>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <tinyxml2.h>

#include "base/environment.h"
#include "base/text.h"
#include "client/import/reader/named_file.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// A search for manifests may have begun in a home folder, or have met a loop of links.
constexpr size_t kMaxCrawledEntries = 20'000;
// A package without a manifest is taken to begin at most this far above its URDF.
constexpr size_t kMaxFoldersAbove = 2;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::optional<std::string> ManifestName(const fs::path& folder) {
  std::error_code ignored;
  const fs::path path = folder / "package.xml";
  tinyxml2::XMLDocument manifest;
  if (!fs::is_regular_file(path, ignored) || manifest.LoadFile(path.c_str()) != 0) return {};
  const tinyxml2::XMLElement* name =
      tinyxml2::XMLConstHandle(manifest).FirstChildElement().FirstChildElement("name").ToElement();
  if (name == nullptr || name->GetText() == nullptr) return {};
  return std::string(absl::StripAsciiWhitespace(name->GetText()));
}

fs::path Absolute(const fs::path& path) {
  std::error_code ignored;
  const fs::path normal = fs::absolute(path, ignored).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

std::vector<fs::path> PathsIn(const char* variable) {
  std::vector<fs::path> paths;
  const std::string value = EnvironmentValue(variable);
  for (const std::string_view path : absl::StrSplit(value, ':', absl::SkipEmpty())) {
    paths.push_back(Absolute(path));
  }
  return paths;
}

// The package and the path in it, if the name has that form.
std::optional<std::pair<std::string, std::string_view>> SplitPackage(std::string_view name) {
  const bool is_uri =
      absl::ConsumePrefix(&name, "package://") || absl::ConsumePrefix(&name, "model://");
  if (!is_uri && !absl::ConsumePrefix(&name, "$(find ")) return {};
  std::pair<std::string, std::string_view> parts =
      absl::StrSplit(name, absl::MaxSplits(absl::ByAnyChar(is_uri ? "/\\" : ")"), 1));
  while (absl::ConsumePrefix(&parts.second, "/")) continue;
  return parts;
}

absl::Status NoPackage(std::string_view name) {
  return NotFound(
      "the package {} is not around the file, nor in ROS_PACKAGE_PATH or AMENT_PREFIX_PATH; give "
      "its folder in package_paths, or by --package-path",
      Quoted(name));
}

}  // namespace

RosPackages::RosPackages(const Path& urdf, std::span<const std::string> given)
    : given_(std::from_range, given | std::views::transform(Absolute)) {
  std::error_code ignored;
  // A link to a URDF lies in one tree, and the URDF in another.
  for (Path path : {Absolute(urdf), fs::canonical(urdf, ignored)}) {
    while (path.has_relative_path()) {
      path = path.parent_path();
      if (!std::ranges::contains(ancestors_, path)) ancestors_.push_back(path);
    }
  }
}

const RosPackages::Index& RosPackages::Crawl(const Path& root) {
  const auto [entry, is_new] = crawled_.try_emplace(root);
  if (!is_new) return entry->second;
  size_t entries = 0;
  for (std::deque<Path> folders = {root}; !folders.empty(); folders.pop_front()) {
    if (const auto name = ManifestName(folders.front())) {
      entry->second.emplace(*name, folders.front());
      continue;
    }
    std::vector<Path> inner;
    std::error_code error;
    for (fs::directory_iterator next(folders.front(), error);
         !error && next != fs::end(next) && ++entries < kMaxCrawledEntries; next.increment(error)) {
      std::error_code ignored;
      if (next->is_directory(ignored) && !next->path().filename().native().starts_with('.')) {
        inner.push_back(next->path());
      }
    }
    std::ranges::sort(inner);
    folders.insert(folders.end(), inner.begin(), inner.end());
  }
  return entry->second;
}

std::optional<fs::path> RosPackages::Search(const std::string& package, std::string_view relative) {
  std::optional<Path> found;
  const auto is_in = [&](const Path& folder) {
    if (Exists(folder / relative)) found = folder;
    return found.has_value();
  };
  const auto is_at = [&](const Path& folder) {
    // A repository often has the name of one of the packages in it.
    const Path inner = folder / package;
    if (ManifestName(inner) == package && is_in(inner)) return true;
    return ((folder.filename() == package || ManifestName(folder) == package) && is_in(folder)) ||
           is_in(inner);
  };
  const auto is_below = [&](const Path& root) {
    if (is_at(root)) return true;
    const auto [first, last] = Crawl(root).equal_range(package);
    return std::ranges::any_of(std::ranges::subrange(first, last) | std::views::values, is_in);
  };
  const auto is_installed = [&](const Path& prefix) { return is_in(prefix / "share" / package); };
  // A repository's packages lie side by side, and a workspace's under `src`.
  const auto is_neighbour = [&](const Path& folder) {
    return (ManifestName(folder) && is_below(folder.parent_path())) ||
           (folder.filename() == "src" && is_below(folder));
  };
  std::ignore = std::ranges::any_of(given_, is_below) || std::ranges::any_of(ancestors_, is_at) ||
                std::ranges::any_of(PathsIn("ROS_PACKAGE_PATH"), is_below) ||
                std::ranges::any_of(PathsIn("AMENT_PREFIX_PATH"), is_installed) ||
                std::ranges::any_of(PathsIn("CMAKE_PREFIX_PATH"), is_installed) ||
                std::ranges::any_of(ancestors_, is_neighbour);
  return found;
}

absl::StatusOr<fs::path> RosPackages::FindPackage(const std::string& name) {
  if (std::optional<Path> folder = Search(name, "")) return *std::move(folder);
  return NoPackage(name);
}

absl::StatusOr<fs::path> RosPackages::FindInPackage(const std::string& package,
                                                    std::string_view relative) {
  if (const std::optional<Path> folder = Search(package, relative)) return *folder / relative;
  if (const std::optional<Path> folder = Search(package, "")) {
    if (std::optional<Path> file = FindNamedFile(*folder, relative)) return *std::move(file);
    return NotFound("the package's folder {} has no such file", Quoted(folder->native()));
  }
  // The package may have been copied without its manifest, under another name.
  for (const Path& folder : given_) {
    if (Exists(folder / relative)) return folder / relative;
  }
  for (const Path& folder : ancestors_ | std::views::take(1 + kMaxFoldersAbove)) {
    if (ManifestName(folder)) break;
    if (Exists(folder / relative)) return folder / relative;
  }
  return NoPackage(package);
}

absl::StatusOr<fs::path> RosPackages::FindFile(std::string_view name) {
  name = absl::StripAsciiWhitespace(name);
  const bool is_uri = name.contains("://");
  absl::ConsumePrefix(&name, "file://");
  const auto find = [&](std::string_view path) -> absl::StatusOr<Path> {
    if (const auto parts = SplitPackage(path)) return FindInPackage(parts->first, parts->second);
    std::optional<Path> own = FindNamedFile(ancestors_.front(), path);
    if (own && absl::EqualsIgnoreCase(own->native(), (ancestors_.front() / path).native())) {
      return *std::move(own);
    }
    // PyBullet looks in the folders above too.
    for (const Path& folder : ancestors_) {
      if (Exists(folder / path)) return folder / path;
    }
    if (own) return *std::move(own);
    return NotFound("there is no such file");
  };
  absl::StatusOr<Path> file = find(name);
  return !file.ok() && is_uri && name.contains('%') ? find(DecodeUri(name)) : file;
}

}  // namespace kiln
