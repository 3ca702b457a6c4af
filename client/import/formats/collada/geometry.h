#pragma once

#include <array>
#include <optional>
#include <vector>

#include <glm/mat4x4.hpp>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/data/mesh_data.h"
#include "client/import/formats/collada/document.h"

namespace kiln::collada {

// A <mesh>, as controllers have changed it.
struct Shape {
  Element mesh;
  // In place of its own, where it is morphed.
  std::optional<Table> positions;
  // For each position, where it is skinned.
  std::vector<glm::dmat4> skin;

  bool is_changed() const { return positions || !skin.empty(); }
};

// The <mesh> of a <geometry>, or null.
Element MeshOf(Element geometry);

absl::StatusOr<const Table*> PositionsOf(Document& document, Element mesh);

// Whether a child of a <mesh> is a set of faces, such as <triangles>.
bool HasFaces(Element primitive);

// The <input>s that give a primitive's sets of UVs, in order.
std::vector<Element> UvInputsOf(Element primitive);

// The faces of a primitive of `shape`, with UVs from those of `uv_inputs` that are not null.
absl::StatusOr<MeshData> ReadFaces(Document& document, const Shape& shape, Element primitive,
                                   const std::array<Element, 2>& uv_inputs, LoadContext& context);

}  // namespace kiln::collada
