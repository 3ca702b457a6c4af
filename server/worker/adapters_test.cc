#include "server/worker/adapters.h"

#include "tests/status_matchers.h"

namespace kiln::worker {
namespace {

TEST_CASE("a worker opens the adapter with its UUID, whatever number that now has") {
  using testing::Ok;
  const auto adapters = Ok(ListAdapters("hip")).adapters();
  REQUIRE(adapters.size() == 2);
  internal::WorkerOptions options;
  options.set_backend("hip");
  options.set_uuid(adapters[1].uuid());
  for (const uint32_t old_ordinal : {0, 1, 2}) {
    options.set_ordinal(old_ordinal);
    const auto driver = Ok(OpenAdapter(options));
    CHECK(driver->info().uuid == adapters[1].uuid());
    CHECK(driver->info().ordinal == 1);
  }
  options.set_ordinal(0);
  options.set_uuid("GPU-gone");
  testing::CheckFails(OpenAdapter(options), absl::StatusCode::kNotFound, {"GPU-gone"});
}

}  // namespace
}  // namespace kiln::worker
