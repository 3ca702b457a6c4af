#include "server/render/frame/frame.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace kiln::render {
namespace {

using runtime::BufferSpan;

// The stream takes the pages a few at a time, so that no size of scene holds up the executor.
template <typename Slot>
void UploadTable(const PagedArray<Slot>& slots, const runtime::SharedBuffer& table,
                 runtime::CommandList& list) {
  static_assert(Shape::kNone == Shape{} && Shading::kNone == Shading{}, "zeros are free slots");
  uint64_t offset = 0;
  for (const auto& page : slots.pages()) {
    const uint64_t size_bytes = std::span(*page).size_bytes();
    list.Upload(BufferSpan::Of(table, offset, size_bytes, "write").value(), page);
    offset += size_bytes;
  }
  list.Fill(BufferSpan::Of(table, offset, std::nullopt, "fill").value(), 0);
}

void UploadScene(const Snapshot& scene, const FramePlan& plan, runtime::CommandList& list) {
  PagedArray<DeviceMesh> meshes = scene.tables.meshes();
  for (const auto& [index, mesh] : scene.tables.deformable_meshes()) {
    const FramePlan::Deformed& deformed = plan.deformed.at(mesh.get());
    DeviceMesh slot = meshes[index];
    slot.records_per_world = slot.bvh.count / kRecordWords;
    slot.vertices_per_world = slot.vertices.count;
    slot.bvh = SpanOf<glm::uvec4>(BufferSpan::All(deformed.bvh));
    slot.vertices = SpanOf<DeviceVertex>(BufferSpan::All(deformed.vertices));
    meshes.Set(index, slot);
  }
  UploadTable(meshes, plan.meshes, list);
  UploadTable(scene.instances, plan.instances, list);
  UploadTable(scene.tables.materials(), plan.materials, list);
  UploadTable(scene.textures, plan.textures, list);
  auto lights = std::make_shared<std::vector<DeviceLight>>(scene.lights);
  lights->resize(plan.needs.lights);
  list.Upload(BufferSpan::All(plan.lights), std::move(lights));
  if (plan.tree_state == nullptr) return;
  const bool keeps_tree = plan.loaded_fixed_version == scene.tables.fixed_version();
  const uint64_t stale_bytes =
      keeps_tree ? offsetof(FixedTreeState, has_tree) : sizeof(FixedTreeState);
  list.Fill(BufferSpan::Of(plan.tree_state, 0, stale_bytes, "fill").value(), 0);
}

runtime::Dispatch WithMask(runtime::Dispatch dispatch, const runtime::SharedBuffer& mask) {
  const std::vector<BufferSlot>& slots = dispatch.kernel->buffer_slots;
  const auto slot = std::ranges::find(slots, "mask", &BufferSlot::path);
  const DeviceSpan span = SpanOf<uint8_t>(BufferSpan::All(mask));
  std::memcpy(&dispatch.launch.arguments[slot->offset_bytes], &span, sizeof span);
  dispatch.buffers[slot - slots.begin()] = mask;
  return dispatch;
}

// A list may yet be refused or fail, and then the serials do not advance. This tells the plan how
// it ended.
class PendingLoad {
 public:
  explicit PendingLoad(Frame frame) : frame_(std::move(frame)) {}
  PendingLoad(PendingLoad&&) noexcept = default;
  ~PendingLoad() {
    if (frame_.plan != nullptr && !has_run_) frame_.plan->next_serial.reset();
  }

  void operator()() {
    has_run_ = true;
    frame_.plan->loaded_version = frame_.scene->version;
    frame_.plan->loaded_fixed_version = frame_.scene->tables.fixed_version();
  }

 private:
  // It keeps all that the scene's tables name.
  Frame frame_;
  bool has_run_ = false;
};

}  // namespace

void Frame::Load(runtime::CommandList& list, uint32_t runs) const {
  if (plan->loaded_version != scene->version) UploadScene(*scene, *plan, list);
  if (std::exchange(plan->next_serial, serial + runs) != serial) {
    list.Fill(BufferSpan::All(plan->serials), serial);
  }
  list.OnceRun(PendingLoad(*this));
}

absl::Status Frame::Record(const runtime::SharedBuffer& mask, runtime::CommandList& list) const {
  // Graphs do not nest, so one takes the launches themselves.
  if (list.is_for_graph()) {
    for (const auto& [index, launch] : std::views::enumerate(plan->launches)) {
      KILN_RETURN_IF_ERROR(
          list.Run(index == 0 && mask != nullptr ? WithMask(launch, mask) : launch));
    }
    return absl::OkStatus();
  }
  if (plan->graph == nullptr) {
    auto nodes = runtime::CommandList::ForGraph(list.device());
    KILN_RETURN_IF_ERROR(Record(nullptr, nodes));
    KILN_ASSIGN_OR_RETURN(plan->graph, runtime::Graph::CreateChain(std::move(nodes)));
  }
  runtime::GraphChanges changes;
  if (mask != nullptr) {
    KILN_ASSIGN_OR_RETURN(changes[0], list.Adopt(WithMask(plan->launches[0], mask), /*step=*/""));
  }
  list.Launch(plan->graph, std::move(changes));
  return absl::OkStatus();
}

}  // namespace kiln::render
