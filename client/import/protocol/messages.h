// A client sends its kiln-reader one request, and gets one reply.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_options.h"
#include "client/import/data/model_file.h"

namespace kiln {

// The reader is started with kVersion as its argument, and exits with this if its own is another.
inline constexpr int kWrongReaderVersion = 2;
// It exits with this when it has used all of the memory that it is allowed.
inline constexpr int kReaderOutOfMemory = 3;

struct ReadRequest {
  enum class Kind : uint8_t { kModelFile, kImageFile };

  Kind kind;
  std::string path;
  LoadOptions options;
};

struct ReadFailure {
  absl::StatusCode code;
  std::string message;
};

using ReadReply = std::variant<ReadFailure, ModelFile, AnyImage>;

// These block on a stream socket, and call `check_interrupt`, unless it is empty, about every 50
// ms. UNAVAILABLE if the other side has gone. Both sides must be of one build.
template <typename Message>
absl::Status SendMessage(int socket, const Message& message,
                         const std::function<absl::Status()>& check_interrupt = {});
template <typename Message>
absl::StatusOr<Message> ReceiveMessage(int socket,
                                       const std::function<absl::Status()>& check_interrupt = {});

}  // namespace kiln
