#include "tests/bench/suite.h"

#include <algorithm>
#include <numeric>
#include <thread>

#include "tests/bench/crowd.h"
#include "tests/bench/opencl_baseline.h"
#include "tests/bench/python_script.h"
#include "tests/bench/through_kiln.h"

namespace kiln::bench {
namespace {

constexpr double kMilli = 1e3;
constexpr double kMicro = 1e6;
constexpr double kStepSeconds = 100e-6;

// The median of what a role sends, over several processes.
double MedianOfChildren(int count, const std::vector<std::string>& role) {
  std::vector<double> seconds(count);
  for (double& sample : seconds) sample = Child::InRole(role).numbers.Receive();
  return Samples(std::move(seconds)).median();
}

// The two take turns, so that a drift of the machine's speed falls on both.
template <typename Baseline>
std::pair<Samples, Samples> InTurns(const auto& ours, const std::optional<Baseline>& baseline,
                                    Samples (Baseline::*theirs)(int) const, int count) {
  if (!baseline) return {ours(count), Samples({kNotMeasured})};
  constexpr int kTurns = 10;
  std::pair all(Samples(std::vector<double>{}), Samples(std::vector<double>{}));
  for (int turn = 0; turn < kTurns; ++turn) {
    all.first.Add(ours(1 + (count / kTurns)));
    all.second.Add((*baseline.*theirs)(1 + (count / kTurns)));
  }
  return all;
}

double Sum(const std::vector<double>& values) { return std::reduce(values.begin(), values.end()); }

std::vector<Row> TransferRows(std::string_view work, uint64_t size_bytes, Goal goal,
                              const TransferTimes& ours, const std::string& baseline_name,
                              const std::optional<TransferTimes>& theirs) {
  const auto row = [&](std::string_view direction, Samples TransferTimes::* times) {
    const auto rate = [&](const TransferTimes& all) {
      return size_bytes / 1e9 / (all.*times).median();
    };
    return Row{Format("{} MiB {}, {}", size_bytes >> 20, direction, work),
               "GB/s",
               rate(ours),
               goal,
               baseline_name,
               theirs.transform(rate).value_or(kNotMeasured)};
  };
  return {row("up", &TransferTimes::up), row("down", &TransferTimes::down)};
}

}  // namespace

Suite::Suite(const std::string& adapter, const std::string& folder, bool quick)
    : quick_(quick),
      folder_(folder),
      daemon_(Must(LocalDaemon::Start(
          {.flags = {"--listen", "127.0.0.1:0", "--insecure", "--cache-folder", folder}}))),
      local_(Must(Connect({.address = daemon_.address(), .adapter = adapter}))) {
  if (local_.adapter().backend == "cuda") cuda_.emplace(local_.adapter(), folder);
}

const std::vector<std::pair<std::string, Suite::Part>>& Suite::Parts() {
  static const std::vector<std::pair<std::string, Part>> kParts = {
      {"dispatch", &Suite::Dispatch},
      {"opencl", &Suite::Opencl},
      {"python", &Suite::Python},
      {"graph", &Suite::Graph},
      {"transfers", &Suite::Transfers},
      {"clients", &Suite::Clients},
      {"mps", &Suite::Mps},
      {"tcp", &Suite::Tcp},
      {"start", &Suite::Start},
      {"compile", &Suite::Compile},
      {"idle", &Suite::Idle},
      {"allocations", &Suite::Allocations},
      {"neighbours", &Suite::Neighbours},
  };
  return kParts;
}

std::vector<Row> Suite::Dispatch() const {
  const auto [ours, theirs] = InTurns([&](int count) { return DispatchAndWait(local_, count); },
                                      cuda_, &CudaBaseline::DispatchAndWait, Count(100'000));
  const char* baseline = "the driver in process";
  return {{"dispatch and wait", "us", ours.median() * kMicro, AtMost(1.2), baseline,
           theirs.median() * kMicro},
          {"its 99th percentile", "us", ours.p99() * kMicro, AtMost(2), baseline,
           theirs.p99() * kMicro}};
}

std::vector<Row> Suite::Opencl() const {
  const LocalDaemon daemon =
      Must(LocalDaemon::Start({.flags = {"--backends", "opencl", "--cache-folder", folder_}}));
  std::vector<Row> rows;
  for (const Adapter& adapter : Must(ListAdapters(daemon.address())).adapters) {
    const Session session = Must(Connect({.address = daemon.address(), .adapter = adapter.uuid}));
    const std::optional<OpenclBaseline> bare(std::in_place, adapter.name);
    const auto [ours, theirs] = InTurns([&](int count) { return DispatchAndWait(session, count); },
                                        bare, &OpenclBaseline::DispatchAndWait, Count(50'000));
    rows.push_back({Format("dispatch and wait on {}", adapter.name), "us", ours.median() * kMicro,
                    AtMost(1.5), "OpenCL in process", theirs.median() * kMicro});
  }
  return rows;
}

std::vector<Row> Suite::Python() const {
  std::vector<std::string> command = {
      "python3",         "-c",           std::string(PythonScript().at("from_python.py")),
      daemon_.address(), adapter().uuid, std::to_string(Count(20'000))};
  if (cuda_) command.push_back(adapter().pci_id);
  const Child child = Child::Start(command);
  const double ours = child.numbers.Receive();
  return {{"dispatch and wait from Python", "us", ours * kMicro, AtMost(1), "a CuPy RawKernel",
           child.numbers.Receive() * kMicro}};
}

std::vector<Row> Suite::Graph() const {
  const auto row = [&](const char* work, bool unchecked) {
    const auto [ours, theirs] =
        InTurns([&](int count) { return GraphAndWait(local_, count, unchecked); }, cuda_,
                &CudaBaseline::GraphAndWait, Count(5000));
    return Row{work,
               "us",
               ours.median() * kMicro,
               AtMost(1.1),
               "the driver's graph",
               theirs.median() * kMicro};
  };
  // The driver's kernel has no bounds checks.
  return {row("graph of 100 kernels", /*unchecked=*/false),
          row("the same without bounds checks", /*unchecked=*/true)};
}

std::vector<Row> Suite::Transfers() const {
  const uint64_t size = transfer_bytes();
  const int count = Count(15);
  const auto driver = [&](bool pinned) {
    return cuda_.transform(
        [&](const CudaBaseline& cuda) { return cuda.Transfer(size, pinned, count); });
  };
  std::vector<Row> rows =
      TransferRows("host buffer", size, AtLeast(0.95), TransferHostBuffers(local_, size, count),
                   "pinned memory", driver(/*pinned=*/true));
  rows.append_range(TransferRows("ordinary memory", size, AtLeast(1.5),
                                 TransferOrdinaryMemory(local_, size, count),
                                 "the driver's pageable path", driver(/*pinned=*/false)));
  return rows;
}

std::vector<std::string> Suite::Stepper(uint32_t rounds) const {
  return {"kiln-stepper", daemon_.address(), adapter().uuid, std::to_string(rounds)};
}

std::vector<Row> Suite::Clients() const {
  const uint32_t rounds = RoundsFor(local_, kStepSeconds);
  const std::vector<std::string> role = Stepper(rounds);
  const double few = Sum(RunCrowd(8, role, crowd_seconds()));
  const std::vector<double> many = RunCrowd(quick_ ? 16 : 64, role, crowd_seconds());
  const double contexts =
      cuda_ ? Sum(RunCrowd(8, cuda_->Role("cuda-stepper", rounds), crowd_seconds())) : kNotMeasured;
  return {
      {"8 clients, each step a 100 us kernel", "steps/s", few, AtLeast(15), "a context each",
       contexts},
      {Format("{} such clients", many.size()), "steps/s", Sum(many), AtLeast(1), "8 clients", few},
      {"the slowest of them", "steps/s", std::ranges::min(many), AtLeast(0.5), "their mean",
       Sum(many) / many.size()}};
}

std::vector<Row> Suite::Mps() const {
  const uint32_t rounds = RoundsFor(local_, kStepSeconds);
  const double ours = Sum(RunCrowd(8, Stepper(rounds), crowd_seconds()));
  Row row = {"8 small clients, beside MPS", "steps/s", ours, AtLeast(1),
             "CUDA MPS, which does not run here"};
  if (const auto daemon = cuda_.and_then(&CudaBaseline::StartMps)) {
    row.baseline_name = "a context each under CUDA MPS";
    row.baseline = Sum(RunCrowd(8, cuda_->Role("mps-stepper", rounds), crowd_seconds()));
  }
  return {row};
}

std::vector<Row> Suite::Tcp() const {
  const Session remote =
      Must(Connect({.address = daemon_.tcp_address(), .adapter = adapter().uuid}));
  const GrpcBaseline grpc;
  const int count = Count(5000);
  const double ours = DispatchAndWait(remote, count).median();
  std::vector<Row> rows = {{"dispatch and wait over TCP", "us", ours * kMicro, AtMost(1.5),
                            "an empty gRPC call", grpc.EmptyCall(count).median() * kMicro}};
  const uint64_t size = transfer_bytes();
  rows.append_range(TransferRows("over TCP", size, AtLeast(0.9),
                                 TransferOrdinaryMemory(remote, size, Count(5)),
                                 "a bare gRPC stream", grpc.Transfer(size, Count(5))));
  return rows;
}

std::vector<Row> Suite::Start() const {
  DispatchAndWait(local_, 1);  // The kernel is now cached.
  const double ours =
      MedianOfChildren(Count(9), {"kiln-starter", daemon_.address(), adapter().uuid});
  return {
      {"connect, load a cached kernel, first result", "ms", ours * kMilli, AtMost(0.1),
       "context start and module load",
       cuda_ ? MedianOfChildren(Count(3), cuda_->Role("cuda-starter")) * kMilli : kNotMeasured}};
}

std::vector<Row> Suite::Compile() const {
  const double ours = CompileNewKernels(local_, Count(9)).median();
  return {
      {"a new small kernel, to its first result", "ms", ours * kMilli, AtMost(0.3),
       "Slang and NVRTC from cold",
       cuda_ ? MedianOfChildren(Count(3), cuda_->Role("cold-compiler")) * kMilli : kNotMeasured}};
}

std::vector<Row> Suite::Idle() const {
  return {{"an idle daemon with 64 open sessions", "% of a core",
           100 * IdleCores(daemon_, adapter().uuid, 64, quick_ ? 0.1 : 5), AtMost(1)}};
}

std::vector<Row> Suite::Allocations() const {
  const int count = Count(1'000'000);
  return {{Format("growth of all processes over {} allocations", count), "MiB",
           GrowthOverAllocations(daemon_, local_, count) / (1 << 20), AtMost(1)}};
}

std::vector<Row> Suite::Neighbours() const {
  const auto row = [&](std::string_view things, int count, auto make) {
    const ConnectOptions other = {.address = daemon_.address(), .adapter = adapter().uuid};
    make(Must(Connect(other)), 1000);  // The renderer's kernels are now loaded.
    const auto work = [&] {
      make(Must(Connect(other)), count);
      // The daemon may go on freeing it for a while.
      std::this_thread::sleep_for(std::chrono::duration<double>(crowd_seconds()));
    };
    return Row{Format("longest dispatch while a neighbour makes and releases {} {}", count, things),
               "ms", LongestDispatchDuring(local_, work) * kMilli, AtMost(20)};
  };
  return {row("triangles", Count(5'000'000), MakeLargeMesh),
          row("instances", Count(1'000'000), MakeLargeScene)};
}

}  // namespace kiln::bench
