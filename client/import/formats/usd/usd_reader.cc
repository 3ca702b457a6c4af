// kiln/_readers/usd/_model.py makes the requests that this file answers.

#include "client/import/formats/usd/usd_reader.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>
#include <utility>

#include <boost/json.hpp>

#include "base/text.h"
#include "client/import/data/affine.h"
#include "client/import/data/polygon.h"
#include "client/import/formats/images/image_library.h"
#include "client/import/formats/layers/layers.h"
#include "client/import/reader/python_reader.h"

namespace kiln {
namespace {

namespace json = boost::json;

// The child is Kiln's own, so a field that it lacks is a broken invariant.
template <typename Value>
Value Field(const json::value& object, std::string_view name) {
  return json::value_to<Value>(object.at(name));
}

SamplerAddress AddressOf(const json::value& name) {
  if (name == "clamp") return SamplerAddress::kClamp;
  if (name == "mirror") return SamplerAddress::kMirror;
  return name == "border" ? SamplerAddress::kBorder : SamplerAddress::kRepeat;
}

MeshData PaintedMesh(const json::value& request) {
  return {.color = Field<std::optional<Vec3>>(request, "color"),
          .material = Field<std::optional<uint32_t>>(request, "material")};
}

class StageBuilder {
 public:
  StageBuilder(PythonChild child, LoadContext& context)
      : child_(std::move(child)), context_(context), library_(context), derived_(context) {
    model_.nodes.emplace_back();
  }

  absl::StatusOr<SourceModel> Build() && {
    using Handler = absl::Status (StageBuilder::*)(const json::value&);
    const std::map<std::string, Handler> handlers = {
        {"warn", &StageBuilder::Warn},
        {"lose", &StageBuilder::Lose},
        {"find_image", &StageBuilder::FindImage},
        {"decode_image", &StageBuilder::DecodeImage},
        {"add_image", &StageBuilder::AddImage},
        {"get_pixels", &StageBuilder::GetPixels},
        {"add_material", &StageBuilder::AddMaterial},
        {"add_shape", &StageBuilder::AddShape},
        {"add_mesh", &StageBuilder::AddMesh},
        {"add_node", &StageBuilder::AddNode},
        {"add_instances", &StageBuilder::AddInstances}};
    while (true) {
      const absl::StatusOr<std::string> text = child_.ReceiveText();
      if (!text.ok()) return InvalidArgument("USD could not read it: {}", text.status().message());
      boost::system::error_code error;
      const json::value request = json::parse(*text, error);
      if (error) return InvalidArgument("it has a number that is not finite, or a damaged name");
      const auto kind = Field<std::string>(request, "do");
      if (kind == "fail") return InvalidArgument("{}", TextIn(request));
      if (kind == "finish") break;
      KILN_RETURN_IF_ERROR((this->*handlers.at(kind))(request));
    }
    KILN_RETURN_IF_ERROR(ReceivePlace(model_.nodes.front()));
    return std::move(model_);
  }

 private:
  static std::string TextIn(const json::value& request) {
    return Printable(Shortened(Field<std::string>(request, "text"), 1024));
  }

  template <typename Element>
  absl::Status Receive(std::vector<Element>& elements) {
    KILN_ASSIGN_OR_RETURN(const std::vector<std::byte> bytes, child_.Receive());
    KILN_RETURN_IF_ERROR(context_.Reserve(kDecodedBytes, bytes.size()));
    elements.resize(bytes.size() / sizeof(Element));
    const std::span<std::byte> room = std::as_writable_bytes(std::span(elements));
    std::copy_n(bytes.begin(), room.size(), room.begin());
    return absl::OkStatus();
  }

  absl::Status Warn(const json::value& request) {
    context_.Warn(TextIn(request));
    return absl::OkStatus();
  }

  absl::Status Lose(const json::value& request) { return context_.Lose(TextIn(request)); }

  absl::Status AnswerWith(const absl::StatusOr<ImageLibrary::Shared>& image) {
    KILN_RETURN_IF_ERROR(image.status());
    if (*image == nullptr) return child_.SendText("null");
    images_.push_back(*image);
    return child_.SendText(Format("[{}, {}]", images_.size() - 1, (*image)->is_from_floats));
  }

