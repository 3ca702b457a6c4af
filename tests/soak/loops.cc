#include "tests/soak/loops.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <random>
#include <stop_token>
#include <thread>
#include <vector>

#include <unistd.h>

#include "base/poll.h"
#include "tests/soak/saboteur.h"
#include "tests/soak/stepper.h"

namespace kiln::soak {
namespace {

// The other threads may be waiting for ever.
void ExitIfFailed(std::string_view who, const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << Format("kiln-soak: {}: {}\n", who, status.ToString());
  std::_Exit(EXIT_FAILURE);
}

// Uploads poses, renders and downloads, on a thread and a session of its own. In each world a
// camera looks down at a plane, so the poses give every depth.
class RenderLoop {
 public:
  RenderLoop(const std::string& address, uint64_t seed, uint64_t memory_bytes)
      : random_(seed), thread_([=, this](const std::stop_token& stop) {
          ExitIfFailed(Format("loop {}", seed), Run(address, seed % 4 != 0, memory_bytes, stop));
        }) {}

  uint64_t rounds() const { return rounds_; }

 private:
  static constexpr uint32_t kWorlds = 2;
  static constexpr uint32_t kSide = 8;
  static constexpr float kHeight = 20;

  absl::Status Run(const std::string& address, bool is_local, uint64_t memory_bytes,
                   const std::stop_token& stop) {
    KILN_ASSIGN_OR_RETURN(const Session session, Join(address, "loop", is_local));
    KILN_ASSIGN_OR_RETURN(const Buffer ballast, session.CreateBuffer(memory_bytes));
    KILN_ASSIGN_OR_RETURN(const Scene scene, session.CreateScene({.worlds = kWorlds, .bodies = 1}));
    KILN_RETURN_IF_ERROR(scene.AddPlane({.body = 0}).status());
    KILN_ASSIGN_OR_RETURN(
        const Camera camera,
        scene.AddCamera(
            {.width = kSide, .height = kSide, .position = {0, 0, kHeight}, .outputs = {"depth"}}));
    for (; !stop.stop_requested(); ++rounds_) KILN_RETURN_IF_ERROR(Round(session, scene, camera));
    return absl::OkStatus();
  }

  // Some rounds draw several frames before they read any, and keep each in a buffer that they make.
  absl::Status Round(const Session& session, const Scene& scene, const Camera& camera) {
    std::vector<std::pair<Buffer, std::vector<Pose>>> kept;
    for (uint64_t more = random_() % 3;; --more) {
      std::vector<Pose> poses(kWorlds);
      for (Pose& pose : poses) pose.position = {0, 0, static_cast<float>(random_() % 16)};
      KILN_RETURN_IF_ERROR(scene.poses().Write(poses));
      KILN_ASSIGN_OR_RETURN(const Frame frame, camera.Render());
      ++frames_;
      if (more == 0) {
        KILN_RETURN_IF_ERROR(Check(frame.Read<float>("depth"), poses));
        KILN_ASSIGN_OR_RETURN(const auto numbers, frame.Read<uint32_t>("numbers"));
        if (numbers == std::vector(kWorlds, frames_)) break;
        return Internal("frame {} has the number {}", frames_, numbers.front());
      }
      const Buffer& depth = camera.outputs().front().buffer;
      KILN_ASSIGN_OR_RETURN(const Buffer copy, session.CreateBuffer(depth.size_bytes()));
      KILN_RETURN_IF_ERROR(session.Copy(depth, copy).status());
      if (random_() % 2 == 0) kept.emplace_back(copy, poses);
    }
    for (const auto& [copy, poses] : kept) KILN_RETURN_IF_ERROR(Check(copy.Read<float>(), poses));
    return absl::OkStatus();
  }

  static absl::Status Check(const absl::StatusOr<std::vector<float>>& depths,
                            const std::vector<Pose>& poses) {
    KILN_RETURN_IF_ERROR(depths.status());
    for (size_t pixel = 0; pixel < size_t{kWorlds} * kSide * kSide; ++pixel) {
      const float expected = kHeight - poses[pixel / kSide / kSide].position[2];
      if (std::abs(depths->at(pixel) - expected) < 1e-3) continue;
      return Internal("pixel {} has the depth {}, not {}", pixel, depths->at(pixel), expected);
    }
    return absl::OkStatus();
  }

