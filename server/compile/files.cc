#include "server/compile/files.h"

#include <array>
#include <cstdlib>
#include <system_error>

#include <absl/cleanup/cleanup.h>

#include "base/unique_fd.h"

namespace kiln::compile {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SystemError("cannot open {}", path.string());
  std::string bytes;
  std::array<char, 1 << 16> chunk = {};
  while (const ssize_t size = read(file.get(), chunk.data(), chunk.size())) {
    if (size < 0) return SystemError("cannot read {}", path.string());
    bytes.append(chunk.data(), size);
  }
  return bytes;
}

absl::Status WriteFile(const std::filesystem::path& path, std::string_view bytes) {
  std::string draft = path.string() + ".XXXXXX";
  const UniqueFd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return SystemError("cannot create {}", path.string());
  absl::Cleanup discard = [&] { unlink(draft.c_str()); };
  while (!bytes.empty()) {
    const ssize_t size = write(file.get(), bytes.data(), bytes.size());
    if (size < 0) return SystemError("cannot write {}", path.string());
    bytes.remove_prefix(size);
  }
  if (rename(draft.c_str(), path.c_str()) != 0)
    return SystemError("cannot replace {}", path.string());
  std::move(discard).Cancel();
  return absl::OkStatus();
}

void RemoveFolder(const std::filesystem::path& path) {
  constexpr int kAttempts = 10;
  std::error_code error;
  for (int i = 0; i < kAttempts && std::filesystem::exists(path, error); ++i) {
    std::filesystem::remove_all(path, error);
  }
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create() {
  std::error_code error;
  std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (!error) parent = std::filesystem::absolute(parent, error);
  if (error)
    return FailedPrecondition("there is no folder for temporary files: {}", error.message());
  std::string path = parent / "kiln-compiler-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return SystemError("cannot create {}", path);
  return TemporaryFolder(path);
}

}  // namespace kiln::compile
