#include "server/compile/confinement.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/unique_fd.h"

namespace kiln::compile {
namespace {

// Landlock's first version has all of these. The headers of the oldest glibc know no later one.
constexpr uint64_t kFirstAccesses = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;
constexpr uint64_t kMoveSinceVersion2 = 1 << 13;
constexpr uint64_t kTruncateSinceVersion3 = 1 << 14;
constexpr uint64_t kBindAndConnectSinceVersion4 = 3;
constexpr uint64_t kReadAccess =
    LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kWriteAccess =
    kReadAccess | LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncateSinceVersion3;

constexpr auto kSystemLibraries =
    std::to_array({"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"});

// Sanitizers map terabytes for themselves.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kCanLimitMemory = false;
#else
constexpr bool kCanLimitMemory = true;
#endif

bool IsWithin(const std::filesystem::path& inner, const std::filesystem::path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

// `hidden` are canonical. Landlock has no rule that denies, so a folder that holds one is allowed
// entry by entry.
absl::Status Allow(const UniqueFd& rules, const std::filesystem::path& given, uint64_t access,
                   const std::vector<std::filesystem::path>& hidden = {}) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::canonical(given, error);
  if (error || std::ranges::any_of(hidden, [&](auto& each) { return IsWithin(path, each); })) {
    return absl::OkStatus();
  }
  if (std::ranges::any_of(hidden, [&](auto& each) { return IsWithin(each, path); })) {
    for (std::filesystem::directory_iterator entry(path, error), end; entry != end;
         entry.increment(error)) {
      if (!entry->is_symlink(error)) KILN_RETURN_IF_ERROR(Allow(rules, *entry, access, hidden));
    }
    return absl::OkStatus();
  }
  UniqueFd file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file) return absl::OkStatus();
  if (!std::filesystem::is_directory(path, error)) access &= ~LANDLOCK_ACCESS_FS_READ_DIR;
  const landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = file.get()};
  if (syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
    return SystemError("cannot allow the use of {}", path.string());
  }
  // A rule holds for an inode, and /proc makes a new one for a file that nobody has open.
  static auto* const kKeptOpen = new std::vector<UniqueFd>();
  if (IsWithin(path, "/proc")) kKeptOpen->push_back(std::move(file));
  return absl::OkStatus();
}

absl::Status Lower(int resource, uint64_t value) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<uint64_t>(limit.rlim_cur, value);
  if (setrlimit(resource, &limit) != 0) return SystemError("cannot limit the compiler");
  return absl::OkStatus();
}

int64_t LandlockVersion() {
  return syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

}  // namespace

bool CanConfine() { return LandlockVersion() > 0; }

absl::Status ConfineThread(const FileRights& rights) {
  if (!CanConfine()) return absl::OkStatus();
  const struct {
    uint64_t files = kFirstAccesses | (LandlockVersion() >= 2 ? kMoveSinceVersion2 : 0) |
                     (LandlockVersion() >= 3 ? kTruncateSinceVersion3 : 0);
    uint64_t network = LandlockVersion() >= 4 ? kBindAndConnectSinceVersion4 : 0;
  } handled;
  const UniqueFd rules(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!rules) return SystemError("cannot use Landlock");
  std::vector<std::filesystem::path> hidden;
  for (const std::filesystem::path& path : rights.hidden) {
    std::error_code error;
    std::filesystem::path real =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    if (!real.empty()) hidden.push_back(real.has_filename() ? real : real.parent_path());
  }
  for (const char* path : kSystemLibraries)
    KILN_RETURN_IF_ERROR(Allow(rules, path, kReadAccess, hidden));
  for (const auto& path : rights.readable)
    KILN_RETURN_IF_ERROR(Allow(rules, path, kReadAccess, hidden));
  for (const auto& path : rights.writable) {
    KILN_RETURN_IF_ERROR(Allow(rules, path, kWriteAccess & handled.files, hidden));
  }
  KILN_RETURN_IF_ERROR(Allow(rules, rights.scratch, handled.files));
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_landlock_restrict_self, rules.get(), 0) != 0) {
    return SystemError("cannot use Landlock");
  }
  return absl::OkStatus();
}

absl::Status LimitMemory(uint64_t size_bytes) {
  KILN_RETURN_IF_ERROR(Lower(RLIMIT_CORE, 0));
  if (!kCanLimitMemory) return absl::OkStatus();
  // Slang does not check what malloc returns, so running out of memory is a crash like any other.
  const auto on_crash = [](int signal) {
    if (errno == ENOMEM) std::_Exit(kOutOfMemoryExitCode);
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  };
  for (const int signal : {SIGSEGV, SIGABRT}) std::signal(signal, on_crash);
  return Lower(RLIMIT_DATA, size_bytes);
}

}  // namespace kiln::compile
