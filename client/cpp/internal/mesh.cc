#include "client/cpp/mesh.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <vector>

#include "client/cpp/internal/scene_messages.h"
#include "client/cpp/session.h"

namespace kiln {
namespace {

// Has `mesh` name buffers that hold `arrays`, but for the vertices.
void UploadOtherArrays(const MeshArrays& arrays, Uploads& uploads, v1::CreateMeshRequest& mesh) {
  mesh.set_triangles(uploads.Add(arrays.triangles));
  mesh.set_normals(uploads.AddIfAny(arrays.normals));
  mesh.set_uvs(uploads.AddIfAny(arrays.uvs));
  mesh.set_colors(uploads.AddIfAny(arrays.colors));
  mesh.set_second_uvs(uploads.AddIfAny(arrays.second_uvs));
}

// Makes a mesh of `arrays`, whose vertices lie in `deforming` if that is given. With a `key`, it is
// shared.
absl::StatusOr<Mesh> RequestMesh(Connection& connection, const MeshArrays& arrays,
                                 std::string_view label, std::string_view key = "",
                                 const Buffer* deforming = nullptr, uint32_t worlds = 0) {
  Uploads uploads(connection, label);
  v1::Request request;
  v1::CreateMeshRequest& mesh = *request.mutable_create_mesh();
  mesh.set_vertices(deforming != nullptr ? deforming->handle() : uploads.Add(arrays.vertices));
  UploadOtherArrays(arrays, uploads, mesh);
  mesh.set_worlds(worlds);
  mesh.set_key(key);
  mesh.set_label(label);  // The uploads check the text.
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, uploads.Call(std::move(request)));
  return Mesh(connection.Adopt(reply.create_mesh().mesh()));
}

// Meshes can be parts of one request if they have the same attributes. Nothing for one that is
// better made alone: it is large, or has a fault that the daemon then names.
std::optional<uint32_t> KindOfPart(const MeshArrays& arrays) {
  constexpr size_t kMostRows = 4096;
  const size_t vertices = arrays.vertices.size();
  if (std::max(vertices, arrays.triangles.size()) > kMostRows) return std::nullopt;
  uint32_t kind = 0;
  for (const size_t rows :
       {arrays.normals.size(), arrays.uvs.size(), arrays.colors.size(), arrays.second_uvs.size()}) {
    if (rows != 0 && rows != vertices) return std::nullopt;
    kind = (2 * kind) + (rows != 0 ? 1 : 0);
  }
  return kind;
}

absl::StatusOr<std::vector<Mesh>> RequestParts(Connection& connection,
                                               std::span<const MeshArrays> parts,
                                               std::string_view label) {
  const auto join = [&](auto member) {
    return parts | std::views::transform(member) | std::views::join |
           std::ranges::to<std::vector>();
  };
  Uploads uploads(connection, label);
  v1::Request request;
  v1::CreateMeshRequest& mesh = *request.mutable_create_mesh();
  mesh.set_vertices(uploads.Add(join(&MeshArrays::vertices)));
  UploadOtherArrays({.triangles = join(&MeshArrays::triangles),
                     .normals = join(&MeshArrays::normals),
                     .uvs = join(&MeshArrays::uvs),
                     .colors = join(&MeshArrays::colors),
                     .second_uvs = join(&MeshArrays::second_uvs)},
                    uploads, mesh);
  mesh.set_label(label);
  for (const MeshArrays& arrays : parts) {
    v1::CreateMeshRequest::Part& part = *mesh.add_parts();
    part.set_vertices(arrays.vertices.size());
    part.set_triangles(arrays.triangles.size());
  }
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, uploads.Call(std::move(request)));
  std::vector<Mesh> meshes;
  for (const uint64_t handle : reply.create_mesh().parts()) {
    meshes.emplace_back(connection.Adopt(handle));
  }
  return meshes;
}

}  // namespace

absl::StatusOr<Mesh> Session::CreateMesh(std::span<const Vec3> vertices,
                                         std::span<const Triangle> triangles,
                                         std::string_view label) const {
  return CreateMesh(MeshArrays{.vertices = vertices, .triangles = triangles}, label);
}

