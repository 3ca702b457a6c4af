#include "client/import/formats/ply/ply.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include <glm/vec4.hpp>

#include "client/import/formats/images/image_library.h"
#include "client/import/formats/parsing/faces.h"
#include "client/import/formats/phong/phong.h"
#include "client/import/formats/ply/ply_file.h"

namespace kiln::ply {
namespace {

// Properties that make a vector, if an element has all of them.
template <int kCount>
struct Columns {
  std::array<const Property*, kCount> properties;

  bool exist() const { return !std::ranges::contains(properties, nullptr); }

  std::optional<glm::vec<kCount, float>> At(size_t row) const {
    if (!exist()) return std::nullopt;
    glm::vec<kCount, float> vector;
    for (int axis = 0; axis < kCount; ++axis) vector[axis] = properties[axis]->values[row];
    return vector;
  }
};

// `value` as an index of `count` things, if it is one.
std::optional<size_t> AsIndex(double value, size_t count) {
  if (value >= 0 && value < count && value == std::floor(value)) return value;
  return std::nullopt;
}

// The colours that an element's rows have, themselves or through their materials.
class Colors {
 public:
  Colors(const Element& element, const Element& materials) : table_(&element) {
    if (!ChannelsOf(element).exist()) {
      material_ = element.Number({"material_index"});
      if (material_ != nullptr) table_ = &materials;
    }
    channels_ = ChannelsOf(*table_);
    alpha_ = table_->Number({"alpha", "diffuse_alpha"});
    if (!channels_.exist()) return;
    for (const Property* channel : channels_.properties) full_ = std::max(full_, FullOf(*channel));
    // Writers that do not use it leave it at 0.
    if (alpha_ != nullptr && std::ranges::all_of(alpha_->values, std::logical_not()))
      alpha_ = nullptr;
    if (alpha_ != nullptr) full_alpha_ = FullOf(*alpha_);
  }

  bool exist() const { return channels_.exist(); }

  bool vary() const {
    return exist() && std::ranges::any_of(channels_.properties, [](const Property* channel) {
             return std::ranges::adjacent_find(channel->values, std::not_equal_to()) !=
                    channel->values.end();
           });
  }

  std::optional<glm::vec4> At(size_t row) const {
    const auto index = material_ != nullptr ? AsIndex(material_->values[row], table_->count) : row;
    if (!exist() || !index) return std::nullopt;
    return glm::vec4(*channels_.At(*index) / full_,
                     alpha_ != nullptr ? alpha_->values[*index] / full_alpha_ : 1);
  }

 private:
  static Columns<3> ChannelsOf(const Element& element) {
    return {element.Number({"red", "diffuse_red", "r"}),
            element.Number({"green", "diffuse_green", "g"}),
            element.Number({"blue", "diffuse_blue", "b"})};
  }

  // Writers put bytes' values into types of any size.
  static float FullOf(const Property& channel) {
    const double least = channel.type < Type::kFloat32 ? UINT8_MAX : 0;
    return FullBrightness(std::ranges::fold_left(channel.values, least, std::ranges::max));
  }

  const Element* table_;
  const Property* material_ = nullptr;
  Columns<3> channels_;
  const Property* alpha_;
  float full_ = 1;
  float full_alpha_ = 1;
};

// Sorts the faces into a mesh for each texture and opacity.
class ModelBuilder {
 public:
  ModelBuilder(const PlyFile& file, std::filesystem::path folder, LoadContext& context)
      : file_(file), folder_(std::move(folder)), context_(context) {}

  absl::StatusOr<SourceModel> Build() && {
    if (!positions_.exist()) return InvalidArgument("its vertices lack x, y or z");
    if (file_.Find("edge").count > 0) context_.Warn("its edges are left out");
    if (file_.Find("multi_texture_face").count > 0) {
      KILN_RETURN_IF_ERROR(context_.Lose("the UVs in 'multi_texture_face' cannot be read"));
    }
    KILN_RETURN_IF_ERROR(AddFaces(file_.Find("face")));
    KILN_RETURN_IF_ERROR(AddStrips(file_.Find("tristrips")));
    KILN_RETURN_IF_ERROR(PaintMeshes());
    return std::move(model_);
  }

 private:
  struct Look {
    std::optional<size_t> texture;
    uint8_t opacity = UINT8_MAX;

    auto operator<=>(const Look&) const = default;
  };

  static absl::StatusOr<const Property*> IndicesOf(const Element& element) {
    const Property* indices = element.List({"vertex_indices", "vertex_index"});
    if (indices != nullptr || element.count == 0) return indices;
    return InvalidArgument("its element '{}' has no list 'vertex_indices'", element.name);
  }

