#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>

#include "base/status.h"
#include "client/cpp/array.h"
#include "client/cpp/stream.h"
#include "client/cpp/view.h"

namespace kiln {

class FrameClaim;

// One render. Reading it is an error if its work failed or was lost, and once its sensor has
// rendered again. What Read, Export and Copy gave stays as it is.
//
// Besides its outputs it has these facts, about what each world was last drawn from:
//   poses       Pose [worlds]           the sensor's, in the world
//   extrinsics  float [worlds, 4, 4]    a camera's: from the world to OpenCV's camera frame
//   intrinsics  Intrinsics [worlds]     a camera's
//   numbers     uint32_t [worlds]       how many frames the world has had
class Frame {
 public:
  explicit Frame(std::shared_ptr<const FrameClaim> claim) : claim_(std::move(claim)) {}

  // The buffer that holds the output or fact called `name`, for commands to read.
  absl::StatusOr<Array> Find(std::string_view name) const;

  // Waits for the frame, and copies one. `Element` is uint8_t, int32_t, uint32_t or float, as its
  // dtype.
  template <typename Element>
  absl::StatusOr<std::vector<Element>> Read(std::string_view name) const {
    KILN_ASSIGN_OR_RETURN(const Array array, Find(name));
    if (array.dtype != DtypeOf(Element())) {
      return absl::InvalidArgumentError(
          absl::StrCat("output '", name, "' is ", array.dtype, ", not ", DtypeOf(Element())));
    }
    KILN_ASSIGN_OR_RETURN(const Stream drawn_on, stream());
    KILN_ASSIGN_OR_RETURN(std::vector<Element> elements, array.buffer.Read<Element>(drawn_on));
    KILN_RETURN_IF_ERROR(CheckDrawn());
    return elements;
  }
  // Waits for the frame, and gives a view of a copy on the device, which no later work changes. It
  // needs a local session.
  //
  // A frame that was captured is refused, since either its latest launch or every launch could be
  // meant: export its Copy, or one of Sensor::outputs.
  absl::StatusOr<View> Export(std::string_view name) const;
  // The same frame in buffers of its own, which no later render changes. It waits for the frame.
  absl::StatusOr<Frame> Copy() const;

  // The stream that draws it, on which work that reads it need not wait first.
  absl::StatusOr<Stream> stream() const;
  // For a frame that was captured, the rest are about the graph's latest launch.
  absl::StatusOr<Ticket> ticket() const;
  absl::StatusOr<Completion> Wait() const;
  absl::StatusOr<bool> Done() const;
  // Waits for it, and fails unless its buffers hold it. Call it after reading those yourself.
  absl::Status CheckDrawn() const;

 private:
  static std::string_view DtypeOf(std::same_as<uint8_t> auto /*element*/) { return "uint8"; }
  static std::string_view DtypeOf(std::same_as<int32_t> auto /*element*/) { return "int32"; }
  static std::string_view DtypeOf(std::same_as<uint32_t> auto /*element*/) { return "uint32"; }
  static std::string_view DtypeOf(std::same_as<float> auto /*element*/) { return "float32"; }

  std::shared_ptr<const FrameClaim> claim_;
};

}  // namespace kiln