absl::StatusOr<Mesh> Session::CreateMesh(const MeshArrays& arrays, std::string_view label) const {
  return RequestMesh(*connection_, arrays, label);
}

absl::StatusOr<std::vector<Mesh>> Session::CreateMeshes(std::span<const MeshArrays> all,
                                                        std::string_view label) const {
  std::vector<Mesh> meshes(all.size(), Mesh(nullptr));
  std::map<uint32_t, std::vector<size_t>> kinds;
  for (size_t index = 0; index < all.size(); ++index) {
    if (const std::optional<uint32_t> kind = KindOfPart(all[index])) {
      kinds[*kind].push_back(index);
    } else {
      KILN_ASSIGN_OR_RETURN(meshes[index], CreateMesh(all[index], label));
    }
  }
  for (const std::vector<size_t>& alike : kinds | std::views::values) {
    for (const auto batch : alike | std::views::chunk(kMaxMeshParts)) {
      KILN_RETURN_IF_ERROR(connection_->link().CheckInterrupt());
      std::vector<MeshArrays> parts;
      for (const size_t index : batch) parts.push_back(all[index]);
      KILN_ASSIGN_OR_RETURN(const auto made, RequestParts(*connection_, parts, label));
      for (const auto& [index, mesh] : std::views::zip(batch, made)) meshes[index] = mesh;
    }
  }
  return meshes;
}

absl::StatusOr<Lookup<Mesh>> Session::FindMesh(AssetKey key) const {
  v1::Request request;
  KILN_ASSIGN_OR_RETURN(*request.mutable_find_mesh()->mutable_key(), CheckKey(key));
  request.mutable_find_mesh()->set_claim(true);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  const v1::FindMeshResponse& answer = reply.find_mesh();
  if (answer.mesh() == 0)
    return Lookup<Mesh>{.claim = KeyClaim(connection_->Adopt(answer.claim()))};
  return Lookup<Mesh>{.found = Mesh(connection_->Adopt(answer.mesh()))};
}

absl::StatusOr<Mesh> Session::CreateSharedMesh(AssetKey key, const MeshArrays& arrays,
                                               std::string_view label) const {
  KILN_ASSIGN_OR_RETURN(const std::string checked, CheckKey(key));
  KILN_ASSIGN_OR_RETURN(Mesh mesh, RequestMesh(*connection_, arrays, label, checked));
  KILN_RETURN_IF_ERROR(TrimMemory().status());
  return mesh;
}

absl::StatusOr<Mesh> Session::CreateDeformableMesh(const Buffer& vertices, uint32_t worlds,
                                                   const MeshArrays& rest,
                                                   std::string_view label) const {
  KILN_RETURN_IF_ERROR(connection_->link().CheckNotForked());
  if (worlds == 0) return InvalidArgument("a mesh that deforms has at least 1 world, not 0");
  KILN_RETURN_IF_ERROR(vertices.CheckHolds(ElementsOf<Vec3>()));
  if (!rest.vertices.empty()) {
    return InvalidArgument("a mesh that deforms has its vertices in {}, but was given {} more",
                           vertices.bounds().name, rest.vertices.size());
  }
  // A render does not name the buffer, so nothing would send the client's copy.
  if (connection_->mirrors().Find(vertices.handle()) != nullptr) {
    return FailedPrecondition(
        "over gRPC, a mesh that deforms cannot read host memory: copy {} to a device buffer",
        vertices.bounds().name);
  }
  return RequestMesh(*connection_, rest, label, /*key=*/"", &vertices, worlds);
}

absl::StatusOr<Mesh> Session::CreateHeightField(std::span<const float> heights, uint32_t rows,
                                                uint32_t columns, std::string_view label) const {
  Uploads uploads(*connection_, label);
  v1::Request request;
  v1::CreateMeshRequest& mesh = *request.mutable_create_mesh();
  mesh.mutable_height_field()->set_heights(uploads.Add(heights));
  mesh.mutable_height_field()->set_rows(rows);
  mesh.mutable_height_field()->set_columns(columns);
  mesh.set_label(label);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, uploads.Call(std::move(request)));
  return Mesh(connection_->Adopt(reply.create_mesh().mesh()));
}

}  // namespace kiln
