#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/thread_pool.h"
#include "server/compile/compiler.h"

namespace kiln::worker {

// The compiler for a worker's adapter, and those for other architectures that clients ask about.
// They share one folder as their cache. It belongs to the executor's thread, which may be confined
// once this has been made.
class Compilers {
 public:
  struct Choice {
    compile::Target target;
    // Hold it until its compile has called back.
    std::shared_ptr<compile::Compiler> compiler;
  };

  explicit Compilers(compile::Compiler::Options options)
      : options_(std::move(options)), own_(std::make_shared<compile::Compiler>(options_)) {}

  compile::Compiler& own() const { return *own_; }
  // See CheckKernelRequest.architecture.
  absl::StatusOr<Choice> For(std::string_view architecture);

 private:
  compile::Compiler::Options options_;
  // Makes and destroys the others, whose threads would inherit the executor's confinement.
  ThreadPool keeper_{1};
  std::shared_ptr<compile::Compiler> own_;
  std::map<std::string, std::shared_ptr<compile::Compiler>> others_;
};

// Where one session's compiles wait. A compiler serves its requests in order, and is given only a
// few of each session's at once, so sessions take turns. It belongs to the executor's thread.
class CompileQueue {
 public:
  using Start = absl::AnyInvocable<void() &&>;

  explicit CompileQueue(uint64_t most_at_once) : places_(most_at_once) {}

  // Calls `start` now, or from OnFinished, which must follow it once.
  void Add(Start start) {
    waiting_.push_back(std::move(start));
    StartNext();
  }
  void OnFinished() {
    ++places_;
    StartNext();
  }
  void DropWaiting() { waiting_.clear(); }

 private:
  void StartNext() {
    if (places_ == 0 || waiting_.empty()) return;
    --places_;
    Start start = std::move(waiting_.front());
    waiting_.pop_front();
    std::move(start)();
  }

  uint64_t places_;
  std::deque<Start> waiting_;
};

}  // namespace kiln::worker
