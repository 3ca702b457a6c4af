#include "server/render/frame/frame_plan.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <string>
#include <tuple>
#include <utility>

#include "base/byte_range.h"
#include "server/render/frame/passes.h"
#include "server/render/frame/variants.h"
#include "server/render/scene/world_buffers.h"

namespace kiln::render {
namespace {

using enum Feature;

constexpr Features kOfColor = {kLocalLights, kShadows, kSkyMap,  kMetallicRoughness,
                               kBlinnPhong,  kUnlit,   kBlending};
constexpr Features kOfSurfaces = {kVertexNormals, kVertexColors, kDetailMaps, kCubeMaps, kMipmaps};
constexpr Features kOfAlpha = {kMaterials, kMaterialsByWorld, kColorMaps, kMapUvs};

// For lights that were added without a shadow, and may be given one in some worlds. Each list takes
// memory for every instance, so a scene of many lights does not get one for each.
constexpr uint32_t kMostSpareShadowLists = 8;

// The host never sees what a per-world buffer holds, so these two allow for any values.
Features WrittenMaterialFeatures(Scene& scene) {
  if (!scene.world_buffers().contains("material_parameters")) return {};
  if (scene.snapshot()->tables.are_materials_opaque()) return {kMaterialsByWorld};
  return {kMaterialsByWorld, kCutOuts, kBlending};
}

// The most lights of one world that may cast a shadow.
uint32_t MostShadowCasters(Scene& scene) {
  const Snapshot& snapshot = *scene.snapshot();
  if (!scene.world_buffers().contains("lights")) return snapshot.shadow_casters;
  return std::ranges::count_if(snapshot.lights, [](const DeviceLight& light) {
    return light.column != kNoIndex && CanCastShadows(light.kind);
  });
}

uint32_t ShadowListsFor(Scene& scene) {
  return std::min(MostShadowCasters(scene),
                  scene.snapshot()->shadow_casters + kMostSpareShadowLists);
}

uint32_t ColumnsOf(const Scene::WorldBuffers& buffers, std::string_view name) {
  const auto found = buffers.find(name);
  return found != buffers.end() ? found->second.columns : 0;
}

// For Overrides.covered.
uint32_t CoveredInstances(const Scene::WorldBuffers& buffers) {
  uint32_t covered = 0;
  for (const std::string_view name : {"local_poses", "scales", "sizes", "meshes"}) {
    covered = std::max(covered, ColumnsOf(buffers, name));
  }
  return covered;
}

uint32_t MostMovingInstances(Scene& scene) {
  const DeviceTables& tables = scene.snapshot()->tables;
  const uint32_t covered = CoveredInstances(scene.world_buffers());
  return tables.instance_count() - tables.fixed_count() + std::min(covered, tables.fixed_count());
}

void Reserve(uint32_t& capacity, uint64_t needed, uint64_t multiple) {
  if (capacity < needed || capacity == 0) capacity = RoundUp(needed + (needed / 4) + 1, multiple);
}

// Of a sensor that is not classic, and whose other needs are known.
void ChoosePasses(Scene& scene, const SensorSettings& sensor, bool has_waves, FrameNeeds& needs) {
  const DeviceTables& tables = scene.snapshot()->tables;
  Features& all = needs.features;
  const bool has_grid = has_waves && !all.Has(kRayQueries);
  all.Add(kFixedTree, tables.fixed_count() > kMaxFixedWithoutTree);
  if (all.Has(kFixedTree)) {
    Reserve(needs.moving_slots, MostMovingInstances(scene), 8);
    needs.near_slots = has_grid ? kNearSlots : 0;
  }
  if (!has_grid || !all.Has(Shape::kMesh)) return;
  all.Add(kRefilling);
  all.Add(kFinalDistances, all.Has(all.Has(kLidar) ? kRange : kDepth) &&
                               !all.HasAny({kNoise, kSupersampling, kRadialTangential, kFisheye}));
  all.Add(kRasterizing, sensor.projection == Projection::kPerspective);
  const glm::ivec2 bits = needs.face_bits();
  all.Add(kWideHits, tables.face_bits() > bits.x ||
                         (all.Has(kFixedTree) && tables.fixed_face_bits() > bits.y));
  // A bit cannot say how much light gets through what blends, nor stand for several lights.
  all.Remove({kShadowMasks});
  all.Add(kShadowMasks, all.Has(kShadows) && !all.Has(kBlending) &&
                            MostShadowCasters(scene) <= needs.shadow_lists);
}

auto PassesFor(const FrameNeeds& needs) {
  return AllPasses() | std::views::filter([&](const Pass& pass) { return pass.is_needed(needs); });
}

runtime::BuiltinKernel KernelOf(const Pass& pass, const FrameNeeds& needs,
                                const RenderContext& context) {
  const bool specializes = pass.is_specialized && context.specializes && !context.checked;
  return RenderKernel(pass.name, {context.checked, specializes ? needs.features.Define() : ""});
}

absl::Status SetScene(PlanBuilder& builder) {
  FramePlan& plan = builder.plan;
  const FrameNeeds& needs = plan.needs;
  for (const auto& [name, table, size_bytes] :
       {std::tuple("instances", &plan.instances, needs.instances * sizeof(DeviceInstance)),
        {"meshes", &plan.meshes, needs.meshes * sizeof(DeviceMesh)},
        {"materials.table", &plan.materials, needs.materials * sizeof(DeviceMaterial)},
        {"lights", &plan.lights, needs.lights * sizeof(DeviceLight)},
        {"textures.table", &plan.textures, needs.textures * sizeof(backends::TextureDescriptor)}}) {
    KILN_ASSIGN_OR_RETURN(*table, builder.Allocate(name, size_bytes));
  }
  for (const WorldBufferKind& kind : kWorldBufferKinds) {
    builder.Set(Format("overrides.{}", kind.name), builder.PerWorld(kind.name));
  }
  builder.Set("overrides.covered", CoveredInstances(needs.world_buffers));
  builder.Set("materials.parameters", builder.PerWorld("material_parameters"));
  Scene::WorldBuffer poses = {builder.scene.poses,
                              builder.scene.defers_poses ? 0 : builder.scene.bodies};
  if (needs.world_buffers.contains("poses")) poses = needs.world_buffers.at("poses");
  builder.Set("bodies.poses", builder.bind(poses.buffer));
  builder.Set("bodies.count", poses.columns);
  return absl::OkStatus();
}

void SetSensor(PlanBuilder& builder) {
  const SensorSettings& sensor = builder.sensor;
  const glm::vec3 stddev = sensor.noise_stddev;
  builder.Set("features.words", builder.needs.features.words());
  builder.Set("face_bits", List{builder.needs.face_bits().x, builder.needs.face_bits().y});
  builder.Set("sensor.size", List{sensor.size.x, sensor.size.y});
  builder.Set("sensor.near", sensor.near);
  builder.Set("sensor.far", sensor.far);
  builder.Set("sensor.body", sensor.body);
  builder.Set("sensor.supersampling", sensor.supersampling);
  builder.Set("sensor.noise_stddev", List{stddev.x, stddev.y, stddev.z});
  builder.Set("sensor.dropout", sensor.dropout);
  builder.Set("sensor.seed", List{static_cast<uint32_t>(sensor.seed), sensor.seed >> 32});
  builder.Set("sensor.first_world", sensor.first_world);
  builder.Set("sensor.sweep_seconds", sensor.sweep_seconds);
  builder.Set("sensor.longest_origin", sensor.longest_origin);
  for (const auto& [name, buffer] : sensor.buffers) builder.Set(name, builder.bind(buffer));
}

// `owner` is the struct that has these fields, with a dot; or empty for a kernel's parameters.
Arguments LookUp(const google::protobuf::RepeatedPtrField<v1::Field>& fields,
                 const std::string& owner, PlanBuilder& builder) {
  Arguments values;
  for (const v1::Field& field : fields) {
    const std::string& name = field.name();
    auto found = builder.arguments.find(owner + name);
    if (found == builder.arguments.end()) found = builder.arguments.find(name);
    if (found != builder.arguments.end()) {
      values.emplace_back(name, found->second);
    } else if (field.type().has_structure()) {
      values.emplace_back(name, LookUp(field.type().structure().fields(), name + ".", builder));
    } else if (field.type().has_buffer()) {
      values.emplace_back(name, builder.bind(nullptr));
    }
  }
  return values;
}

}  // namespace

FrameNeeds FrameNeeds::GrownFor(Scene& scene, const SensorSettings& sensor, bool has_waves) const {
  const Snapshot& snapshot = *scene.snapshot();
  FrameNeeds needs = *this;
  Features& all = needs.features;
  all.Add(sensor.features);
  all.Add(snapshot.features);
  all.Add(WrittenMaterialFeatures(scene));
  if (sensor.shows_shadows) needs.shadow_lists = std::max(shadow_lists, ShadowListsFor(scene));
  all.Add(kShadows, needs.shadow_lists != 0);
  all.Add(kFlatTiles, sensor.size.y < 4);
  // What no output shows would only make one more variant to compile.
  if (!all.Has(kColor)) all.Remove(kOfColor);
  if (!all.HasAny({kColorMaps, kDetailMaps})) all.Remove({kMipmaps});
  if (!all.HasAny({kColor, kAlbedo, kNormal, kIntensity})) {
    all.Remove(kOfSurfaces);
    if (!all.HasAny({kCutOuts, kClassic})) all.Remove(kOfAlpha);
  }

  Reserve(needs.instances, snapshot.instances.size(), 32);
  Reserve(needs.meshes, snapshot.tables.meshes().size(), 16);
  Reserve(needs.materials, snapshot.tables.materials().size(), 16);
  Reserve(needs.lights, snapshot.lights.size(), 4);
  Reserve(needs.textures, snapshot.textures.size(), 64);
  needs.deformable_meshes.assign_range(std::views::values(snapshot.tables.deformable_meshes()));
  needs.world_buffers = scene.world_buffers();
  if (!all.Has(kClassic)) ChoosePasses(scene, sensor, has_waves, needs);
  return needs;
}

uint32_t FrameNeeds::slots() const {
  if (!features.Has(kFixedTree)) return instances;
  return moving_slots + ColumnsOf(world_buffers, "sparse_poses") + near_slots;
}

glm::uvec2 FrameNeeds::face_bits() const {
  return {31 - std::bit_width(slots() - 1), 31 - std::bit_width(instances - 1)};
}

absl::StatusOr<runtime::SharedBuffer> PlanBuilder::Allocate(const std::string& name,
                                                            uint64_t size_bytes) {
  KILN_ASSIGN_OR_RETURN(auto buffer, runtime::Buffer::Create(pool, size_bytes, "scratch"));
  Set(name, bind(buffer));
  return buffer;
}

absl::StatusOr<runtime::SharedBuffer> PlanBuilder::AllocateElements(const std::string& name,
                                                                    uint64_t elements) {
  const auto slot = std::ranges::find_if(kernel->buffer_slots, [&](const BufferSlot& each) {
    return each.path == name || each.path.ends_with("." + name);
  });
  return Allocate(name, elements * slot->element_bytes);
}

absl::Status PlanBuilder::AllocatePerWorld(const std::string& name, uint64_t elements) {
  return AllocateElements(name, scene.worlds * elements).status();
}

Argument PlanBuilder::PerWorld(std::string_view name) {
  const auto found = needs.world_buffers.find(name);
  const auto given = found != needs.world_buffers.end() ? found->second : Scene::WorldBuffer();
  return Arguments{{"values", bind(given.buffer)}, {"columns", given.columns}};
}

absl::Status PlanBuilder::LaunchThreads(uint64_t threads_x, uint64_t threads_y,
                                        uint64_t threads_z) {
  const Arguments values = LookUp(kernel->signature.parameters(), "", *this);
  KILN_ASSIGN_OR_RETURN(plan.launches.emplace_back(),
                        bind.Bind(kernel, {threads_x, threads_y, threads_z}, values));
  return absl::OkStatus();
}

runtime::KernelList FramePlan::KernelsFor(const FrameNeeds& needs, const RenderContext& context) {
  runtime::KernelList kernels;
  for (const Pass& pass : PassesFor(needs)) kernels.push_back(KernelOf(pass, needs, context));
  return kernels;
}

absl::StatusOr<std::shared_ptr<FramePlan>> FramePlan::Create(FrameNeeds needs,
                                                             const Scene::Options& scene,
                                                             const SensorSettings& sensor,
                                                             const RenderContext& context) {
  auto plan = std::make_shared<FramePlan>(std::move(needs));
  PlanBuilder builder = {*plan, scene, sensor, context.pool};
  KILN_RETURN_IF_ERROR(SetScene(builder));
  SetSensor(builder);
  for (const Pass& pass : PassesFor(plan->needs)) {
    builder.kernel = context.kernels.Get(KernelOf(pass, plan->needs, context));
    KILN_RETURN_IF_ERROR(pass.add(builder));
  }
  return plan;
}

}  // namespace kiln::render
