#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <tbb/task_arena.h>

#include "base/text.h"
#include "server/render/mesh_arrays.h"
#include "server/worker/array_transfers.h"
#include "server/worker/render_calls.h"
#include "server/worker/render_objects.h"
#include "server/worker/value_checks.h"

namespace kiln::worker {
namespace {

// What a request's buffers hold: a mesh, or the heights of one.
struct MeshSource : render::MeshInput {
  std::vector<float> heights;
};

absl::Status ReadHeights(const v1::CreateMeshRequest& request, uint64_t most_triangles,
                         const std::shared_ptr<MeshSource>& source, ArrayReader& reader) {
  if ((request.vertices() | request.triangles() | request.normals() | request.uvs() |
       request.colors() | request.worlds()) != 0) {
    return InvalidArgument("a height field takes no other buffers, and no worlds");
  }
  const v1::CreateMeshRequest::HeightField& field = request.height_field();
  ValueChecker check;
  const uint64_t rows = check.Count("rows", field.rows(), 2, render::kMaxTriangles);
  const uint64_t columns = check.Count("columns", field.columns(), 2, render::kMaxTriangles);
  check.Limited("the number of its triangles", 2 * (rows - 1) * (columns - 1), most_triangles,
                "--max-triangles");
  KILN_RETURN_IF_ERROR(check.status());
  KILN_RETURN_IF_ERROR(reader.Count<float>(field.heights(), "heights", rows * columns).status());
  return reader.Read(field.heights(), "heights", source, &MeshSource::heights, rows * columns);
}

absl::Status ReadMesh(const v1::CreateMeshRequest& request, uint64_t most_triangles,
                      const std::shared_ptr<render::MeshInput>& mesh, ArrayReader& reader) {
  using render::MeshInput;
  if (request.worlds() != 0 && request.normals() != 0) {
    return InvalidArgument("it deforms, and so works out its own normals");
  }
  // Kernels count the vertices of all worlds with 32 bits.
  const uint64_t worlds = std::max(request.worlds(), 1U);
  const uint64_t most_vertices = std::min<uint64_t>(3 * worlds * render::kMaxTriangles, UINT32_MAX);
  KILN_ASSIGN_OR_RETURN(const uint64_t triangles,
                        reader.Count<glm::uvec3>(request.triangles(), "triangles", UINT32_MAX));
  if (triangles > most_triangles) {
    return ResourceExhausted("it has {} triangles, and the limit is {} (--max-triangles)",
                             triangles, most_triangles);
  }
  KILN_ASSIGN_OR_RETURN(const uint64_t all,
                        reader.Count<glm::vec3>(request.vertices(), "vertices", most_vertices));
  if (all % worlds != 0)
    return InvalidArgument("{} vertices cannot be shared evenly among {} worlds", all, worlds);
  const uint64_t vertices = all / worlds;
  KILN_RETURN_IF_ERROR(
      reader.Read(request.triangles(), "triangles", mesh, &MeshInput::triangles, triangles));
  KILN_RETURN_IF_ERROR(
      reader.Read(request.vertices(), "vertices", mesh, &MeshInput::vertices, vertices, worlds));
  KILN_RETURN_IF_ERROR(
      reader.Read(request.normals(), "normals", mesh, &MeshInput::normals, vertices));
  KILN_RETURN_IF_ERROR(reader.Read(request.uvs(), "UVs", mesh, &MeshInput::uvs, vertices));
  return reader.Read(request.colors(), "colours", mesh, &MeshInput::colors, vertices);
}

absl::Status StoreMesh(const Call& call, const v1::CreateMeshRequest& request,
                       const std::shared_ptr<const render::MeshArrays>& arrays) {
  Workspace& workspace = call.workspace();
  const auto bytes = [](const auto& array) { return std::as_bytes(std::span(array)); };
  // In the order of render::Mesh.
  const std::array parts = {bytes(arrays->corners),       bytes(arrays->vertices),
                            bytes(arrays->tree),          bytes(arrays->clusters),
                            bytes(arrays->cluster_lanes), bytes(arrays->fans),
                            bytes(arrays->levels)};
  internal::Description description;
  description.set_label(request.label());
  internal::Description::Mesh& mesh = *description.mutable_mesh();
  uint64_t size_bytes = 0;
  for (const auto part : parts) {
    mesh.add_array_bytes(part.size());
    size_bytes += RoundUp(part.size(), kMeshArrayAlignment);
  }
  KILN_ASSIGN_OR_RETURN(const NewBuffer buffer,
                        NewBuffer::Make(workspace, size_bytes, request.label()));
  runtime::CommandList list(workspace.device());
  list.Retain(arrays);
  uint64_t offset = 0;
  for (const auto part : parts) {
    KILN_ASSIGN_OR_RETURN(const auto span, runtime::BufferSpan::Of(buffer.span.buffer(), offset,
                                                                   part.size(), "write"));
    list.Upload(span, std::make_shared<std::span<const std::byte>>(part));
    offset += RoundUp(part.size(), kMeshArrayAlignment);
  }

  mesh.set_arrays(buffer.object->key());
  for (int axis = 0; axis < 3; ++axis) {
    mesh.add_centre(arrays->bounds.centre[axis]);
    mesh.add_half_extents(arrays->bounds.half_extents[axis]);
  }
  mesh.set_has_normals(request.normals() != 0 || request.worlds() != 0 ||
                       request.has_height_field());
  mesh.set_has_uvs(request.uvs() != 0 || request.has_height_field());
  mesh.set_has_colors(request.colors() != 0);
  mesh.set_worlds(request.worlds());
  if (request.worlds() != 0) mesh.set_positions(request.vertices());
  KILN_ASSIGN_OR_RETURN(const SharedObject made,
                        workspace.Make(std::move(description), {&buffer.object, 1}));
  call.After(workspace.setup_stream(), std::move(list), [made](const Call& call) {
    v1::Reply reply;
    reply.mutable_create_mesh()->set_mesh(call.workspace().Publish(made));
    return call.Reply(reply);
  });
  return absl::OkStatus();
}

// For any thread but the executor's.
void BuildAndStoreMesh(const Call& call, const v1::CreateMeshRequest& request,
                       const MeshSource& source) {
  const v1::CreateMeshRequest::HeightField& field = request.height_field();
  absl::StatusOr<render::MeshArrays> arrays =
      request.has_height_field()
          ? render::BuildMeshArrays(
                render::HeightFieldMesh(source.heights, field.rows(), field.columns()), false)
          : render::BuildMeshArrays(source, request.worlds() != 0);
  call.Continue([request, arrays = std::move(arrays)](const Call& call) mutable {
    if (!arrays.ok()) return InContext(ObjectName("mesh", request.label()), arrays.status());
    return StoreMesh(call, request, std::make_shared<const render::MeshArrays>(*std::move(arrays)));
  });
}

}  // namespace

absl::Status CreateMesh(const Call& call, const v1::CreateMeshRequest& request) {
  KILN_RETURN_IF_ERROR(CheckLabel(request.label()));
  const uint64_t most_triangles =
      std::min<uint64_t>(call.workspace().limits().max_triangles(), render::kMaxTriangles);
  const auto source = std::make_shared<MeshSource>();
  ArrayReader reader(call);
  const absl::Status status = request.has_height_field()
                                  ? ReadHeights(request, most_triangles, source, reader)
                                  : ReadMesh(request, most_triangles, source, reader);
  if (!status.ok()) return InContext(ObjectName("mesh", request.label()), status);
  return std::move(reader).Then([request, source](const Call& call) {
    tbb::this_task_arena::enqueue([=, flight = call.session().PostBackgroundWork()] {
      BuildAndStoreMesh(call, request, *source);
    });
    return absl::OkStatus();
  });
}

absl::Status CreateMaterial(const Call& call, const v1::CreateMaterialRequest& request) {
  KILN_RETURN_IF_ERROR(CheckLabel(request.label()));
  internal::Description description;
  description.set_label(request.label());
  *description.mutable_material() = request;
  KILN_ASSIGN_OR_RETURN(const SharedObject material, call.workspace().Make(std::move(description)));
  v1::Reply reply;
  reply.mutable_create_material()->set_material(call.workspace().Publish(material));
  return call.Reply(reply);
}

}  // namespace kiln::worker
