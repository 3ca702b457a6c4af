#include "client/import/formats/urdf/urdf_reader.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <system_error>
#include <utility>

#include <absl/strings/ascii.h>
#include <glm/ext/matrix_transform.hpp>
#include <glm/gtc/color_space.hpp>

#include "base/text.h"
#include "client/import/data/affine.h"
#include "client/import/formats/images/image_library.h"
#include "client/import/formats/parsing/words.h"
#include "client/import/formats/urdf/document.h"
#include "client/import/formats/urdf/kinematics.h"
#include "client/import/formats/urdf/packages.h"
#include "client/import/formats/urdf/xacro.h"

namespace kiln {
namespace {

glm::dmat4 MatrixOf(const Pose& pose) { return ToMatrix({pose.position, pose.quat_wxyz}); }

std::string ExtensionOf(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().native());
}

// Of all but meshes; and a sphere of radius 1 for those.
ExactShape ShapeOf(const urdf::Geometry& geometry) {
  const auto size = [](double value) { return static_cast<float>(std::abs(value)); };
  if (const auto* box = dynamic_cast<const urdf::Box*>(&geometry)) {
    return Box{{size(box->dim.x / 2), size(box->dim.y / 2), size(box->dim.z / 2)}};
  }
  if (const auto* rod = dynamic_cast<const urdf::Cylinder*>(&geometry)) {
    return Cylinder{size(rod->radius), size(rod->length / 2)};
  }
  if (const auto* rod = dynamic_cast<const urdf::Capsule*>(&geometry)) {
    return Capsule{size(rod->radius), size(rod->length / 2)};
  }
  const auto* ball = dynamic_cast<const urdf::Sphere*>(&geometry);
  return Sphere{ball != nullptr ? size(ball->radius) : 1};
}

struct VisualMaterial {
  Vec4 rgba;
  ImageLibrary::Shared texture;

  auto operator<=>(const VisualMaterial&) const = default;

  // Puts it on top of `material`, if there is one. URDF's colours are a screen's.
  void Apply(MeshData& mesh, std::optional<MaterialData>& material) const {
    mesh.color = ToFloats(glm::convertSRGBToLinear(glm::vec3(rgba[0], rgba[1], rgba[2])));
    const float alpha = rgba[3];
    if (alpha < kClearCutoff) mesh = {};
    if (alpha == 1 && texture == nullptr) return;
    if (!material) material = MaterialData{{.shading = Shading::kBlinnPhong, .specular = 0}};
    if (texture != nullptr) {
      material->base_color_map = {texture};
      material->options.ignore_map_alpha = true;
    }
    if (alpha < 1) {
      material->options.base_color[3] = alpha;
      Blend(material->options);
    }
  }
};

bool HasLook(const MeshData& mesh) { return mesh.color || mesh.material || !mesh.colors.empty(); }

// RViz and Drake keep what a mesh's file says, and PyBullet overrules it. So robots that are made
// for PyBullet have OBJs of one material, which is whatever the exporter wrote.
bool IsOverruled(const SourceModel& part, std::string_view extension) {
  return extension == ".stl" ||
         (extension == ".obj" && std::ranges::all_of(part.meshes, [&](const SourceMesh& mesh) {
            const MeshData& first = part.meshes.front().data;
            return mesh.data.color == first.color && mesh.data.material == first.material &&
                   mesh.data.colors.empty();
          }));
}

class VisualReader {
 public:
  VisualReader(const SourceFile& file, const UrdfDocument& document, RosPackages& packages,
               LoadContext& context)
      : file_(file),
        document_(document),
        packages_(packages),
        context_(context),
        images_(context) {}

  absl::StatusOr<SourceModel> Read(Robot robot) && {
    // The root, and then a node for each link, which stands where its joints at 0 put it.
    model_.nodes.resize(1 + robot.links.size());
    KILN_ASSIGN_OR_RETURN(const std::vector<Pose> poses, RestPosesOnParents(robot));
    bool has_visuals = false;
    for (uint32_t index = 0; index < robot.links.size(); ++index) {
      const RobotLink& link = robot.links[index];
      model_.nodes[link.parent ? 1 + *link.parent : 0].children.push_back(1 + index);
      model_.nodes[1 + index] = {.name = link.name, .to_parent = MatrixOf(poses[index])};
      for (const urdf::VisualSharedPtr& visual :
           document_.model->getLink(link.name)->visual_array) {
        absl::StatusOr<SourceNode> node = ReadVisual(*visual);
        if (!node.ok()) return InContext(ObjectName("link", link.name), node.status());
        model_.nodes[1 + index].children.push_back(model_.nodes.size());
        model_.nodes.push_back(*std::move(node));
        has_visuals = true;
      }
    }
    if (!has_visuals) {
      return InvalidArgument("no link has a <visual> or a <collision>");
    }
    model_.robot = std::move(robot);
    return std::move(model_);
  }

 private:
  // Not just their origins, since a mimic joint has an offset.
  static absl::StatusOr<std::vector<Pose>> RestPosesOnParents(Robot robot) {
    for (RobotLink& link : robot.links) link.parent.reset();
    return LinkPoses(robot, std::vector<double>(robot.joints.size()));
  }

  absl::StatusOr<std::optional<VisualMaterial>> ReadMaterial(const urdf::Material* material) {
    if (material == nullptr) return std::nullopt;
    const urdf::Color& color = material->color;
    VisualMaterial own = {.rgba = {color.r, color.g, color.b, color.a}};
    const std::string& name = material->texture_filename;
    if (name.empty()) return own;
    if (const auto path = packages_.FindFile(name); path.ok()) {
      KILN_ASSIGN_OR_RETURN(own.texture, images_.Find(path->parent_path(),
                                                      path->filename().native(), Transfer::kSrgb));
    } else {
      context_.Warn(Format("the texture {} is absent: {}", Quoted(name), path.status().message()));
    }
    return own;
  }

