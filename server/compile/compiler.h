#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>

#include <absl/functional/any_invocable.h>

#include "base/status.h"
#include "kiln/internal/compiler.pb.h"
#include "server/compile/target.h"

namespace kiln::compile {

// Turns Slang source into code for one target, through a cache. Compilers crash, grow and read
// files, so they run in confined child processes, which start on demand and stay warm.
// Thread-safe.
class Compiler {
 public:
  struct Options {
    std::filesystem::path program;       // kiln-compiler.
    std::filesystem::path cache_folder;  // If empty, nothing is kept on disk.
    Target target;
    // If there is one, children are started by whoever serves this socket. See LaunchThrough.
    std::optional<int> launcher;
    // The bytes of a KernelBundle that the target can run. Its kernels need no child and no
    // toolchain, and count as found in memory.
    std::string_view bundle;
    int max_children = 4;
    int compiles_per_child = 200;  // A child is then replaced, which returns what it leaked.
    std::chrono::milliseconds time_limit = std::chrono::minutes(2);  // For a client's compile.
    uint64_t child_memory_bytes = uint64_t{4} << 30;
    uint64_t cache_memory_bytes = uint64_t{256} << 20;
    // Beyond this, the entries in `cache_folder` that were used longest ago are deleted.
    uint64_t cache_disk_bytes = uint64_t{1} << 30;
  };

  // Of a source. The daemon's own are known to compile, so a slow machine gets an hour for each.
  enum class Author : uint8_t { kClient, kDaemon };

  // A request that joined an equal one in progress counts as found in memory.
  enum class Origin : uint8_t { kCompiled, kMemory, kDisk };

  struct Result {
    std::shared_ptr<const internal::CompiledKernel> kernel;
    Origin origin = Origin::kCompiled;
  };

  struct Statistics {
    uint64_t compiles = 0;  // Failed ones too.
    uint64_t memory_hits = 0;
    uint64_t disk_hits = 0;
  };

  using Callback = absl::AnyInvocable<void(absl::StatusOr<Result>) &&>;
  using Answer = absl::AnyInvocable<void(bool) &&>;

  explicit Compiler(Options options);
  // Cancels the compiles that are unfinished, and returns once every callback has run.
  ~Compiler();

  // Returns at once. `done` runs later on one of the compiler's threads, where it may block; a
  // kernel in the cache never waits for another's compile. The errors are:
  //   INVALID_ARGUMENT     the source is wrong, or is refused; see ToProto
  //   FAILED_PRECONDITION  this machine lacks the target's toolchain
  //   DEADLINE_EXCEEDED    the compile passed the time limit
  //   RESOURCE_EXHAUSTED   the compile passed the memory limit, or $TMPDIR is full
  //   INTERNAL             the child crashed or was killed
  //   CANCELLED            this object is being destroyed, or all who asked have given up
  void Compile(v1::KernelSource source, Callback done, std::stop_token given_up = {},
               Author author = Author::kClient);
  // Tells `done`, in the same way, whether the bundle or the cache has it.
  void Probe(v1::KernelSource source, Answer done);

  // Returns at once, and readies a child in the background, so that the first kernel compiles as
  // fast as later ones. From then on, a child that has done its share is replaced at once. It costs
  // about a second of one core and 300 MiB, and failures are left for Compile to report.
  void WarmUp();

  Statistics statistics() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace kiln::compile
