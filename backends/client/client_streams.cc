#include "backends/client/client_streams.h"

#include <memory>
#include <thread>
#include <utility>

#include <absl/cleanup/cleanup.h>

#include "base/spin.h"

namespace kiln::backends {
namespace {

using Function = std::function<void()>;

// A driver's callback, for a Function from `new`.
void CallOnce(void* function) { (*std::unique_ptr<Function>(static_cast<Function*>(function)))(); }

}  // namespace

absl::Status HoldStream(const CudaApi& api, CUstream stream, const StreamWait& wait) {
  CUdeviceptr word = 0;
  KILN_RETURN_IF_ERROR(IgnoringCaptures(api, [&] {
    return api.host_device_pointer(&word, static_cast<void*>(wait.words.data()), 0);
  }));
  if (wait.first) KILN_RETURN_IF_ERROR(api.write_value_32(stream, word, *wait.first, 0));
  KILN_RETURN_IF_ERROR(api.wait_value_64(stream, word, wait.least, CU_STREAM_WAIT_VALUE_GEQ));
  return api.write_value_32(stream, word, wait.last, 0);
}

// A thread of the driver's does the stream's part.
absl::Status HoldStream(const HipApi& api, hipStream_t stream, const StreamWait& wait) {
  auto function = std::make_unique<Function>([wait] {
    if (wait.first) wait.words[0] = *wait.first;
    for (Spinner spinner; wait.words[0] < wait.least && wait.words[1] == 0;) {
      if (!spinner.Turn(Spinner::kWhileWorking)) std::this_thread::sleep_for(spinner.nap());
    }
    wait.words[0] = wait.last;
  });
  KILN_RETURN_IF_ERROR(api.launch_host_function(stream, CallOnce, function.get()));
  std::ignore = function.release();
  return absl::OkStatus();
}

absl::Status OnCapturedGraphEnd(const CudaApi& api, CUstream stream, Function callback) {
  CUstreamCaptureStatus status = {};
  CUgraph graph = nullptr;
  KILN_RETURN_IF_ERROR(api.capture_info(stream, &status, nullptr, &graph, nullptr, nullptr));
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    return FailedPrecondition("an earlier error has spoiled the CUDA graph capture");
  }
  auto function = std::make_unique<Function>(std::move(callback));
  CUuserObject object = nullptr;
  KILN_RETURN_IF_ERROR(api.user_object_create(&object, function.get(), CallOnce, 1,
                                              CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  std::ignore = function.release();
  return api.graph_retain_user_object(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

absl::Status IgnoringCaptures(const CudaApi& api, absl::FunctionRef<absl::Status()> calls) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  KILN_RETURN_IF_ERROR(api.exchange_capture_mode(&mode));
  const absl::Cleanup restore = [&] { api.exchange_capture_mode(&mode).IgnoreError(); };
  return calls();
}

}  // namespace kiln::backends
