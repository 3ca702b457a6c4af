#include "backends/traits.h"

#include <catch2/catch_test_macros.hpp>

#include "backends/registry.h"

namespace kiln::backends {
namespace {

TEST_CASE("a cubin runs on the same major version, from its own minor version on") {
  const auto runs = FindTraits("cuda")->runs_code_for;
  CHECK(runs("sm_90", "sm_90"));
  CHECK(runs("sm_89", "sm_80"));
  CHECK(runs("sm_103", "sm_100"));
  CHECK(runs("sm_121", "sm_120"));
  CHECK_FALSE(runs("sm_70", "sm_75"));
  CHECK_FALSE(runs("sm_90", "sm_80"));
  CHECK_FALSE(runs("sm_110", "sm_100"));
  CHECK_FALSE(runs("sm_120", "sm_100"));
  CHECK_FALSE(runs("sm_90", "x86-64-v3"));
}

TEST_CASE("no back end runs another's code") {
  CHECK_FALSE(FindTraits("hip")->runs_code_for("gfx942", "sm_90"));
  CHECK_FALSE(FindTraits("hip")->runs_code_for("gfx942", "x86-64-v3"));
  CHECK_FALSE(FindTraits("cpu")->runs_code_for("x86_64", "sm_90"));
}

}  // namespace
}  // namespace kiln::backends
