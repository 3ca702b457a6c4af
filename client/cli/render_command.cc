#include "client/cli/render_command.h"

#include <algorithm>
#include <fstream>
#include <memory>
#include <numbers>
#include <ranges>
#include <span>
#include <utility>

#include "base/byte_range.h"
#include "client/cli/model_stage.h"
#include "client/cli/mujoco_stage.h"
#include "client/cli/orbit.h"
#include "client/cli/output_files.h"
#include "client/cli/terminal.h"

namespace kiln::cli {
namespace {

// Worlds are drawn in batches, which bounds memory. Half of a batch still fills a contact sheet.
constexpr uint64_t kMaxBatchPixels = 16 << 20;
constexpr uint64_t kMaxBatchWorlds = 16 << 10;

// Batches are equal, since each costs the same whether or not all of its worlds are wanted.
uint32_t WorldsPerBatch(uint64_t worlds, const RenderOptions& options) {
  const uint64_t most =
      std::clamp<uint64_t>(kMaxBatchPixels / options.width / options.height, 1, kMaxBatchWorlds);
  return DivideRoundingUp(worlds, DivideRoundingUp(worlds, most));
}

absl::StatusOr<std::unique_ptr<Stage>> CreateStage(const StageOptions& options) {
  return IsMujocoFile(options.file) ? CreateMujocoStage(options) : CreateModelStage(options);
}

absl::Status WritePartNames(const std::filesystem::path& path, std::span<const std::string> names) {
  std::ofstream file(path);
  for (const auto [label, name] : std::views::enumerate(names)) {
    file << label << '\t' << Printable(name) << '\n';
  }
  return file.flush() ? absl::OkStatus() : SystemError("cannot write {}", path.native());
}

// Finishes the files, and names them.
absl::Status FinishFiles(const RenderOptions& options, const Stage& stage,
                         std::vector<OutputFiles> outputs) {
  for (OutputFiles& files : outputs) {
    KILN_ASSIGN_OR_RETURN(const auto paths, std::move(files).Finish());
    std::string line;
    for (const std::filesystem::path& path : paths) line += "  " + path.native();
    Say(line);
  }
  if (std::ranges::contains(options.outputs, "label")) {
    const std::filesystem::path names = options.folder / "label.txt";
    KILN_RETURN_IF_ERROR(WritePartNames(names, stage.description().part_names));
    Say("  " + names.native());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RenderFile(const std::string& address, const RenderOptions& options) {
  const uint32_t worlds = options.worlds.value_or(options.orbit ? RenderOptions::kDefaultOrbitWorlds
                                                                : RenderOptions::kDefaultWorlds);
  const Orbit orbit(options.width, options.height,
                    options.orbit ? 2 * std::numbers::pi / worlds : Orbit::kGoldenAngle);
  const uint32_t batch_worlds = WorldsPerBatch(worlds, options);

  Progress progress(Format("loading {}", options.file.native()));
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Stage> stage,
                        CreateStage({.file = options.file,
                                     .address = address,
                                     .adapter = options.adapter,
                                     .worlds = batch_worlds,
                                     .shadows = options.shadows,
                                     .width = options.width,
                                     .height = options.height,
                                     .fov_y_degrees = Orbit::kFovYDegrees,
                                     .near = orbit.near(),
                                     .supersampling = options.supersampling,
                                     .outputs = options.outputs}));

  std::vector<OutputFiles> outputs;
  std::vector<Pose> views(batch_worlds);
  double seconds = 0;
  for (uint64_t done = 0; done < worlds; done += batch_worlds) {
    progress.Set(done == 0 ? "compiling the camera's kernels, and rendering"
                           : Format("rendering: {} of {} worlds done", done, worlds));
    for (uint64_t view = done; Pose& pose : views) pose = orbit.View(view++);
    KILN_ASSIGN_OR_RETURN(const Stage::Batch batch, stage->Draw(views));
    seconds += static_cast<double>(batch.device_ns) / 1e9;
    if (done == 0) {
      progress.Set("writing the files");
      KILN_ASSIGN_OR_RETURN(
          outputs, OutputFiles::Start(
                       {.folder = options.folder, .worlds = worlds, .animated = options.orbit},
                       batch.outputs));
    }
    for (const auto [files, output] : std::views::zip(outputs, batch.outputs)) {
      KILN_RETURN_IF_ERROR(files.Append(output));
    }
  }

  Say(Format("Rendered {} {} of {}x{} on {} in {:.2f} ms: {:.0f} pictures a second.", worlds,
             worlds == 1 ? "world" : "worlds", options.width, options.height,
             stage->description().adapter, seconds * 1e3, worlds / seconds));
  return FinishFiles(options, *stage, std::move(outputs));
}

}  // namespace kiln::cli
