#include "client/import/formats/gltf/meshopt.h"

#include <meshoptimizer.h>

#include "base/text.h"

namespace kiln::gltf {
namespace {

using MeshoptDecoder = int(void*, size_t, size_t, const unsigned char*, size_t);
using MeshoptFilter = void(void*, size_t, size_t);

// These two give null unless the library takes such elements, which it does not check itself.
MeshoptDecoder* DecoderFor(std::string_view mode, uint64_t count, uint64_t stride) {
  if (mode == "ATTRIBUTES" && stride > 0 && stride <= 256 && stride % 4 == 0) {
    return meshopt_decodeVertexBuffer;
  }
  if (stride != 2 && stride != 4) return nullptr;
  if (mode == "TRIANGLES" && count % 3 == 0) return meshopt_decodeIndexBuffer;
  if (mode == "INDICES") return meshopt_decodeIndexSequence;
  return nullptr;
}

MeshoptFilter* FilterFor(std::string_view filter, uint64_t stride) {
  if (filter == "NONE") return [](void* /*data*/, size_t /*count*/, size_t /*stride*/) {};
  if (filter == "EXPONENTIAL" && stride % 4 == 0) return meshopt_decodeFilterExp;
  if (filter == "QUATERNION" && stride == 8) return meshopt_decodeFilterQuat;
  if (stride != 4 && stride != 8) return nullptr;
  if (filter == "OCTAHEDRAL") return meshopt_decodeFilterOct;
  return filter == "COLOR" ? meshopt_decodeFilterColor : nullptr;
}

}  // namespace

absl::StatusOr<std::string> DecodeMeshopt(Json extension, std::string_view bytes,
                                          LoadContext& context) {
  const uint64_t count = extension["count"].Count();
  const uint64_t stride = extension["byteStride"].Count();
  const std::string_view mode = extension["mode"].Text();
  const std::string_view filter_name = extension["filter"].Text("NONE");
  MeshoptDecoder* decode = DecoderFor(mode, count, stride);
  MeshoptFilter* filter = FilterFor(filter_name, stride);
  if (decode == nullptr || filter == nullptr) {
    return extension.Fail(Format("cannot have {} elements of {} bytes in mode {} with filter {}",
                                 count, stride, Quoted(mode), Quoted(filter_name)));
  }
  // At best, two bits stand for one byte of each of 256 vertices.
  constexpr uint64_t kBestRatio = 1024;
  if (count * stride > kBestRatio * bytes.size()) {
    return extension.Fail(Format("cannot hold {} elements in {} bytes", count, bytes.size()));
  }
  KILN_RETURN_IF_ERROR(context.Reserve(kDecodedBytes, count * stride));
  std::string decoded(count * stride, '\0');
  if (decode(decoded.data(), count, stride, reinterpret_cast<const unsigned char*>(bytes.data()),
             bytes.size()) != 0) {
    return extension.Fail("names data that is damaged");
  }
  filter(decoded.data(), count, stride);
  return decoded;
}

}  // namespace kiln::gltf
