#include "server/front/supervise/adapter_choice.h"

#include <array>
#include <map>
#include <string>
#include <vector>

#include "tests/status_matchers.h"

namespace kiln::front {
namespace {

using testing::CheckFails;
using testing::Ok;
using Environment = std::map<std::string, std::string>;

v1::Adapter Adapter(const char* backend, const char* uuid, const char* pci_id = "") {
  v1::Adapter adapter;
  adapter.set_backend(backend);
  adapter.set_uuid(uuid);
  adapter.set_pci_id(pci_id);
  adapter.set_is_gpu(adapter.uuid().starts_with("GPU"));
  return adapter;
}

// The fastest GPU is not the first on the bus.
const std::vector<v1::Adapter> kMachine = {
    Adapter("cuda", "GPU-aa", "0000:C1:00.0"),
    Adapter("cuda", "GPU-ab", "0000:1B:00.0"),
    Adapter("cuda", "GPU-cc", "0000:3B:00.0"),
    Adapter("cuda", "GPU-dd", "0000:5B:00.0"),
    Adapter("hip", "GPU-h0"),
    Adapter("hip", "GPU-h1"),
    Adapter("hip", "GPU-h2"),
    Adapter("cpu", "CPU-0"),
    Adapter("opencl", "GPU-o0"),
    Adapter("opencl", "CPU-o1"),
};

struct MadeUpDaemon {
  explicit MadeUpDaemon(const std::vector<size_t>& owned = {0, 1, 2, 3, 4, 5, 6, 7}) {
    std::map<std::string, uint32_t> ordinals;
    for (const size_t index : owned) {
      v1::Adapter& adapter = *listing.add_adapters() = kMachine[index];
      adapter.set_ordinal(ordinals[adapter.backend()]++);
    }
    working.fill(true);
  }

  absl::StatusOr<Choice> Choose(const char* wanted, const Environment* environment) const {
    v1::OpenSessionRequest request;
    request.set_adapter(wanted);
    if (environment != nullptr) {
      request.mutable_client_devices()->mutable_environment()->insert(environment->begin(),
                                                                      environment->end());
    }
    return ChooseAdapter(request, {listing, working, kMachine});
  }

  std::string Uuid(const char* wanted, const Environment& environment) const {
    return listing.adapters(Ok(Choose(wanted, &environment)).index).uuid();
  }

