#include "client/import/formats/gltf/draco.h"

#include <optional>

#include <draco/compression/decode.h>

#include "base/text.h"

namespace kiln::gltf {
namespace {

std::optional<Component> ComponentFor(draco::DataType type) {
  switch (type) {
    case draco::DT_INT8:
      return Component::kInt8;
    case draco::DT_UINT8:
      return Component::kUint8;
    case draco::DT_INT16:
      return Component::kInt16;
    case draco::DT_UINT16:
      return Component::kUint16;
    case draco::DT_INT32:
      return Component::kInt32;
    case draco::DT_UINT32:
      return Component::kUint32;
    case draco::DT_FLOAT32:
      return Component::kFloat;
    default:
      return std::nullopt;
  }
}

// A value for each point, where Draco keeps each distinct one once.
absl::StatusOr<DracoMesh::Attribute> Expand(const draco::PointAttribute& source,
                                            Component component, uint32_t points) {
  const uint64_t stride = source.byte_stride();
  DracoMesh::Attribute attribute = {.accessor = {.count = points,
                                                 .width = source.num_components(),
                                                 .component = component,
                                                 .normalized = source.normalized(),
                                                 .stride = stride},
                                    .bytes = std::vector<char>(points * stride)};
  attribute.accessor.data = attribute.bytes.data();
  for (draco::PointIndex point(0); point < points; ++point) {
    const draco::AttributeValueIndex value = source.mapped_index(point);
    if (value >= source.size()) return InvalidArgument("a point has no value");
    source.GetValue(value, &attribute.bytes[point.value() * stride]);
  }
  return attribute;
}

}  // namespace

absl::StatusOr<DracoMesh> DecodeDraco(std::string_view bytes) {
  draco::DecoderBuffer buffer;
  buffer.Init(bytes.data(), bytes.size());
  const auto decoded = draco::Decoder().DecodeMeshFromBuffer(&buffer);
  if (!decoded.ok()) return InvalidArgument("{}", Printable(decoded.status().error_msg_string()));
  const draco::Mesh& source = *decoded.value();

  DracoMesh mesh = {.vertices = source.num_points()};
  mesh.triangles.reserve(source.num_faces());
  for (draco::FaceIndex face(0); face < source.num_faces(); ++face) {
    const auto& [a, b, c] = source.face(face);
    mesh.triangles.push_back({a.value(), b.value(), c.value()});
  }
  for (int index = 0; index < source.num_attributes(); ++index) {
    const draco::PointAttribute& attribute = *source.attribute(index);
    if (const std::optional<Component> component = ComponentFor(attribute.data_type())) {
      KILN_ASSIGN_OR_RETURN(mesh.attributes[attribute.unique_id()],
                            Expand(attribute, *component, source.num_points()));
    }
  }
  return mesh;
}

}  // namespace kiln::gltf
