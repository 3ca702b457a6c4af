#include "client/import/formats/collada/collada.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include <absl/strings/match.h>

#include "base/text.h"
#include "client/import/formats/collada/controllers.h"
#include "client/import/formats/collada/document.h"
#include "client/import/formats/collada/effects.h"
#include "client/import/formats/collada/geometry.h"
#include "client/import/formats/collada/transforms.h"
#include "client/import/formats/parsing/words.h"

namespace kiln::collada {
namespace {

// By columns: where X, Y and Z go.
constexpr glm::dmat3 kXUpToZUp(0, 0, 1, -1, 0, 0, 0, -1, 0);

glm::dmat3 TurnToZUp(Element asset) {
  const std::string_view up = Trimmed(asset.child("up_axis").text().get());
  if (absl::EqualsIgnoreCase(up, "Z_UP")) return glm::dmat3(1);
  return absl::EqualsIgnoreCase(up, "X_UP") ? kXUpToZUp : kYUpToZUp;
}

absl::StatusOr<double> UnitInMetres(Element asset) {
  const std::string_view given = Trimmed(AttributeOf(asset.child("unit"), "meter"));
  const std::optional<double> metres = given.empty() ? 1 : ParseNumber(given);
  if (metres > 0) return *metres;
  return InvalidArgument("its unit is {} metres, which is not a positive number", Quoted(given));
}

// The <instance_material> for a primitive. Exporters misname the only one.
Element BindingOf(Element instance, Element primitive) {
  const Element bindings = instance.child("bind_material").child("technique_common");
  const Element named = bindings.find_child_by_attribute("instance_material", "symbol",
                                                         primitive.attribute("material").value());
  const Element first = bindings.child("instance_material");
  return named || first.next_sibling("instance_material") ? named : first;
}

// The one of `inputs` that a map's name for its UVs is bound to, or else the first.
Element UvInputFor(std::string_view name, Element binding, const std::vector<Element>& inputs) {
  for (const Element bound : binding.children("bind_vertex_input")) {
    if (AttributeOf(bound, "semantic") != name) continue;
    const auto found =
        std::ranges::find(inputs, bound.attribute("input_set").as_int(),
                          [](Element input) { return input.attribute("set").as_int(); });
    if (found != inputs.end()) return *found;
  }
  return inputs.empty() ? Element() : inputs.front();
}

class SceneReader {
 public:
  SceneReader(Document& document, const std::filesystem::path& folder, LoadContext& context)
      : document_(document),
        context_(context),
        controllers_(document, context),
        effects_(document, folder, context),
        converter_(model_.materials, context) {}

  absl::StatusOr<SourceModel> Read() && {
    const Element root = document_.root();
    Element scene = document_.Find(
        "visual_scene", AttributeOf(root.child("scene").child("instance_visual_scene"), "url"));
    if (!scene) scene = root.child("library_visual_scenes").child("visual_scene");
    IndexOf(scene);
    // This list grows as it is walked. Assemble finds the loops in it, and counts the instances.
    for (size_t next = 0; next < elements_.size();) {
      KILN_RETURN_IF_ERROR(context_.Reserve(kNodes, 1));
      KILN_ASSIGN_OR_RETURN(model_.nodes.emplace_back(), ReadNode(elements_[next++]));
    }
    if (!has_instances_) KILN_RETURN_IF_ERROR(AddEveryGeometry(model_.nodes.front()));
    KILN_ASSIGN_OR_RETURN(const double unit, UnitInMetres(root.child("asset")));
    model_.nodes.front().to_parent = glm::dmat3(unit);
    model_.to_z_up = TurnToZUp(root.child("asset"));
    return std::move(model_);
  }

 private:
  // What a primitive is drawn with.
  struct Look {
    Element material;
    std::array<Element, 2> uv_inputs;
    // Which of those each of the effect's maps takes.
    std::vector<uint32_t> uv_sets;

    bool operator<(const Look& other) const {
      return std::tie(material, uv_inputs, uv_sets) <
             std::tie(other.material, other.uv_inputs, other.uv_sets);
    }
  };

  uint32_t IndexOf(Element node) {
    const auto [entry, is_new] = nodes_.try_emplace(node, elements_.size());
    if (is_new) elements_.push_back(node);
    return entry->second;
  }

  absl::StatusOr<SourceNode> ReadNode(Element element) {
    SourceNode node;
    for (const char* attribute : {"id", "sid", "name"}) {
      if (node.name.empty()) node.name = AttributeOf(element, attribute);
    }
    KILN_ASSIGN_OR_RETURN(node.to_parent, LocalMatrixOf(element));
    for (const Element child : element) {
      const std::string_view tag = child.name();
      const std::string_view url = AttributeOf(child, "url");
      if (tag == "node") {
        node.children.push_back(IndexOf(child));
      } else if (tag == "instance_node") {
        const Element instanced = document_.Find("node", url);
        if (instanced) node.children.push_back(IndexOf(instanced));
        if (!instanced) KILN_RETURN_IF_ERROR(LoseInstance(child));
      } else if (tag == "instance_geometry") {
        KILN_RETURN_IF_ERROR(AddShape({MeshOf(document_.Find("geometry", url))}, child, node));
      } else if (tag == "instance_controller") {
        KILN_ASSIGN_OR_RETURN(const Shape shape, controllers_.ShapeOf(child));
        KILN_RETURN_IF_ERROR(AddShape(shape, child, node));
      }
    }
    return node;
  }

