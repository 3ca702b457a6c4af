#include "client/import/formats/gltf/primitive.h"

#include <algorithm>
#include <string>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <glm/matrix.hpp>

#include "base/text.h"
#include "client/import/data/affine.h"
#include "client/import/formats/gltf/draco.h"

namespace kiln::gltf {
namespace {

// A primitive's modes. Points and lines lie below these two, and strips between them.
constexpr uint64_t kTriangleList = 4;
constexpr uint64_t kTriangleFan = 6;

constexpr std::string_view kDraco = "KHR_draco_mesh_compression";

// They take no room in a file, so nothing else bounds them.
constexpr ModelLimit kImpliedCorners = {"corners that lie in no buffer", 1 << 20};

uint64_t TrianglesIn(uint64_t mode, uint64_t corners) {
  return mode == kTriangleList ? corners / 3 : std::max<uint64_t>(corners, 2) - 2;
}

std::array<uint64_t, 3> CornersOf(uint64_t mode, uint64_t triangle) {
  if (mode == kTriangleList) return {3 * triangle, (3 * triangle) + 1, (3 * triangle) + 2};
  if (mode == kTriangleFan) return {0, triangle + 1, triangle + 2};
  return {triangle, triangle + 1 + (triangle % 2), triangle + 2 - (triangle % 2)};
}

}  // namespace

class Primitive::Reader {
 public:
  explicit Reader(Primitive& primitive)
      : primitive_(primitive), json_(primitive.json_), accessors_(*primitive.accessors_) {}

  absl::StatusOr<Geometry> Read(std::span<const uint64_t> uv_sets) && {
    KILN_RETURN_IF_ERROR(json_.Extension(kDraco) ? ReadDraco() : ReadTriangles());
    KILN_RETURN_IF_ERROR(ChooseRows());
    KILN_ASSIGN_OR_RETURN(mesh_.vertices, Values<3>("POSITION"));
    KILN_ASSIGN_OR_RETURN(mesh_.normals, Values<3>("NORMAL"));
    for (const auto& [set, uvs] :
         std::views::zip(uv_sets, std::array{&mesh_.uvs, &mesh_.second_uvs})) {
      KILN_ASSIGN_OR_RETURN(*uvs, Values<2>(Format("TEXCOORD_{}", set)));
    }
    KILN_ASSIGN_OR_RETURN(std::vector<float> alphas, ReadColors());
    KILN_RETURN_IF_ERROR(Skin());
    return Geometry{std::move(mesh_), std::move(alphas)};
  }

 private:
  absl::Status ReadDraco() {
    const Json extension = json_.Extension(kDraco);
    Document& document = *primitive_.document_;
    KILN_ASSIGN_OR_RETURN(const std::string_view bytes,
                          document.BytesOf(document.Find("bufferViews", extension["bufferView"])));
    absl::StatusOr<DracoMesh> decoded = DecodeDraco(bytes);
    if (!decoded.ok()) {
      return extension.Fail(Format("names data that is damaged: {}", decoded.status().message()));
    }
    draco_ = *std::move(decoded);
    vertices_ = draco_.vertices;
    mesh_.triangles = std::move(draco_.triangles);
    return primitive_.Reserve(vertices_, mesh_.triangles.size());
  }

  absl::Status ReadTriangles() {
    KILN_ASSIGN_OR_RETURN(const Accessor* positions, Attribute("POSITION", 3));
    vertices_ = positions->count;
    const Accessor* indices = nullptr;
    if (json_["indices"]) {
      KILN_ASSIGN_OR_RETURN(indices, accessors_.Find(json_["indices"], 1));
    }
    const uint64_t mode = json_["mode"].Count(kTriangleList);
    mesh_.triangles.resize(TrianglesIn(mode, indices != nullptr ? indices->count : vertices_));
    for (auto [number, triangle] : std::views::enumerate(mesh_.triangles)) {
      for (auto [index, corner] : std::views::zip(triangle, CornersOf(mode, number))) {
        const double row = indices != nullptr ? indices->At(corner).x : corner;
        // What is out of range stays so, for ChooseRows to name.
        index = row >= 0 && row < UINT32_MAX ? static_cast<uint32_t>(row) : UINT32_MAX;
      }
    }
    return absl::OkStatus();
  }