  absl::Status AddFaces(const Element& faces) {
    KILN_ASSIGN_OR_RETURN(const Property* indices, IndicesOf(faces));
    const Property* uvs = faces.List({"texcoord", "texcoords"});
    if (uvs == nullptr && !uvs_.exist() && !file_.textures.empty()) {
      context_.Warn("it is drawn without its textures, since it has no UVs");
    }
    const Property* texture = faces.Number({"texnumber"});
    const Colors colors(faces, materials_);
    // MeshLab writes a default for whichever of the two a mesh does not use.
    const bool by_face = colors.vary() || !colors_.exist();
    for (size_t row = 0; row < faces.count; ++row) {
      KILN_ASSIGN_OR_RETURN(float opacity, GatherCorners(indices->ListAt(row)));
      if (const std::optional<glm::vec4> color = by_face ? colors.At(row) : std::nullopt) {
        for (FaceCorner& corner : corners_) corner.color = *color;
        opacity = color->a;
      }
      if (opacity == 0) continue;
      if (uvs != nullptr) KILN_RETURN_IF_ERROR(SetUvs(uvs->ListAt(row)));
      KILN_RETURN_IF_ERROR(AddFace(MeshFor(texture != nullptr ? texture->values[row] : 0, opacity),
                                   corners_, context_));
    }
    return absl::OkStatus();
  }

  absl::Status AddStrips(const Element& strips) {
    KILN_ASSIGN_OR_RETURN(const Property* indices, IndicesOf(strips));
    for (size_t row = 0; row < strips.count; ++row) {
      for (const auto strip : indices->ListAt(row) | std::views::split(-1.0)) {
        KILN_ASSIGN_OR_RETURN(const float opacity, GatherCorners(strip));
        if (opacity == 0) continue;
        KILN_RETURN_IF_ERROR(AddStrip(MeshFor(0, opacity), corners_, context_));
      }
    }
    return absl::OkStatus();
  }

  // Fills `corners_`, and returns their mean alpha.
  absl::StatusOr<float> GatherCorners(std::span<const double> indices) {
    corners_.clear();
    float opacity = 0;
    for (const double index : indices) {
      const std::optional<size_t> row = AsIndex(index, vertices_.count);
      if (!row) {
        return InvalidArgument("it is damaged: a face names vertex {} of {}", index,
                               vertices_.count);
      }
      const std::optional<glm::vec4> color = colors_.At(*row);
      corners_.push_back({*positions_.At(*row), normals_.At(*row), {uvs_.At(*row)}});
      if (color) corners_.back().color = *color;
      opacity += (color ? color->a : 1) / indices.size();
    }
    return opacity;
  }

  absl::Status SetUvs(std::span<const double> values) {
    if (values.empty()) return absl::OkStatus();
    if (values.size() != 2 * corners_.size()) {
      return context_.Lose(Format("a face of {} corners has {} numbers for their UVs",
                                  corners_.size(), values.size()));
    }
    for (size_t corner = 0; corner < corners_.size(); ++corner) {
      corners_[corner].uvs[0] = glm::vec2(values[2 * corner], values[(2 * corner) + 1]);
    }
    return absl::OkStatus();
  }

  // The mesh that `corners_` belong in.
  MeshData& MeshFor(double texture, float opacity) {
    Look look;
    if (!corners_.empty() && corners_.front().uvs[0]) {
      look.texture = AsIndex(texture, file_.textures.size());
    }
    if (opacity > 0 && opacity < 1) look.opacity = std::lround(opacity * UINT8_MAX);
    const auto [entry, is_new] = meshes_.try_emplace(look, model_.meshes.size());
    if (is_new) {
      model_.nodes.front().meshes.push_back(entry->second);
      model_.meshes.push_back({.smooth = true});
    }
    return model_.meshes[entry->second].data;
  }

  absl::Status PaintMeshes() {
    ImageLibrary images(context_);
    PhongConverter converter(model_.materials, context_);
    for (const auto& [look, mesh] : meshes_) {
      PhongMaterial material = {.opacity = look.opacity / float{UINT8_MAX}};
      if (look.texture) {
        KILN_ASSIGN_OR_RETURN(material.diffuse_map.emplace().data.image,
                              images.Find(folder_, file_.textures[*look.texture], Transfer::kSrgb));
      }
      KILN_ASSIGN_OR_RETURN(const PhongSurface surface, converter.Convert(material));
      surface.Paint(model_.meshes[mesh].data);
    }
    return absl::OkStatus();
  }

  const PlyFile& file_;
  std::filesystem::path folder_;
  LoadContext& context_;

  const Element& vertices_ = file_.Find("vertex");
  const Element& materials_ = file_.Find("material");
  Columns<3> positions_ = {vertices_.Number({"x"}), vertices_.Number({"y"}),
                           vertices_.Number({"z"})};
  Columns<3> normals_ = {vertices_.Number({"nx", "normal_x"}), vertices_.Number({"ny", "normal_y"}),
                         vertices_.Number({"nz", "normal_z"})};
  Columns<2> uvs_ = {vertices_.Number({"s", "u", "texture_u", "texture_s"}),
                     vertices_.Number({"t", "v", "texture_v", "texture_t"})};
  Colors colors_{vertices_, materials_};

  SourceModel model_ = {.nodes = {{}}};
  std::map<Look, uint32_t> meshes_;
  std::vector<FaceCorner> corners_;
};

}  // namespace
}  // namespace kiln::ply

namespace kiln {

absl::StatusOr<SourceModel> ReadPly(const SourceFile& file, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(const ply::PlyFile parsed, ply::ParsePly(file.bytes));
  return ply::ModelBuilder(parsed, file.path.parent_path(), context).Build();
}

}  // namespace kiln
