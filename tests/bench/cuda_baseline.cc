#include "tests/bench/cuda_baseline.h"

#include <array>
#include <cstdlib>
#include <fstream>
#include <vector>

#include <cuda.h>
#include <nvrtc.h>
#include <slang.h>

#include "base/shared_library.h"
#include "tests/bench/crowd.h"
#include "tests/bench/workload.h"

namespace kiln::bench {
namespace {

template <typename Function>
Function* Find(const char* library, const char* symbol) {
  Function* function = nullptr;
  Must(Must(SharedLibrary::Load(library)).Find(symbol, function));
  return function;
}

const char* NvrtcLibrary() {
  const char* named = std::getenv("KILN_NVRTC_LIBRARY");
  return named != nullptr ? named : "libnvrtc.so.13";
}

// cuda.h turns some names into those of later versions, so they are expanded before they are
// quoted.
#define KILN_QUOTE(symbol) #symbol
#define KILN_CALL_IN(library, symbol, ...)                                              \
  do {                                                                                  \
    static auto* const kFunction = Find<decltype(symbol)>(library, KILN_QUOTE(symbol)); \
    Expect(kFunction(__VA_ARGS__) == 0, "the result of " #symbol);                      \
  } while (false)
#define KILN_CUDA(symbol, ...) KILN_CALL_IN("libcuda.so.1", symbol, __VA_ARGS__)
#define KILN_NVRTC(symbol, ...) KILN_CALL_IN(NvrtcLibrary(), symbol, __VA_ARGS__)

// Slang's objects are left to the process's end.
std::string Compile(std::string_view source, const std::string& architecture) {
  slang::IGlobalSession* global = nullptr;
  slang::ISession* session = nullptr;
  const slang::TargetDesc target = {.format = SLANG_CUDA_SOURCE};
  Expect(slang::createGlobalSession(&global) == SLANG_OK &&
             global->createSession({.targets = &target, .targetCount = 1}, &session) == SLANG_OK,
         "Slang's session");
  slang::IModule* module =
      session->loadModuleFromSourceString("main", "main.slang", std::string(source).c_str());
  slang::IEntryPoint* entry = nullptr;
  slang::IComponentType* linked = nullptr;
  slang::IBlob* code = nullptr;
  Expect(module != nullptr && module->getDefinedEntryPoint(0, &entry) == SLANG_OK &&
             entry->link(&linked) == SLANG_OK && linked->getEntryPointCode(0, 0, &code) == SLANG_OK,
         "Slang's output");

  const std::string text(static_cast<const char*>(code->getBufferPointer()), code->getBufferSize());
  const std::string flag = "-arch=" + architecture;
  const std::array flags = {flag.c_str(), "-w", "-std=c++17"};
  nvrtcProgram program = nullptr;
  size_t size = 0;
  KILN_NVRTC(nvrtcCreateProgram, &program, text.c_str(), "main.cu", 0, nullptr, nullptr);
  KILN_NVRTC(nvrtcCompileProgram, program, flags.size(), flags.data());
  KILN_NVRTC(nvrtcGetCUBINSize, program, &size);
  std::string cubin(size, '\0');
  KILN_NVRTC(nvrtcGetCUBIN, program, cubin.data());
  return cubin;
}

// As Slang lays out a structured buffer.
struct DeviceArray {
  CUdeviceptr address = 0;
  size_t count = 0;

  template <typename Element>
  static DeviceArray Holding(const std::vector<Element>& elements) {
    DeviceArray array = {.count = elements.size()};
    KILN_CUDA(cuMemAlloc, &array.address, elements.size() * sizeof(Element));
    KILN_CUDA(cuMemcpyHtoD, array.address, elements.data(), elements.size() * sizeof(Element));
    KILN_CUDA(cuStreamSynchronize, nullptr);
    return array;
  }

  template <typename Element>
  std::vector<Element> Read() const {
    std::vector<Element> elements(count);
    KILN_CUDA(cuMemcpyDtoH, elements.data(), address, count * sizeof(Element));
    return elements;
  }
};

CUstream OpenContextAndStream(const std::string& pci_id) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  KILN_CUDA(cuInit, 0);
  KILN_CUDA(cuDeviceGetByPCIBusId, &device, pci_id.c_str());
  KILN_CUDA(cuDevicePrimaryCtxRetain, &context, device);
  KILN_CUDA(cuCtxSetCurrent, context);
  KILN_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

CUfunction Load(const std::string& folder, const char* name) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  KILN_CUDA(cuModuleLoad, &module, Format("{}/{}.cubin", folder, name).c_str());
  KILN_CUDA(cuModuleGetFunction, &function, module, name);
  return function;
}

struct DriverSaxpy {
  DriverSaxpy(const std::string& pci_id, const std::string& folder)
      : stream(OpenContextAndStream(pci_id)), function(Load(folder, "saxpy")) {}

