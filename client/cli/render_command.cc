#include "client/cli/render_command.h"

#include <algorithm>
#include <fstream>
#include <span>
#include <system_error>

#include "base/byte_range.h"
#include "client/cli/contact_sheet.h"
#include "client/cli/npy.h"
#include "client/cli/terminal.h"
#include "client/cli/turntable.h"
#include "client/cpp/session.h"
#include "client/import/model.h"

namespace kiln::cli {
namespace {

// Worlds are drawn in batches, which bounds memory. Half of a batch still fills a contact sheet.
constexpr uint64_t kMaxBatchPixels = 16 << 20;
constexpr uint64_t kMaxBatchWorlds = 16 << 10;

// Batches are equal, since each costs the same whether or not all of its worlds are wanted.
uint32_t WorldsPerBatch(const RenderOptions& options) {
  const uint64_t most =
      std::clamp<uint64_t>(kMaxBatchPixels / options.width / options.height, 1, kMaxBatchWorlds);
  return DivideRoundingUp(options.worlds, DivideRoundingUp(options.worlds, most));
}

std::filesystem::path PathOf(const RenderOptions& options, const Output& output,
                             std::string_view extension) {
  return (options.folder / output.name).concat(extension);
}

uint64_t BytesPerWorld(const Output& output) {
  return output.buffer.size_bytes() / output.shape[0];
}

// Makes the folder and starts the arrays, unless the disk could not hold them.
absl::Status StartFiles(const RenderOptions& options, std::span<const Output> outputs) {
  std::error_code error;
  std::filesystem::create_directories(options.folder, error);
  if (error) {
    return absl::ErrnoToStatus(error.value(),
                               Format("cannot make the folder {}", options.folder.native()));
  }
  double needed_bytes = 0;
  for (const Output& output : outputs) {
    std::filesystem::remove(PathOf(options, output, ".npy"), error);  // Its space counts as free.
    needed_bytes += static_cast<double>(BytesPerWorld(output)) * options.worlds;
  }
  const auto free_bytes =
      static_cast<double>(std::filesystem::space(options.folder, error).available);
  if (needed_bytes > free_bytes) {
    return ResourceExhausted(
        "the arrays of {} worlds need {:.1f} GB, but {} has room for {:.1f} GB", options.worlds,
        needed_bytes / 1e9, options.folder.native(), free_bytes / 1e9);
  }
  for (const Output& output : outputs) {
    std::vector<uint64_t> shape = output.shape;
    shape[0] = options.worlds;
    KILN_RETURN_IF_ERROR(StartNpy(PathOf(options, output, ".npy"), output.dtype, shape));
  }
  return absl::OkStatus();
}

// Adds the batch that starts at `first_world` to its array. The first one also makes the sheet.
absl::Status SaveBatch(const RenderOptions& options, const Output& output, uint64_t first_world) {
  const uint64_t worlds = std::min(output.shape[0], options.worlds - first_world);
  std::vector<std::byte> data(worlds * BytesPerWorld(output));
  KILN_RETURN_IF_ERROR(output.buffer.ReadBytes(data));
  KILN_RETURN_IF_ERROR(AppendToNpy(PathOf(options, output, ".npy"), data));
  if (first_world > 0) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const Picture sheet, MakeContactSheet(output.dtype, output.shape, data));
  return WritePng(PathOf(options, output, ".png"), sheet);
}

absl::Status WritePartNames(const std::filesystem::path& path, const Model& model) {
  std::ofstream file(path);
  for (int label = 0; const ModelNode& node : model.nodes()) {
    if (!node.meshes.empty()) file << label++ << '\t' << Printable(node.name) << '\n';
  }
  return file.flush() ? absl::OkStatus() : SystemError("cannot write {}", path.native());
}

}  // namespace

absl::Status RenderFile(const std::string& address, const RenderOptions& options) {
  Progress progress(Format("loading {}", options.file.native()));
  KILN_ASSIGN_OR_RETURN(
      const Session session,
      Connect({.address = address, .adapter = options.adapter, .name = "kiln render"}));
  KILN_ASSIGN_OR_RETURN(const Model model, Load(session, options.file));
  for (const std::string& warning : model.warnings()) Remark("warning: " + warning);

  progress.Set("compiling the camera's kernels");
  const uint32_t batch = WorldsPerBatch(options);
  KILN_ASSIGN_OR_RETURN(const Turntable turntable, Turntable::Create(session, model, batch,
                                                                     {.width = options.width,
                                                                      .height = options.height,
                                                                      .outputs = options.outputs}));
  KILN_RETURN_IF_ERROR(StartFiles(options, turntable.outputs()));

  double seconds = 0;
  for (uint64_t done = 0; done < options.worlds; done += batch) {
    progress.Set(Format("rendering: {} of {} worlds done", done, options.worlds));
    KILN_ASSIGN_OR_RETURN(const Frame frame, turntable.Render(done));
    KILN_ASSIGN_OR_RETURN(const Completion completion, frame.Wait());
    seconds += static_cast<double>(completion.device_ns.value_or(0)) / 1e9;
    for (const Output& output : turntable.outputs()) {
      KILN_RETURN_IF_ERROR(SaveBatch(options, output, done));
    }
  }

  const v1::Adapter& adapter = session.adapter();
  Say(Format("Rendered {} {} of {}x{} on {}:{} ({}) in {:.2f} ms: {:.0f} pictures a second.",
             options.worlds, options.worlds == 1 ? "world" : "worlds", options.width,
             options.height, adapter.backend(), adapter.ordinal(), adapter.name(), seconds * 1e3,
             options.worlds / seconds));
  for (const Output& output : turntable.outputs()) {
    Say(Format("  {}  {}", PathOf(options, output, ".png").native(),
               PathOf(options, output, ".npy").native()));
  }
  if (std::ranges::contains(options.outputs, "label")) {
    const std::filesystem::path names = options.folder / "label.txt";
    KILN_RETURN_IF_ERROR(WritePartNames(names, model));
    Say(Format("  {}", names.native()));
  }
  return absl::OkStatus();
}

}  // namespace kiln::cli
