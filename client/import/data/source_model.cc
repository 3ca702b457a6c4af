#include "client/import/data/source_model.h"

#include <ranges>

namespace kiln {

uint32_t Append(SourceModel& model, SourceModel part) {
  const uint32_t root = model.nodes.size();
  for (SourceNode& node : part.nodes) {
    for (uint32_t& child : node.children) child += root;
    for (uint32_t& mesh : node.meshes) mesh += model.meshes.size();
  }
  for (SourceMesh& mesh : part.meshes) {
    if (mesh.data.material) *mesh.data.material += model.materials.size();
  }
  model.nodes.append_range(part.nodes | std::views::as_rvalue);
  model.meshes.append_range(part.meshes | std::views::as_rvalue);
  model.materials.append_range(part.materials | std::views::as_rvalue);
  return root;
}

}  // namespace kiln
