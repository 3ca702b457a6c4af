#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "base/child_process.h"
#include "base/message_socket.h"
#include "base/status.h"
#include "kiln/internal/compiler.pb.h"
#include "server/compile/compiler.h"
#include "server/compile/launcher.h"

namespace kiln::compile {

// A running kiln-compiler, as its user sees it. Destroying it kills the program and all that
// the program started, and removes their files. Not thread-safe.
class CompilerChild {
 public:
  // This and Compile block, until the time limit or until `stop`. Their errors are Compiler's.
  static absl::StatusOr<std::unique_ptr<CompilerChild>> Start(const Compiler::Options& options,
                                                              const std::stop_token& stop);
  ~CompilerChild();

  // The result has no key yet. ABORTED means that the child's files were removed, and that another
  // child may succeed.
  absl::StatusOr<internal::CompiledKernel> Compile(const v1::KernelSource& source,
                                                   std::chrono::milliseconds time_limit,
                                                   const std::stop_token& stop);

  // See CompilerReply.
  const std::string& fingerprint() const { return fingerprint_; }

  // False once it has died, failed or done its share of compiles.
  bool IsUsable() const;

 private:
  CompilerChild(const Compiler::Options& options, LaunchedChild child);

  // Sends `request`, unless that is null, and waits for a reply that is no error.
  absl::StatusOr<internal::CompilerReply> Ask(const v1::KernelSource* request,
                                              std::chrono::milliseconds time_limit,
                                              const std::stop_token& stop);
  // Kills a child that has failed, and returns the error that says how.
  absl::Status Abandon(const absl::Status& cause, const std::stop_token& stop);
  // Returns how it ended, once it and its files have gone; or nothing if that is not known.
  std::optional<ExitStatus> Kill();

  const uint64_t memory_limit_bytes_;
  int compiles_left_;
  UniqueFd leash_;
  MessageSocket socket_;
  std::string fingerprint_;
  bool killed_ = false;
  std::optional<ExitStatus> exit_;
};

}  // namespace kiln::compile
