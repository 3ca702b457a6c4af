// Memory, graphs and the call log, on every back end that is present.

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <random>
#include <ranges>
#include <string>

#include "backends/logging_driver.h"
#include "backends/test_adapter.h"
#include "server/compile/test_compiler.h"

namespace kiln::backends {
namespace {

// Each group appends a decimal digit to its word, so a word tells the order of the launches.
constexpr std::string_view kAppend = R"(
  [shader("compute")] [numthreads(1, 1, 1)]
  void append(uint3 id : SV_DispatchThreadID, uniform uint* words, uniform uint digit) {
    words[id.x] = words[id.x] * 10 + digit;
  })";

const internal::CompiledKernel& CompileAppend(const AdapterInfo& info) {
  static std::map<std::string, internal::CompiledKernel> kernels;
  if (!kernels.contains(info.backend)) {
    auto options =
        compile::testing::OptionsFor({.backend = info.backend, .architecture = info.architecture});
    // In the package, the programs lie side by side.
    const auto beside =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("kiln-compiler");
    if (std::filesystem::exists(beside)) options.program = beside;
    compile::Compiler compiler(std::move(options));
    kernels[info.backend] =
        *Ok(compile::testing::Compile(compiler, compile::testing::SourceOf(std::string(kAppend))))
             .kernel;
  }
  return kernels[info.backend];
}

class Appender {
 public:
  explicit Appender(Driver& driver) : driver_(driver) {}
  ~Appender() { driver_.UnloadKernel(kernel_); }

  Launch operator()(DeviceAddress words, uint32_t count, uint32_t digit) const {
    Launch launch = {.kernel = kernel_,
                     .groups = {count, 1, 1},
                     .group_size = {1, 1, 1},
                     .arguments = std::vector<std::byte>(compiled_.signature().argument_bytes())};
    const auto& parameters = compiled_.signature().parameters();
    std::memcpy(&launch.arguments.at(parameters[0].offset_bytes()), &words, sizeof words);
    std::memcpy(&launch.arguments.at(parameters[1].offset_bytes()), &digit, sizeof digit);
    return launch;
  }