  // For a file that is only a library, or has only shapes for physics.
  absl::Status AddEveryGeometry(SourceNode& root) {
    context_.Warn("its scene shows nothing, so each geometry is shown in its own frame");
    for (const Element library : document_.root().children("library_geometries")) {
      for (const Element geometry : library.children("geometry")) {
        if (const Element mesh = MeshOf(geometry)) KILN_RETURN_IF_ERROR(AddShape({mesh}, {}, root));
      }
    }
    return absl::OkStatus();
  }

  absl::Status LoseInstance(Element instance) {
    return context_.Lose(Format("{} names {}, which is no node or mesh in this file",
                                Describe(instance), Quoted(AttributeOf(instance, "url"))));
  }

  absl::Status AddShape(const Shape& shape, Element instance, SourceNode& node) {
    has_instances_ = true;
    const bool is_curve = document_.Find("geometry", AttributeOf(instance, "url")).child("spline");
    if (is_curve || shape.mesh.child("lines") || shape.mesh.child("linestrips")) {
      context_.Warn("its line segments are left out, since only surfaces are drawn");
    }
    if (!shape.mesh && !is_curve) return LoseInstance(instance);
    for (const Element primitive : shape.mesh) {
      if (!HasFaces(primitive)) continue;
      KILN_RETURN_IF_ERROR(context_.Reserve(kPlacedMeshes, 1));
      KILN_ASSIGN_OR_RETURN(Look look, LookOf(instance, primitive));
      const auto [entry, is_new] = meshes_.try_emplace(
          {primitive, shape.is_changed() ? instance : Element(), look}, model_.meshes.size());
      node.meshes.push_back(entry->second);
      if (!is_new) continue;
      KILN_ASSIGN_OR_RETURN(MeshData mesh,
                            ReadFaces(document_, shape, primitive, look.uv_inputs, context_));
      KILN_ASSIGN_OR_RETURN(const PhongSurface surface, SurfaceOf(look));
      surface.Paint(mesh);
      model_.meshes.push_back({.data = std::move(mesh), .smooth = true});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Look> LookOf(Element instance, Element primitive) {
    const Element binding = BindingOf(instance, primitive);
    const std::string_view target =
        binding ? AttributeOf(binding, "target") : AttributeOf(primitive, "material");
    Look look = {.material = document_.Find("material", target)};
    if (binding && !look.material) context_.Warn(Format("it has no material {}", Quoted(target)));

    KILN_ASSIGN_OR_RETURN(const Effect* effect, effects_.Of(look.material));
    const std::vector<Element> inputs = UvInputsOf(primitive);
    auto& [first, second] = look.uv_inputs;
    for (const auto& [map, name] : effect->uv_names) {
      const Element input = UvInputFor(name, binding, inputs);
      if (!first) first = input;
      if (!second && input != first) second = input;
      if (input != first && input != second) {
        KILN_RETURN_IF_ERROR(
            context_.Lose(Format("{} takes more than two sets of UVs", Describe(look.material))));
      }
      look.uv_sets.push_back(input == first ? 0 : 1);
    }
    // For a material that the caller gives it.
    if (!first && !inputs.empty()) first = inputs.front();
    return look;
  }

  absl::StatusOr<PhongSurface> SurfaceOf(const Look& look) {
    const auto [entry, is_new] = surfaces_.try_emplace({look.material, look.uv_sets});
    if (!is_new) return entry->second;
    KILN_ASSIGN_OR_RETURN(const Effect* effect, effects_.Of(look.material));
    PhongMaterial material = effect->material;
    for (const auto [named, set] : std::views::zip(effect->uv_names, look.uv_sets)) {
      (material.*named.first)->data.uv_set = set;
    }
    KILN_ASSIGN_OR_RETURN(entry->second, converter_.Convert(material));
    return entry->second;
  }

  Document& document_;
  LoadContext& context_;
  SourceModel model_;
  Controllers controllers_;
  Effects effects_;
  PhongConverter converter_;
  bool has_instances_ = false;
  // The element of each of the model's nodes, and the reverse.
  std::vector<Element> elements_;
  std::map<Element, uint32_t> nodes_;
  // By primitive; by instance too, where a controller changes it; and by look.
  std::map<std::tuple<Element, Element, Look>, uint32_t> meshes_;
  std::map<std::pair<Element, std::vector<uint32_t>>, PhongSurface> surfaces_;
};

}  // namespace
}  // namespace kiln::collada

namespace kiln {

absl::StatusOr<SourceModel> ReadCollada(const SourceFile& file, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(collada::Document document, collada::Document::Parse(file.bytes));
  return collada::SceneReader(document, file.path.parent_path(), context).Read();
}

}  // namespace kiln
