// Kernels compile for AMD, whose hardware has not run them.

#include <list>
#include <span>
#include <string>
#include <vector>

#include "kernels/render/files.h"
#include "server/compile/test_compiler.h"
#include "server/render/features.h"
#include "server/runtime/kernel_sources.h"
#include "tests/status_matchers.h"

namespace kiln::compile::testing {
namespace {

using kiln::testing::Ok;

// The compiler itself compares each code object's arguments with the signature.
void CheckForAmd(std::span<const v1::KernelSource> sources) {
  std::list<Compiler> compilers;
  std::vector<std::pair<std::string, FutureResult>> results;
  for (const char* architecture : {"gfx90a", "gfx942", "gfx1100"}) {
    Compiler::Options options = OptionsFor({"hip", architecture});
    options.max_children = 1;
    Compiler& compiler = compilers.emplace_back(options);
    for (const v1::KernelSource& source : sources) {
      results.emplace_back(architecture, StartCompile(compiler, source));
    }
  }
  for (auto& [architecture, result] : results) {
    CHECK(Ok(result.get()).kernel->code().contains("amdgcn-amd-amdhsa--" + architecture));
  }
}

TEST_CASE("the daemon's own kernels compile for AMD") {
  // All that a pinhole camera can have at once.
  using enum render::Feature;
  render::Features camera;
  for (uint32_t i = 0; i < render::kShapeCount; ++i) camera.Add(render::Shape{i});
  for (uint32_t i = 0; i < render::kFeatureCount; ++i) camera.Add(render::Feature{i});
  camera.Remove({kPoints, kIntensity, kLidar, kOrthographic, kRadialTangential, kFisheye, kSweep,
                 kRayOrigins, kFlatTiles});
  std::vector<v1::KernelSource> sources;
  for (const auto& [name, text] : render::KernelFiles()) {
    if (!text.contains("[shader(")) continue;
    v1::KernelSource& source = sources.emplace_back(SourceOf(std::string(text)));
    source.set_file_name(name);
    for (const auto& [other, other_text] : render::KernelFiles())
      (*source.mutable_files())[other] = other_text;
    source.mutable_defines()->insert({"FEATURES", camera.Define()});
    // With so many features, a copy of each function for each call would take minutes.
    source.mutable_defines()->insert({"ForceInline", "noinline"});
    source.mutable_options()->set_unchecked(true);
    source.mutable_options()->set_fast_math(true);
  }
  REQUIRE(sources.size() >= 3);
  for (const runtime::BuiltinKernel& kernel : runtime::RuntimeKernels()) {
    sources.push_back(kernel.source());
  }
  CheckForAmd(sources);
}

TEST_CASE("all that the prelude supplies compiles for AMD") {
  const std::vector sources = {
      SourceOf(R"(
        struct Inner { bool2 flags; double4 wide; float4x4 m; StructuredBuffer<float3> table; };
        ParameterBlock<Inner> block;
        groupshared int4 cells[4];
        [shader("compute")] [numthreads(8, 4, 2)]
        void main(uint i : SV_GroupIndex, uniform bool flag, uniform Inner inner, uniform half3 h,
                  ConstantBuffer<Inner> own, RWStructuredBuffer<Atomic<float>> sums,
                  RWStructuredBuffer<Atomic<int64_t>> counts, uniform double* p,
                  uniform uint8_t last) {
          cells[i][i] = WaveMatch(i).x + WavePrefixSum(i) + WaveActiveBallot(flag).x + countbits(i);
          GroupMemoryBarrierWithGroupSync();
          float x = WaveActiveMax(block.table[i].x) + own.m[i][i] +
              float(WaveReadLaneFirst(h.x * h.y));
          float whole;
          int exponent;
          sums[i].add(pow(sin(x), tanh(x)) + atan2(x, rsqrt(x)) + modf(x, whole) +
              frexp(x, exponent));
          counts[i].reduceMax(cells[0].x + last + exponent);
          counts[0].or(i);
          *p = exp(inner.wide[i]) + log2(block.wide.x) + getRealtimeClockLow() + whole;
          printf("%d %f\n", i, x);
        })"),
      SourceOf(R"(
        static const int kTable[2][2] = {{1, 2}, {3, 4}};
        static const float3 kAxes[2] = {float3(4), normalize(float3(1, 2, 3))};
        globallycoherent RWStructuredBuffer<uint8_t> bytes;
        [shader("compute")] [numthreads(64, 1, 1)]
        void main(uint i : SV_GroupIndex, uniform Atomic<uint>* flag, uniform float3* p) {
          while (flag->load(MemoryOrder.Acquire) + bytes[i] == 0) {}
          bytes[i] = -bytes[0] * bytes[1] / uint8_t(p->x) >> kTable[i][i];
          DeviceMemoryBarrierWithGroupSync();
          *p = WavePrefixSum(ldexp(kAxes[i], round(*p)));
          flag->store(firstbithigh(i));
        })"),
      SourceOf(R"(
        Texture2D<float4> plane;
        Texture3D<half> volume;
        SamplerState s;
        [shader("compute")] [numthreads(1024, 1, 1)]
        void main(uint3 id : SV_DispatchThreadID, TextureCube<float> cube,
            RWTexture2DArray<float4> target) {
          uint2 size;
          plane.GetDimensions(size.x, size.y);
          const float3 at = float3(id) / size.x;
          target[id] += plane.SampleLevel(s, at.xy, at.z) + plane.Gather(s, at.xy) + plane[id.xy] +
                        float(volume.Sample(s, at)) + cube.Sample(s, at);
        })"),
  };
  CheckForAmd(sources);
}

}  // namespace
}  // namespace kiln::compile::testing
