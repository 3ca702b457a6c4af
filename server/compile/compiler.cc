#include "server/compile/compiler.h"

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "server/compile/compiler_child.h"
#include "server/compile/kernel_bundle.h"
#include "server/compile/kernel_cache.h"

namespace kiln::compile {
namespace {

struct Job {
  v1::KernelSource source;
  std::chrono::milliseconds time_limit;
};

struct Waiter {
  Compiler::Callback done;
  std::stop_token given_up;
  std::chrono::milliseconds time_limit;
};

// More than one, so that a callback which blocks does not hold up every other cache hit.
constexpr int kLookupThreads = 4;

constexpr const char* kWarmUpSource = R"(
[shader("compute")] [numthreads(1, 1, 1)]
void warm(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float> x) { x[id.x] += sqrt(x[0]); })";

}  // namespace

// A request is looked up on one pool and, if it misses, compiled on another.
class Compiler::Impl {
 public:
  explicit Impl(Options options)
      : options_(std::move(options)),
        bundle_(options_.bundle),
        cache_(options_.cache_folder, options_.cache_memory_bytes, options_.cache_disk_bytes),
        compiles_(options_.max_children),
        lookups_(kLookupThreads) {}

  ~Impl() { stop_.request_stop(); }

  void Submit(v1::KernelSource source, Callback done, std::stop_token given_up, Author author) {
    Waiter waiter = {std::move(done), std::move(given_up),
                     author == Author::kDaemon ? std::chrono::hours(1) : options_.time_limit};
    lookups_.Post([this, source = std::move(source), waiter = std::move(waiter)] mutable {
      LookUp(std::move(source), std::move(waiter));
    });
  }

  void Probe(v1::KernelSource source, Answer done) {
    lookups_.Post([this, source = std::move(source), done = std::move(done)] mutable {
      std::move(done)(Has(source));
    });
  }

  void WarmUp() {
    stay_warm_ = true;
    compiles_.Post([this] { Warm().IgnoreError(); });
  }

  Statistics statistics() const {
    const std::scoped_lock lock(mutex_);
    return statistics_;
  }

 private:
  bool Has(const v1::KernelSource& source) {
    if (bundle_.Find(source) != nullptr) return true;
    const absl::StatusOr<std::string> fingerprint = Fingerprint();
    if (!fingerprint.ok()) return false;
    const std::string key = CacheKey(*fingerprint, source);
    return cache_.FindInMemory(key) != nullptr || cache_.FindOnDisk(key) != nullptr;
  }

  void LookUp(v1::KernelSource source, Waiter waiter) {
    if (auto kernel = bundle_.Find(source)) {
      {
        const std::scoped_lock lock(mutex_);
        ++statistics_.memory_hits;
      }
      std::move(waiter.done)(Result{std::move(kernel), Origin::kMemory});
      return;
    }
    const absl::StatusOr<std::string> fingerprint = Fingerprint();
    if (!fingerprint.ok()) {
      std::move(waiter.done)(fingerprint.status());
      return;
    }
    const std::string key = CacheKey(*fingerprint, source);
    const std::chrono::milliseconds time_limit = waiter.time_limit;
    {
      const std::scoped_lock lock(mutex_);
      std::vector<Waiter>& waiters = waiters_[key];
      waiters.push_back(std::move(waiter));
      if (waiters.size() > 1) return;
    }
    if (auto kernel = cache_.FindInMemory(key)) {
      Finish(key, Result{std::move(kernel), Origin::kMemory});
    } else if (kernel = cache_.FindOnDisk(key); kernel) {
      Finish(key, Result{std::move(kernel), Origin::kDisk});
    } else {
      compiles_.Post(
          [this, key, job = Job{std::move(source), time_limit}] { CompileWhileWanted(key, job); });
    }
  }

