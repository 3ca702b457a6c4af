#include "server/render/frame/passes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <glm/ext/vector_uint2_sized.hpp>

#include "base/byte_range.h"
#include "server/render/frame/variants.h"

namespace kiln::render {
namespace {

constexpr uint64_t kRecordBytes = kRecordWords * sizeof(glm::uvec4);
// A reference to a record has 29 bits, and so has room to spare.
constexpr uint64_t kMaxBvhBytes = uint64_t{8} << 30;

// Cuts `length` into as few equal pieces as leaves each at most `longest`, and gives their length.
uint64_t EvenPiece(uint64_t length, uint64_t longest) {
  return DivideRoundingUp(length, DivideRoundingUp(length, longest));
}

template <Feature kFeature>
bool Has(const FrameNeeds& needs) {
  return needs.features.Has(kFeature);
}
bool IsClassic(const FrameNeeds& needs) { return Has<Feature::kClassic>(needs); }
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

// A classic camera's geoms follow its instances, and it has a whole number of words of bits.
uint64_t Slots(const PlanBuilder& builder) {
  return builder.needs.slots() + RoundUp(builder.sensor.classic_geoms, 32);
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
  builder.Set("masks.shadow_lists", needs.shadow_lists);
  builder.Set("lists", Arguments{{"slots", needs.slots()},
                                 {"capacity", ListCapacity(builder)},
                                 {"per_world", lists},
                                 {"light_capacity", needs.lights}});
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("views", 1));
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("view_lights", needs.lights));
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("counts", lists + 1));
  KILN_ASSIGN_OR_RETURN(builder.plan.serials, builder.AllocateElements("serials", worlds));
  if (Has<Feature::kRefilling>(needs)) {
    KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("drawn_worlds", 1));
    KILN_RETURN_IF_ERROR(builder.AllocateElements("queue_counts", kQueueCounts).status());
  }
  builder.Set("light_parameters", builder.PerWorld("lights"));
  return builder.Launch();
}

absl::Status AddRefit(PlanBuilder& builder) {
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

// Of the BVH over so many instances that a group builds. Its buffers' names start with `prefix`.
absl::Status AllocateTrees(PlanBuilder& builder, const std::string& prefix, uint64_t trees,
                           uint64_t capacity) {
  const uint64_t bytes = trees * ((2 * capacity) + 2) * kRecordBytes;
  if (bytes > kMaxBvhBytes) {
    return ResourceExhausted(
        "the BVHs over {} instances take {} bytes in {} worlds, and the limit is {}", capacity,
        bytes, trees, kMaxBvhBytes);
  }
  KILN_RETURN_IF_ERROR(builder.AllocateElements(prefix + "_items", trees * capacity).status());
  return builder.Allocate(prefix + "_bvh", bytes).status();
}

absl::Status AddBuildFixed(PlanBuilder& builder) {
  const FrameNeeds& needs = builder.needs;
  KILN_ASSIGN_OR_RETURN(builder.plan.tree_state, builder.AllocateElements("tree_state", 1));
  KILN_RETURN_IF_ERROR(builder.AllocateElements("moving_instances", needs.moving_slots).status());
  KILN_RETURN_IF_ERROR(builder.AllocateElements("fixed_primitives", needs.instances).status());
  KILN_RETURN_IF_ERROR(builder.AllocateElements("fixed_boxes", needs.instances).status());
  KILN_RETURN_IF_ERROR(AllocateTrees(builder, "fixed", 1, needs.instances));
  return builder.LaunchThreads(1);
}

absl::Status AddCull(PlanBuilder& builder) {
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("near_instances", builder.needs.near_slots));
  return builder.Launch();
}

absl::Status AddBuildMoving(PlanBuilder& builder) {
  KILN_RETURN_IF_ERROR(AllocateTrees(builder, "moving", builder.scene.worlds, Slots(builder)));
  return builder.Launch();
}

absl::Status AddProject(PlanBuilder& builder) {
  const uint64_t footprints = ListsPerWorld(builder) * ListCapacity(builder);
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("primitives", Slots(builder)));
  if (Has<Feature::kRayQueries>(builder.needs)) {
    KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("moving_boxes", Slots(builder)));
  } else {
    KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("footprints", footprints));
  }
  if (Has<Feature::kRasterizing>(builder.needs)) {
    KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("raster_meshes", Slots(builder)));
  }
  return LaunchOverSlots(builder);
}