  // Many primitives may each use a little of the same accessors, and then read only that.
  absl::Status ChooseRows() {
    const bool uses_few = vertices_ > 3 * mesh_.triangles.size();
    if (!uses_few) rows_.assign_range(std::views::iota(uint64_t{0}, vertices_));
    absl::flat_hash_map<uint32_t, uint32_t> places;
    for (uint32_t& index : mesh_.triangles | std::views::join) {
      if (index >= vertices_) return json_.Fail(Format("names vertex {} of {}", index, vertices_));
      if (!uses_few) continue;
      const auto [entry, is_new] = places.try_emplace(index, rows_.size());
      if (is_new) rows_.push_back(index);
      index = entry->second;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<const Accessor*> Covering(Json index, uint32_t least_width) {
    KILN_ASSIGN_OR_RETURN(const Accessor* accessor, accessors_.Find(index, least_width));
    if (accessor->count >= vertices_) return accessor;
    return index.Fail(Format("has {} elements for {} vertices", accessor->count, vertices_));
  }

  // Null if the primitive has none of that name.
  absl::StatusOr<const Accessor*> Attribute(std::string_view name, uint32_t least_width) {
    const Json index = json_["attributes"][name];
    if (!index) return nullptr;
    const Json id = json_.Extension(kDraco)["attributes"][name];
    if (!id) return Covering(index, least_width);
    const auto found = draco_.attributes.find(id.Count());
    if (found == draco_.attributes.end() || found->second.accessor.width < least_width) {
      return id.Fail("names no such attribute in the compressed data");
    }
    Accessor& accessor = found->second.accessor;
    accessor.normalized =
        primitive_.document_->Find("accessors", index)["normalized"].Flag(accessor.normalized);
    return &accessor;
  }

  // With the morph targets added. Where its rows are too short, the rest is `fill`.
  template <size_t kWidth>
  absl::StatusOr<std::vector<std::array<float, kWidth>>> Values(std::string_view name,
                                                                double fill = 0) {
    const uint32_t least_width = std::min<uint32_t>(kWidth, 3);
    std::vector<std::array<float, kWidth>> values;
    const auto add = [&](const Accessor& accessor, double weight, double rest) {
      for (auto [value, row] : std::views::zip(values, rows_)) {
        const glm::dvec4 given = accessor.At(row, 0, glm::dvec4(rest));
        for (size_t axis = 0; axis < kWidth; ++axis) value[axis] += weight * given[axis];
      }
    };
    KILN_ASSIGN_OR_RETURN(const Accessor* base, Attribute(name, least_width));
    if (base == nullptr) return values;
    values.resize(rows_.size());
    add(*base, 1, fill);
    for (const auto& [attributes, weight] : primitive_.targets_) {
      if (!attributes[name]) continue;
      KILN_ASSIGN_OR_RETURN(const Accessor* change, Covering(attributes[name], least_width));
      add(*change, weight, 0);
    }
    return values;
  }

  // Returns their alphas.
  absl::StatusOr<std::vector<float>> ReadColors() {
    std::vector<float> alphas;
    KILN_ASSIGN_OR_RETURN(const Accessor* accessor, Attribute("COLOR_0", 3));
    if (accessor == nullptr) return alphas;
    // Not every exporter says that its integers are normalised.
    const auto full = static_cast<float>(accessor->full_scale());
    KILN_ASSIGN_OR_RETURN(const auto colors, Values<4>("COLOR_0", full));
    for (const auto& [red, green, blue, alpha] : colors) {
      mesh_.colors.push_back({red / full, green / full, blue / full});
      alphas.push_back(alpha >= 0 ? std::min(alpha / full, 1.0F) : 0);
    }
    if (std::ranges::all_of(alphas, [](float alpha) { return alpha == 1; })) alphas.clear();
    return alphas;
  }

  absl::Status Skin() {
    const auto& [weights_of_targets, joints, scene_to_node] = primitive_.deformation_;
    std::vector<std::pair<const Accessor*, const Accessor*>> sets;
    while (!joints.empty()) {
      KILN_ASSIGN_OR_RETURN(const Accessor* which, Attribute(Format("JOINTS_{}", sets.size()), 1));
      KILN_ASSIGN_OR_RETURN(const Accessor* share, Attribute(Format("WEIGHTS_{}", sets.size()), 1));
      if (which == nullptr || share == nullptr) break;
      KILN_RETURN_IF_ERROR(
          primitive_.document_->context().Reserve(kDecodedBytes, 32 * rows_.size()));
      sets.emplace_back(which, share);
    }
    if (sets.empty()) return absl::OkStatus();

    for (const auto [vertex, row] : std::views::enumerate(rows_)) {
      glm::dmat4 blend(0);
      double total = 0;
      for (const auto& [which, share] : sets) {
        const glm::dvec4 indices = which->At(row);
        const glm::dvec4 weights = share->At(row);
        for (int slot = 0; slot < 4; ++slot) {
          if (weights[slot] == 0) continue;
          if (const bool exists = indices[slot] >= 0 && indices[slot] < joints.size(); !exists) {
            return json_.Fail(Format("names joint {} of {}", indices[slot], joints.size()));
          }
          blend += weights[slot] * joints[static_cast<size_t>(indices[slot])];
          total += weights[slot];
        }
      }
      if (total == 0) continue;
      const glm::dmat4 matrix = scene_to_node * blend / total;
      mesh_.vertices[vertex] = ToFloats(matrix * glm::dvec4(ToVector(mesh_.vertices[vertex]), 1));
      if (mesh_.normals.empty()) continue;
      mesh_.normals[vertex] =
          ToFloats(glm::normalize(NormalMatrix(matrix) * ToVector(mesh_.normals[vertex])));
    }
    if (glm::determinant(scene_to_node) < 0) {
      for (auto& triangle : mesh_.triangles) std::swap(triangle[1], triangle[2]);
    }
    return absl::OkStatus();
  }

  Primitive& primitive_;
  Json json_;
  Accessors& accessors_;
  DracoMesh draco_;
  // How many the accessors have, and which of those the mesh's are.
  uint64_t vertices_ = 0;
  std::vector<uint32_t> rows_;
  MeshData mesh_;
};

absl::StatusOr<std::optional<Primitive>> Primitive::Plan(Json json, const Deformation& deformation,
                                                         Document& document, Accessors& accessors) {
  const uint64_t mode = json["mode"].Count(kTriangleList);
  if (mode > kTriangleFan) return json["mode"].Fail(Format("is {}, which is no mode", mode));
  if (mode < kTriangleList) document.context().Warn("its points and lines are left out");
  const Json position_index = json["attributes"]["POSITION"];
  if (mode < kTriangleList || !position_index) return std::nullopt;

  Primitive primitive(json, deformation, document, accessors);
  for (const auto [attributes, weight] :
       std::views::zip(json["targets"].Elements(), deformation.weights.Elements())) {
    KILN_RETURN_IF_ERROR(document.context().Reserve(kDecodedBytes, sizeof(Target)));
    if (weight.Number(0) != 0) primitive.targets_.emplace_back(attributes, weight.Number(0));
  }
  KILN_ASSIGN_OR_RETURN(const Accessor* positions, accessors.Find(position_index, 3));
  const Accessor* corners = positions;
  if (json["indices"]) {
    KILN_ASSIGN_OR_RETURN(corners, accessors.Find(json["indices"], 1));
  }
  uint64_t triangles = TrianglesIn(mode, corners->count);
  if (const Json draco = json.Extension(kDraco)) {
    // The counts are only claims so far, and buy no more room than the data could plausibly need.
    KILN_RETURN_IF_ERROR(kTriangles.Check(triangles));
    KILN_ASSIGN_OR_RETURN(const std::string_view bytes,
                          document.BytesOf(document.Find("bufferViews", draco["bufferView"])));
    triangles = std::min(triangles, 64 * bytes.size());
  } else if (triangles == 0) {
    return std::nullopt;
  } else if (corners->data == nullptr) {
    KILN_RETURN_IF_ERROR(document.context().Reserve(kImpliedCorners, corners->count));
  }
  KILN_RETURN_IF_ERROR(primitive.Reserve(std::min(positions->count, 3 * triangles), triangles));
  return primitive;
}

absl::StatusOr<Geometry> Primitive::Read(std::span<const uint64_t> uv_sets) && {
  return Reader(*this).Read(uv_sets);
}

absl::Status Primitive::Reserve(uint64_t vertices, uint64_t triangles) {
  const auto growth = [](uint64_t& reserved, uint64_t wanted) {
    const uint64_t before = std::exchange(reserved, std::max(wanted, reserved));
    return reserved - before;
  };
  LoadContext& context = document_->context();
  KILN_RETURN_IF_ERROR(context.Reserve(kTriangles, growth(reserved_triangles_, triangles)));
  const uint64_t more = growth(reserved_vertices_, vertices);
  KILN_RETURN_IF_ERROR(context.Reserve(kVertices, more));
  return context.Reserve(kDecodedBytes, more * targets_.size() * 3 * sizeof(float));
}

}  // namespace kiln::gltf
