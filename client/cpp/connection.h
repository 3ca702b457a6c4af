// What a session's objects share. Not for users.

#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include <unistd.h>

#include "client/cpp/graph.h"
#include "client/cpp/stream.h"
#include "client/cpp/transport.h"
#include "kiln/v1/device.pb.h"

namespace kiln {

// Numbers a session's requests, and matches replies to them. It has no thread: whichever caller is
// waiting reads for all. Thread-safe.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // What a thread has captured so far.
  struct Recording {
    v1::CreateGraphRequest request;
    Graph::Claims claims;
    // Handles that were dropped meanwhile, which its commands may name.
    std::vector<SharedHandle> dropped_handles;
  };

  // In a forked child, every call fails, and nothing touches the parent's session.
  explicit Connection(OpenedTransport opened) : opened_(std::move(opened)) {}
  ~Connection();

  const v1::OpenSessionResponse& session() const { return opened_.session; }
  bool uses_shared_memory() const { return opened_.shared_memory; }

  // Sends a request and returns its id. Unless it is one-way, pass that to Await or Abandon.
  absl::StatusOr<uint64_t> Send(v1::Request request);
  // An error reply becomes a status.
  absl::StatusOr<v1::Reply> Await(uint64_t id);
  void Abandon(uint64_t id);
  absl::StatusOr<v1::Reply> Call(v1::Request request);

  // Submits a command, or records it if this thread is capturing. `claims` are the frames it draws.
  absl::StatusOr<Ticket> Submit(v1::Command command, const SubmitOptions& options,
                                const Graph::Claims& claims = {});
  absl::StatusOr<v1::WaitResponse> Wait(uint64_t ticket, bool poll);
  void Release(uint64_t handle);

  absl::Status BeginCapture();
  Recording EndCapture(std::thread::id thread);
  // Refuses `action`, such as "a write", if this thread is capturing.
  absl::Status CheckNotCapturing(std::string_view action);

  void Close();

 private:
  // Comes before any lock, which a fork may have left held.
  absl::Status CheckNotForked() const;
  // Reads one reply, or waits for the thread that is reading. `lock` holds `mutex_`.
  void ReadOrWait(std::unique_lock<std::mutex>& lock, Deadline deadline);
  void Deliver(v1::Reply reply);
  absl::Status Flush();

  OpenedTransport opened_;
  pid_t owner_ = getpid();

  // Keeps ids in order. It is taken before `mutex_`.
  std::mutex send_mutex_;
  uint64_t last_id_ = 1;  // 1 opened the session.

  std::mutex mutex_;
  std::condition_variable delivered_;
  bool reading_ = false;
  std::map<uint64_t, std::optional<v1::Reply>> replies_;
  absl::Status ended_;
  std::map<std::thread::id, Recording> recordings_;
};

// Protocol buffers carry only UTF-8 as text.
absl::Status CheckText(std::string_view what, std::string_view text);

}  // namespace kiln