 private:
  Driver& driver_;
  const internal::CompiledKernel& compiled_ = CompileAppend(driver_.info());
  const KernelId kernel_ = Ok(driver_.LoadKernel(compiled_.code()));
};

TEST_CASE("a driver says how much memory is free") {
  ON_EVERY_BACKEND(backend);
  const TestAdapter adapter(backend);
  const MemoryInfo memory = Ok(adapter.driver->QueryMemory());
  CHECK(memory.total_bytes <= adapter.driver->info().memory_bytes);
  CHECK(memory.total_bytes > adapter.driver->info().memory_bytes / 2);
  CHECK(memory.free_bytes > 0);
  CHECK(memory.free_bytes < memory.total_bytes);
}

TEST_CASE("an adapter maps the slab of another") {
  ON_EVERY_GPU_BACKEND(backend);
  RequireAdapters(backend, 2);
  const UniqueFd slab = [&] {
    TestAdapter first(backend, 0);
    first.Run(Fill{first.memory, 2, 4, 77});
    return Ok(first.slab.Duplicate());
  }();
  TestAdapter second(backend, 1);
  const DeviceAddress peer = Ok(second.driver->ReserveAddresses(0, TestAdapter::kSize));
  const absl::Status mapped = second.driver->MapSlab(slab, peer, TestAdapter::kSize);
  if (absl::IsFailedPrecondition(mapped)) SKIP(mapped.message());
  Ok(mapped);
  second.Run(Copy{second.memory, peer, 12});
  CHECK(second.Read(second.memory, 3) == Words{77, 77, 0});
  second.driver->UnmapSlab(peer, TestAdapter::kSize);
  second.driver->ReleaseAddresses(peer, TestAdapter::kSize);
}

TEST_CASE("a graph forks and joins") {
  ON_EVERY_BACKEND(backend);
  TestAdapter adapter(backend);
  const Appender append(*adapter.driver);
  const DeviceAddress words = adapter.memory;
  const std::vector<GraphNode> nodes = {
      {Fill{words, 4, 4, 1}},
      {append(words, 2, 2), {0}},
      {append(words + 8, 1, 3), {0}},
      {Fill{words + 13, 2, 1, 0xab}, {0}},
      {Copy{words + 16, words, 4}, {1}},
      {append(words, 3, 4), {2, 4}},
      {Copy{adapter.pinned(), words, 20}, {3, 5}},
  };
  const GraphId graph = Ok(adapter.driver->CreateGraph(nodes));
  adapter.Run(LaunchGraph{graph});
  CHECK(adapter.PinnedWords(5) == Words{124, 124, 134, 0x00abab01, 12});
  adapter.driver->DestroyGraph(graph);
}

TEST_CASE("a graph of a plain list runs it in order, even if it is empty") {
  ON_EVERY_BACKEND(backend);
  TestAdapter adapter(backend);
  const Appender append(*adapter.driver);
  std::vector<Operation> operations;
  const GraphId empty = Ok(adapter.driver->CreateGraph(operations));
  for (const uint32_t digit : {1, 2, 3}) operations.emplace_back(append(adapter.memory, 1, digit));
  const GraphId graph = Ok(adapter.driver->CreateGraph(operations));
  for (const GraphId launched : {graph, empty, graph}) adapter.Run(LaunchGraph{launched});
  CHECK(adapter.Read(adapter.memory, 1) == Words{123123});
  for (const GraphId made : {empty, graph}) adapter.driver->DestroyGraph(made);
}

TEST_CASE("slabs of any sizes come and go within a range, whose rest stays reserved") {
  ON_EVERY_BACKEND(backend);
  TestAdapter adapter(backend);
  Driver& driver = *adapter.driver;
  constexpr uint64_t kUnit = kSlabGranularity;
  constexpr uint32_t kUnits = 16;
  const DeviceAddress first = Ok(driver.ReserveAddresses(0, kUnits * kUnit));
  const auto is_free = [&](uint32_t unit) {
    const DeviceAddress given = Ok(driver.ReserveAddresses(first + (unit * kUnit), kUnit));
    driver.ReleaseAddresses(given, kUnit);
    return given == first + (unit * kUnit);
  };

  std::mt19937 random(1);
  std::map<uint32_t, uint32_t> sizes;  // Of the mapped slabs, by their places, in units.
  for (int step = 0; step < 40; ++step) {
    const uint32_t size = 1 + (random() % 3);
    const uint32_t place = random() % (kUnits - size + 1);
    std::erase_if(sizes, [&](const auto& slab) {
      const bool in_the_way = slab.first < place + size && place < slab.first + slab.second;
      if (in_the_way) driver.UnmapSlab(first + (slab.first * kUnit), slab.second * kUnit);
      return in_the_way;
    });
    Ok(driver.MapSlab(Ok(driver.CreateSlab(size * kUnit)), first + (place * kUnit), size * kUnit));
    sizes[place] = size;
    adapter.Run(Fill{first + ((place + size) * kUnit) - 4, 1, 4, place});
    CHECK(!is_free(random() % kUnits));
  }
  for (const auto [place, size] : sizes) {
    CHECK(adapter.Read(first + ((place + size) * kUnit) - 4, 1) == Words{place});
    driver.UnmapSlab(first + (place * kUnit), size * kUnit);
  }
  driver.ReleaseAddresses(first, kUnits * kUnit);
  // CUDA does not promise an address that was just freed.
  if (backend.name != "cuda") CHECK(std::ranges::all_of(std::views::iota(0U, kUnits), is_free));
}

TEST_CASE("a graph fills and copies more than 4 GiB at once") {
  ON_EVERY_GPU_BACKEND(backend);
  TestAdapter adapter(backend);
  Driver& driver = *adapter.driver;
  if (driver.info().name.starts_with("Fake")) SKIP("this would take 10 GiB of the host's memory");
  constexpr uint64_t kHalf = uint64_t{5} << 30;
  const absl::StatusOr<UniqueFd> slab = driver.CreateSlab(2 * kHalf);
  if (absl::IsResourceExhausted(slab.status())) SKIP("the adapter does not have 10 GiB free");
  Ok(slab.status());
  const DeviceAddress memory = Ok(driver.ReserveAddresses(0, 2 * kHalf));
  Ok(driver.MapSlab(*slab, memory, 2 * kHalf));
  const std::vector<Operation> operations = {Fill{memory, kHalf, 1, 0x5a},
                                             Copy{memory + kHalf, memory, kHalf}};
  const GraphId graph = Ok(driver.CreateGraph(operations));
  adapter.Run(LaunchGraph{graph});
  CHECK(adapter.Read(memory + (2 * kHalf) - 4, 1) == Words{0x5a5a5a5a});
  driver.DestroyGraph(graph);
  driver.UnmapSlab(memory, 2 * kHalf);
  driver.ReleaseAddresses(memory, 2 * kHalf);
}

TEST_CASE("an update changes only a graph's later launches") {
  ON_EVERY_BACKEND(backend);
  TestAdapter adapter(backend);
  Driver& driver = *adapter.driver;
  const Appender append(driver);
  const std::vector<Operation> operations = {append(adapter.memory, 1, 1)};
  const GraphId graph = Ok(driver.CreateGraph(operations));
  // This keeps the stream busy, so that the launches are still queued when the graph changes.
  for (int i = 0; i < 100; ++i) {
    Ok(driver.Enqueue(adapter.stream,
                      Fill{.destination = adapter.memory, .count = TestAdapter::kSize}));
  }
  for (const uint32_t digit : {2, 3, 4}) {
    Ok(driver.Enqueue(adapter.stream, LaunchGraph{graph}));
    Ok(driver.UpdateGraph(graph, 0, append(adapter.memory, digit, digit)));
  }
  adapter.Run(LaunchGraph{graph});
  CHECK(adapter.Read(adapter.memory, 5) == Words{1234, 234, 34, 4, 0});
  driver.DestroyGraph(graph);
}

TEST_CASE("a graph's timestamps are read after a launch, and can be exchanged") {
  ON_EVERY_BACKEND(backend);
  TestAdapter adapter(backend);
  Driver& driver = *adapter.driver;
  std::array<TimestampId, 3> stamps = {};
  for (TimestampId& stamp : stamps) stamp = Ok(driver.CreateTimestamp());
  const std::vector<Operation> operations = {
      RecordTimestamp{stamps[0]}, Fill{.destination = adapter.memory, .count = TestAdapter::kSize},
      RecordTimestamp{stamps[1]}};
  const GraphId graph = Ok(driver.CreateGraph(operations));
  adapter.Run(LaunchGraph{graph});
  CHECK(static_cast<int64_t>(Ok(driver.ElapsedNs(stamps[0], stamps[1]))) > 0);

  // The first launch's end is left alone, so it now comes before the start.
  Ok(driver.UpdateGraph(graph, 2, RecordTimestamp{stamps[2]}));
  adapter.Run(LaunchGraph{graph});
  CHECK(static_cast<int64_t>(Ok(driver.ElapsedNs(stamps[1], stamps[0]))) > 0);
  CHECK(static_cast<int64_t>(Ok(driver.ElapsedNs(stamps[0], stamps[2]))) > 0);
  driver.DestroyGraph(graph);
  for (const TimestampId stamp : stamps) driver.DestroyTimestamp(stamp);
}

TEST_CASE("the call log has each call's arguments and result") {
  std::vector<std::string> lines;
  TestAdapter adapter(WithCallLog(Ok(CpuBackend().open(0)),
                                  [&](std::string_view line) { lines.emplace_back(line); }));
  adapter.Run(Fill{adapter.memory, 16, 4, 0xab});
  CHECK(adapter.Read(adapter.memory, 1) == Words{0xab});
  CheckFails(adapter.driver->CreateImage({}), kUnimplemented);

  const auto stream = std::to_underlying(adapter.stream);
  for (const std::string& line : {
           Format("CreateStream(0) = {:#x}", stream),
           Format("MapSlab(fd {}, {:#x}, 0x200000) = OK", adapter.slab.get(), adapter.memory),
           Format("Enqueue({:#x}, Fill 0x10 elements of 4 bytes at {:#x} with 0xab) = OK", stream,
                  adapter.memory),
       }) {
    CAPTURE(line);
    CHECK(std::ranges::contains(lines, line));
  }
  CHECK(lines.back().ends_with("= UNIMPLEMENTED: cpu:0 has no texture hardware"));
}

}  // namespace
}  // namespace kiln::backends
