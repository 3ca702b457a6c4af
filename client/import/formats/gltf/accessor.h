#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

#include <glm/vec4.hpp>

#include "client/import/formats/gltf/document.h"

namespace kiln::gltf {

// By glTF's numbers for them.
enum class Component : uint16_t {
  kInt8 = 5120,
  kUint8 = 5121,
  kInt16 = 5122,
  kUint16 = 5123,
  kInt32 = 5124,
  kUint32 = 5125,
  kFloat = 5126,
};

// Rows of numbers in bytes that it does not own. A row is decoded when it is asked for, so many
// primitives may each take a few of a long one.
struct Accessor {
  // Up to four of a row's numbers, from `first` on. The rest are as in `fill`.
  glm::dvec4 At(uint64_t row, uint32_t first = 0, glm::dvec4 fill = glm::dvec4(0)) const;
  // What an integer of all ones is read as; 1 for floats.
  double full_scale() const;

  uint64_t count = 0;
  uint32_t width = 0;
  Component component = Component::kFloat;
  bool normalized = false;
  // Null if the rows are zeros.
  const char* data = nullptr;
  uint64_t stride = 0;
  // The rows that a sparse accessor replaces.
  std::unordered_map<uint64_t, const char*> replaced;
};

// A document's accessors, each of which is checked once.
class Accessors {
 public:
  explicit Accessors(Document& document) : document_(document) {}

  // The one that `index` names, whose rows must have at least `least_width` numbers.
  absl::StatusOr<const Accessor*> Find(Json index, uint32_t least_width);

 private:
  // Sets `data` and `stride` from the bufferView and byteOffset of `place`.
  absl::Status Locate(Json place, Accessor& accessor);
  absl::Status Replace(Json sparse, Accessor& accessor);

  Document& document_;
  std::map<const void*, Accessor> known_;
};

}  // namespace kiln::gltf
