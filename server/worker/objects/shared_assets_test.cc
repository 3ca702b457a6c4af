#include "server/worker/objects/shared_assets.h"

#include <memory>
#include <string>
#include <utility>

#include "backends/registry.h"
#include "tests/status_matchers.h"

namespace kiln::worker {
namespace {

using testing::Ok;

constexpr uint64_t kAssetBytes = 1 << 20;

struct AdapterAssets {
  SharedAssets::Use Add(const std::string& name) {
    SharedAsset asset = {
        .buffer = Ok(runtime::Buffer::Create(*Ok(assets.Pool(/*address=*/0)), kAssetBytes, name))};
    asset.description.mutable_shared()->set_name(name);
    return assets.Add(std::move(asset));
  }

  runtime::Device device{Ok(backends::CpuBackend().open(0)), {}};
  runtime::Heap::Budget& budget = device.device_heap().budget();
  EventLoop loop;
  internal::Limits limits;
  AdapterMeters meters;
  SharedAssets assets{device, loop, limits, meters};
};

TEST_CASE_METHOD(AdapterAssets, "no asset is dropped until every session is restored") {
  limits.set_unused_asset_bytes(0);
  std::shared_ptr<void> restoring = assets.NoteRestoring();
  Add("wood").reset();
  CHECK_FALSE(budget.evict());
  REQUIRE(assets.Find("wood") != nullptr);

  restoring.reset();
  while (budget.held_bytes != 0) loop.RunOnce();
  CHECK(assets.Find("wood") == nullptr);
}

TEST_CASE_METHOD(AdapterAssets, "a dropped asset that work still holds is worth waiting for") {
  runtime::SharedBuffer held_by_work = Add("wood")->buffer;
  CHECK(budget.leaving_bytes == 0);
  CHECK(budget.evict());
  CHECK(budget.leaving_bytes == kAssetBytes);
  held_by_work.reset();
  CHECK(budget.leaving_bytes == 0);
  CHECK(budget.held_bytes == 0);
}

}  // namespace
}  // namespace kiln::worker