  absl::Status FindImage(const json::value& request) {
    return AnswerWith(library_.Find(Field<std::string>(request, "folder"),
                                    Field<std::string>(request, "name"), Transfer::kSrgb));
  }

  absl::Status DecodeImage(const json::value& request) {
    std::vector<char> bytes;
    KILN_RETURN_IF_ERROR(Receive(bytes));
    return AnswerWith(library_.Decode(Field<std::string>(request, "name"), std::string_view(bytes),
                                      Transfer::kSrgb));
  }

  absl::Status AddImage(const json::value& request) {
    Image image = {.name = Field<std::string>(request, "name"),
                   .width = Field<uint32_t>(request, "width")};
    KILN_RETURN_IF_ERROR(Receive(image.pixels));
    KILN_RETURN_IF_ERROR(context_.Reserve(kPixels, image.pixels.size()));
    image.height = image.pixels.size() / image.width;
    return AnswerWith(std::make_shared<const Image>(std::move(image)));
  }

  absl::Status GetPixels(const json::value& request) {
    const Image& image = *images_.at(Field<size_t>(request, "image"));
    KILN_RETURN_IF_ERROR(child_.SendText(std::to_string(image.width)));
    return child_.Send(std::as_bytes(std::span(image.pixels)));
  }

  std::optional<MapData> MapOf(const json::value& map) const {
    if (map.is_null()) return std::nullopt;
    const json::value& wrap = map.at("wrap");
    return MapData{.image = images_.at(Field<size_t>(map, "image")),
                   .sampler = {.address = {AddressOf(wrap.at(0)), AddressOf(wrap.at(1)),
                                           SamplerAddress::kRepeat}},
                   .uv_set = Field<uint32_t>(map, "uv_set"),
                   .uv_transform = Field<UvTransform>(map, "uv_transform")};
  }

  Layers LayersOf(const json::value& given) const {
    const auto signal = [&](std::string_view name) {
      const json::value& input = given.at(name);
      const auto factor = Field<std::vector<float>>(input, "factor");
      const std::optional<MapData> map = MapOf(input.at("map"));
      if (factor.size() == 1) return Uniform(factor[0]).From(map, ImageChannel::kRed);
      return Signal{.factor = {factor.at(0), factor.at(1), factor.at(2), 1}, .map = map};
    };
    return {.ior = Field<float>(given, "ior"),
            .specular = signal("specular"),
            .specular_color = signal("specular_color"),
            .anisotropy = signal("anisotropy"),
            .clearcoat = signal("clearcoat"),
            .clearcoat_roughness = signal("clearcoat_roughness"),
            .sheen_color = signal("sheen_color"),
            .sheen_roughness = signal("sheen_roughness"),
            .subsurface = signal("subsurface"),
            .subsurface_color = signal("subsurface_color"),
            .transmission = signal("transmission")};
  }

  absl::Status AddMaterial(const json::value& request) {
    MaterialData material = {.base_color_map = MapOf(request.at("base_color_map")),
                             .emissive_map = MapOf(request.at("emissive_map")),
                             .metallic_roughness_map = MapOf(request.at("metallic_roughness_map")),
                             .normal_map = MapOf(request.at("normal_map")),
                             .occlusion_map = MapOf(request.at("occlusion_map"))};
    MaterialOptions& options = material.options;
    options.label = Field<std::string>(request, "name");
    options.emissive = Field<Vec3>(request, "emissive");
    if (Field<bool>(request, "is_matt")) {
      options.shading = Shading::kBlinnPhong;
      options.specular = 0;
    } else {
      options.metallic = Field<float>(request, "metallic");
      options.roughness = Field<float>(request, "roughness");
    }
    options.base_color[3] = Field<float>(request, "alpha");
    options.ignore_map_alpha = !Field<bool>(request, "has_alpha_map");
    if (options.base_color[3] < 1 || !options.ignore_map_alpha) {
      options.alpha_mode = AlphaMode::kMask;
      options.alpha_cutoff = Field<float>(request, "cutoff");
      if (options.alpha_cutoff <= 0) Blend(options);
    }
    const json::value& layers = request.at("layers");
    if (!layers.is_null()) {
      glm::vec3 color = ToVector(Field<Vec3>(request, "color"));
      KILN_RETURN_IF_ERROR(Flatten(LayersOf(layers), color, material, derived_, context_));
      KILN_RETURN_IF_ERROR(child_.Send(std::as_bytes(std::span(&color, 1))));
    }
    model_.materials.push_back(std::move(material));
    return absl::OkStatus();
  }

