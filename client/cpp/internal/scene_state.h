#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "client/cpp/internal/connection.h"
#include "client/cpp/scene.h"

namespace kiln {

// What a scene's copies share.
struct Scene::State {
  struct KnownArray {
    Array array;
    // `additions`, when it was last found to have the scene's capacity.
    std::optional<uint64_t> checked;
  };

  // Makes a call after which the scene may have outgrown its arrays.
  absl::StatusOr<v1::Reply> CallToAdd(v1::Request request) {
    Connection& connection = *handle->connection();
    KILN_RETURN_IF_ERROR(connection.AwaitEnqueued());
    absl::StatusOr<v1::Reply> reply = connection.Call(std::move(request));
    ++additions;
    connection.NoteEdit();
    return reply;
  }
  absl::StatusOr<uint32_t> RequestIndex(v1::Request request);
  absl::StatusOr<v1::GetWorldBufferResponse> RequestArray(std::string_view name, uint32_t columns,
                                                          bool keep_size) const;

  SharedHandle handle;
  std::atomic<uint64_t> additions = 0;
  // Guards `arrays`. The daemon gives the same handle each time, and only one Handle may own it.
  std::timed_mutex mutex;
  std::map<std::string, KnownArray, std::less<>> arrays;
};

}  // namespace kiln
