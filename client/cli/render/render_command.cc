#include "client/cli/render/render_command.h"

#include <algorithm>
#include <fstream>
#include <memory>
#include <numbers>
#include <ranges>
#include <span>
#include <utility>

#include "base/byte_range.h"
#include "base/text.h"
#include "client/cli/console/json.h"
#include "client/cli/console/terminal.h"
#include "client/cli/render/orbit.h"
#include "client/cli/render/output_files.h"
#include "client/cli/render/renderer.h"
#include "client/cli/writers/drafts.h"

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

absl::StatusOr<std::unique_ptr<Renderer>> CreateRenderer(const RendererConfig& options) {
  if (IsMujocoFile(options.file)) return CreateMujocoRenderer(options);
  if (!options.look.empty()) {
    return InvalidArgument("--look is for MJCF files, which {} is not", options.file.native());
  }
  return CreateModelRenderer(options);
}

absl::Status WritePartNames(const std::filesystem::path& path, std::span<const std::string> names) {
  std::ofstream file(path);
  for (const auto [label, name] : std::views::enumerate(names)) {
    file << label << '\t' << Printable(name) << '\n';
  }
  return file.flush() ? absl::OkStatus() : SystemError("cannot write {}", path.native());
}

// Returns the paths of each output's files.
absl::StatusOr<std::vector<std::vector<std::filesystem::path>>> FinishFiles(
    const RenderOptions& options, const Renderer& renderer, std::vector<OutputFiles> outputs,
    Drafts& drafts) {
  std::vector<std::vector<std::filesystem::path>> paths;
  for (OutputFiles& files : outputs) {
    KILN_ASSIGN_OR_RETURN(paths.emplace_back(), std::move(files).Finish());
  }
  if (std::ranges::contains(options.outputs, "label")) {
    paths.push_back({options.folder / "label.txt"});
    KILN_ASSIGN_OR_RETURN(const auto draft, drafts.Add(paths.back().front()));
    KILN_RETURN_IF_ERROR(WritePartNames(draft, renderer.description().part_names));
  }
  KILN_RETURN_IF_ERROR(drafts.Publish());
  return paths;
}

}  // namespace

absl::Status RenderFile(const std::string& address, const RenderOptions& options, bool as_json) {
  const uint32_t worlds = options.worlds.value_or(options.orbit ? RenderOptions::kDefaultOrbitWorlds
                                                                : RenderOptions::kDefaultWorlds);
  const Orbit orbit(options.width, options.height,
                    options.orbit ? 2 * std::numbers::pi / worlds : Orbit::kGoldenAngle);
  const uint32_t batch_worlds = WorldsPerBatch(worlds, options);

  Progress progress(Format("loading {}", options.file.native()));
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Renderer> renderer,
                        CreateRenderer({.file = options.file,
                                        .load = options.load,
                                        .address = address,
                                        .adapter = options.adapter,
                                        .worlds = batch_worlds,
                                        .look = options.look,
                                        .shadows = options.shadows,
                                        .width = options.width,
                                        .height = options.height,
                                        .fov_y_degrees = Orbit::kFovYDegrees,
                                        .near = orbit.near(),
                                        .supersampling = options.supersampling,
                                        .outputs = options.outputs}));

  Drafts drafts;
  std::vector<OutputFiles> outputs;
  std::vector<Pose> views(batch_worlds);
  uint64_t device_ns = 0;
  for (uint64_t done = 0; done < worlds; done += batch_worlds) {
    progress.Set(done == 0 ? "compiling the camera's kernels, and rendering"
                           : Format("rendering: {} of {} worlds done", done, worlds));
    for (uint64_t view = done; Pose& pose : views) pose = orbit.View(view++);
    KILN_ASSIGN_OR_RETURN(const Renderer::Batch batch, renderer->Draw(views));
    device_ns += batch.device_ns;
    if (done == 0) {
      progress.Set("writing the files");
      KILN_ASSIGN_OR_RETURN(
          outputs, OutputFiles::Start(
                       {.folder = options.folder, .worlds = worlds, .animated = options.orbit},
                       batch.outputs, drafts));
    }
    for (const auto [files, output] : std::views::zip(outputs, batch.outputs)) {
      KILN_RETURN_IF_ERROR(files.Append(output));
    }
  }

  KILN_ASSIGN_OR_RETURN(const auto paths,
                        FinishFiles(options, *renderer, std::move(outputs), drafts));
  const std::string& adapter = renderer->description().adapter;
  if (as_json) {
    PrintJson(
        Json{{"worlds", worlds},
             {"width", options.width},
             {"height", options.height},
             {"adapter", adapter},
             {"device_ns", device_ns},
             {"files", paths | std::views::join | std::ranges::to<std::vector<std::string>>()}});
    return absl::OkStatus();
  }
  const double seconds = static_cast<double>(device_ns) / 1e9;
  Say(Format("Rendered {} {} of {}x{} on {} in {:.2f} ms: {:.0f} pictures a second.", worlds,
             worlds == 1 ? "world" : "worlds", options.width, options.height, adapter,
             seconds * 1e3, worlds / seconds));
  for (const auto& of_output : paths) {
    std::string line;
    for (const std::filesystem::path& path : of_output) line += "  " + path.native();
    Say(line);
  }
  return absl::OkStatus();
}

}  // namespace kiln::cli