  static void Paint(SourceModel& part, MeshData& mesh, const VisualMaterial& own) {
    std::optional<MaterialData> material;
    if (mesh.material) material = part.materials.at(*mesh.material);
    mesh.colors.clear();
    own.Apply(mesh, material);
    if (!material) return;
    mesh.material = part.materials.size();
    part.materials.push_back(*std::move(material));
  }

  absl::StatusOr<SourceNode> ReadVisual(const urdf::Visual& visual) {
    SourceNode node = {.to_parent = MatrixOf(FromUrdf(visual.origin))};
    KILN_ASSIGN_OR_RETURN(const std::optional<VisualMaterial> own,
                          ReadMaterial(visual.material.get()));
    const auto* mesh = dynamic_cast<const urdf::Mesh*>(visual.geometry.get());
    if (mesh != nullptr) {
      node.to_parent = glm::scale(node.to_parent, {mesh->scale.x, mesh->scale.y, mesh->scale.z});
    }
    if (mesh == nullptr || mesh->filename == UrdfDocument::kUnitSphere) {
      node.meshes.push_back(model_.meshes.size());
      MeshData& shape = model_.meshes.emplace_back().data;
      shape.shape = ShapeOf(*visual.geometry);
      if (own) Paint(model_, shape, *own);
    } else if (!mesh->filename.empty()) {  // Exporters write that for a link with no shape.
      const auto [part, is_new] = parts_.try_emplace({mesh->filename, own});
      if (is_new) {
        KILN_ASSIGN_OR_RETURN(part->second, AddPart(mesh->filename, own));
      }
      if (part->second) node.children.push_back(*part->second);
    }
    return node;
  }

  absl::StatusOr<std::filesystem::path> FindMesh(const std::filesystem::path& name) {
    if (!document_.mesh_folder.empty()) {
      std::error_code ignored;
      std::filesystem::path own = file_.path.parent_path() / document_.mesh_folder / name;
      if (std::filesystem::is_regular_file(own, ignored)) return own;
    }
    absl::StatusOr<std::filesystem::path> path = packages_.FindFile(name.native());
    if (path.ok() || document_.mesh_folder.empty()) return path;
    for (const std::filesystem::path& tail : {name, name.filename()}) {
      if (auto other = packages_.FindFile((document_.mesh_folder / tail).native()); other.ok()) {
        return other;
      }
    }
    return path;
  }

  // Returns the node of a mesh's file, unless that is lost.
  absl::StatusOr<std::optional<uint32_t>> AddPart(const std::string& name,
                                                  const std::optional<VisualMaterial>& own) {
    const absl::StatusOr<std::filesystem::path> path = FindMesh(name);
    absl::StatusOr<SourceModel> part = path.ok() ? file_.read_part(*path) : path.status();
    if (!part.ok()) {
      KILN_RETURN_IF_ERROR(context_.Lose(
          Format("the mesh {} cannot be read: {}", Quoted(name), part.status().message())));
      return std::nullopt;
    }
    const std::string extension = ExtensionOf(*path);
    const bool is_overruled = IsOverruled(*part, extension);
    for (SourceMesh& mesh : part->meshes) {
      if (own && (is_overruled || !HasLook(mesh.data))) Paint(*part, mesh.data, *own);
    }
    for (SourceNode& node : part->nodes) node.name.clear();
    // Neither RViz nor PyBullet heeds COLLADA's up axis, and files have come to rely on that.
    const glm::dmat4 turn(extension == ".dae" ? glm::dmat3(1) : part->to_z_up);
    const uint32_t root = Append(model_, *std::move(part));
    model_.nodes.push_back({.to_parent = turn, .children = {root}});
    return model_.nodes.size() - 1;
  }

  const SourceFile& file_;
  const UrdfDocument& document_;
  RosPackages& packages_;
  LoadContext& context_;
  ImageLibrary images_;
  SourceModel model_;
  std::map<std::pair<std::string, std::optional<VisualMaterial>>, std::optional<uint32_t>> parts_;
};

absl::StatusOr<std::string> ReadText(const SourceFile& file, RosPackages& packages,
                                     LoadContext& context) {
  const bool is_xacro = ExtensionOf(file.path) == ".xacro";
  std::string storage;
  const std::string_view own = AsUtf8(file.bytes, storage);
  if (!is_xacro && !UsesXacro(own)) {
    const auto& arguments = context.options().xacro_arguments;
    if (arguments.empty()) return std::string(own);
    return InvalidArgument("it is not xacro, and has no argument {}",
                           Quoted(arguments.begin()->first));
  }
  absl::StatusOr<std::string> text = ExpandXacro(file.path, packages, context);
  if (text.ok() || is_xacro) return text;
  KILN_RETURN_IF_ERROR(
      context.Lose(Format("its xacro elements cannot be expanded: {}", text.status().message())));
  return std::string(own);
}

}  // namespace

absl::StatusOr<SourceModel> ReadUrdf(const SourceFile& file, LoadContext& context) {
  RosPackages packages(file.path, context.options().package_paths);
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadText(file, packages, context));
  KILN_ASSIGN_OR_RETURN(const UrdfDocument document, ParseUrdf(text, context));
  KILN_ASSIGN_OR_RETURN(Robot robot, ReadKinematics(document, context));
  if (robot.links.empty()) return InvalidArgument("it has no <link>");
  return VisualReader(file, document, packages, context).Read(std::move(robot));
}

}  // namespace kiln
