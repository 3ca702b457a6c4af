#include "server/worker/creation.h"

#include <memory>
#include <utility>

namespace kiln::worker {
namespace {

// Gathers compiled kernels, on the executor's thread.
struct Gathering {
  std::vector<absl::StatusOr<compile::Compiler::Result>> results;
  size_t missing = 0;
  KernelsStep step;
  std::string label;

  absl::Status Finish(const Call& call) {
    std::vector<NewKernel> kernels;
    for (const auto& result : results) {
      KILN_RETURN_IF_ERROR(result.status());
      internal::Description description;
      *description.mutable_kernel() = *result->kernel;
      description.set_label(label);
      KILN_ASSIGN_OR_RETURN(SharedObject object, call.workspace().Make(std::move(description)));
      kernels.push_back({std::move(object), *result});
    }
    return std::move(step)(call, std::move(kernels));
  }
};

}  // namespace

absl::StatusOr<NewBuffer> NewBuffer::Make(Workspace& workspace, uint64_t size_bytes,
                                          std::string_view label, v1::Heap heap) {
  internal::Description description;
  description.mutable_buffer()->set_heap(heap);
  description.mutable_buffer()->set_size_bytes(size_bytes);
  description.mutable_buffer()->set_label(label);
  KILN_ASSIGN_OR_RETURN(const SharedObject object, workspace.Make(std::move(description)));
  return NewBuffer{object,
                   runtime::BufferSpan::All(std::get<runtime::SharedBuffer>(object->value))};
}

void MakeKernels(const Call& call, std::vector<v1::KernelSource> sources, KernelsStep step,
                 std::string label) {
  const Services& services = call.session().services();
  auto gathering = std::make_shared<Gathering>();
  gathering->results.resize(sources.size());
  gathering->missing = sources.size();
  gathering->step = std::move(step);
  gathering->label = std::move(label);

  for (size_t i = 0; i < sources.size(); ++i) {
    auto on_compiled = [call, gathering, i, &kernels = services.device.kernels()](
                           absl::StatusOr<compile::Compiler::Result> result) {
      // Loading can wait for running kernels, so it is done here. Holding the kernel keeps it
      // loaded until the executor asks for it.
      absl::StatusOr<std::shared_ptr<const runtime::Kernel>> loaded;
      if (result.ok()) loaded = kernels.Load(*result->kernel);
      if (result.ok() && !loaded.ok()) result = loaded.status();
      call.Continue([gathering, i, result, loaded](const Call& call) {
        gathering->results[i] = result;
        return --gathering->missing == 0 ? gathering->Finish(call) : absl::OkStatus();
      });
    };
    services.compilers.own().Compile(std::move(sources[i]), std::move(on_compiled));
  }
}

}  // namespace kiln::worker
