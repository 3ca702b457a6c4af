// The triangles of a mesh's primitive, in the pose that the file starts with.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <glm/mat4x4.hpp>

#include "client/import/data/mesh_data.h"
#include "client/import/formats/gltf/accessor.h"

namespace kiln::gltf {

// What the node that shows a primitive does to it.
struct Deformation {
  // The morph targets' weights; absent for none.
  Json weights;
  // For each joint of its skin, from the mesh to the scene. Empty if there is no skin.
  std::span<const glm::dmat4> joints;
  // The scene's frame as the node sees it, since a skinned mesh does not move with its node.
  glm::dmat4 scene_to_node{1};
};

struct Geometry {
  // Without a colour or a material.
  MeshData mesh;
  // Of the vertices' colours; empty if they are all 1.
  std::vector<float> alphas;
};

// A primitive that has been checked and counted against the load's limits, but not yet read.
class Primitive {
 public:
  // Nothing if it has no triangles. The document and its accessors must outlive it.
  static absl::StatusOr<std::optional<Primitive>> Plan(Json json, const Deformation& deformation,
                                                       Document& document, Accessors& accessors);

  Json json() const { return json_; }

  // `uv_sets` are the numbers of the TEXCOORDs that become `uvs` and, if there are two,
  // `second_uvs`.
  absl::StatusOr<Geometry> Read(std::span<const uint64_t> uv_sets) &&;

 private:
  struct Target {
    Json attributes;
    double weight;
  };
  class Reader;

  Primitive(Json json, const Deformation& deformation, Document& document, Accessors& accessors)
      : json_(json), deformation_(deformation), document_(&document), accessors_(&accessors) {}

  absl::Status Reserve(uint64_t vertices, uint64_t triangles);

  Json json_;
  Deformation deformation_;
  Document* document_;
  Accessors* accessors_;
  // Those whose weight is not zero.
  std::vector<Target> targets_;
  uint64_t reserved_vertices_ = 0;
  uint64_t reserved_triangles_ = 0;
};

}  // namespace kiln::gltf
