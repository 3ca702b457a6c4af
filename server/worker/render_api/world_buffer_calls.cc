#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "server/render/scene/world_buffers.h"
#include "server/runtime/rows.h"
#include "server/worker/calls/kernel_loading.h"
#include "server/worker/objects/restoration.h"
#include "server/worker/render_api/array_transfers.h"
#include "server/worker/render_api/render_calls.h"
#include "server/worker/render_api/scene_checks.h"
#include "server/worker/render_api/scene_object.h"

namespace kiln::worker {
namespace {

constexpr std::string_view kOutgrownAdvice = "ask its scene for it again";

v1::Array DescribeWorldBuffer(const render::WorldBufferKind& kind, const render::Scene& scene,
                              uint32_t columns) {
  std::vector<uint64_t> shape = {scene.options().worlds, columns};
  if (kind.dtype == "float32") shape.push_back(kind.column_bytes / sizeof(float));
  return DescribeArray(kind.name, kind.dtype, shape);
}

// Puts a filled buffer in the place of the scene's own, if it has one. A crash leaves one or the
// other.
absl::Status AttachToScene(Call& call, uint64_t scene, SceneObject& owner, const v1::Array& array,
                           const SharedObject& buffer) {
  Journal& journal = call.workspace().journal();
  internal::Description description;
  description.mutable_scene_part()->set_scene(scene);
  *description.mutable_scene_part()->mutable_world_buffer() = array;
  KILN_ASSIGN_OR_RETURN(const SharedObject part, call.objects().Make(description, {&buffer, 1}));
  journal.GiveHandle(call.id(), part->key());
  if (const auto old = owner.world_buffers.find(array.name()); old != owner.world_buffers.end()) {
    Object& outgrown = *old->second->uses.front();
    internal::Description notice;
    notice.set_outgrown_buffer(outgrown.key());
    std::unique_ptr<Journal::Entry> entry = journal.Keep(notice);
    journal.GiveHandle(call.id(), entry->key());
    journal.TakeHandle(call.id(), old->second->key());
    outgrown.Retire(std::move(entry), kOutgrownAdvice);
  }
  journal.Commit(call.id());
  owner.Adopt(description.scene_part(), part);
  return absl::OkStatus();
}

// For a chore. `narrower` is null if the scene has none yet.
Task<> MakeWorldBuffer(Call& call, const Object& object, const render::WorldBufferKind& kind,
                       uint32_t columns, runtime::SharedBuffer narrower) {
  Workspace& workspace = call.workspace();
  runtime::Stream& stream = workspace.streams().setup_stream();
  SceneObject& owner = *object.As<SceneObject>();
  const render::Scene& scene = *owner.scene;
  const uint32_t worlds = scene.options().worlds;
  v1::Array array = DescribeWorldBuffer(kind, scene, columns);
  const NewBuffer made = co_await MakeArray(workspace, array);
  const runtime::SharedBuffer& buffer = made.span.buffer();

  uint32_t next = 0;
  do {
    const uint32_t first = std::exchange(next, std::min(next + render::kColumnsAtOnce, columns));
    runtime::CommandList list(workspace.device());
    co_await StartFirstWorld(scene, kind, buffer, {first, next}, list);
    if (next == columns) co_await runtime::RepeatStart(buffer, buffer->size_bytes() / worlds, list);
    co_await call.Run(stream, std::move(list));
  } while (next != columns);
  if (narrower != nullptr) {
    workspace.streams().FollowAllWork(stream);
    runtime::CommandList list(workspace.device());
    co_await render::CopyColumns(narrower, buffer, worlds, workspace.kernels(), list);
    co_await call.Run(stream, std::move(list));
  }
  co_await AttachToScene(call, object.key(), owner, array, made.object);
}

// How many columns will do.
absl::StatusOr<uint32_t> CheckColumns(const v1::GetWorldBufferRequest& request,
                                      const render::WorldBufferKind& kind,
                                      const render::Scene& scene) {
  uint32_t columns = CapacityOf(scene, kind);
  if (request.columns() != 0) columns = std::min(columns, request.columns());
  if (kind.name != "poses") return columns;
  const render::Scene::Options& options = scene.options();
  if (!options.defers_poses) {
    return FailedPrecondition("{} got its poses when it was made, without defer_poses",
                              options.name);
  }
  const absl::Status fits = CheckPoseColumns(options, columns);
  if (!fits.ok()) return InContext(options.name, fits);
  return columns;
}

Task<v1::GetWorldBufferResponse> GetWorldBuffer(Call& call,
                                                const v1::GetWorldBufferRequest& request) {
  const SharedObject object = co_await call.objects().FindObject<SceneObject>(request.scene());
  const render::WorldBufferKind kind = co_await render::FindWorldBufferKind(request.name());
  const SceneObject& owner = *object->As<SceneObject>();
  const render::Scene& scene = *owner.scene;
  const uint32_t wanted = co_await CheckColumns(request, kind, scene);
  const auto found = scene.world_buffers().find(kind.name);
  if (found == scene.world_buffers().end()) {
    co_await call.AsChore(MakeWorldBuffer(call, *object, kind, wanted, nullptr));
  } else if (!request.keep_size() && found->second.columns < wanted) {
    const runtime::SharedBuffer narrower = found->second.buffer;
    // Lost writes that are made again name the old one.
    co_await call.session().tickets().CheckNotAborted();
    co_await LoadBuiltins(call, runtime::RowCopy::PlainKernels());
    co_await call.AsChore(MakeWorldBuffer(call, *object, kind, wanted, narrower));
  }
  const uint32_t columns = scene.world_buffers().find(kind.name)->second.columns;
  const SharedObject& buffer = owner.world_buffers.find(kind.name)->second->uses.front();
  v1::GetWorldBufferResponse response;
  *response.mutable_array() = DescribeWorldBuffer(kind, scene, columns);
  response.mutable_array()->set_buffer(call.Publish(buffer));
  response.set_outgrown(columns < wanted);
  co_return response;
}

absl::Status RestoreOutgrown(Restoration& restoration, const KeptEntry& kept,
                             internal::Description& description) {
  Workspace& workspace = restoration.workspace();
  std::unique_ptr<Journal::Entry> notice = workspace.journal().Adopt(kept);
  if (!kept.entry.has_handle()) return absl::OkStatus();
  workspace.objects()
      .handles()
      .at(description.outgrown_buffer())
      ->Retire(std::move(notice), kOutgrownAdvice);
  return absl::OkStatus();
}

}  // namespace

void AddWorldBufferCalls(Registry& registry) {
  registry.calls.Add(GetWorldBuffer);
  registry.kinds.restorers[internal::Description::kOutgrownBuffer] = RestoreOutgrown;
}

}  // namespace kiln::worker
