#include "server/render/frame/passes.h"

#include <algorithm>
#include <array>

#include "base/byte_range.h"
#include "server/render/scene/world_buffers.h"

namespace kiln::render {
namespace {

// Cuts `length` into as few equal pieces as leaves each at most `longest`, and gives their length.
uint64_t EvenPiece(uint64_t length, uint64_t longest) {
  return DivideRoundingUp(length, DivideRoundingUp(length, longest));
}

bool IsClassic(const FrameNeeds& needs) { return needs.features.Has(Feature::kClassic); }
bool IsStandard(const FrameNeeds& needs) { return !IsClassic(needs); }

// One for each light that may cast a shadow.
uint64_t ShadowLists(const PlanBuilder& builder) {
  const SensorSettings& sensor = builder.sensor;
  return builder.needs.shadow_lists +
         (sensor.shows_shadows ? std::min(sensor.classic_lights, kMaxShadowLights) : 0);
}

// The sensor's list of footprints, a classic camera's for its mirror, and those of the lights.
uint64_t ListsPerWorld(const PlanBuilder& builder) {
  return (IsClassic(builder.needs) ? 2 : 1) + ShadowLists(builder);
}

// The instances, and then a classic camera's geoms. It is a whole number of words of bits.
uint64_t Slots(const PlanBuilder& builder) {
  return builder.needs.instances + RoundUp(builder.sensor.classic_geoms, 32);
}

// On a spherical grid of rays, an instance may have two footprints.
uint64_t ListCapacity(const PlanBuilder& builder) {
  const Features& features = builder.needs.features;
  const bool is_spherical = builder.sensor.projection == Projection::kSpherical ||
                            (features.Has(Feature::kShadows) &&
                             features.Has(Feature::kLocalLights) && IsStandard(builder.needs));
  return Slots(builder) * (is_spherical ? 2 : 1);
}

absl::Status AddPrepare(PlanBuilder& builder) {
  // Kernels index a world's lists and tables, over all worlds, with 32 bits.
  constexpr uint64_t kMaxElements = uint64_t{1} << 31;
  const FrameNeeds& needs = builder.needs;
  const uint64_t worlds = builder.scene.worlds;
  const uint64_t lists = ListsPerWorld(builder);
  const uint64_t lights = uint64_t{needs.lights} + builder.sensor.classic_lights;
  if (worlds * std::max(lists * ListCapacity(builder), lights) > kMaxElements) {
    return ResourceExhausted(
        "{} worlds, with a capacity of {} {} and {} lights of which {} may cast shadows, exceed {} "
        "entries in all",
        worlds, Slots(builder), IsClassic(needs) ? "instances and geoms" : "instances", lights,
        ShadowLists(builder), kMaxElements);
  }
  builder.Set("lists", Arguments{{"instance_capacity", needs.instances},
                                 {"capacity", ListCapacity(builder)},
                                 {"per_world", lists},
                                 {"light_capacity", needs.lights}});
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("views", 1).status());
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("view_lights", needs.lights).status());
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("counts", lists + 1).status());
  KILN_ASSIGN_OR_RETURN(builder.plan.serials, builder.AllocatePerWorld("serials", 1));
  builder.Set("light_parameters", builder.PerWorld("lights"));
  return builder.Launch();
}

absl::Status AddRefit(PlanBuilder& builder) {
  // A reference into a BVH counts words of 16 bytes, with 29 bits.
  constexpr uint64_t kMaxBvhBytes = uint64_t{16} << 29;
  const uint64_t worlds = builder.scene.worlds;
  for (const auto& mesh : builder.needs.deformable_meshes) {
    const uint64_t bvh_bytes = worlds * mesh->bvh.size_bytes();
    if (bvh_bytes > kMaxBvhBytes) {
      return ResourceExhausted("the BVHs of {} take {} bytes in {} worlds, and the limit is {}",
                               mesh->name, bvh_bytes, worlds, kMaxBvhBytes);
    }
    FramePlan::Deformed& deformed = builder.plan.deformed[mesh.get()];
    KILN_ASSIGN_OR_RETURN(deformed.bvh, builder.Allocate("mesh.bvh", bvh_bytes));
    KILN_ASSIGN_OR_RETURN(deformed.vertices,
                          builder.Allocate("mesh.vertices", worlds * mesh->vertices.size_bytes()));
    builder.Set("mesh.positions", builder.bind(mesh->positions));
    builder.Set("mesh.indices", builder.bind(mesh->indices));
    builder.Set("mesh.rest_vertices", builder.bind(mesh->vertices));
    builder.Set("mesh.rest_bvh", builder.bind(mesh->bvh));
    builder.Set("mesh.fans", builder.bind(mesh->fans));
    builder.Set("mesh.levels", builder.bind(mesh->levels));
    KILN_RETURN_IF_ERROR(builder.Launch());
  }
  return absl::OkStatus();
}

absl::Status LaunchOverSlots(PlanBuilder& builder) {
  // Enough to fill a GPU, and no more: an idle thread costs nearly as much as a busy one.
  constexpr uint64_t kEnoughThreads = 1U << 19;
  const uint64_t stride =
      RoundUp(std::clamp<uint64_t>(kEnoughThreads / builder.scene.worlds, 1, Slots(builder)),
              builder.kernel->group_size[1]);
  builder.Set("stride", stride);
  return builder.Launch(stride);
}

bool Rasterizes(const FrameNeeds& needs) { return needs.features.Has(Feature::kRasterizing); }

