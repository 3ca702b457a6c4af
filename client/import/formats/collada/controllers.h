#pragma once

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <glm/mat4x4.hpp>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/formats/collada/document.h"
#include "client/import/formats/collada/geometry.h"

namespace kiln::collada {

// Morphs at the weights that the file gives them, and skins in the pose of their joints' nodes.
class Controllers {
 public:
  // Both must outlive it.
  Controllers(Document& document, LoadContext& context) : document_(document), context_(context) {}

  // What an <instance_controller> shows, in the frame of its node. Its mesh is null if it names
  // none in this file.
  absl::StatusOr<Shape> ShapeOf(Element instance);

 private:
  absl::StatusOr<Shape> Morphed(Element morph);
  absl::StatusOr<std::vector<glm::dmat4>> SkinMatrices(Element skin, Element instance);
  // From the mesh to the scene, for each of the skin's joints.
  absl::StatusOr<std::vector<glm::dmat4>> JointMatrices(Element skin, Element instance);
  Element FindJoint(std::string_view name, const std::vector<Element>& skeletons);
  absl::StatusOr<glm::dmat4> ToScene(Element node);

  Document& document_;
  LoadContext& context_;
  std::map<Element, glm::dmat4> to_scene_;
  // The nodes at or under each element that has been searched, by sid, id and name.
  std::map<Element, std::map<std::string_view, Element>> joints_;
};

}  // namespace kiln::collada
