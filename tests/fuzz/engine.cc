// Lets libFuzzer, which is Clang's, follow code that GCC has compiled.

#include <array>
#include <cstdint>

namespace {

// libFuzzer takes whatever is in this section for counters of coverage.
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] std::array<uint8_t, 1 << 16> counters;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the compiler names
// these.
extern "C" {

// GCC calls this from each basic block. libFuzzer's own version only says that it is obsolete.
[[gnu::no_sanitize("address", "undefined")]] void __wrap___sanitizer_cov_trace_pc() {
  const auto place = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  ++reinterpret_cast<uint8_t*>(&counters)[(place * 0x9e3779b97f4a7c15) >> 48];
}

// Clang does not trace comparisons of floats, so libFuzzer lacks these.
void __sanitizer_cov_trace_cmpf(float /*left*/, float /*right*/) {}
void __sanitizer_cov_trace_cmpd(double /*left*/, double /*right*/) {}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
