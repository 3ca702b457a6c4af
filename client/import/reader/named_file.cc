#include "client/import/reader/named_file.h"

#include <cstdint>
#include <fstream>
#include <span>
#include <system_error>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <boost/locale/encoding_utf.hpp>
#include <boost/url/pct_string_view.hpp>

namespace kiln {
namespace {

// The entry of `folder` that has this name exactly, or else the first that has it in another case.
std::optional<std::filesystem::path> FindEntry(const std::filesystem::path& folder,
                                               std::string_view name) {
  std::error_code ignored;
  if (std::filesystem::exists(folder / name, ignored)) return folder / name;
  std::optional<std::filesystem::path> found;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::filesystem::path& path = entry.path();
    if (absl::EqualsIgnoreCase(path.filename().native(), name) && (!found || path < *found)) {
      found = path;
    }
  }
  return found;
}

std::optional<std::filesystem::path> FollowSteps(const std::filesystem::path& folder,
                                                 std::span<const std::string_view> steps) {
  std::optional<std::filesystem::path> path = folder;
  for (const std::string_view step : steps) {
    path = FindEntry(*path, step);
    if (!path) return std::nullopt;
  }
  std::error_code ignored;
  return std::filesystem::is_regular_file(*path, ignored) ? path : std::nullopt;
}

std::optional<std::filesystem::path> FollowName(const std::filesystem::path& folder,
                                                std::string_view name) {
  const std::vector<std::string_view> steps =
      absl::StrSplit(name, absl::ByAnyChar("/\\"), absl::SkipEmpty());
  if (name.starts_with('/')) {
    if (auto path = FollowSteps("/", steps)) return path;
  }
  for (std::span rest = steps; !rest.empty(); rest = rest.subspan(1)) {
    if (auto path = FollowSteps(folder.empty() ? "." : folder, rest)) return path;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::string> ReadWholeFile(const std::filesystem::path& path, LoadContext& context) {
  std::error_code error;
  const uint64_t size_bytes = std::filesystem::file_size(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read the file");
  KILN_RETURN_IF_ERROR(context.Reserve(kFileBytes, size_bytes));
  std::string bytes(size_bytes, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    return SystemError("cannot read the file");
  }
  return bytes;
}

absl::Status CheckHasContents(std::string_view bytes) {
  if (bytes.empty()) return InvalidArgument("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    return InvalidArgument("it is a Git LFS pointer: run `git lfs pull` to get the file itself");
  }
  return absl::OkStatus();
}

std::optional<std::filesystem::path> FindNamedFile(const std::filesystem::path& folder,
                                                   std::string_view name) {
  name = absl::StripSuffix(absl::StripPrefix(absl::StripAsciiWhitespace(name), "\""), "\"");
  if (auto path = FollowName(folder, name)) return path;
  // Programs on Windows write Latin-1, and the file's own name has since become UTF-8.
  const std::span bytes(reinterpret_cast<const uint8_t*>(name.data()), name.size());
  const auto recoded =
      boost::locale::conv::utf_to_utf<char>(std::u32string(std::from_range, bytes));
  return recoded != name ? FollowName(folder, recoded) : std::nullopt;
}

std::string DecodeUri(std::string_view uri) {
  const auto escaped = boost::urls::make_pct_string_view(uri);
  return escaped ? escaped->decode() : std::string(uri);
}

}  // namespace kiln