void SetOverrides(PlanBuilder& builder) {
  for (const WorldBufferKind& kind : kWorldBufferKinds) {
    builder.Set(Format("overrides.{}", kind.name), builder.PerWorld(kind.name));
  }
}

absl::Status AddProject(PlanBuilder& builder) {
  const uint64_t instances = builder.needs.instances;
  const uint64_t footprints = ListsPerWorld(builder) * ListCapacity(builder);
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("footprints", footprints).status());
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("primitives", instances).status());
  if (Rasterizes(builder.needs)) {
    KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("raster_meshes", instances).status());
  }
  SetOverrides(builder);
  return LaunchOverSlots(builder);
}

absl::Status AddSort(PlanBuilder& builder) {
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("sorted", ListCapacity(builder)).status());
  return LaunchOverSlots(builder);
}

absl::Status AddRasterize(PlanBuilder& builder) {
  const uint64_t worlds = builder.scene.worlds;
  const glm::uvec2 size = builder.sensor.size;
  // The first sample is the pixel's centre, which an even grid does not hold.
  const uint64_t samples = (builder.sensor.supersampling * builder.sensor.supersampling) | 1;
  const uint64_t rays = samples * size.x * size.y;
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("visibility", rays).status());

  // Large regions repeat the least work, but a few pictures need small ones to fill a GPU.
  constexpr uint64_t kEnoughRegions = 1024;
  uint64_t side = 64;
  while (side > 16 && worlds * rays / (side * side) < kEnoughRegions) side /= 2;
  const uint64_t width = EvenPiece(size.x, side);
  const uint64_t height = EvenPiece(size.y, side);
  builder.Set("region_size", List{width, height});
  return builder.Launch(DivideRoundingUp(size.x, width) * builder.kernel->group_size[1],
                        DivideRoundingUp(size.y, height) * samples);
}

absl::Status AddDraw(PlanBuilder& builder) {
  constexpr uint64_t kRaysPerTile = 32;
  constexpr uint64_t kMaxGroupsAlongY = 65535;
  // Several tiles to a wave make a masked world cheap to skip, as long as there are waves enough.
  constexpr uint64_t kEnoughWaves = 1U << 16;
  constexpr uint64_t kMostTiles = 8;
  const uint64_t worlds = builder.scene.worlds;
  const uint64_t tile_height = builder.needs.features.Has(Feature::kFlatTiles) ? 1 : 4;
  const uint64_t across = DivideRoundingUp(builder.sensor.size.x, kRaysPerTile / tile_height);
  const uint64_t down = DivideRoundingUp(builder.sensor.size.y, tile_height);
  const uint64_t most = std::clamp<uint64_t>(worlds * across * down / kEnoughWaves, 1, kMostTiles);
  const uint64_t tiles =
      std::max(EvenPiece(across, most), DivideRoundingUp(across, kMaxGroupsAlongY));
  builder.Set("tiles", tiles);
  return builder.Launch(DivideRoundingUp(across, tiles) * builder.kernel->group_size[1], down);
}

absl::Status AddClassicSetup(PlanBuilder& builder) {
  const uint32_t lights = builder.sensor.classic_lights;
  builder.Set("given_lights.columns", lights);
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("states", 1).status());
  KILN_RETURN_IF_ERROR(
      builder.AllocatePerWorld("eye_lights", lights + builder.needs.lights).status());
  return builder.Launch();
}

absl::Status AddPlace(PlanBuilder& builder) {
  SetOverrides(builder);
  builder.Set("classic_surfaces", builder.PerWorld("classic_surfaces"));
  builder.Set("geoms.columns", builder.sensor.classic_geoms);
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("items", Slots(builder)).status());
  return LaunchOverSlots(builder);
}

absl::Status AddClassicProject(PlanBuilder& builder) {
  const uint64_t footprints = ListsPerWorld(builder) * Slots(builder);
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("footprints", footprints).status());
  return LaunchOverSlots(builder);
}

absl::Status AddBin(PlanBuilder& builder) {
  const uint64_t strips = builder.kernel->group_size[1];
  const uint64_t words = ListsPerWorld(builder) * strips * Slots(builder) / 32;
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("strips", words).status());
  return builder.Launch(strips, ListsPerWorld(builder));
}

absl::Status AddCompose(PlanBuilder& builder) {
  constexpr uint64_t kPixelsAlongGroup = 8;
  const auto threads = [&](uint64_t pixels) {
    return DivideRoundingUp(pixels, kPixelsAlongGroup) * builder.kernel->group_size[1];
  };
  return builder.Launch(threads(builder.sensor.size.x), threads(builder.sensor.size.y));
}

constexpr auto kPasses = std::to_array<Pass>({
    {"prepare", AddPrepare},
    {"refit", AddRefit, [](const FrameNeeds& needs) { return !needs.deformable_meshes.empty(); }},
    {"project", AddProject, IsStandard},
    {"classic/setup", AddClassicSetup, IsClassic},
    {"classic/place", AddPlace, IsClassic},
    {"classic/project", AddClassicProject, IsClassic},
    {"sort", AddSort},
    {"rasterize", AddRasterize, Rasterizes},
    {.name = "draw", .add = AddDraw, .is_needed = IsStandard, .is_specialized = true},
    {"classic/bin", AddBin, IsClassic},
    {"classic/compose", AddCompose, IsClassic},
});

}  // namespace

std::span<const Pass> AllPasses() { return kPasses; }

}  // namespace kiln::render
