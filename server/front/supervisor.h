#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "kiln/internal/control.pb.h"
#include "kiln/v1/adapters.pb.h"
#include "server/front/session_record.h"
#include "server/front/worker_process.h"

namespace kiln::front {

// Keeps one adapter's worker running, and hands each new worker the sessions of the last.
// It belongs to its loop's thread, and never waits for the worker.
class Supervisor {
 public:
  using StateCallback = std::function<void(const v1::Adapter&)>;
  // Answers a ToFront.look_up, which may be for a session of any adapter.
  using LookUp = std::function<void(const internal::Record& wanted, MessageSocket& socket)>;

  Supervisor(EventLoop& loop, v1::Adapter adapter, internal::WorkerOptions options,
             StateCallback on_state_change, LookUp look_up);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  const v1::Adapter& adapter() const { return adapter_; }
  // Such as "cuda:0".
  const std::string& name() const { return name_; }
  // Whether its first worker has neither started nor failed to.
  bool is_untried() const {
    return adapter_.state() == v1::Adapter::STATE_STARTING && adapter_.last_failure().empty();
  }
  // Whether its last worker started, even if that has since died.
  bool is_working() const { return failed_starts_ == 0; }

  // Returns what the client's Channel::Open takes. The session ends when that channel closes, or
  // with `client_process`, a pidfd, if there is one.
  absl::StatusOr<std::vector<UniqueFd>> OpenSession(uint64_t number, UniqueFd client_process);

  // Its part of a LookUp, if it has the session.
  void ShowRecord(const internal::Record& wanted, MessageSocket& socket);

  // Ends every session with `reason`, and kills the worker for good.
  void Stop(const absl::Status& reason);

 private:
  void StartWorker();
  void SetState(v1::Adapter::State state);
  // Returns whether there was a message.
  bool ReadMessage();
  void OnMessage(internal::ToFront message, UniqueFd descriptor);
  void OnReady();
  void OnWorkerExit();
  void OnFailure(const std::string& cause);
  void EndSessionThatKillsWorkers(const std::string& cause);
  void HandOver(uint64_t session);
  void Flush();
  void EndSession(uint64_t session, const absl::Status& reason);

  EventLoop& loop_;
  v1::Adapter adapter_;
  std::string name_;
  internal::WorkerOptions options_;
  StateCallback on_state_change_;
  LookUp look_up_;
  std::map<uint64_t, SessionRecord> sessions_;

  // Sessions that the worker has been handed and has not yet taken on, with how many workers have
  // died at each.
  std::map<uint64_t, int> attaching_;

  std::optional<WorkerProcess> worker_;
  EventLoop::Watch readable_;
  EventLoop::Watch writable_;
  EventLoop::Watch exited_;
  // Until the next try at starting, or until a start is given up.
  EventLoop::Watch timer_;
  // What the worker said before it exited, if anything.
  std::string last_words_;
  // See ToFront.running.
  std::string running_;
  // Workers in a row that did not get as far as serving.
  int failed_starts_ = 0;
};

}  // namespace kiln::front