absl::Status AddSort(PlanBuilder& builder) {
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("sorted", ListCapacity(builder)));
  return LaunchOverSlots(builder);
}

// For each pixel. The first is its centre, which an even grid does not hold.
uint64_t Samples(const PlanBuilder& builder) {
  return (builder.sensor.supersampling * builder.sensor.supersampling) | 1;
}

// Across and down a picture. Sensor.tile_size in the kernels has their size.
glm::u64vec2 Tiles(const PlanBuilder& builder) {
  const glm::uvec2 size =
      Has<Feature::kFlatTiles>(builder.needs) ? glm::uvec2(32, 1) : glm::uvec2(8, 4);
  return (builder.sensor.size + size - 1U) / size;
}

// Distances take no memory of their own where an output will take their place.
absl::Status AllocateVisibility(PlanBuilder& builder) {
  const uint64_t rays = Samples(builder) * builder.sensor.size.x * builder.sensor.size.y;
  const auto& buffers = builder.sensor.buffers;
  auto output = buffers.find("outputs.depth");
  if (output == buffers.end()) output = buffers.find("outputs.range");
  if (output != buffers.end() && Samples(builder) == 1) {
    builder.Set("hit_distances", builder.bind(output->second));
  } else {
    KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("hit_distances", rays));
  }
  return builder.AllocatePerWorld("hit_ids",
                                  rays * (Has<Feature::kWideHits>(builder.needs) ? 2 : 1));
}

// Whether those distances are all of the outputs.
bool IsDoneOnceTraced(const FrameNeeds& needs) {
  const auto is_wanted = [&](const OutputKind& kind) { return needs.features.Has(kind.feature); };
  return Has<Feature::kFinalDistances>(needs) &&
         std::ranges::count_if(kOutputKinds, is_wanted) == 1;
}

absl::Status AddRasterize(PlanBuilder& builder) {
  const uint64_t worlds = builder.scene.worlds;
  const glm::uvec2 size = builder.sensor.size;
  const uint64_t samples = Samples(builder);
  const uint64_t rays = samples * size.x * size.y;
  KILN_RETURN_IF_ERROR(AllocateVisibility(builder));

  // Large regions repeat the least work, but a few pictures need small ones to fill a GPU.
  constexpr uint64_t kEnoughRegions = 1024;
  uint64_t side = 64;
  while (side > 16 && worlds * rays / (side * side) < kEnoughRegions) side /= 2;
  const uint64_t width = EvenPiece(size.x, side);
  const uint64_t height = EvenPiece(size.y, side);
  builder.Set("region_size", List{width, height});
  builder.Set("last_pixel", List{width - 1, height - 1});
  // Of a projected corner's rounding, in pixels.
  builder.Set("margin", std::ldexp(std::max(size.x, size.y) + 64, -19));
  return builder.Launch(DivideRoundingUp(size.x, width) * builder.kernel->group_size[1],
                        DivideRoundingUp(size.y, height) * samples);
}

// Its waves take strips of tiles from a queue. Each world has so many `pictures`.
absl::Status LaunchRefilling(PlanBuilder& builder, uint64_t pictures) {
  // More than any GPU runs at once.
  constexpr uint64_t kEnoughWaves = 1U << 13;
  // Longer strips take fewer turns at the queue, but leave the last waves more to do alone.
  constexpr uint64_t kMostTiles = 4;
  // The queue counts with 32 bits, and each wave goes past its end once.
  constexpr uint64_t kMaxStrips = uint64_t{1} << 31;
  const glm::u64vec2 tiles = Tiles(builder);
  const uint64_t rows = builder.scene.worlds * pictures * tiles.y;
  const uint64_t strip_tiles =
      EvenPiece(tiles.x, std::clamp<uint64_t>(rows * tiles.x / (2 * kEnoughWaves), 1, kMostTiles));
  const uint64_t across = DivideRoundingUp(tiles.x, strip_tiles);
  const uint64_t strips = rows * across;
  if (strips > kMaxStrips) {
    return ResourceExhausted("its rays make {} strips of tiles in {} worlds, and the limit is {}",
                             strips, builder.scene.worlds, kMaxStrips);
  }
  const uint64_t groups =
      DivideRoundingUp(std::min(strips, kEnoughWaves), builder.kernel->group_size[2]);
  builder.Set("strips", Arguments{{"tiles", strip_tiles},
                                  {"across", across},
                                  {"shards", std::min<uint64_t>(groups, kQueueShards)}});
  return builder.LaunchThreads(groups);
}

