// The calls that compile a client's kernels, and that wait for the daemon's own.

#include <memory>
#include <utility>

#include "base/text.h"
#include "server/worker/calls/calls.h"
#include "server/worker/calls/kernel_loading.h"
#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

v1::CreateKernelResponse::Origin OriginOf(compile::Compiler::Origin origin) {
  switch (origin) {
    case compile::Compiler::Origin::kCompiled:
      return v1::CreateKernelResponse::ORIGIN_COMPILED;
    case compile::Compiler::Origin::kMemory:
      return v1::CreateKernelResponse::ORIGIN_MEMORY_CACHE;
    case compile::Compiler::Origin::kDisk:
      return v1::CreateKernelResponse::ORIGIN_DISK_CACHE;
  }
  return v1::CreateKernelResponse::ORIGIN_UNSPECIFIED;
}

absl::Status CheckSourceSize(const Call& call, const v1::KernelSource& source) {
  const uint64_t limit = call.workspace().limits().source_bytes();
  if (source.ByteSizeLong() <= limit) return absl::OkStatus();
  return ResourceExhausted("a source of {} bytes exceeds the limit of {} (--source-limit)",
                           source.ByteSizeLong(), limit);
}

// Fills the fields that both calls' responses have.
void Describe(const compile::Compiler::Result& compiled, auto& response) {
  *response.mutable_signature() = compiled.kernel->signature();
  *response.mutable_warnings() = compiled.kernel->warnings();
  *response.mutable_statistics() = compiled.kernel->statistics();
  response.set_origin(OriginOf(compiled.origin));
}

// Sessions share a loaded kernel, so one that is described further is a copy that keeps the
// original.
std::shared_ptr<const runtime::Kernel> AsDescribed(std::shared_ptr<const runtime::Kernel> kernel,
                                                   const internal::Description& description) {
  const bool is_builtin = !description.builtin().empty();
  if (description.label().empty() && !description.repeatable() && !is_builtin) return kernel;
  const auto both = std::make_shared<std::pair<runtime::Kernel, decltype(kernel)>>(*kernel, kernel);
  if (!description.label().empty()) both->first.name = ObjectName("kernel", description.label());
  both->first.is_repeatable = description.repeatable();
  both->first.is_builtin = is_builtin;
  return {both, &both->first};
}

absl::StatusOr<std::shared_ptr<const runtime::Kernel>> BuildKernel(
    internal::Description& description, const Resolver& objects, Object& object) {
  Workspace& workspace = objects.workspace();
  KILN_ASSIGN_OR_RETURN(auto kernel, workspace.device().kernels().Load(description.kernel()));
  if (workspace.device().driver().traits().kernels_hold_descriptors) {
    KILN_ASSIGN_OR_RETURN(object.claims.emplace_back(),
                          workspace.quotas().TakeKernelFile(description.kernel().key()));
  }
  return AsDescribed(std::move(kernel), description);
}

Task<v1::CreateKernelResponse> CreateKernel(Call& call, v1::CreateKernelRequest& request) {
  co_await CheckLabel(request.label());
  co_await CheckSourceSize(call, request.kernel());
  const Quota::Claim claim = co_await call.workspace().quotas().TakeCompile();
  const Compilers::Choice own = co_await call.session().services().compilers.For("");
  const compile::Compiler::Result compiled =
      co_await Compile(call, own.compiler, std::move(*request.mutable_kernel()), claim);
  internal::Description description;
  description.set_label(request.label());
  description.set_repeatable(request.repeatable());
  const SharedObject kernel = co_await LoadKernel(call, *compiled.kernel, std::move(description));
  v1::CreateKernelResponse response;
  response.set_kernel(call.Publish(kernel));
  Describe(compiled, response);
  co_return response;
}

Task<v1::CheckKernelResponse> CheckKernel(Call& call, v1::CheckKernelRequest& request) {
  co_await CheckSourceSize(call, request.kernel());
  const Quota::Claim claim = co_await call.workspace().quotas().TakeCompile();
  const Compilers::Choice choice =
      co_await call.session().services().compilers.For(request.architecture());
  v1::CheckKernelResponse response;
  Describe(co_await Compile(call, choice.compiler, std::move(*request.mutable_kernel()), claim),
           response);
  response.set_backend(choice.target.backend);
  response.set_architecture(choice.target.architecture);
  co_return response;
}

Task<v1::WaitForKernelsResponse> WaitForKernels(Call& call,
                                                const v1::WaitForKernelsRequest& /*request*/) {
  co_await LoadAwaitedBuiltins(call);
  co_return v1::WaitForKernelsResponse();
}

}  // namespace

void AddKernelCalls(Registry& registry) {
  registry.calls.Add(CreateKernel);
  registry.calls.Add(CheckKernel);
  registry.calls.Add(WaitForKernels);
  registry.kinds.Add(internal::Description::kKernel, "kernel", BuildKernel);
  registry.kinds.restorers[internal::Description::kKernel] = RestoreKernel;
}

}  // namespace kiln::worker
