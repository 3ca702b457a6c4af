#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/thread_pool.h"
#include "server/compile/compiler.h"
#include "server/worker/session/turn_queue.h"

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
      : options_(std::move(options)),
        background_(std::max(options_.max_children / 2, 1)),
        own_(std::make_shared<compile::Compiler>(options_)) {}

  compile::Compiler& own() const { return *own_; }
  // For its compiles that no request waits for, which leave half of its children to the rest.
  TurnQueue& background() { return background_; }
  // See CheckKernelRequest.architecture.
  absl::StatusOr<Choice> For(std::string_view architecture);

 private:
  compile::Compiler::Options options_;
  TurnQueue background_;
  // Makes and destroys the others, whose threads would inherit the executor's confinement.
  ThreadPool keeper_{1};
  std::shared_ptr<compile::Compiler> own_;
  std::map<std::string, std::shared_ptr<compile::Compiler>> others_;
};

}  // namespace kiln::worker
