#include "client/import/formats/collada/controllers.h"

#include <algorithm>
#include <cmath>
#include <span>

#include <glm/matrix.hpp>

#include "base/text.h"
#include "client/import/formats/collada/transforms.h"
#include "client/import/formats/parsing/words.h"

namespace kiln::collada {
namespace {

// The words of the <source> that `input` names.
std::vector<std::string_view> NamesOf(const Document& document, Element input) {
  const Element source = document.Find("source", AttributeOf(input, "source"), input);
  std::vector<std::string_view> names;
  for (const char* tag : {"Name_array", "IDREF_array", "SIDREF_array"}) {
    for (std::string_view text = Trimmed(source.child(tag).text().get()); !text.empty();) {
      names.push_back(TakeWord(text));
    }
  }
  return names;
}

void IndexNodes(Element element, const char* attribute,
                std::map<std::string_view, Element>& nodes) {
  if (element.name() == std::string_view("node")) {
    nodes.try_emplace(AttributeOf(element, attribute), element);
  }
  for (const Element child : element.children("node")) IndexNodes(child, attribute, nodes);
}

// The mean of the matrices of a vertex's joints, by weight. Joint -1 is the unposed mesh.
absl::StatusOr<glm::dmat4> BlendJoints(std::span<const std::pair<int64_t, double>> influences,
                                       std::span<const glm::dmat4> joints) {
  glm::dmat4 sum(0);
  double total = 0;
  for (const auto& [joint, weight] : influences) {
    if (joint < -1 || joint >= std::ssize(joints)) {
      return InvalidArgument("a vertex names joint {} of {}", joint, joints.size());
    }
    sum += weight * (joint < 0 ? glm::dmat4(1) : joints[joint]);
    total += weight;
  }
  return total != 0 ? sum / total : glm::dmat4(1);
}

}  // namespace

absl::StatusOr<Shape> Controllers::ShapeOf(Element instance) {
  const Element controller = document_.Find("controller", AttributeOf(instance, "url"));
  const auto read = [&]() -> absl::StatusOr<Shape> {
    const Element skin = controller.child("skin");
    if (!skin) return Morphed(controller.child("morph"));
    const std::string_view source = AttributeOf(skin, "source");
    Shape shape = {.mesh = MeshOf(document_.Find("geometry", source))};
    if (!shape.mesh) {
      KILN_ASSIGN_OR_RETURN(shape, Morphed(document_.Find("controller", source).child("morph")));
    }
    KILN_ASSIGN_OR_RETURN(shape.skin, SkinMatrices(skin, instance));
    return shape;
  };
  absl::StatusOr<Shape> shape = read();
  if (!shape.ok()) return InContext(Describe(controller), shape.status());
  return shape;
}

absl::StatusOr<Shape> Controllers::Morphed(Element morph) {
  Shape shape = {.mesh = MeshOf(document_.Find("geometry", AttributeOf(morph, "source")))};
  const Element targets = morph.child("targets");
  KILN_ASSIGN_OR_RETURN(const Table* base, PositionsOf(document_, shape.mesh));
  KILN_ASSIGN_OR_RETURN(const Table* weights, document_.TableOf(InputOf(targets, "MORPH_WEIGHT")));
  const bool are_offsets = AttributeOf(morph, "method") == "RELATIVE";
  for (const auto [name, weight] :
       std::views::zip(NamesOf(document_, InputOf(targets, "MORPH_TARGET")), weights->numbers)) {
    if (weight == 0) continue;
    KILN_ASSIGN_OR_RETURN(const Table* target,
                          PositionsOf(document_, MeshOf(document_.Find("geometry", name))));
    if (target->numbers.size() != base->numbers.size()) {
      return InvalidArgument("the target {} has {} positions, but its base has {}", Quoted(name),
                             target->rows, base->rows);
    }
    if (!shape.positions) shape.positions = *base;
    for (auto [morphed, from, to] :
         std::views::zip(shape.positions->numbers, base->numbers, target->numbers)) {
      morphed += weight * (are_offsets ? to : to - from);
    }
  }
  return shape;
}

absl::StatusOr<std::vector<glm::dmat4>> Controllers::SkinMatrices(Element skin, Element instance) {
  glm::dmat4 bind_shape(1);
  if (const Element given = skin.child("bind_shape_matrix")) {
    KILN_ASSIGN_OR_RETURN(const std::vector<double> numbers, NumbersIn(given, 16));
    bind_shape = MatrixOf(numbers.data());
  }
  // Joints place a skin in the scene, wherever its own node is.
  KILN_ASSIGN_OR_RETURN(const glm::dmat4 node_to_scene, ToScene(instance.parent()));
  const glm::dmat4 scene_to_node =
      glm::determinant(node_to_scene) != 0 ? glm::inverse(node_to_scene) : glm::dmat4(1);
  KILN_ASSIGN_OR_RETURN(const std::vector<glm::dmat4> joints, JointMatrices(skin, instance));

  const Element list = skin.child("vertex_weights");
  KILN_ASSIGN_OR_RETURN(const Table* weights, document_.TableOf(InputOf(list, "WEIGHT")));
  KILN_ASSIGN_OR_RETURN(const std::vector<int64_t> counts, IntegersIn(list.child("vcount")));
  KILN_ASSIGN_OR_RETURN(const std::vector<int64_t> indices, IntegersIn(list.child("v")));
  const size_t joint_offset = InputOf(list, "JOINT").attribute("offset").as_uint();
  const size_t weight_offset = InputOf(list, "WEIGHT").attribute("offset").as_uint();
  const size_t stride = std::max(joint_offset, weight_offset) + 1;

  std::vector<glm::dmat4> matrices;
  std::vector<std::pair<int64_t, double>> influences;
  std::span<const int64_t> rest = indices;
  for (const int64_t count : counts) {
    influences.clear();
    for (; std::ssize(influences) < count; rest = rest.subspan(stride)) {
      if (rest.size() < stride) return InvalidArgument("its <vertex_weights> are cut short");
      KILN_ASSIGN_OR_RETURN(const double* weight, weights->Row(rest[weight_offset], 1));
      influences.emplace_back(rest[joint_offset], *weight);
    }
    KILN_ASSIGN_OR_RETURN(const glm::dmat4 blended, BlendJoints(influences, joints));
    matrices.push_back(scene_to_node * blended * bind_shape);
  }
  return matrices;
}

absl::StatusOr<std::vector<glm::dmat4>> Controllers::JointMatrices(Element skin, Element instance) {
  std::vector<Element> skeletons;
  for (const Element skeleton : instance.children("skeleton")) {
    skeletons.push_back(document_.Find("node", skeleton.text().get()));
  }
  // Failing those, all of the scene that it is in.
  Element scene = instance.parent();
  while (scene.name() == std::string_view("node")) scene = scene.parent();
  skeletons.push_back(scene);

  const Element joints = skin.child("joints");
  KILN_ASSIGN_OR_RETURN(const Table* inverse_binds,
                        document_.TableOf(InputOf(joints, "INV_BIND_MATRIX")));
  std::vector<glm::dmat4> matrices;
  for (const std::string_view name : NamesOf(document_, InputOf(joints, "JOINT"))) {
    KILN_ASSIGN_OR_RETURN(const double* inverse_bind, inverse_binds->Row(matrices.size(), 16));
    glm::dmat4& matrix = matrices.emplace_back(1);
    if (const Element joint = FindJoint(name, skeletons)) {
      KILN_ASSIGN_OR_RETURN(matrix, ToScene(joint));
      matrix *= MatrixOf(inverse_bind);
    } else {
      context_.Warn(
          Format("there is no joint {}, so its skin stays as it was bound", Quoted(name)));
    }
  }
  return matrices;
}

Element Controllers::FindJoint(std::string_view name, const std::vector<Element>& skeletons) {
  for (const Element skeleton : skeletons) {
    const auto [entry, is_new] = joints_.try_emplace(skeleton);
    std::map<std::string_view, Element>& nodes = entry->second;
    if (is_new) {
      for (const char* attribute : {"sid", "id", "name"}) IndexNodes(skeleton, attribute, nodes);
    }
    if (const auto found = nodes.find(name); found != nodes.end()) return found->second;
  }
  return document_.Find("node", name);
}

absl::StatusOr<glm::dmat4> Controllers::ToScene(Element node) {
  if (node.name() != std::string_view("node")) return glm::dmat4(1);
  if (const auto known = to_scene_.find(node); known != to_scene_.end()) return known->second;
  KILN_ASSIGN_OR_RETURN(const glm::dmat4 parent_to_scene, ToScene(node.parent()));
  KILN_ASSIGN_OR_RETURN(const glm::dmat4 to_parent, LocalMatrixOf(node));
  return to_scene_[node] = parent_to_scene * to_parent;
}

}  // namespace kiln::collada
