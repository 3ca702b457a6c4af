#include "server/worker/session/compilers.h"

#include <future>

#include "server/compile/launcher.h"

namespace kiln::worker {
namespace {

constexpr size_t kMaxOthers = compile::kMostTargets - 1;

}  // namespace

absl::StatusOr<Compilers::Choice> Compilers::For(std::string_view architecture) {
  compile::Compiler::Options options = options_;
  if (!architecture.empty()) {
    KILN_ASSIGN_OR_RETURN(options.target, compile::TargetFor(architecture));
  }
  const compile::Target& target = options.target;
  if (target.architecture == options_.target.architecture) return Choice{target, own_};
  if (!others_.contains(target.architecture)) {
    if (others_.size() == kMaxOthers) {
      std::erase_if(others_, [](const auto& entry) { return entry.second.use_count() == 1; });
    }
    if (others_.size() == kMaxOthers) {
      return ResourceExhausted("the adapter is compiling for {} other architectures, the limit",
                               kMaxOthers);
    }
    options.bundle = {};  // It is for the adapter's own target.
    std::packaged_task<compile::Compiler*()> make([&] { return new compile::Compiler(options); });
    std::future<compile::Compiler*> made = make.get_future();
    keeper_.Post(std::move(make));
    others_[target.architecture].reset(made.get(), [this](compile::Compiler* compiler) {
      keeper_.Post([compiler] { delete compiler; });
    });
  }
  return Choice{target, others_[target.architecture]};
}

}  // namespace kiln::worker
