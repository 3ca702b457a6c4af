#include "server/compile/confinement.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/unique_fd.h"

namespace kiln::compile {
namespace {

// Landlock's first version has all of these. The headers of the oldest glibc know no later one.
constexpr uint64_t kFirstAccesses = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;
constexpr uint64_t kTruncateSinceVersion3 = 1 << 14;
constexpr uint64_t kBindAndConnectSinceVersion4 = 3;
constexpr uint64_t kReadAccess = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;

constexpr auto kSystemLibraries =
    std::to_array({"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"});

// Sanitizers map terabytes for themselves.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kCanLimitMemory = false;
#else
constexpr bool kCanLimitMemory = true;
#endif

absl::Status Allow(const UniqueFd& rules, const std::filesystem::path& path, uint64_t access) {
  const UniqueFd file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file) return absl::OkStatus();
  const landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = file.get()};
  if (syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
    return SystemError("cannot allow the use of {}", path.string());
  }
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

absl::Status ConfineThread(const std::vector<std::filesystem::path>& readable,
                           const std::filesystem::path& scratch) {
  if (!CanConfine()) return absl::OkStatus();
  const struct {
    uint64_t files = kFirstAccesses | (LandlockVersion() >= 3 ? kTruncateSinceVersion3 : 0);
    uint64_t network = LandlockVersion() >= 4 ? kBindAndConnectSinceVersion4 : 0;
  } handled;
  const UniqueFd rules(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!rules) return SystemError("cannot use Landlock");
  for (const char* path : kSystemLibraries) KILN_RETURN_IF_ERROR(Allow(rules, path, kReadAccess));
  for (const auto& path : readable) KILN_RETURN_IF_ERROR(Allow(rules, path, kReadAccess));
  KILN_RETURN_IF_ERROR(Allow(rules, scratch, handled.files));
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
