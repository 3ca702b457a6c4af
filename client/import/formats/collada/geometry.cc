#include "client/import/formats/collada/geometry.h"

#include <algorithm>
#include <span>
#include <utility>

#include <glm/gtc/type_ptr.hpp>

#include "client/import/data/affine.h"
#include "client/import/formats/parsing/faces.h"

namespace kiln::collada {
namespace {

// One attribute of a primitive's corners.
struct Input {
  const Table* table = nullptr;
  // Which of a corner's indices is its row.
  size_t offset = 0;

  // Exporters write -1 for a corner that has none, and name sources that they leave empty.
  template <int kCount>
  absl::StatusOr<std::optional<glm::vec<kCount, float>>> At(std::span<const int64_t> corner) const {
    if (table == nullptr || table->rows == 0 || corner[offset] < 0) return std::nullopt;
    KILN_ASSIGN_OR_RETURN(const double* row, table->Row(corner[offset], kCount));
    glm::vec<kCount, float> vector;
    std::copy_n(row, kCount, glm::value_ptr(vector));
    return vector;
  }
};

class FaceReader {
 public:
  FaceReader(Document& document, const Shape& shape, Element primitive, LoadContext& context)
      : document_(document), shape_(shape), primitive_(primitive), context_(context) {
    for (const Element input : primitive.children("input")) {
      stride_ = std::max<size_t>(stride_, input.attribute("offset").as_uint() + 1UZ);
    }
  }

  absl::StatusOr<MeshData> Read(const std::array<Element, 2>& uv_inputs) && {
    KILN_ASSIGN_OR_RETURN(positions_, Bind(Find("POSITION")));
    if (positions_.table == nullptr) return InvalidArgument("it has no positions");
    if (shape_.positions) {
      positions_.table = &*shape_.positions;  // Its normals no longer fit, and are worked out.
    } else {
      KILN_ASSIGN_OR_RETURN(normals_, Bind(Find("NORMAL")));
    }
    KILN_ASSIGN_OR_RETURN(colors_, Bind(Find("COLOR")));
    KILN_ASSIGN_OR_RETURN(uvs_[0], Bind(uv_inputs[0]));
    KILN_ASSIGN_OR_RETURN(uvs_[1], Bind(uv_inputs[1]));

    KILN_ASSIGN_OR_RETURN(sizes_, IntegersIn(primitive_.child("vcount")));
    for (const Element list : primitive_.children("p")) KILN_RETURN_IF_ERROR(AddList(list));
    for (const Element polygon : primitive_.children("ph")) {
      KILN_RETURN_IF_ERROR(AddWithHoles(polygon));
    }
    if (next_size_ < sizes_.size()) {
      return InvalidArgument("it is cut short: it has the corners of {} of its {} polygons",
                             next_size_, sizes_.size());
    }
    return std::move(mesh_);
  }

 private:
  Element Find(const char* semantic) const {
    const Element own = InputOf(primitive_, semantic);
    return own ? own : InputOf(shape_.mesh.child("vertices"), semantic);
  }

  absl::StatusOr<Input> Bind(Element input) const {
    if (!input) return Input();
    const Element indexed = input.parent() == primitive_ ? input : InputOf(primitive_, "VERTEX");
    KILN_ASSIGN_OR_RETURN(const Table* table, document_.TableOf(input));
    return Input{table, indexed.attribute("offset").as_uint()};
  }

  absl::StatusOr<std::vector<int64_t>> IndicesIn(Element list) const {
    KILN_ASSIGN_OR_RETURN(std::vector<int64_t> indices, IntegersIn(list));
    if (indices.size() % stride_ == 0) return indices;
    return InvalidArgument("it is cut short: it has {} indices, at {} to a corner", indices.size(),
                           stride_);
  }

  absl::Status AddList(Element list) {
    KILN_ASSIGN_OR_RETURN(const std::vector<int64_t> indices, IndicesIn(list));
    const std::string_view kind = primitive_.name();
    if (kind == "triangles" || kind == "polylist") return AddRun(indices);
    corners_.clear();
    KILN_RETURN_IF_ERROR(AppendCorners(indices));
    if (kind == "tristrips") return AddStrip(mesh_, corners_, context_);
    if (kind == "polygons") return AddFace(mesh_, corners_, context_);
    for (size_t next = 2; next < corners_.size(); ++next) {
      KILN_RETURN_IF_ERROR(
          AddFace(mesh_, std::array{corners_[0], corners_[next - 1], corners_[next]}, context_));
    }
    return absl::OkStatus();
  }

