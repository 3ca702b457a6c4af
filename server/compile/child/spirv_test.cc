// Kernels compile for Intel's GPUs, which have not run them.

#include <string>
#include <vector>

#include <catch2/generators/catch_generators.hpp>

#include "base/child_process.h"
#include "server/compile/common/files.h"
#include "server/compile/test_compiler.h"
#include "server/render/frame/variants.h"
#include "tests/doubles/scoped_variable.h"
#include "tests/status_matchers.h"

namespace kiln::compile::testing {
namespace {

using kiln::testing::CheckFails;
using kiln::testing::Ok;
using enum absl::StatusCode;

// Whether a program accepts the code, whose file it gets as its last argument.
bool Accepts(std::vector<std::string> command, std::string_view code) {
  const TemporaryFolder folder = Ok(TemporaryFolder::Create());
  const std::string file = folder.path() / "kernel.spv";
  Ok(WriteFile(file, code));
  command.insert(command.begin(), {"env", "--chdir", folder.path()});
  command.push_back(file);
  const auto exit = Ok(ChildProcess::Start({.command = command})).Wait(std::chrono::hours(1));
  return exit && exit->succeeded();
}

v1::KernelSource Main(std::string_view body) {
  return SourceOf(Format(R"([shader("compute")] [numthreads(1024, 1, 1)]
      void main(uint i : SV_GroupIndex, RWStructuredBuffer<float> x) {{ {} }})",
                         body));
}

TEST_CASE("what the prelude supplies is valid SPIR-V, and needs no doubles") {
  Compiler compiler(OptionsFor({"opencl", GENERATE("spirv64-nofp64", "spirv64-cpu")}));
  const auto result = Ok(Compile(compiler, SourceOf(R"(
      struct Inner { float4x4 m; StructuredBuffer<float3> table; };
      static const int kTable[2][2] = {{1, 2}, {3, 4}};
      ParameterBlock<Inner> block;
      Texture2D<float4> plane;
      SamplerState s;
      groupshared int cells[64];
      [shader("compute")] [numthreads(8, 4, 2)]
      void main(uint i : SV_GroupIndex, uniform half3 h, uniform Atomic<half>* sum,
                uniform Atomic<uint>* flag, RWStructuredBuffer<Atomic<int64_t>> counts) {
        while (flag->load(MemoryOrder.Acquire) == 0) {}
        if (i % 3 == 0) cells[i] = WaveMatch(i).x + WavePrefixSum(i) + kTable[i][i];
        for (uint turn = 0; turn < i; ++turn) GroupMemoryBarrierWithGroupSync();
        int exponent;
        float x = frexp(block.table[i].x, exponent) + plane.Sample(s, block.m[i].xy).x;
        sum->add(h.x * 1.5h + half(pow(sin(x), exponent)));
        counts[i].reduceMax(cells[0]);
        printf("%d %f\n", i, x);
      })")));
  CHECK(Accepts({"spirv-val"}, result.kernel->code()));
  CHECK(result.kernel->statistics().shared_bytes() >= 64 * sizeof(int));
}

TEST_CASE("what an OpenCL device cannot run is refused by name") {
  const auto refuses = [](const char* architecture, std::string_view body, const char* words) {
    Compiler compiler(OptionsFor({"opencl", architecture}));
    CheckFails(Compile(compiler, Main(body)), kInvalidArgument, {words});
  };
  refuses("spirv64-nofp64", "x[i] = float(double(x[0]) / 3.3l);", "uses double");
  refuses("spirv64", "x[i] = getRealtimeClockLow();", "OpenCL has no clock");
  refuses("spirv64-cpu", "float own[2000]; own[i] = x[0]; x[i] = own[int(x[1])];",
          "on OpenCL's CPU drivers the limit is 4194304");
}

TEST_CASE("without clang, the error says what to install") {
  const kiln::testing::ScopedVariable clang("KILN_CLANG", "/missing/clang");
  Compiler compiler(OptionsFor({"opencl", "spirv64"}));
  CheckFails(Compile(compiler, Main("")), kFailedPrecondition, {"clang 19", "/missing/clang"});
}

// `./dev check ocloc` runs this.
TEST_CASE("the daemon's own kernels compile with Intel's compiler", "[.ocloc]") {
  Compiler::Options options = OptionsFor({"opencl", "spirv64-nofp64"});
  options.time_limit = std::chrono::hours(1);
  Compiler compiler(options);
  runtime::KernelList kernels = render::GeneralKernels(/*has_hardware_waves=*/true);
  kernels.append_range(runtime::RuntimeKernels());
  for (const runtime::BuiltinKernel& kernel : kernels) {
    CAPTURE(kernel.key);
    const std::string code = Ok(Compile(compiler, kernel.source())).kernel->code();
    CHECK(Accepts({"spirv-val"}, code));
    for (const char* device : {"dg2", "pvc"}) {
      CAPTURE(device);
      CHECK(Accepts({"ocloc", "compile", "-q", "-device", device, "-options", "-cl-std=CL3.0",
                     "-spirv_input", "-file"},
                    code));
    }
  }
}

}  // namespace
}  // namespace kiln::compile::testing
