// The work that Kiln and its baselines both do, and what it must give.

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

namespace kiln::bench {

inline constexpr uint32_t kGroupThreads = 256;
inline constexpr int kGraphKernels = 100;

// After k launches with a = 1 and x = 1, each y is k.
inline constexpr std::string_view kSaxpy = R"(
[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID, uniform float a, uniform uint n,
           StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
  if (id.x < n) y[id.x] += a * x[id.x];
})";

inline bool IsSaxpyResult(std::span<const float> y, int launches) {
  return std::ranges::count(y, static_cast<float>(launches)) == kGroupThreads;
}

// Takes as long as `rounds` says, however many others run beside it.
inline constexpr uint32_t kStepThreads = 8 * kGroupThreads;
inline constexpr std::string_view kStep = R"(
[shader("compute")] [numthreads(256, 1, 1)]
void advance(uint3 id : SV_DispatchThreadID, uniform uint rounds, RWStructuredBuffer<uint> sums) {
  uint x = id.x + 1;
  for (uint i = 0; i < rounds; ++i) x = (x ^ (x >> 15)) * 2654435761u;
  sums[id.x] += x;
})";

inline bool IsStepResult(std::span<const uint32_t> sums, uint32_t rounds, uint32_t steps) {
  for (uint32_t thread = 0; thread < kStepThreads; ++thread) {
    uint32_t x = thread + 1;
    for (uint32_t i = 0; i < rounds; ++i) x = (x ^ (x >> 15)) * 2654435761U;
    if (sums[thread] != x * steps) return false;
  }
  return true;
}

}  // namespace kiln::bench
