#include "server/render/frame/frame.h"

#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <catch2/generators/catch_generators.hpp>

#include "backends/registry.h"
#include "server/compile/kernel_bundle.h"
#include "server/precompile/bundles.h"
#include "server/render/frame/sensor.h"
#include "server/runtime/stream.h"
#include "tests/status_matchers.h"

namespace kiln::render {
namespace {

using runtime::BufferSpan;
using runtime::CommandList;
using runtime::SharedBuffer;
using testing::Ok;

constexpr uint32_t kWorlds = 2;
constexpr uint32_t kSide = 8;

// A noisy depth camera inside a box, on the CPU.
class NoisyCamera {
 public:
  struct Picture {
    std::vector<float> depth;
    std::vector<uint32_t> numbers;

    bool operator==(const Picture&) const = default;
  };

  NoisyCamera() {
    const compile::KernelBundle bundle(precompile::BundleFor({"cpu", "x86_64"}));
    for (const runtime::BuiltinKernel& kernel : sensor_.Kernels()) {
      kernels_.Add(kernel.key, Ok(device_.kernels().Load(*bundle.Find(kernel.source()))));
    }
  }

  template <typename T>
  SharedBuffer BufferOf(std::vector<T> values) {
    SharedBuffer buffer = Ok(runtime::Buffer::Create(*pool_, values.size() * sizeof(T), "data"));
    CommandList list(device_);
    list.Upload(BufferSpan::All(buffer), std::make_shared<std::vector<T>>(std::move(values)));
    Run(std::move(list));
    return buffer;
  }

  // The next frame, and a list that runs it, as a submission has.
  std::pair<Frame, CommandList> Take(const SharedBuffer& mask) {
    const Frame frame = Ok(sensor_.NextFrame());
    CommandList list(device_);
    Ok(sensor_.Prepare(list, *stream_, /*runs=*/1, /*serial=*/std::nullopt));
    Ok(frame.Record(mask, list));
    return {frame, std::move(list)};
  }

  Picture Draw(CommandList list) {
    const auto depth = std::make_shared<std::vector<float>>(kWorlds * kSide * kSide);
    const auto numbers = std::make_shared<std::vector<uint32_t>>(kWorlds);
    list.Download(BufferSpan::All(depth_), depth);
    list.Download(BufferSpan::All(numbers_), numbers);
    Run(std::move(list));
    return {*depth, *numbers};
  }

  Picture DrawAgain(const Frame& frame, const SharedBuffer& mask) {
    CommandList list(device_);
    frame.Load(list);
    Ok(frame.Record(mask, list));
    return Draw(std::move(list));
  }

 private:
  void Run(CommandList list) {
    std::optional<absl::Status> status;
    stream_->Submit(std::move(list),
                    [&](const runtime::Outcome& outcome) { status = outcome.status; });
    while (!status) {
      if (!stream_->Poll().value()) std::this_thread::yield();
    }
    Ok(*status);
  }

  SharedBuffer Zeros(size_t words_per_world) {
    return BufferOf(std::vector<uint32_t>(kWorlds * words_per_world));
  }

  runtime::Device device_{Ok(backends::CpuBackend().open(0)), {}};
  FlightBoard board_ = Ok(FlightBoard::Open(Ok(FlightBoard::CreateMemory())));
  WorkMeters meters_;
  std::shared_ptr<runtime::SlabPool> pool_ =
      Ok(runtime::SlabPool::Create(device_.device_heap(), {}));
  std::shared_ptr<runtime::Stream> stream_ =
      Ok(runtime::Stream::Create(device_, {board_, {meters_, meters_}, 1}, "", {1, 0, ""}));
  runtime::BuiltinKernels kernels_;
  std::shared_ptr<Scene> scene_ =
      std::make_shared<Scene>(Scene::Options{.worlds = kWorlds,
                                             .bodies = 1,
                                             .instance_limit = 1,
                                             .poses = BufferOf(std::vector<Pose>(kWorlds))});
  SharedPlacement box_ = Ok(scene_->Add({.shape = Shape::kBox}, nullptr, nullptr, std::nullopt));
  SharedBuffer depth_ = Zeros(kSide * kSide);
  SharedBuffer numbers_ = Zeros(1);
  Sensor sensor_{scene_,
                 {.features = {Feature::kDepth, Feature::kNoise},
                  .size = {kSide, kSide},
                  .near = 0.01F,
                  .far = 10,
                  .noise_stddev = {0.05F, 0, 0},
                  .buffers = {{"outputs.depth", depth_},
                              {"facts.poses", Zeros(7)},
                              {"facts.numbers", numbers_},
                              {"facts.extrinsics", Zeros(16)},
                              {"facts.intrinsics", Zeros(4)},
                              {"settings.mounts", BufferOf(std::vector<Pose>(kWorlds))},
                              {"settings.intrinsics",
                               BufferOf(std::vector(kWorlds, glm::vec4(8, 8, 3.5, 3.5)))},
                              {"counted", Zeros(2)}}},
                 {kernels_, *pool_, device_.driver().traits()}};
};

TEST_CASE("a frame that runs twice gives what it gives once, and so do those after it") {
  const bool is_masked = GENERATE(false, true);
  NoisyCamera once;
  NoisyCamera twice;
  const auto mask_for = [&](NoisyCamera& camera) {
    return is_masked ? camera.BufferOf<uint8_t>({0, 1}) : nullptr;
  };
  NoisyCamera::Picture last;
  for (uint32_t number = 1; number <= 3; ++number) {
    const NoisyCamera::Picture expected = once.Draw(once.Take(mask_for(once)).second);
    CHECK(expected.numbers == std::vector{is_masked ? 0 : number, number});
    CHECK(expected.depth != std::exchange(last, expected).depth);

    const SharedBuffer mask = mask_for(twice);
    auto [frame, list] = twice.Take(mask);
    const NoisyCamera::Picture first = twice.Draw(std::move(list));
    CHECK(first == expected);
    CHECK(twice.DrawAgain(frame, mask) == expected);
  }
}

TEST_CASE("a frame whose list was dropped is not counted, and the next can run twice") {
  NoisyCamera camera;
  for (uint32_t number = 1; number <= 2; ++number) {
    camera.Take(nullptr);
    auto [frame, list] = camera.Take(nullptr);
    const NoisyCamera::Picture picture = camera.Draw(std::move(list));
    CHECK(picture.numbers == std::vector(kWorlds, number));
    CHECK(camera.DrawAgain(frame, nullptr) == picture);
  }
}

}  // namespace
}  // namespace kiln::render