  v1::ListAdaptersResponse listing;
  std::array<bool, 8> working;
};

TEST_CASE("OpenCL's driver for the CPU is chosen only by name, though it is listed first") {
  const MadeUpDaemon daemon({9, 7});
  CHECK(daemon.Uuid("", {}) == "CPU-0");
  CHECK(Ok(daemon.Choose("", nullptr)).index == 1);
  CHECK(daemon.Uuid("opencl", {}) == "CPU-o1");
  CHECK(MadeUpDaemon({8, 9, 7}).Uuid("", {}) == "GPU-o0");
  CHECK(MadeUpDaemon({9}).Uuid("", {}) == "CPU-o1");
  CheckFails(MadeUpDaemon({7}).Choose("opencl:0", nullptr), absl::StatusCode::kNotFound,
             {"--backends opencl"});
}

TEST_CASE("a number means what it does to the client") {
  const MadeUpDaemon daemon;
  CHECK(daemon.Uuid("cuda:1", {}) == "GPU-ab");
  CHECK(daemon.Uuid("cuda:1", {{"CUDA_VISIBLE_DEVICES", "2,3"}}) == "GPU-dd");
  CHECK(daemon.Uuid("cuda:1", {{"CUDA_VISIBLE_DEVICES", "3, 0"}}) == "GPU-aa");
  CHECK(daemon.Uuid("cuda:1", {{"CUDA_VISIBLE_DEVICES", "GPU-d,GPU-cc"}}) == "GPU-cc");
  CHECK(daemon.Uuid("cuda:3", {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}) == "GPU-aa");
  CHECK(daemon.Uuid("cuda:0", {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
                               {"CUDA_VISIBLE_DEVICES", "1"}}) == "GPU-cc");
  CHECK(daemon.Uuid("cuda:1", {{"NVIDIA_VISIBLE_DEVICES", "GPU-dd,GPU-ab"}}) == "GPU-dd");
  CHECK(daemon.Uuid("cuda:1", {{"NVIDIA_VISIBLE_DEVICES", "all"}}) == "GPU-ab");
  CHECK(daemon.Uuid("hip:0", {{"ROCR_VISIBLE_DEVICES", "2,1"}, {"HIP_VISIBLE_DEVICES", "1"}}) ==
        "GPU-h1");
  CHECK(daemon.Uuid("hip:0", {{"CUDA_VISIBLE_DEVICES", "2"}}) == "GPU-h2");
}

TEST_CASE("a MIG instance is found by the name that NVIDIA's tools give it") {
  const MadeUpDaemon daemon;
  CHECK(daemon.Uuid("", {{"CUDA_VISIBLE_DEVICES", "MIG-cc"}}) == "GPU-cc");
  CHECK(daemon.Uuid("cuda:1", {{"CUDA_VISIBLE_DEVICES", "GPU-aa,MIG-d"}}) == "GPU-dd");
  CHECK(daemon.Uuid("", {{"NVIDIA_VISIBLE_DEVICES", "MIG-dd"}}) == "GPU-dd");
  CHECK(daemon.Uuid("MIG-cc", {}) == "GPU-cc");
}

TEST_CASE("HIP skips a repeated device, and ROCr stops at one") {
  const MadeUpDaemon daemon;
  CHECK(daemon.Uuid("hip:1", {{"HIP_VISIBLE_DEVICES", "2,2,0"}}) == "GPU-h0");
  CHECK(daemon.Uuid("hip:1", {{"CUDA_VISIBLE_DEVICES", "2,2,0"}}) == "GPU-h0");
  const Environment repeated = {{"ROCR_VISIBLE_DEVICES", "2,2,0"}};
  CHECK(daemon.Uuid("hip:0", repeated) == "GPU-h2");
  CHECK(!daemon.Choose("hip:1", &repeated).ok());
}

TEST_CASE("the daemon's own numbers count only for a client that gives none") {
  const MadeUpDaemon daemon({3, 2, 7});
  CHECK(daemon.Uuid("cuda:0", {{"CUDA_VISIBLE_DEVICES", "2,3"}}) == "GPU-cc");
  CHECK(daemon.Uuid("cuda:3", {}) == "GPU-dd");
  CHECK(Ok(daemon.Choose("cuda:0", nullptr)).index == 0);
  const Environment first_two = {{"CUDA_VISIBLE_DEVICES", "0,2"}};
  CheckFails(daemon.Choose("cuda:0", &first_two), absl::StatusCode::kNotFound,
             {"'cuda:0'", "CUDA_VISIBLE_DEVICES='0,2'", "cuda:1, cpu:0"});
}

TEST_CASE("the default stays within what the client sees, and a UUID does not") {
  const MadeUpDaemon daemon({0, 1, 2, 3, 7});
  CHECK(daemon.Uuid("", {{"CUDA_VISIBLE_DEVICES", "3,1"}}) == "GPU-dd");
  CHECK(daemon.Uuid("cuda", {{"CUDA_VISIBLE_DEVICES", "3,1"}}) == "GPU-dd");
  CHECK(daemon.Uuid("gpu-AA", {{"CUDA_VISIBLE_DEVICES", "3"}}) == "GPU-aa");
  const Environment cut_short = {{"CUDA_VISIBLE_DEVICES", "2,9,1"}};
  CHECK(daemon.Uuid("cuda:0", cut_short) == "GPU-cc");
  CHECK(!daemon.Choose("cuda:1", &cut_short).ok());

  for (const char* none : {"", "-1", "1,1", "GPU-a", "NoDevFiles"}) {
    const Environment environment = {{"CUDA_VISIBLE_DEVICES", none}};
    const Choice choice = Ok(daemon.Choose("", &environment));
    CHECK(choice.index == 4);
    CHECK(choice.warning.contains("GPU-aa is hidden by CUDA_VISIBLE_DEVICES"));
    CHECK(Ok(daemon.Choose("cpu", &environment)).warning.empty());
  }
}

TEST_CASE("the default passes over a GPU that does not work, and says so") {
  MadeUpDaemon daemon({0, 7});
  daemon.working[0] = false;
  daemon.listing.mutable_adapters(0)->set_last_failure("it fell off the bus");
  CHECK(Ok(daemon.Choose("", nullptr)).warning.contains("cuda:0: it fell off the bus"));
  CHECK(Ok(daemon.Choose("cuda", nullptr)).index == 0);
  CHECK(Ok(MadeUpDaemon({7}).Choose("", nullptr)).warning.empty());
}

}  // namespace
}  // namespace kiln::front