  absl::Status AddShape(const json::value& request) {
    const auto radius = Field<float>(request, "radius");
    const auto half_length = Field<float>(request, "half_length");
    const std::map<std::string, ExactShape> shapes = {{"cube", Box{{radius, radius, radius}}},
                                                      {"sphere", Sphere{radius}},
                                                      {"capsule", Capsule{radius, half_length}},
                                                      {"cylinder", Cylinder{radius, half_length}},
                                                      {"cone", Cone{radius, half_length}}};
    model_.meshes.emplace_back(PaintedMesh(request)).data.shape =
        shapes.at(Field<std::string>(request, "kind"));
    return absl::OkStatus();
  }

  // The child has checked the counts and the corners.
  absl::Status AddMesh(const json::value& request) {
    MeshData mesh = PaintedMesh(request);
    std::vector<uint32_t> counts;
    std::vector<uint32_t> corners;
    KILN_RETURN_IF_ERROR(Receive(counts));
    KILN_RETURN_IF_ERROR(Receive(corners));
    KILN_RETURN_IF_ERROR(Receive(mesh.vertices));
    KILN_RETURN_IF_ERROR(Receive(mesh.normals));
    KILN_RETURN_IF_ERROR(Receive(mesh.uvs));
    KILN_RETURN_IF_ERROR(Receive(mesh.second_uvs));
    KILN_RETURN_IF_ERROR(Receive(mesh.colors));
    KILN_RETURN_IF_ERROR(context_.Reserve(kVertices, mesh.vertices.size()));
    KILN_RETURN_IF_ERROR(context_.Reserve(kTriangles, corners.size() - 2 * counts.size()));
    for (std::span<const uint32_t> rest = corners; const uint32_t count : counts) {
      Triangulate(mesh.vertices, rest.first(count), mesh.triangles);
      rest = rest.subspan(count);
    }
    if (Field<bool>(request, "is_clockwise")) {
      for (auto& triangle : mesh.triangles) std::swap(triangle[1], triangle[2]);
    }
    model_.meshes.push_back({std::move(mesh), Field<bool>(request, "is_smooth")});
    return absl::OkStatus();
  }

  // USD's rows are GLM's columns, so their matrices lie alike in memory.
  absl::Status ReceivePlace(SourceNode& node) {
    std::vector<glm::dmat4> matrix;
    KILN_RETURN_IF_ERROR(Receive(matrix));
    node.to_parent = matrix.at(0);
    return Receive(node.children);
  }

  absl::Status AddNode(const json::value& request) {
    KILN_RETURN_IF_ERROR(context_.Reserve(kNodes, 1));
    model_.nodes.push_back({.name = Field<std::string>(request, "name"),
                            .meshes = Field<std::vector<uint32_t>>(request, "meshes")});
    return ReceivePlace(model_.nodes.back());
  }

  absl::Status AddInstances(const json::value& /*request*/) {
    std::vector<glm::dmat4> matrices;
    std::vector<uint32_t> children;
    KILN_RETURN_IF_ERROR(Receive(matrices));
    KILN_RETURN_IF_ERROR(Receive(children));
    KILN_RETURN_IF_ERROR(context_.Reserve(kNodes, children.size()));
    for (const auto [matrix, child] : std::views::zip(matrices, children)) {
      model_.nodes.push_back({.to_parent = matrix, .children = {child}});
    }
    return absl::OkStatus();
  }

  PythonChild child_;
  LoadContext& context_;
  ImageLibrary library_;
  DerivedImages derived_;
  std::vector<ImageLibrary::Shared> images_;
  SourceModel model_;
};

}  // namespace

absl::StatusOr<SourceModel> ReadUsd(const SourceFile& file, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(
      PythonChild child,
      StartPythonReader("usd", "usd",
                        {file.path, std::to_string(kNodes.most), std::to_string(kNodeDepth.most)},
                        context));
  return StageBuilder(std::move(child), context).Build();
}

}  // namespace kiln