  std::mt19937_64 random_;
  uint32_t frames_ = 0;
  std::atomic<uint64_t> rounds_ = 0;
  std::jthread thread_;
};

// Steps on a worker of its own, as another tenant would, with kernels that could not be run again.
class OtherTenant {
 public:
  explicit OtherTenant(Stepper stepper)
      : thread_([this, stepper = std::move(stepper)](const std::stop_token& stop) mutable {
          while (!stop.stop_requested()) {
            const Clock::time_point start = Clock::now();
            ExitIfFailed("the other tenant", stepper.Step());
            longest_step_ = std::max(longest_step_.load(), Clock::now() - start);
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
          }
        }) {}

  // Since the last call.
  Clock::duration TakeLongestStep() { return longest_step_.exchange({}); }

 private:
  std::atomic<Clock::duration> longest_step_;
  std::jthread thread_;
};

// Returns once each has ended `count` more rounds.
void AwaitRounds(const std::deque<RenderLoop>& loops, uint64_t count) {
  std::vector<uint64_t> enough;
  enough.reserve(loops.size());
  for (const RenderLoop& loop : loops) enough.push_back(loop.rounds() + count);
  for (size_t index = 0; index < loops.size(); ++index) {
    while (loops[index].rounds() < enough[index])
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::string DescribePauses(std::vector<Clock::duration> pauses) {
  std::ranges::sort(pauses);
  const auto seconds = [](Clock::duration pause) {
    return std::chrono::duration<double>(pause).count();
  };
  return Format("median {:.3f} s, longest {:.3f} s", seconds(pauses[pauses.size() / 2]),
                seconds(pauses.back()));
}

}  // namespace

absl::Status SoakLoops(const SoakOptions& options, uint64_t memory_bytes) {
  constexpr unsigned kPatienceSeconds = 240;
  constexpr std::chrono::seconds kReportInterval(5);
  KILN_ASSIGN_OR_RETURN(
      const LocalDaemon daemon,
      LocalDaemon::Start({.flags = {"--adapters", options.adapter, "--log-level=off",
                                    "--max-session-faults=0", "--max-restart-delay=0"}}));
  std::cerr << "compiling the kernels of the saboteur and the other tenant\n";
  KILN_ASSIGN_OR_RETURN(const Saboteur saboteur, Saboteur::Create(daemon.address()));
  KILN_ASSIGN_OR_RETURN(
      Stepper stepper,
      Stepper::Create({.address = daemon.address(), .adapter = options.adapter, .isolated = true}));
  OtherTenant other(std::move(stepper));
  std::cerr << "waiting for each loop's first frame, whose kernels may have to be compiled\n";
  std::deque<RenderLoop> loops;
  while (loops.size() < options.clients) {
    loops.emplace_back(daemon.address(), (options.seed << 32) + loops.size(),
                       memory_bytes / options.clients);
  }
  alarm(kPatienceSeconds);
  AwaitRounds(loops, 1);

  std::mt19937_64 random(options.seed);
  std::vector<Clock::duration> pauses;
  std::vector<Clock::duration> others_pauses;
  other.TakeLongestStep();
  const Deadline end =
      options.seconds != 0 ? DeadlineIn(std::chrono::seconds(options.seconds)) : kNoDeadline;
  Deadline next_report = Clock::now();
  uint64_t faults = 0;
  for (; faults < options.faults && Clock::now() < end; ++faults) {
    alarm(kPatienceSeconds);  // A loop that stands still ends the soak by SIGALRM.
    const Clock::time_point start = Clock::now();
    if (start >= next_report) {
      std::cerr << Format("{} faults so far\n", faults);
      next_report = start + kReportInterval;
    }
    KILN_RETURN_IF_ERROR(saboteur.Cause(random() % 2 == 0 ? Fault::kKill : Fault::kBadAddress));
    // The other faults strike while the last one's work is being done again.
    if (faults % 4 == 3) continue;
    AwaitRounds(loops, 1);
    pauses.push_back(Clock::now() - start);
    others_pauses.push_back(other.TakeLongestStep());
  }
  AwaitRounds(loops, 2);
  KILN_RETURN_IF_ERROR(saboteur.session().Resume().status());
  uint64_t rounds = 0;
  for (const RenderLoop& loop : loops) rounds += loop.rounds();
  std::cout << Format(
      "passed: {} loops on {} with {} MiB, {} faults, {} rounds checked\n"
      "their pauses: {}\nanother worker's longest step in each: {}\n",
      loops.size(), saboteur.session().adapter().name, memory_bytes >> 20, faults, rounds,
      DescribePauses(std::move(pauses)), DescribePauses(std::move(others_pauses)));
  return absl::OkStatus();
}

}  // namespace kiln::soak
