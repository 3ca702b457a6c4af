#pragma once

#include <coroutine>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>

#include "base/event_loop.h"
#include "base/thread_pool.h"
#include "kiln/v1/device.pb.h"
#include "server/control/request_log.h"
#include "server/worker/objects/workspace.h"
#include "server/worker/session/task.h"
#include "wire/replies.h"

namespace kiln::worker {

class Session;

// One request, or one ring of a doorbell, until it is answered; or work in the background. Its
// session owns it, and it owns the request and the task that handles that. So a task may refer to
// all three, and hold any of the session's objects.
class Call final : private TaskRunner {
 public:
  using List = std::pmr::list<Call>;

  // The id of a ring. No request has it.
  static constexpr uint64_t kRing = 0;
  // That of work in the background, which is answered to nobody.
  static constexpr uint64_t kBackground = kEveryRequest;
  // That of Registry::review_backlog.
  static constexpr uint64_t kReview = kBackground - 1;

  Call(Session& session, uint64_t id, RequestLog::Hold entry = {});
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  Session& session() const { return session_; }
  Workspace& workspace() const { return workspace_; }
  ObjectTable& objects() const { return workspace_.objects(); }
  uint64_t id() const { return id_; }
  v1::Request& request() { return request_; }
  bool is_one_way() const { return request_.one_way(); }
  // Its request's, or once it has one, its ring's.
  RequestLog::Hold& entry() { return entry_; }
  // Whether an earlier worker had taken it, and so may have done some of it.
  bool is_inherited() const { return entry_ && entry_->is_inherited; }

  // A stream that new work may go to. While the session waits to be resumed, that is only the setup
  // stream, for a call that is answered.
  absl::StatusOr<runtime::Stream*> FindStream(uint64_t handle) const;

  // Gives the object a handle, and returns that for the response; nothing may be awaited in
  // between. If the call fails after all, no handle is left which the client never hears of.
  uint64_t Publish(const SharedObject& object);
  // Sends a descriptor to go with the response.
  absl::Status Attach(const UniqueFd& descriptor) const;
  // What its errors start with, such as "mesh 'floor'"; empty for nothing.
  void set_subject(std::string subject) { subject_ = std::move(subject); }

  // These two last until it is answered. The session counts host memory against its queue's limit;
  // or takes no other request.
  void Hold(uint64_t bytes);
  void ServeAlone() const;

  // Submits `list`, and waits until it has run.
  Future<> Run(runtime::Stream& stream, runtime::CommandList list, Progress* progress = nullptr);
  // Waits while the session is held. After waiting for anything but the device, a task does this
  // before it starts work, which must not run beside another suspect's.
  Future<> Turn();
  // It ends with a Turn.
  Task<> Sleep(EventLoop::Duration delay);

  // Runs `work` on one of Services::loaders. It may use the task's variables, which stay until it
  // is back even if the session ends, but nothing else of the session's.
  Task<> Offload(absl::FunctionRef<void()> work);
  // The same for long work for the host's cores, which should give up once Session::ended. It waits
  // for the session's other builds, but never for another session's.
  Task<> Build(absl::FunctionRef<void()> work);

  // Runs `task` as one of the session's Chores, each piece of which ends at a Yield.
  Task<> AsChore(Task<> task);
  struct Yielding : std::suspend_always {
    void await_suspend(std::coroutine_handle<> next) const { call.Pause(next); }
    Call& call;
  };
  // Only within AsChore.
  Yielding Yield() { return {{}, *this}; }

  // For CallTable.
  absl::Status Reply(v1::Reply&& reply);

 private:
  friend Session;

  using Spawn = absl::FunctionRef<absl::Status(ThreadPool::Task)>;

  // These four may end the call, which is at `place` in its session's list.
  void Start(List::iterator place);
  void Start(List::iterator place, Task<> task);
  void Wake() override;
  void Advance();

  Task<> Handle(bool parsed, size_t request_bytes);
  Task<> ParseElsewhereAndHandle();
  // For a request whose work ended under an earlier worker.
  absl::Status ReportEnd();
  // `back` is called once `work` is over, on the executor's thread.
  Task<> RunElsewhere(Spawn spawn, absl::FunctionRef<void()> work, absl::FunctionRef<void()> back);
  bool is_request() const { return id_ != kRing && id_ < kReview; }
  void Finish(absl::Status status);
  // Such as "create_buffer".
  std::string_view Name() const;

  Session& session_;
  Workspace& workspace_;
  uint64_t id_;
  RequestLog::Hold entry_;
  List::iterator place_;
  std::optional<Clock::time_point> traced_from_;
  v1::Request request_;
  bool is_long_ = false;
  std::string subject_;
  std::vector<uint64_t> published_;
  uint64_t held_bytes_ = 0;
  // Whether another thread may be using its task's variables.
  bool is_lent_ = false;
  // Null unless it is in AsChore, whose chore ends with this.
  std::shared_ptr<void> chore_;
  std::optional<Task<>> task_;
};

}  // namespace kiln::worker
