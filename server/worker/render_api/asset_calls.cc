#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <absl/cleanup/cleanup.h>

#include "base/text.h"
#include "proto/wire_limits.h"
#include "server/render/geometry/mesh_arrays.h"
#include "server/worker/calls/sharing.h"
#include "server/worker/render_api/array_transfers.h"
#include "server/worker/render_api/material_checks.h"
#include "server/worker/render_api/render_calls.h"
#include "server/worker/render_api/value_checks.h"

namespace kiln::worker {
namespace {

using internal::Description;

// A mesh's arrays lie in one buffer, and each starts at a multiple of this.
constexpr uint64_t kMeshArrayAlignment = 256;

// A mesh on its way: what its request's buffers hold, and then what is built of that.
struct MeshBuild {
  struct Source {
    HostRows<glm::vec3> vertices;
    HostRows<glm::uvec3> triangles;
    HostRows<glm::vec3> normals;
    HostRows<glm::vec2> uvs;
    HostRows<glm::vec3> colors;
    HostRows<glm::vec2> second_uvs;
    // In place of all the others.
    HostRows<float> heights;
  };

  // On the host's memory.
  Quota::Claim claim;
  Source source;
  // One for each of the request's parts, or else one.
  std::vector<render::MeshArrays> meshes;
  // Of parts: their arrays, laid out as in their buffer.
  std::vector<std::byte> joined;
};

absl::StatusOr<render::MeshCounts> CountHeights(const v1::CreateMeshRequest& request,
                                                uint64_t most_triangles,
                                                const ArrayReader& reader) {
  if ((request.vertices() | request.triangles() | request.normals() | request.uvs() |
       request.colors() | request.second_uvs() | request.worlds()) != 0) {
    return InvalidArgument("a height field takes no other buffers, and no worlds");
  }
  const v1::CreateMeshRequest::HeightField& field = request.height_field();
  ValueChecker check;
  const uint64_t rows = check.Count("rows", field.rows(), 2, render::kMaxTriangles);
  const uint64_t columns = check.Count("columns", field.columns(), 2, render::kMaxTriangles);
  const uint64_t triangles = 2 * (rows - 1) * (columns - 1);
  check.Limited("the number of its triangles", triangles, most_triangles, "--max-triangles");
  KILN_RETURN_IF_ERROR(check.status());
  KILN_RETURN_IF_ERROR(reader.Count<float>(field.heights(), "heights", rows * columns).status());
  return render::MeshCounts{.vertices = rows * columns, .triangles = triangles};
}

absl::StatusOr<render::MeshCounts> CountMesh(const v1::CreateMeshRequest& request,
                                             uint64_t most_triangles, const ArrayReader& reader) {
  if (request.worlds() != 0 && request.normals() != 0) {
    return InvalidArgument("it deforms, and so works out its own normals");
  }
  KILN_ASSIGN_OR_RETURN(const uint64_t triangles,
                        reader.Count<glm::uvec3>(request.triangles(), "triangles", UINT32_MAX));
  if (triangles > most_triangles) {
    return ResourceExhausted("it has {} triangles, and the limit is {} (--max-triangles)",
                             triangles, most_triangles);
  }
  // Kernels count the vertices of all worlds with 32 bits.
  KILN_ASSIGN_OR_RETURN(const uint64_t all,
                        reader.Count<glm::vec3>(request.vertices(), "vertices", UINT32_MAX));
  const uint64_t worlds = std::max(request.worlds(), 1U);
  if (all % worlds != 0)
    return InvalidArgument("{} vertices cannot be shared evenly among {} worlds", all, worlds);
  const uint64_t vertices = all / worlds;
  if (vertices > 3 * most_triangles) {
    return ResourceExhausted(
        "it has {} vertices, and the limit is {}: 3 for each of {} triangles (--max-triangles)",
        vertices, 3 * most_triangles, most_triangles);
  }
  return render::MeshCounts{vertices, triangles, /*deformable=*/request.worlds() != 0};
}

// The sum over the request's parts.
absl::StatusOr<render::MeshCounts> CountParts(const v1::CreateMeshRequest& request,
                                              uint64_t most_triangles, const ArrayReader& reader) {
  if (request.worlds() != 0 || request.has_height_field() || !request.key().empty()) {
    return InvalidArgument("it has parts, and so takes no worlds, height_field or key");
  }
  ValueChecker check;
  check.Count("the number of its parts", request.parts_size(), 1, kMaxMeshParts);
  render::MeshCounts sum;
  for (const v1::CreateMeshRequest::Part& part : request.parts()) {
    sum.triangles += check.Limited("the number of a part's triangles", part.triangles(),
                                   most_triangles, "--max-triangles");
    sum.vertices += check.Limited("the number of a part's vertices", part.vertices(),
                                  3 * most_triangles, "3 for each of --max-triangles");
  }
  KILN_RETURN_IF_ERROR(check.status());
  KILN_ASSIGN_OR_RETURN(const uint64_t triangles,
                        reader.Count<glm::uvec3>(request.triangles(), "triangles", UINT32_MAX));
  KILN_ASSIGN_OR_RETURN(const uint64_t vertices,
                        reader.Count<glm::vec3>(request.vertices(), "vertices", UINT32_MAX));
  if (triangles == sum.triangles && vertices == sum.vertices) return sum;
  return InvalidArgument("its parts have {} vertices and {} triangles, but its buffers {} and {}",
                         sum.vertices, sum.triangles, vertices, triangles);
}

// Takes the device memory that the mesh is sure to need, so that one which cannot fit is not built.
// Null if that is not free yet, but may be.
absl::StatusOr<runtime::SharedBuffer> Reserve(runtime::SlabPool& pool,
                                              const render::MeshCounts& counts,
                                              std::string_view label) {
  const uint64_t least_bytes = counts.LeastArrayBytes();
  auto reserved = runtime::Buffer::Create(pool, least_bytes, label);
  if (reserved.ok()) return reserved;
  // The built mesh can wait for released buffers to go. This cannot, or later writes would be read.
  if (absl::IsResourceExhausted(reserved.status()) && pool.budget().leaving_bytes != 0 &&
      least_bytes + pool.used_bytes() <= pool.budget().leaving_bytes + pool.limit_bytes()) {
    return nullptr;
  }
  return InContext(Format("its {} triangles and {} vertices need at least {} bytes",
                          counts.triangles, counts.vertices, least_bytes),
                   reserved.status());
}

absl::Status ReadSource(const v1::CreateMeshRequest& request, const render::MeshCounts& counts,
                        const std::shared_ptr<MeshBuild>& build, ArrayReader& reader) {
  using Source = MeshBuild::Source;
  const std::shared_ptr<Source> source(build, &build->source);
  const uint64_t vertices = counts.vertices;
  KILN_RETURN_IF_ERROR(
      reader.Read(request.height_field().heights(), "heights", source, &Source::heights, vertices));
  KILN_RETURN_IF_ERROR(
      reader.Read(request.triangles(), "triangles", source, &Source::triangles, counts.triangles));
  KILN_RETURN_IF_ERROR(reader.Read(request.vertices(), "vertices", source, &Source::vertices,
                                   vertices, std::max(request.worlds(), 1U)));
  KILN_RETURN_IF_ERROR(
      reader.Read(request.normals(), "normals", source, &Source::normals, vertices));
  KILN_RETURN_IF_ERROR(reader.Read(request.uvs(), "UVs", source, &Source::uvs, vertices));
  KILN_RETURN_IF_ERROR(
      reader.Read(request.second_uvs(), "second UVs", source, &Source::second_uvs, vertices));
  return reader.Read(request.colors(), "colours", source, &Source::colors, vertices);
}

// In the order of render::Mesh.
auto BytesOf(const render::MeshArrays& arrays) {
  const auto bytes = [](const auto& array) { return std::as_bytes(std::span(array)); };
  return std::array{bytes(arrays.indices),  bytes(arrays.vertices),      bytes(arrays.bvh),
                    bytes(arrays.clusters), bytes(arrays.cluster_lanes), bytes(arrays.fans),
                    bytes(arrays.levels),   bytes(arrays.second_uvs)};
}

uint64_t BufferBytesFor(std::span<const render::MeshArrays> meshes) {
  uint64_t size_bytes = 0;
  for (const render::MeshArrays& arrays : meshes) {
    for (const auto array : BytesOf(arrays))
      size_bytes += RoundUp(array.size(), kMeshArrayAlignment);
  }
  return size_bytes;
}

// In place of `reserved`, whose slab the pool would otherwise keep.
Task<NewBuffer> MakeMeshBuffer(Call& call, uint64_t size_bytes, std::string_view label,
                               runtime::SharedBuffer reserved) {
  runtime::SlabPool& pool = call.workspace().pool();
  const absl::Cleanup trim = [&pool, empty_bytes = pool.empty_bytes()] { pool.Trim(empty_bytes); };
  reserved.reset();
  v1::CreateBufferRequest wanted;
  wanted.set_size_bytes(size_bytes);
  wanted.set_label(label);
  co_return co_await NewBuffer::MakeWhenItFits(call, wanted);
}

// All but where its arrays are.
Description DescribeMesh(const v1::CreateMeshRequest& request, const render::MeshArrays& arrays) {
  Description description;
  description.set_label(request.label());
  Description::Mesh& mesh = *description.mutable_mesh();
  for (const auto array : BytesOf(arrays)) mesh.add_array_bytes(array.size());
  mesh.set_has_normals(request.normals() != 0 || request.worlds() != 0 ||
                       request.has_height_field());
  mesh.set_has_uvs(request.uvs() != 0 || request.has_height_field());
  mesh.set_has_colors(request.colors() != 0);
  mesh.set_worlds(request.worlds());
  if (request.worlds() != 0) mesh.set_positions(request.vertices());
  return description;
}

Task<> WriteArrays(Call& call, std::shared_ptr<const MeshBuild> build,
                   runtime::SharedBuffer buffer) {
  runtime::CommandList list(call.workspace().device());
  list.Retain(build);
  std::vector<std::span<const std::byte>> arrays = {build->joined};
  if (build->joined.empty()) arrays.assign_range(BytesOf(build->meshes.front()));
  uint64_t offset = 0;
  for (const auto array : arrays) {
    const auto span = co_await runtime::BufferSpan::Of(buffer, offset, array.size(), "write");
    list.Upload(span, std::make_shared<std::span<const std::byte>>(array));
    offset += RoundUp(array.size(), kMeshArrayAlignment);
  }
  co_await call.Run(call.workspace().streams().setup_stream(), std::move(list));
}

absl::Status BuildParts(const v1::CreateMeshRequest& request, render::MeshInput rest,
                        MeshBuild& build, const std::stop_token& stop) {
  const auto take = [](auto& rows, size_t count) {
    const auto taken = rows.first(std::min(count, rows.size()));
    rows = rows.subspan(taken.size());
    return taken;
  };
  for (const v1::CreateMeshRequest::Part& part : request.parts()) {
    const size_t vertices = part.vertices();
    auto arrays = render::BuildMeshArrays(
        {take(rest.vertices, vertices), take(rest.triangles, part.triangles()),
         take(rest.normals, vertices), take(rest.uvs, vertices), take(rest.colors, vertices),
         take(rest.second_uvs, vertices)},
        /*deformable=*/false, stop);
    if (!arrays.ok()) return InContext(Format("part {}", build.meshes.size()), arrays.status());
    for (const auto array : BytesOf(build.meshes.emplace_back(*std::move(arrays)))) {
      build.joined.append_range(array);
      build.joined.resize(RoundUp(build.joined.size(), kMeshArrayAlignment));
    }
  }
  return absl::OkStatus();
}

// For any thread but the executor's.
absl::Status BuildArrays(const v1::CreateMeshRequest& request, MeshBuild& build,
                         const std::stop_token& stop) {
  const MeshBuild::Source source = std::exchange(build.source, {});
  render::MeshInput input = {source.vertices, source.triangles, source.normals,
                             source.uvs,      source.colors,    source.second_uvs};
  if (!request.parts().empty()) return BuildParts(request, input, build, stop);
  render::MeshData grid;
  if (const auto& field = request.height_field(); request.has_height_field()) {
    grid = render::HeightFieldMesh(source.heights, field.rows(), field.columns());
    input = grid.view();
  }
  KILN_ASSIGN_OR_RETURN(build.meshes.emplace_back(),
                        render::BuildMeshArrays(input, request.worlds() != 0, stop));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<MeshBuild>> AdmitBuild(const Services& services,
                                                      const render::MeshCounts& counts) {
  auto build = MakeLarge<MeshBuild>(services);
  KILN_ASSIGN_OR_RETURN(build->claim, services.quotas.build_bytes.Take(counts.BuildBytes()));
  return build;
}

Task<> ReadAndBuild(Call& call, const v1::CreateMeshRequest& request,
                    const render::MeshCounts& counts, const std::shared_ptr<MeshBuild>& build) {
  ArrayReader reader(call);
  co_await ReadSource(request, counts, build, reader);
  co_await reader.Finish();
  absl::Status built;
  const std::stop_token ended = call.session().ended();
  co_await call.Build([&] { built = BuildArrays(request, *build, ended); });
  co_await built;
}

Task<std::vector<SharedObject>> MakeOwnMeshes(Call& call, const v1::CreateMeshRequest& request,
                                              const render::MeshCounts& counts) {
  Workspace& workspace = call.workspace();
  const auto build = co_await AdmitBuild(workspace.services(), counts);
  runtime::SharedBuffer reserved = co_await Reserve(workspace.pool(), counts, request.label());
  co_await ReadAndBuild(call, request, counts, build);
  const NewBuffer buffer = co_await MakeMeshBuffer(call, BufferBytesFor(build->meshes),
                                                   request.label(), std::move(reserved));
  std::vector<SharedObject> meshes;
  for (uint64_t offset = 0; const render::MeshArrays& arrays : build->meshes) {
    Description description = DescribeMesh(request, arrays);
    description.mutable_mesh()->set_arrays(buffer.object->key());
    description.mutable_mesh()->set_offset(offset);
    offset += BufferBytesFor({&arrays, 1});
    meshes.push_back(co_await call.objects().Make(std::move(description), {&buffer.object, 1}));
  }
  co_await WriteArrays(call, build, buffer.span.buffer());
  co_return meshes;
}

Task<SharedObject> MakeSharedMesh(Call& call, const v1::CreateMeshRequest& request,
                                  const render::MeshCounts& counts) {
  if (counts.deformable) co_return InvalidArgument("it deforms, and so cannot be shared");
  AssetHolds& holds = call.workspace().asset_holds();
  const std::string name = co_await holds.NameOf("mesh", request.key());
  if (const Lookup earlier = co_await FindBeforeMaking(call, name); earlier.asset != nullptr) {
    co_return earlier.object;
  }
  const auto build = co_await AdmitBuild(call.workspace().services(), counts);
  // As in Reserve.
  AssetHolds::Draft draft = co_await holds.StartDraft(counts.LeastArrayBytes(), request.label());
  co_await ReadAndBuild(call, request, counts, build);
  draft = {};
  draft = co_await holds.StartDraft(BufferBytesFor(build->meshes), request.label());
  co_await WriteArrays(call, build, draft.buffer);
  co_return FinishDraft(call, name, std::move(draft),
                        {.description = DescribeMesh(request, build->meshes.front())});
}

Task<v1::CreateMeshResponse> CreateMesh(Call& call, const v1::CreateMeshRequest& request) {
  co_await CheckLabel(request.label());
  call.set_subject(ObjectName("mesh", request.label()));
  const uint64_t most_triangles =
      std::min<uint64_t>(call.workspace().limits().max_triangles(), render::kMaxTriangles);
  if (request.second_uvs() != 0 && request.uvs() == 0) {
    co_return InvalidArgument("it has second_uvs, but no uvs");
  }
  const bool has_parts = !request.parts().empty();
  const auto count = has_parts ? CountParts : request.has_height_field() ? CountHeights : CountMesh;
  const render::MeshCounts counts = co_await count(request, most_triangles, ArrayReader(call));
  v1::CreateMeshResponse response;
  if (!request.key().empty()) {
    response.set_mesh(call.Publish(co_await MakeSharedMesh(call, request, counts)));
    co_return response;
  }
  const std::vector<SharedObject> meshes = co_await MakeOwnMeshes(call, request, counts);
  if (has_parts) {
    for (const SharedObject& mesh : meshes) response.add_parts(call.Publish(mesh));
  } else {
    response.set_mesh(call.Publish(meshes.front()));
  }
  co_return response;
}

Task<v1::FindMeshResponse> FindMesh(Call& call, const v1::FindMeshRequest& request) {
  const std::string name = co_await call.workspace().asset_holds().NameOf("mesh", request.key());
  const Lookup lookup = co_await FindShared(call, name, request.claim());
  v1::FindMeshResponse response;
  if (lookup.object != nullptr) response.set_mesh(call.Publish(lookup.object));
  if (lookup.claim != nullptr) response.set_claim(call.Publish(lookup.claim));
  co_return response;
}

Task<v1::CreateMaterialResponse> CreateMaterial(Call& call,
                                                const v1::CreateMaterialRequest& request) {
  Description description;
  description.set_label(request.label());
  *description.mutable_material() = request;
  KILN_ASSIGN_OR_RETURN(const SharedObject material, call.objects().Make(std::move(description)));
  v1::CreateMaterialResponse response;
  response.set_material(call.Publish(material));
  return response;
}

absl::StatusOr<std::shared_ptr<const render::Mesh>> BuildMesh(Description& description,
                                                              const Resolver& objects,
                                                              Object& object) {
  const Description::Mesh& mesh = description.mesh();
  runtime::SharedBuffer buffer;
  if (description.has_shared()) {
    KILN_ASSIGN_OR_RETURN(const auto* asset,
                          objects.workspace().asset_holds().Hold(description, object));
    buffer = asset->buffer;
  } else {
    KILN_ASSIGN_OR_RETURN(buffer, objects.Find<const runtime::Buffer>(mesh.arrays()));
  }
  runtime::SharedBuffer positions;
  if (mesh.worlds() != 0) {
    KILN_ASSIGN_OR_RETURN(positions, objects.Find<const runtime::Buffer>(mesh.positions()));
  }
  std::vector<runtime::BufferSpan> arrays;
  uint64_t offset = mesh.offset();
  for (const uint64_t size_bytes : mesh.array_bytes()) {
    KILN_ASSIGN_OR_RETURN(auto array, runtime::BufferSpan::Of(buffer, offset, size_bytes, "array"));
    arrays.push_back(std::move(array));
    offset += RoundUp(size_bytes, kMeshArrayAlignment);
  }
  return std::make_shared<const render::Mesh>(render::Mesh{
      .name = ObjectName("mesh", description.label()),
      .indices = arrays[0],
      .vertices = arrays[1],
      .bvh = arrays[2],
      .clusters = arrays[3],
      .cluster_lanes = arrays[4],
      .fans = arrays[5],
      .levels = arrays[6],
      .second_uvs = arrays[7],
      .has_normals = mesh.has_normals(),
      .has_uvs = mesh.has_uvs(),
      .has_colors = mesh.has_colors(),
      .positions = std::move(positions),
      .worlds = mesh.worlds(),
  });
}

absl::StatusOr<std::shared_ptr<const render::Material>> BuildMaterial(Description& description,
                                                                      const Resolver& objects,
                                                                      Object& /*object*/) {
  KILN_ASSIGN_OR_RETURN(render::Material material, CheckMaterial(description.material(), objects));
  return std::make_shared<const render::Material>(std::move(material));
}

}  // namespace

void AddAssetCalls(Registry& registry) {
  registry.kinds.Add(Description::kMesh, "mesh", BuildMesh);
  registry.kinds.Add(Description::kMaterial, "material", BuildMaterial);
  registry.calls.Add(CreateMesh);
  registry.calls.Add(FindMesh);
  registry.calls.Add(CreateMaterial);
}

}  // namespace kiln::worker
