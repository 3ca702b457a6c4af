#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include <sys/socket.h>

#include "base/event_loop.h"
#include "base/unique_fd.h"

namespace kiln::front {

// A Unix socket that the daemon accepts from, which is how it learns who calls. Its file goes when
// this is destroyed. It belongs to its loop's thread.
class Listener {
 public:
  // The connection does not block.
  using OnConnection = std::function<void(UniqueFd connection, const ucred& peer)>;

  // Replaces any socket at `path`. The new one is for this user, and for `group`.
  static absl::StatusOr<std::unique_ptr<Listener>> Create(const std::filesystem::path& path,
                                                          std::optional<gid_t> group);
  ~Listener() { unlink(path_.c_str()); }

  // Until this is called, callers wait.
  void Serve(EventLoop& loop, OnConnection on_connection);

 private:
  Listener(std::filesystem::path path, UniqueFd socket)
      : path_(std::move(path)), socket_(std::move(socket)) {}

  void Watch(EventLoop& loop);
  void Accept(EventLoop& loop);

  std::filesystem::path path_;
  UniqueFd socket_;
  OnConnection on_connection_;
  EventLoop::Watch accepting_;
};

}  // namespace kiln::front