  // Faces one after another: of the sizes in <vcount>, and past those, triangles.
  absl::Status AddRun(std::span<const int64_t> indices) {
    while (!indices.empty()) {
      const uint64_t size = next_size_ < sizes_.size() ? sizes_[next_size_++] : 3;
      if (size > indices.size() / stride_) {
        return InvalidArgument("it is cut short: a face has {} of its {} corners",
                               indices.size() / stride_, size);
      }
      corners_.clear();
      KILN_RETURN_IF_ERROR(AppendCorners(indices.first(size * stride_)));
      KILN_RETURN_IF_ERROR(AddFace(mesh_, corners_, context_));
      indices = indices.subspan(size * stride_);
    }
    return absl::OkStatus();
  }

  absl::Status AddWithHoles(Element polygon) {
    corners_.clear();
    std::vector<uint32_t> hole_starts;
    for (const Element ring : polygon) {
      KILN_ASSIGN_OR_RETURN(const std::vector<int64_t> indices, IndicesIn(ring));
      if (!corners_.empty() && !indices.empty()) hole_starts.push_back(corners_.size());
      KILN_RETURN_IF_ERROR(AppendCorners(indices));
    }
    return AddFace(mesh_, corners_, context_, {.hole_starts = hole_starts});
  }

  absl::Status AppendCorners(std::span<const int64_t> indices) {
    for (; !indices.empty(); indices = indices.subspan(stride_)) {
      FaceCorner& corner = corners_.emplace_back();
      const int64_t vertex = indices[positions_.offset];
      KILN_ASSIGN_OR_RETURN(const double* position, positions_.table->Row(vertex, 3));
      corner.position = glm::make_vec3(position);
      KILN_ASSIGN_OR_RETURN(corner.normal, normals_.At<3>(indices));
      KILN_ASSIGN_OR_RETURN(corner.color, colors_.At<3>(indices));
      KILN_ASSIGN_OR_RETURN(corner.uvs[0], uvs_[0].At<2>(indices));
      KILN_ASSIGN_OR_RETURN(corner.uvs[1], uvs_[1].At<2>(indices));
      if (static_cast<size_t>(vertex) < shape_.skin.size()) {
        const glm::dmat4& matrix = shape_.skin[vertex];
        corner.position = matrix * glm::dvec4(glm::make_vec3(position), 1);
        if (corner.normal) corner.normal = NormalMatrix(matrix) * glm::dvec3(*corner.normal);
      }
    }
    return absl::OkStatus();
  }

  Document& document_;
  const Shape& shape_;
  Element primitive_;
  LoadContext& context_;
  // How many indices a corner has.
  size_t stride_ = 1;
  Input positions_;
  Input normals_;
  Input colors_;
  std::array<Input, 2> uvs_;
  std::vector<int64_t> sizes_;
  size_t next_size_ = 0;
  std::vector<FaceCorner> corners_;
  MeshData mesh_;
};

}  // namespace

Element MeshOf(Element geometry) {
  if (const Element mesh = geometry.child("mesh")) return mesh;
  // Without vertices, it is the hull of another.
  const Element convex = geometry.child("convex_mesh");
  return convex.child("vertices") ? convex : Element();
}

absl::StatusOr<const Table*> PositionsOf(Document& document, Element mesh) {
  return document.TableOf(InputOf(mesh.child("vertices"), "POSITION"));
}

bool HasFaces(Element primitive) {
  constexpr auto kKinds = std::to_array<std::string_view>(
      {"triangles", "polylist", "polygons", "tristrips", "trifans"});
  return std::ranges::contains(kKinds, std::string_view(primitive.name()));
}

std::vector<Element> UvInputsOf(Element primitive) {
  std::vector<Element> inputs;
  for (const Element parent : {primitive, primitive.parent().child("vertices")}) {
    for (const Element input : parent.children("input")) {
      if (AttributeOf(input, "semantic") == "TEXCOORD") inputs.push_back(input);
    }
  }
  return inputs;
}

absl::StatusOr<MeshData> ReadFaces(Document& document, const Shape& shape, Element primitive,
                                   const std::array<Element, 2>& uv_inputs, LoadContext& context) {
  absl::StatusOr<MeshData> mesh = FaceReader(document, shape, primitive, context).Read(uv_inputs);
  if (!mesh.ok()) return InContext(Describe(shape.mesh.parent()), mesh.status());
  return mesh;
}

}  // namespace kiln::collada
