#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/cleanup/cleanup.h>
#include <absl/functional/function_ref.h>

#include "server/render/scene/world_buffers.h"
#include "server/runtime/rows.h"
#include "server/worker/calls/kernel_loading.h"
#include "server/worker/render_api/array_transfers.h"
#include "server/worker/render_api/render_calls.h"
#include "server/worker/render_api/scene_checks.h"
#include "server/worker/render_api/scene_object.h"

namespace kiln::worker {
namespace {

using ScenePart = internal::Description::ScenePart;

// Keeps the reply small.
constexpr size_t kMaxPartsPerCall = 65536;

// Comes before an edit that RestartChangedColumns follows.
void WatchColumns(render::Scene& scene) {
  for (const auto& [name, buffer] : scene.world_buffers()) {
    if (buffer.table) scene.slots(*buffer.table).NoteChanges();
  }
}

// For a chore: starts afresh the columns whose slots the edit filled or freed, but leaves the last
// of that work in `list`.
Task<> RestartChangedColumns(Call& call, render::Scene& scene, runtime::CommandList& list) {
  using enum render::Table;
  constexpr size_t kCommandsAtOnce = 256;
  constexpr uint64_t kBytesAtOnce = 1 << 20;
  Workspace& workspace = call.workspace();
  runtime::Stream& stream = workspace.streams().default_stream();
  for (const render::Table table : std::array{kInstances, kMaterials, kLights}) {
    for (render::IndexSet changed = scene.slots(table).TakeChanges(); !changed.empty();) {
      co_await call.Yield();
      if (list.commands().size() >= kCommandsAtOnce || list.weight_bytes() >= kBytesAtOnce) {
        // Frames on any stream may still show what had the columns before.
        workspace.streams().FollowAllWork(stream);
        co_await call.Run(stream, std::exchange(list, runtime::CommandList(workspace.device())));
      }
      render::IndexSet::Run run = changed.lowest();
      run.end = std::min(run.end, run.first + render::kColumnsAtOnce);
      co_await render::RestartColumns(scene, table, run, workspace.kernels(), list);
      changed.Erase(run);
    }
  }
  if (!list.commands().empty()) workspace.streams().FollowAllWork(stream);
}

// The keys of assets, by their indices.
using Candidates = std::map<uint32_t, uint64_t>;

// Reads a per-world buffer whose columns each name an index, and takes those out of `unnamed`.
Task<> SpareNamed(Call& call, const render::Scene& scene, std::string_view name,
                  Candidates& unnamed) {
  constexpr uint64_t kColumnsAtOnce = 8192;
  constexpr size_t kMapsWord = offsetof(render::MaterialParameters, maps) / sizeof(uint32_t);
  const auto found = scene.world_buffers().find(name);
  if (found == scene.world_buffers().end() || unnamed.empty()) co_return;
  const render::Scene::WorldBuffer source = found->second;
  const render::Slots& slots = scene.slots(*source.table);
  // In a column of material_parameters, only `maps` names a material.
  const bool holds_parameters = source.table == render::Table::kMaterials;
  const uint64_t stride =
      holds_parameters ? sizeof(render::MaterialParameters) / sizeof(uint32_t) : 1;
  Streams& streams = call.workspace().streams();
  streams.FollowAllWork(streams.setup_stream());

  const uint64_t total = uint64_t{scene.options().worlds} * source.columns;
  for (uint64_t done = 0; done < total && !unnamed.empty();) {
    const auto words =
        std::make_shared<std::vector<uint32_t>>(std::min(total - done, kColumnsAtOnce) * stride);
    const runtime::BufferSpan span = co_await runtime::BufferSpan::Of(
        source.buffer, done * stride * sizeof(uint32_t), words->size() * sizeof(uint32_t), "read");
    runtime::CommandList list(call.workspace().device());
    list.Download(span, words);
    co_await call.Run(streams.setup_stream(), std::move(list));
    for (size_t at = 0; at < words->size(); at += stride) {
      const uint32_t column = done++ % source.columns;
      if (!slots.IsInUse(column)) continue;
      if (!holds_parameters) {
        unnamed.erase((*words)[at]);
      } else if (const auto maps = std::bit_cast<float>((*words)[at + kMapsWord]);
                 maps >= 0 && maps < slots.size() && static_cast<uint32_t>(maps) != column) {
        unnamed.erase(static_cast<uint32_t>(maps));
      }
    }
  }
}

enum class SweepExtent : uint8_t {
  // Spares those from before the first frame. Programs often keep only the indices of a palette
  // that they made at the start, and that does not grow.
  kRoutine,
  // For a scene that is at its capacity.
  kAll,
};

// Whether enough have been numbered since the last sweep to be worth the reading.
bool IsSweepDue(const SceneObject& owner) {
  return owner.assets.size() >= owner.swept_assets + (owner.swept_assets / 2) + 4;
}

// For a chore: lets go of the meshes and materials that a scene keeps only for an index which
// nothing can use any more: see kiln.v1.IndexAssetRequest. Kernels and views write per-world
// buffers too, so only reading those can tell which indices they name.
Task<> SweepAssets(Call& call, SceneObject& owner, SweepExtent extent) {
  const render::Scene& scene = *owner.scene;
  Candidates meshes;
  Candidates materials;
  for (const auto& [key, asset] : owner.assets) {
    // Work that was lost may have been about to name any of them, and will be done again.
    if (call.session().tickets().is_aborted()) break;
    co_await call.Yield();
    if (call.objects().handles().contains(key) || asset.frames == scene.frames()) continue;
    if (asset.from_setup && extent == SweepExtent::kRoutine) continue;
    (asset.is_mesh ? meshes : materials).emplace(IndexOf(*asset.part), key);
  }
  co_await SpareNamed(call, scene, "meshes", meshes);
  co_await SpareNamed(call, scene, "materials", materials);
  co_await SpareNamed(call, scene, "material_parameters", materials);
  for (Candidates* unnamed : {&meshes, &materials}) {
    while (!unnamed->empty()) {
      owner.assets.erase(unnamed->extract(unnamed->begin()).mapped());
      co_await call.Yield();
    }
  }
  owner.swept_assets = owner.assets.size();
}

// What a call adds.
struct Order {
  uint64_t scene = 0;
  // What errors call the list.
  std::string_view field;
  size_t count = 0;
  // These two take each part in turn.
  absl::FunctionRef<void(size_t index, ScenePart& part)> describe;
  absl::FunctionRef<void(const Object& part)> report;
  // Whether frames show them by themselves.
  bool are_shown = true;
};

ScenePart DescribePart(const Order& order, size_t index, const render::Scene& scene) {
  ScenePart part;
  part.set_scene(order.scene);
  order.describe(index, part);
  if (AssetOf(part) != 0) part.set_from_setup(scene.frames() == 0);
  return part;
}

// For a chore, as the next is.
Task<> MakeParts(Call& call, const Order& order, SceneObject& owner,
                 std::vector<SharedObject>& parts, runtime::CommandList& list) {
  WatchColumns(*owner.scene);
  bool has_swept_all = false;
  while (parts.size() < order.count) {
    internal::Description description;
    *description.mutable_scene_part() = DescribePart(order, parts.size(), *owner.scene);
    if (AssetOf(description.scene_part()) != 0 && IsSweepDue(owner)) {
      co_await SweepAssets(call, owner, SweepExtent::kRoutine);
    }
    absl::StatusOr<SharedObject> made = call.objects().Make(std::move(description));
    if (made.ok()) {
      parts.push_back(*std::move(made));
    } else if (absl::IsResourceExhausted(made.status()) && owner.scene->is_full_of_assets() &&
               !std::exchange(has_swept_all, true)) {
      co_await SweepAssets(call, owner, SweepExtent::kAll);
    } else {
      if (order.count > 1) call.set_subject(Format("{}[{}]", order.field, parts.size()));
      co_await made.status();
    }
    co_await call.Yield();
  }
  co_await RestartChangedColumns(call, *owner.scene, list);
}

Task<> AdoptParts(Call& call, const Order& order, SceneObject& owner,
                  std::vector<SharedObject>& parts) {
  for (size_t index = 0; index < parts.size(); ++index) {
    const SharedObject part = std::move(parts[index]);
    order.report(*part);
    if (owner.Adopt(DescribePart(order, index, *owner.scene), part, owner.scene->frames())) {
      call.workspace().journal().GiveHandle(call.id(), part->key());
    }
    co_await call.Yield();
  }
  parts.clear();
}

Task<> AddParts(Call& call, Order order) {
  Workspace& workspace = call.workspace();
  const SharedObject object = co_await call.objects().FindObject<SceneObject>(order.scene);
  SceneObject& owner = *object->As<SceneObject>();
  if (order.count > kMaxPartsPerCall) {
    co_await ResourceExhausted("{} {} in one call exceed the limit of {}", order.count, order.field,
                               kMaxPartsPerCall);
  }
  if (!owner.world_buffers.empty()) {
    // Lost writes that are made again must come before the new columns' values.
    co_await call.session().tickets().CheckNotAborted();
    co_await LoadBuiltins(call, runtime::RowCopy::PlainKernels());
  }
  std::vector<SharedObject> parts;
  const absl::Cleanup drop_unadopted = [&] { workspace.chores().Dispose(std::move(parts)); };
  runtime::CommandList list(workspace.device());
  co_await call.AsChore(MakeParts(call, order, owner, parts, list));
  // The reply waits, so that a write on any stream comes after these.
  if (!list.commands().empty()) {
    co_await call.Run(workspace.streams().default_stream(), std::move(list));
  }
  co_await call.AsChore(AdoptParts(call, order, owner, parts));
  if (order.are_shown) call.session().requests().log().NoteEdit(call.id());
}

// What a call removes.
struct Removal {
  uint64_t scene = 0;
  // A singular, for errors.
  std::string_view what;
  SceneObject::Things SceneObject::* things = nullptr;
  std::span<const uint64_t> keys;
};

// For a chore.
Task<> EraseParts(Call& call, const Removal& removal, SceneObject& owner) {
  Workspace& workspace = call.workspace();
  SceneObject::Things& things = owner.*removal.things;
  for (const uint64_t key : removal.keys) {
    if (!things.contains(key)) {
      if (call.is_inherited()) co_return;  // An earlier worker has removed them all.
      co_await NotFound("the scene has no {} {}: was it removed already?", removal.what, key);
    }
    co_await call.Yield();
  }
  for (const uint64_t key : removal.keys) {
    workspace.journal().TakeHandle(call.id(), key);
    co_await call.Yield();
  }
  call.session().requests().log().NoteEdit(call.id());
  workspace.journal().Commit(call.id());
  WatchColumns(*owner.scene);
  for (const uint64_t key : removal.keys) {
    things.erase(key);
    co_await call.Yield();
  }
  runtime::CommandList list(workspace.device());
  co_await RestartChangedColumns(call, *owner.scene, list);
  // No frame reads a free column, so the reply need not wait.
  if (!list.commands().empty()) workspace.streams().default_stream().Submit(std::move(list));
}

template <typename Response>
Task<Response> RemoveParts(Call& call, Removal removal) {
  const SharedObject object = co_await call.objects().FindObject<SceneObject>(removal.scene);
  SceneObject& owner = *object->As<SceneObject>();
  if (!owner.world_buffers.empty()) co_await LoadBuiltins(call, runtime::RowCopy::PlainKernels());
  co_await call.AsChore(EraseParts(call, removal, owner));
  co_return Response();
}

Task<v1::CreateSceneResponse> CreateScene(Call& call, const v1::CreateSceneRequest& request) {
  Workspace& workspace = call.workspace();
  co_await CheckLabel(request.label());
  const render::Scene::Options options = co_await CheckScene(request, workspace.limits());
  const uint32_t columns = options.defers_poses ? 0 : options.bodies;
  v1::Array array = DescribeArray("poses", "float32", {options.worlds, columns, 7});
  const NewBuffer poses = co_await MakeArray(workspace, array);
  internal::Description description;
  *description.mutable_scene()->mutable_request() = request;
  description.mutable_scene()->set_poses(poses.object->key());
  const SharedObject scene =
      co_await call.objects().Make(std::move(description), {&poses.object, 1});

  runtime::CommandList list(workspace.device());
  const render::Pose identity;
  co_await runtime::FillWithRow(poses.span.buffer(), std::as_bytes(std::span(&identity, 1)), list);
  co_await call.Run(workspace.streams().setup_stream(), std::move(list));
  v1::CreateSceneResponse response;
  response.set_poses(call.Publish(poses.object));
  response.set_scene(call.Publish(scene));
  co_return response;
}

Task<v1::AddInstancesResponse> AddInstances(Call& call, const v1::AddInstancesRequest& request) {
  v1::AddInstancesResponse response;
  response.set_scene(request.scene());
  const auto describe = [&](size_t index, ScenePart& part) {
    *part.mutable_instance() = request.instances(index);
  };
  const auto report = [&](const Object& part) {
    v1::AddInstancesResponse::Added& added = *response.add_instances();
    added.set_instance(part.key());
    added.set_index(IndexOf(part));
  };
  const size_t count = request.instances_size();
  co_await AddParts(call, {request.scene(), "instances", count, describe, report});
  co_return response;
}

Task<v1::RemoveInstancesResponse> RemoveInstances(Call& call,
                                                  const v1::RemoveInstancesRequest& request) {
  return RemoveParts<v1::RemoveInstancesResponse>(
      call, {request.scene(), "instance", &SceneObject::instances, request.instances()});
}

Task<v1::AddLightsResponse> AddLights(Call& call, const v1::AddLightsRequest& request) {
  v1::AddLightsResponse response;
  response.set_scene(request.scene());
  const auto describe = [&](size_t index, ScenePart& part) {
    *part.mutable_light() = request.lights(index);
  };
  const auto report = [&](const Object& part) {
    v1::AddLightsResponse::Added& added = *response.add_lights();
    added.set_light(part.key());
    added.set_index(IndexOf(part));
  };
  const size_t count = request.lights_size();
  co_await AddParts(call, {request.scene(), "lights", count, describe, report});
  co_return response;
}

Task<v1::RemoveLightsResponse> RemoveLights(Call& call, const v1::RemoveLightsRequest& request) {
  return RemoveParts<v1::RemoveLightsResponse>(
      call, {request.scene(), "light", &SceneObject::lights, request.lights()});
}

Task<v1::IndexAssetResponse> IndexAsset(Call& call, const v1::IndexAssetRequest& request) {
  v1::IndexAssetResponse response;
  const auto describe = [&](size_t /*index*/, ScenePart& part) {
    if (request.has_mesh()) part.set_mesh(request.mesh());
    if (request.has_material()) part.set_material(request.material());
  };
  const auto report = [&](const Object& part) { response.set_index(IndexOf(part)); };
  co_await AddParts(call, {request.scene(), "assets", 1, describe, report, /*are_shown=*/false});
  co_return response;
}

}  // namespace

void AddSceneCalls(Registry& registry) {
  registry.calls.Add(CreateScene);
  registry.calls.Add(AddInstances).may_be_long = true;
  registry.calls.Add(RemoveInstances);
  registry.calls.Add(AddLights).may_be_long = true;
  registry.calls.Add(RemoveLights);
  registry.calls.Add(IndexAsset);
}

}  // namespace kiln::worker