  absl::Status Warm() {
    const std::scoped_lock lock(warming_mutex_);
    KILN_RETURN_IF_ERROR(Fingerprint().status());
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<CompilerChild> child, TakeChild());
    v1::KernelSource source;
    source.set_source(kWarmUpSource);
    // Twice, since a toolchain may precompile its header only for a second kernel.
    for (int i = 0; i < 2; ++i)
      KILN_RETURN_IF_ERROR(child->Compile(source, options_.time_limit, stop_.get_token()).status());
    KeepChild(std::move(child));
    return absl::OkStatus();
  }

  // It compiles for one waiter at a time, and starts again for the next if that one gives up.
  void CompileWhileWanted(const std::string& key, const Job& job) {
    while (const std::optional<std::stop_token> given_up = NextWaiterOrCancel(key)) {
      std::stop_source stop;
      const auto interrupt = [&stop] { stop.request_stop(); };
      const std::stop_callback on_giving_up(*given_up, interrupt);
      const std::stop_callback on_shutdown(stop_.get_token(), interrupt);
      absl::StatusOr<Result> result = CompileOnAnyChild(job, stop.get_token());
      if (absl::IsCancelled(result.status()) && given_up->stop_requested()) continue;
      Finish(key, std::move(result));
      return;
    }
  }

  // The token of one who has not given up. If there is none, the compile is over.
  std::optional<std::stop_token> NextWaiterOrCancel(const std::string& key) {
    std::unique_lock lock(mutex_);
    for (const Waiter& waiter : waiters_.at(key)) {
      if (!waiter.given_up.stop_requested()) return waiter.given_up;
    }
    const auto entry = waiters_.extract(key);
    lock.unlock();
    for (Waiter& waiter : entry.mapped()) {
      std::move(waiter.done)(absl::CancelledError("nobody waits for the kernel"));
    }
    return std::nullopt;
  }

  // A cleaner of temporary files may have taken those of every child that is idle.
  absl::StatusOr<Result> CompileOnAnyChild(const Job& job, const std::stop_token& stop) {
    absl::StatusOr<Result> result = CompileNow(job, stop);
    for (int i = 0; i <= options_.max_children && absl::IsAborted(result.status()); ++i) {
      result = CompileNow(job, stop);
    }
    return absl::IsAborted(result.status()) ? Internal("{}", result.status().message()) : result;
  }

  absl::StatusOr<Result> CompileNow(const Job& job, const std::stop_token& stop) {
    {
      // A child that is warming up will be ready sooner than a new one.
      const std::scoped_lock wait(warming_mutex_);
    }
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<CompilerChild> child, TakeChild());
    {
      const std::scoped_lock lock(mutex_);
      ++statistics_.compiles;
    }
    absl::StatusOr<internal::CompiledKernel> compiled =
        child->Compile(job.source, job.time_limit, stop);
    // The key is this child's, in case the toolchain was upgraded since the lookup.
    if (compiled.ok()) compiled->set_key(CacheKey(child->fingerprint(), job.source));
    // A stop that came with the answer has still shut the child's socket.
    const bool is_spent = !child->IsUsable() || stop.stop_requested();
    if (!is_spent) KeepChild(std::move(child));
    child.reset();
    if (is_spent && stay_warm_ && !stop_.stop_requested()) WarmUp();
    if (!compiled.ok()) return compiled.status();

    auto kernel = std::make_shared<const internal::CompiledKernel>(*std::move(compiled));
    cache_.Store(kernel);
    return Result{std::move(kernel), Origin::kCompiled};
  }

  void Finish(const std::string& key, absl::StatusOr<Result> result) {
    std::vector<Waiter> waiters;
    {
      const std::scoped_lock lock(mutex_);
      waiters = std::move(waiters_.extract(key).mapped());
      if (result.ok()) {
        statistics_.disk_hits += result->origin == Origin::kDisk ? 1 : 0;
        statistics_.memory_hits += waiters.size() - (result->origin == Origin::kMemory ? 0 : 1);
      }
    }
    for (Waiter& waiter : waiters) {
      std::move(waiter.done)(result);
      if (result.ok()) result->origin = Origin::kMemory;
    }
  }

  // Only a child can tell the toolchain's versions, so the first request starts one. A failure is
  // not remembered: the toolchain may yet be installed.
  absl::StatusOr<std::string> Fingerprint() {
    const std::scoped_lock one_at_a_time(first_child_mutex_);
    {
      const std::scoped_lock lock(mutex_);
      if (!fingerprint_.empty()) return fingerprint_;
    }
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<CompilerChild> child, TakeChild());
    std::string fingerprint = child->fingerprint();
    KeepChild(std::move(child));
    return fingerprint;
  }

  absl::StatusOr<std::unique_ptr<CompilerChild>> TakeChild() {
    if (stop_.stop_requested()) return absl::CancelledError("the compiler is shutting down");
    while (std::unique_ptr<CompilerChild> child = TakeIdleChild()) {
      if (child->IsUsable()) return child;
    }
    KILN_ASSIGN_OR_RETURN(auto child, CompilerChild::Start(options_, stop_.get_token()));
    const std::scoped_lock lock(mutex_);
    fingerprint_ = child->fingerprint();
    return child;
  }

  // The one that was used last, which is the warmest.
  std::unique_ptr<CompilerChild> TakeIdleChild() {
    const std::scoped_lock lock(mutex_);
    if (idle_children_.empty()) return nullptr;
    std::unique_ptr<CompilerChild> child = std::move(idle_children_.back());
    idle_children_.pop_back();
    return child;
  }

  void KeepChild(std::unique_ptr<CompilerChild> child) {
    if (!child->IsUsable()) return;
    const std::scoped_lock lock(mutex_);
    idle_children_.push_back(std::move(child));
  }

  const Options options_;
  const KernelBundle bundle_;
  KernelCache cache_;
  std::stop_source stop_;
  std::mutex first_child_mutex_;
  std::mutex warming_mutex_;
  std::atomic<bool> stay_warm_ = false;

  mutable std::mutex mutex_;  // Guards the next four.
  std::string fingerprint_;
  std::map<std::string, std::vector<Waiter>> waiters_;  // By the key that is in progress.
  std::vector<std::unique_ptr<CompilerChild>> idle_children_;
  Statistics statistics_;

  // Last, and in this order: lookups post compiles, and both use all of the above.
  ThreadPool compiles_;
  ThreadPool lookups_;
};

Compiler::Compiler(Options options) : impl_(std::make_unique<Impl>(std::move(options))) {}

Compiler::~Compiler() = default;

void Compiler::Compile(v1::KernelSource source, Callback done, std::stop_token given_up,
                       Author author) {
  impl_->Submit(std::move(source), std::move(done), std::move(given_up), author);
}

void Compiler::Probe(v1::KernelSource source, Answer done) {
  impl_->Probe(std::move(source), std::move(done));
}

void Compiler::WarmUp() { impl_->WarmUp(); }

Compiler::Statistics Compiler::statistics() const { return impl_->statistics(); }

}  // namespace kiln::compile
