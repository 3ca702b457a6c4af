#include <sstream>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <tinyxml2.h>

#include "client/child/python_child.h"
#include "client/cli/console/terminal.h"
#include "client/cli/render/renderer.h"

namespace kiln::cli {
namespace {

std::vector<std::string> ArgumentsOf(const RendererConfig& options) {
  return {Format("--file={}", options.file.native()),
          Format("--address={}", options.address),
          Format("--adapter={}", options.adapter),
          Format("--worlds={}", options.worlds),
          Format("--look={}", options.look),
          options.shadows ? "--shadows" : "--no-shadows",
          Format("--width={}", options.width),
          Format("--height={}", options.height),
          Format("--fov-y-degrees={}", options.fov_y_degrees),
          Format("--near={}", options.near),
          Format("--supersampling={}", options.supersampling),
          Format("--outputs={}", absl::StrJoin(options.outputs, ","))};
}

class MujocoRenderer : public Renderer {
 public:
  MujocoRenderer(PythonChild child, Description description)
      : Renderer(std::move(description)), child_(std::move(child)) {}

  absl::StatusOr<Batch> Draw(std::span<const Pose> views) override {
    KILN_RETURN_IF_ERROR(child_.Send(std::as_bytes(views)));
    KILN_ASSIGN_OR_RETURN(const std::string summary, child_.ReceiveText());
    Batch batch;
    size_t outputs = 0;
    std::istringstream(summary) >> batch.device_ns >> outputs;
    batch.outputs.resize(outputs);
    for (HostArray& output : batch.outputs) {
      KILN_ASSIGN_OR_RETURN(const std::string header, child_.ReceiveText());
      std::istringstream words(header);
      words >> output.name >> output.dtype;
      output.shape.assign_range(std::views::istream<uint64_t>(words));
      KILN_ASSIGN_OR_RETURN(output.bytes, child_.Receive());
    }
    return batch;
  }

 private:
  PythonChild child_;
};

}  // namespace

bool IsMujocoFile(const std::filesystem::path& file) {
  if (absl::AsciiStrToLower(file.extension().native()) != ".xml") return false;
  tinyxml2::XMLDocument xml;
  xml.LoadFile(file.c_str());
  return xml.FirstChildElement("robot") == nullptr;
}

absl::StatusOr<std::unique_ptr<Renderer>> CreateMujocoRenderer(const RendererConfig& options) {
  absl::StatusOr<PythonChild> child = PythonChild::Start(
      {.module = "kiln.mujoco", .arguments = ArgumentsOf(options), .remark = Remark});
  if (!child.ok()) {
    return InContext(
        Format("{} needs Python 3.10 or later, as python3 or $KILN_PYTHON, with numpy and mujoco",
               options.file.native()),
        child.status());
  }
  Renderer::Description description;
  KILN_ASSIGN_OR_RETURN(description.adapter, child->ReceiveText());
  KILN_ASSIGN_OR_RETURN(const std::string names, child->ReceiveText());
  description.part_names = absl::StrSplit(names, absl::ByChar('\0'));
  return std::make_unique<MujocoRenderer>(*std::move(child), std::move(description));
}

}  // namespace kiln::cli