absl::Status AddTrace(PlanBuilder& builder) {
  if (!Has<Feature::kRasterizing>(builder.needs)) KILN_RETURN_IF_ERROR(AllocateVisibility(builder));
  return LaunchRefilling(builder, Samples(builder));
}

absl::Status AddShadow(PlanBuilder& builder) {
  const glm::u64vec2 tiles = Tiles(builder);
  const uint64_t pictures = Samples(builder) * builder.needs.shadow_lists;
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("shadow_masks", pictures * tiles.x * tiles.y));
  return LaunchRefilling(builder, pictures);
}

absl::Status AddDraw(PlanBuilder& builder) {
  constexpr uint64_t kMaxGroupsAlongY = 65535;
  // Several tiles to a wave make a masked world cheap to skip, as long as there are waves enough.
  constexpr uint64_t kEnoughWaves = 1U << 16;
  constexpr uint64_t kMostTiles = 8;
  const uint64_t worlds = builder.scene.worlds;
  const uint64_t across = Tiles(builder).x;
  const uint64_t down = Tiles(builder).y;
  const uint64_t most = std::clamp<uint64_t>(worlds * across * down / kEnoughWaves, 1, kMostTiles);
  const uint64_t tiles =
      std::max(EvenPiece(across, most), DivideRoundingUp(across, kMaxGroupsAlongY));
  builder.Set("tiles", tiles);
  return builder.Launch(DivideRoundingUp(across, tiles) * builder.kernel->group_size[1], down);
}

absl::Status AddClassicSetup(PlanBuilder& builder) {
  const uint32_t lights = builder.sensor.classic_lights;
  builder.Set("given_lights.columns", lights);
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("states", 1));
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("eye_lights", lights + builder.needs.lights));
  return builder.Launch();
}

absl::Status AddPlace(PlanBuilder& builder) {
  builder.Set("classic_surfaces", builder.PerWorld("classic_surfaces"));
  builder.Set("geoms.columns", builder.sensor.classic_geoms);
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("items", Slots(builder)));
  return LaunchOverSlots(builder);
}

absl::Status AddClassicProject(PlanBuilder& builder) {
  const uint64_t footprints = ListsPerWorld(builder) * Slots(builder);
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("footprints", footprints));
  return LaunchOverSlots(builder);
}

absl::Status AddBin(PlanBuilder& builder) {
  const uint64_t strips = builder.kernel->group_size[1];
  const uint64_t words = ListsPerWorld(builder) * strips * Slots(builder) / 32;
  KILN_RETURN_IF_ERROR(builder.AllocatePerWorld("strips", words));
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
    {"trees/build_fixed", AddBuildFixed, Has<Feature::kFixedTree>},
    {"trees/cull", AddCull, [](const FrameNeeds& needs) { return needs.near_slots != 0; }},
    {"project", AddProject, IsStandard},
    {"classic/setup", AddClassicSetup, IsClassic},
    {"classic/place", AddPlace, IsClassic},
    {"classic/project", AddClassicProject, IsClassic},
    {"trees/build_moving", AddBuildMoving, Has<Feature::kRayQueries>},
    {"sort", AddSort, [](const FrameNeeds& needs) { return !Has<Feature::kRayQueries>(needs); }},
    {"rasterize", AddRasterize, Has<Feature::kRasterizing>},
    {.name = "trace",
     .add = AddTrace,
     .is_needed = Has<Feature::kRefilling>,
     .is_specialized = true},
    {.name = "shadow",
     .add = AddShadow,
     .is_needed = Has<Feature::kShadowMasks>,
     .is_specialized = true},
    {.name = "draw",
     .add = AddDraw,
     .is_needed =
         [](const FrameNeeds& needs) { return IsStandard(needs) && !IsDoneOnceTraced(needs); },
     .is_specialized = true},
    {"classic/bin", AddBin, IsClassic},
    {"classic/compose", AddCompose, IsClassic},
});

}  // namespace

std::span<const Pass> AllPasses() { return kPasses; }

}  // namespace kiln::render