  void Launch() {
    std::array<void*, 4> arguments = {&a, &n, &x, &y};
    KILN_CUDA(cuLaunchKernel, function, 1, 1, 1, kGroupThreads, 1, 1, 0, stream, arguments.data(),
              nullptr);
  }
  void Wait() const { KILN_CUDA(cuStreamSynchronize, stream); }
  void Check(int launches) const {
    Expect(IsSaxpyResult(y.Read<float>(), launches), "the driver's saxpy");
  }

  CUstream stream;
  CUfunction function;
  float a = 1;
  uint32_t n = kGroupThreads;
  DeviceArray x = DeviceArray::Holding(std::vector(n, 1.0F));
  DeviceArray y = DeviceArray::Holding(std::vector(n, 0.0F));
};

// What CudaBaseline::Role gives each role.
struct RoleArguments {
  explicit RoleArguments(std::span<const std::string> arguments)
      : pci_id(arguments[0]),
        architecture(arguments[1]),
        folder(arguments[2]),
        number(std::stoul(arguments[3])) {}

  std::string pci_id;
  std::string architecture;
  std::string folder;
  uint32_t number;
};

}  // namespace

CudaBaseline::CudaBaseline(const Adapter& adapter, std::string folder)
    : adapter_(adapter), folder_(std::move(folder)) {
  std::ofstream(folder_ + "/saxpy.cubin") << Compile(kSaxpy, adapter.architecture);
  std::ofstream(folder_ + "/advance.cubin") << Compile(kStep, adapter.architecture);
}

Samples CudaBaseline::DispatchAndWait(int count) const {
  DriverSaxpy saxpy(adapter_.pci_id, folder_);
  Samples samples = Samples::Of(count, [&] {
    saxpy.Launch();
    saxpy.Wait();
  });
  saxpy.Check(Samples::Runs(count));
  return samples;
}

Samples CudaBaseline::GraphAndWait(int count) const {
  DriverSaxpy saxpy(adapter_.pci_id, folder_);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  KILN_CUDA(cuStreamBeginCapture, saxpy.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  for (int i = 0; i < kGraphKernels; ++i) saxpy.Launch();
  KILN_CUDA(cuStreamEndCapture, saxpy.stream, &graph);
  KILN_CUDA(cuGraphInstantiateWithFlags, &executable, graph, 0);
  Samples samples = Samples::Of(count, [&] {
    KILN_CUDA(cuGraphLaunch, executable, saxpy.stream);
    saxpy.Wait();
  });
  saxpy.Check(Samples::Runs(count) * kGraphKernels);
  return samples;
}

TransferTimes CudaBaseline::Transfer(uint64_t size_bytes, bool pinned, int count) const {
  CUstream stream = OpenContextAndStream(adapter_.pci_id);
  std::vector<std::byte> pageable(pinned ? 0 : 2 * size_bytes);
  void* host = pageable.data();
  if (pinned) KILN_CUDA(cuMemAllocHost, &host, 2 * size_bytes);
  const std::span source(static_cast<std::byte*>(host), size_bytes);
  const std::span result(source.data() + size_bytes, size_bytes);
  CUdeviceptr device = 0;
  KILN_CUDA(cuMemAlloc, &device, size_bytes);
  const auto upload = [&] {
    KILN_CUDA(cuMemcpyHtoDAsync, device, source.data(), size_bytes, stream);
    KILN_CUDA(cuStreamSynchronize, stream);
  };
  const auto download = [&] {
    KILN_CUDA(cuMemcpyDtoHAsync, result.data(), device, size_bytes, stream);
    KILN_CUDA(cuStreamSynchronize, stream);
  };
  TransferTimes times = TransferTimes::Of(count, source, result, upload, download);
  KILN_CUDA(cuMemFree, device);
  if (pinned) KILN_CUDA(cuMemFreeHost, host);
  return times;
}

std::optional<MpsDaemon> CudaBaseline::StartMps() const {
  std::optional<MpsDaemon> daemon = MpsDaemon::Start(folder_);
  if (!daemon || Child::InRole(Role("mps-checker")).numbers.Receive() == 0) return std::nullopt;
  return daemon;
}

std::vector<std::string> CudaBaseline::Role(const char* name, uint32_t number) const {
  return {name, adapter_.pci_id, adapter_.architecture, folder_, std::to_string(number)};
}

void CudaStepper(const Numbers& parent, std::span<const std::string> arguments) {
  RoleArguments role(arguments);
  CUstream stream = OpenContextAndStream(role.pci_id);
  CUfunction function = Load(role.folder, "advance");
  DeviceArray sums = DeviceArray::Holding(std::vector<uint32_t>(kStepThreads));
  std::array<void*, 2> kernel_arguments = {&role.number, &sums};
  const auto step = [&] {
    KILN_CUDA(cuLaunchKernel, function, kStepThreads / kGroupThreads, 1, 1, kGroupThreads, 1, 1, 0,
              stream, kernel_arguments.data(), nullptr);
    KILN_CUDA(cuStreamSynchronize, stream);
  };
  StepInCrowd(parent, step, [&](uint32_t steps) {
    return IsStepResult(sums.Read<uint32_t>(), role.number, steps);
  });
}

void MpsStepper(const Numbers& parent, std::span<const std::string> arguments) {
  MpsDaemon::Join(RoleArguments(arguments).folder);
  CudaStepper(parent, arguments);
}

// A process that cannot reach the daemon runs without it, and says nothing.
void MpsChecker(const Numbers& parent, std::span<const std::string> arguments) {
  const RoleArguments role(arguments);
  MpsDaemon::Join(role.folder);
  CUdevice device = 0;
  int is_served = 0;
  if (Find<decltype(cuInit)>("libcuda.so.1", "cuInit")(0) == CUDA_SUCCESS) {
    KILN_CUDA(cuDeviceGetByPCIBusId, &device, role.pci_id.c_str());
    // An old driver does not know the attribute.
    Find<decltype(cuDeviceGetAttribute)>("libcuda.so.1", "cuDeviceGetAttribute")(
        &is_served, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device);
  }
  parent.Send(is_served);
}

void CudaStarter(const Numbers& parent, std::span<const std::string> arguments) {
  const RoleArguments role(arguments);
  parent.Send(SecondsOf([&] {
    DriverSaxpy saxpy(role.pci_id, role.folder);
    saxpy.Launch();
    saxpy.Wait();
    saxpy.Check(1);
  }));
}

void ColdCompiler(const Numbers& parent, std::span<const std::string> arguments) {
  // NVRTC would find the kernel in the driver's own cache.
  setenv("CUDA_CACHE_DISABLE", "1", /*replace=*/1);
  const RoleArguments role(arguments);
  std::string cubin;
  const double seconds = SecondsOf([&] { cubin = Compile(kSaxpy, role.architecture); });
  std::ofstream(role.folder + "/saxpy.cubin") << cubin;
  DriverSaxpy saxpy(role.pci_id, role.folder);
  saxpy.Launch();
  saxpy.Wait();
  saxpy.Check(1);
  parent.Send(seconds);
}

}  // namespace kiln::bench
