#include "backends/client/client_gpu.h"

#include <bit>

#include <sys/wait.h>
#include <unistd.h>

#include "backends/cuda/cuda_api.h"
#include "backends/test_adapter.h"

namespace kiln::backends {
namespace {

DeviceAddress AddressOf(Words& words) { return std::bit_cast<DeviceAddress>(words.data()); }

TEST_CASE("a client shares a slab with a driver") {
  ON_EVERY_GPU_BACKEND(backend);
  TestAdapter adapter(backend);
  adapter.Run(Fill{adapter.memory, 2, 4, 5});
  const ClientGpu& gpu = *Ok(ClientGpu::Open(backend.name, adapter.driver->info().uuid));
  CHECK(gpu.ordinal() == 0);
  CHECK(Ok(ClientGpu::Open(backend.name, 0)) == &gpu);

  // This thread has no context of its own.
  Words words = {7, 8, 9};
  absl::Status status;
  std::jthread([&] {
    status = [&] {
      KILN_ASSIGN_OR_RETURN(const DeviceAddress view,
                            gpu.MapSlab(adapter.slab, TestAdapter::kSize));
      KILN_RETURN_IF_ERROR(
          gpu.Run(std::array{Copy{view + 8, AddressOf(words), 4}, Copy{view + 12, view, 4},
                             Copy{AddressOf(words), view, 8}}));
      KILN_RETURN_IF_ERROR(gpu.Synchronize());
      gpu.UnmapSlab(view, TestAdapter::kSize);
      return absl::OkStatus();
    }();
  }).join();
  Ok(status);
  CHECK(words == Words{5, 5, 9});
  CHECK(adapter.Read(adapter.memory, 5) == Words{5, 5, 7, 5, 0});
}

TEST_CASE("a client's calls leave its current GPU as it was") {
  ON_EVERY_GPU_BACKEND(backend);
  TestAdapter second(backend, 1);
  Ok(Ok(ClientGpu::Open(backend.name, 0))->Synchronize());
  second.Run(Fill{second.memory, 1, 4, 6});
  CHECK(second.Read(second.memory, 1) == Words{6});
}

TEST_CASE("a client is told why it cannot use a GPU") {
  ON_EVERY_GPU_BACKEND(backend);
  CheckFails(ClientGpu::Open("cpu", 0), kInvalidArgument, {"cpu"});
  CheckFails(ClientGpu::Open(backend.name, "GPU-none"), kFailedPrecondition, {"_VISIBLE_DEVICES"});
  RequireAdapters(backend, 1);
  CheckFails(ClientGpu::Open(backend.name, 99), kFailedPrecondition, {"device 99"});

  const ClientGpu& gpu = *Ok(ClientGpu::Open(backend.name, 0));
  const pid_t child = fork();
  if (child == 0) {
    _exit(gpu.Synchronize().message().contains("is a fork") &&
                  ClientGpu::Open(backend.name, 0).status().message().contains("is a fork")
              ? 0
              : 1);
  }
  int result = -1;
  waitpid(child, &result, 0);
  CHECK(result == 0);
}

TEST_CASE("a client cannot wait during its own CUDA graph capture") {
  const TestAdapter adapter(CudaBackend());
  const ClientGpu& gpu = *Ok(ClientGpu::Open("cuda", 0));
  const CudaApi& api = *Ok(CudaApi::Load());
  Symbols symbols = api.symbols;
  const Call<decltype(cuStreamBeginCapture_v2), CudaStatus> begin(symbols,
                                                                  "cuStreamBeginCapture_v2");
  const Call<decltype(cuStreamEndCapture), CudaStatus> end(symbols, "cuStreamEndCapture");

  const bool blocking = GENERATE(true, false);
  CAPTURE(blocking);
  CUstream stream = nullptr;
  Ok(api.stream_create(&stream, blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
  Ok(begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(Ok(gpu.IsCapturing(stream)));
  CheckFails(gpu.Synchronize(), kFailedPrecondition, {"CUDA graph capture"});
  CUgraph graph = nullptr;
  const absl::Status ended = end(stream, &graph);
  if (blocking) Ok(ended);
  if (graph != nullptr) Ok(api.graph_destroy(graph));
  Ok(api.stream_destroy(stream));
  Ok(gpu.Synchronize());
}

}  // namespace
}  // namespace kiln::backends
