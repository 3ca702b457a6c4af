// The HIP back end against the stand-in, the stand-in's own rules, and the real library's symbols.

#include <bit>
#include <string>

#include "backends/client/client_gpu.h"
#include "backends/hip/hip_api.h"
#include "backends/test_adapter.h"
#include "tests/doubles/scoped_variable.h"

namespace kiln::backends {
namespace {

using testing::ScopedVariable;

constexpr uint64_t kSize = TestAdapter::kSize;

TEST_CASE("ROCm's own library has every call, and the optional ones too") {
  const HipApi api = {.symbols = {.library = Ok(SharedLibrary::Load("libamdhip64.so.6"))}};
  Ok(api.symbols.status);
  Ok(api.symbols.optional_status);
  CHECK(Ok(api.ApiVersion()).starts_with("6."));
}

TEST_CASE("a library that lacks an optional call is used without it") {
  Symbols symbols = Ok(HipApi::Load())->symbols;
  const Call<decltype(hipInit), HipStatus> optional(symbols, "hipNewerCall", Need::kOptional);
  Ok(symbols.status);
  CheckFails(optional(0), kUnimplemented, {"hipNewerCall"});
  const Call<decltype(hipInit), HipStatus> required(symbols, "hipVitalCall");
  CheckFails(symbols.status, kFailedPrecondition, {"hipVitalCall"});
}

TEST_CASE("the listing names the architecture, its waves and its texture hardware") {
  struct Case {
    const char* reported;
    std::string_view architecture;
    bool texture_hardware;
  };
  const Case expected =
      GENERATE(Case{"gfx90a:sramecc+:xnack-", "gfx90a", true},
               Case{"gfx942:sramecc+:xnack-", "gfx942", false},
               Case{"gfx950:xnack-", "gfx950", false}, Case{"gfx1100", "gfx1100", true});
  const ScopedVariable architecture("KILN_FAKE_HIP_ARCHITECTURE", expected.reported);
  const AdapterInfo info = Ok(HipBackend().list_adapters()).at(0);
  CHECK(info.backend == "hip");
  CHECK(info.architecture == expected.architecture);
  CHECK(info.wave_size == 32);
  CHECK(info.texture_hardware == expected.texture_hardware);
  CHECK(info.api_version == "7.2");
  CHECK(info.driver_version == "7.2.26015");
}

TEST_CASE("the listing has the visible devices, each with a UUID of its own") {
  const ScopedVariable devices("KILN_FAKE_HIP_DEVICES", "4");
  CHECK(Ok(HipBackend().list_adapters()).size() == 4);

  const ScopedVariable visible("HIP_VISIBLE_DEVICES", "3,2,3,1");
  std::vector<std::string> uuids;
  for (const AdapterInfo& info : Ok(HipBackend().list_adapters())) uuids.push_back(info.uuid);
  CHECK(uuids ==
        std::vector<std::string>{"GPU-0000:c3:00.0", "GPU-fa4e000000000002", "GPU-0000:c1:00.0"});
  CHECK(Ok(ClientGpu::Open("hip", "GPU-fa4e000000000002"))->ordinal() == 1);
  CheckFails(ClientGpu::Open("hip", "GPU-fa4e000000000000"), kFailedPrecondition,
             {"HIP_VISIBLE_DEVICES"});
}

TEST_CASE("a device without virtual memory says so, and keeps its place among the others") {
  const ScopedVariable lacking("KILN_FAKE_HIP_NO_VIRTUAL_MEMORY", "0");
  CheckFails(HipBackend().list_adapters(), kFailedPrecondition, {"hip:0", "virtual memory"});

  const ScopedVariable devices("KILN_FAKE_HIP_DEVICES", "2");
  CHECK(Ok(HipBackend().list_adapters()).size() == 2);
  CheckFails(HipBackend().open(0), kFailedPrecondition, {"hip:0", "virtual memory"});
}

TEST_CASE("a slab is never mapped anywhere but at its address") {
  TestAdapter adapter(HipBackend());
  Driver& driver = *adapter.driver;
  TestAdapter other(HipBackend());
  const DeviceAddress taken = other.memory;
  CheckFails(driver.MapSlab(adapter.slab, taken, kSize), kResourceExhausted,
             {Format("{:#x}, which are taken", taken)});
  CHECK(other.Read(taken, 1) == Words{0});
}

TEST_CASE("texture objects are made, but for those that the chip refuses") {
  const bool is_gfx90a = GENERATE(false, true);
  const ScopedVariable architecture("KILN_FAKE_HIP_ARCHITECTURE", is_gfx90a ? "gfx90a" : "gfx1100");
  const TestAdapter adapter(HipBackend());
  Driver& driver = *adapter.driver;
  const ImageShape shape = GENERATE(ImageShape::k2d, ImageShape::k2dArray, ImageShape::k3d);
  const ImageId image = Ok(driver.CreateImage({.shape = shape}));
  driver.DestroyTexture(Ok(driver.CreateTexture(image, {.filter = Filter::kPoint})));
  const absl::StatusOr<TextureId> linear = driver.CreateTexture(image, {.filter = Filter::kLinear});
  if (is_gfx90a && shape != ImageShape::k2d) {
    CheckFails(linear, kUnimplemented, {"hipTexObjectCreate"});
  } else {
    driver.DestroyTexture(Ok(linear));
  }
  driver.DestroyImage(image);
}

TEST_CASE("images are made and filled, where the version of ROCm can") {
  const ScopedVariable architecture("KILN_FAKE_HIP_ARCHITECTURE", "gfx1100");
  TestAdapter adapter(HipBackend());
  Driver& driver = *adapter.driver;
  CheckFails(driver.CreateImage({.size = {2, 2, 1}, .levels = 2}), kUnimplemented,
             {"hipMipmappedArrayCreate"});
  CheckFails(driver.CreateImage({.type = ChannelType::kSrgb8, .channels = 2}), kUnimplemented,
             {"sRGB", "has 2"});

  const ScopedVariable version("KILN_FAKE_HIP_VERSION", "71460850");
  const ImageShape shape = GENERATE(ImageShape::k2d, ImageShape::k2dArray, ImageShape::k3d);
  const uint32_t levels = GENERATE(1, 3);
  const ImageId image = Ok(driver.CreateImage(
      {shape, {7, 5, shape == ImageShape::k2d ? 1U : 3U}, levels, ChannelType::kHalf, 2}));
  const TextureId texture = Ok(driver.CreateTexture(image, {}));
  // The stand-in aborts unless each copy has its level's very size.
  std::vector<Operation> copies;
  for (uint32_t level = 0; level < levels; ++level) {
    adapter.Run(copies.emplace_back(CopyToImage{image, level, adapter.memory}));
  }
  const GraphId graph = Ok(driver.CreateGraph(copies));
  adapter.Run(LaunchGraph{graph});
  driver.DestroyGraph(graph);
  driver.DestroyTexture(texture);
  driver.DestroyImage(image);
}

TEST_CASE("HIP's errors become statuses, and a call that fails leaves nothing behind") {
  TestAdapter adapter(HipBackend());
  Driver& driver = *adapter.driver;
  {
    const ScopedVariable fail("KILN_FAKE_HIP_FAIL", "hipMemCreate:2:2");
    Ok(driver.CreateSlab(kSize));
    CheckFails(driver.CreateSlab(kSize), kResourceExhausted,
               {"hipErrorOutOfMemory", "hipMemCreate"});
    Ok(driver.CreateSlab(kSize));
  }
  {
    const ScopedVariable fail("KILN_FAKE_HIP_FAIL", "hipMemSetAccess:1");
    const DeviceAddress address = Ok(driver.ReserveAddresses(0, kSize));
    CheckFails(driver.MapSlab(adapter.slab, address, kSize), kFailedPrecondition,
               {"hip:0 has no path"});
    driver.ReleaseAddresses(address, kSize);  // This would abort if the slab were still mapped.
  }
  CheckFails(driver.LoadKernel("not a code object"), kInternal, {"hipModuleLoadData"});
}

TEST_CASE("a client cannot wait during its own HIP graph capture") {
  const ScopedVariable fail("KILN_FAKE_HIP_FAIL",
                            GENERATE("hipStreamIsCapturing:906", "hipDeviceSynchronize:900"));
  CheckFails(Ok(ClientGpu::Open("hip", 0))->Synchronize(), kFailedPrecondition,
             {"HIP graph capture"});
}

TEST_CASE("the stand-in rejects bad handles and addresses") {
  const ScopedVariable lenient("KILN_FAKE_HIP_LENIENT", "1");
  TestAdapter adapter(HipBackend());
  Driver& driver = *adapter.driver;
  const Fill fill = {.destination = adapter.memory, .count = 1};

  const StreamId stale = Ok(driver.CreateStream(/*urgency=*/0));
  driver.DestroyStream(stale);
  const TimestampId timestamp = Ok(driver.CreateTimestamp());
  for (const StreamId stream : {stale, std::bit_cast<StreamId>(timestamp), StreamId{}}) {
    CheckFails(driver.Enqueue(stream, fill), kInternal, {"hipErrorInvalidHandle"});
  }
  CheckFails(driver.ElapsedNs(timestamp, timestamp), kInternal, {"hipErrorInvalidHandle"});

  const DeviceAddress reserved = Ok(driver.ReserveAddresses(0, kSize));
  uint64_t unpinned = 0;
  for (const Operation& operation : std::vector<Operation>{
           Fill{.destination = adapter.memory + 1, .count = kSize},
           Fill{.destination = adapter.memory + 1, .count = 1, .element_bytes = 4},
           Copy{adapter.memory, reserved, 4},
           Copy{adapter.memory, adapter.memory + 2, 4},
           Signal{std::bit_cast<DeviceAddress>(&unpinned), 1},
       }) {
    CheckFails(driver.Enqueue(adapter.stream, operation), kInternal, {"hipErrorInvalidValue"});
  }
  CheckFails(driver.MapSlab(adapter.slab, adapter.memory, kSize), kInternal, {"hipMemMap"});
}

TEST_CASE("the stand-in rejects bad orderings") {
  const ScopedVariable lenient("KILN_FAKE_HIP_LENIENT", "1");
  const HipApi& api = *Ok(HipApi::Load());
  TestAdapter adapter(HipBackend());
  Driver& driver = *adapter.driver;
  const DeviceAddress address = Ok(driver.ReserveAddresses(0, kSize));
  Ok(driver.MapSlab(adapter.slab, address, kSize));
  const auto pointer = std::bit_cast<void*>(address);
  CheckFails(api.address_free(pointer, kSize), kInternal, {"hipErrorIllegalState"});

  const std::vector<Operation> operations = {Fill{.destination = address, .count = 1}};
  const GraphId graph = Ok(driver.CreateGraph(operations));
  {
    const ScopedVariable hold("KILN_FAKE_HIP_BUSY", "1");
    Ok(driver.Enqueue(adapter.stream, LaunchGraph{graph}));
    CheckFails(api.memory_unmap(pointer, kSize), kInternal, {"hipErrorIllegalState"});
  }
  adapter.Run(LaunchGraph{graph});
  Ok(api.memory_unmap(pointer, kSize));
  CheckFails(driver.Enqueue(adapter.stream, LaunchGraph{graph}), kInternal,
             {"hipErrorIllegalState"});
  driver.DestroyGraph(graph);
}

TEST_CASE("the stand-in shows a graph's missing dependency") {
  TestAdapter adapter(HipBackend());
  const std::vector<GraphNode> nodes = {{Fill{adapter.memory, 1, 4, 1}},
                                        {Fill{adapter.memory, 1, 4, 2}}};
  const GraphId graph = Ok(adapter.driver->CreateGraph(nodes));
  adapter.Run(LaunchGraph{graph});
  CHECK(adapter.Read(adapter.memory, 1) == Words{1});
  adapter.driver->DestroyGraph(graph);
}

}  // namespace
}  // namespace kiln::backends
