#include "server/front/supervisor.h"

#include <chrono>
#include <csignal>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "proto/errors.h"
#include "proto/wire_limits.h"

namespace kiln::front {
namespace {

// A worker that cannot start is tried again after 0.1 s, then 0.2 s, and so on: 13 s in all.
constexpr std::chrono::milliseconds kFirstRetryDelay(100);
constexpr int kMaxFailedStarts = 8;
constexpr std::chrono::seconds kStartTimeout(60);
constexpr int kMaxFailedAttaches = 3;

}  // namespace

Supervisor::Supervisor(EventLoop& loop, v1::Adapter adapter, internal::WorkerOptions options,
                       StateCallback on_state_change, LookUp look_up)
    : loop_(loop),
      adapter_(std::move(adapter)),
      name_(Format("{}:{}", adapter_.backend(), adapter_.ordinal())),
      options_(std::move(options)),
      on_state_change_(std::move(on_state_change)),
      look_up_(std::move(look_up)) {
  options_.set_backend(adapter_.backend());
  options_.set_ordinal(adapter_.ordinal());
  SetState(v1::Adapter::STATE_STARTING);
  StartWorker();
}

absl::StatusOr<std::vector<UniqueFd>> Supervisor::OpenSession(uint64_t number,
                                                              UniqueFd client_process) {
  if (adapter_.state() == v1::Adapter::STATE_FAILED) {
    return Unavailable("adapter {} is out of service: {}", name_, adapter_.last_failure());
  }
  if (sessions_.size() == kMaxSessionsPerAdapter) {
    return ResourceExhausted("adapter {} has {} sessions, which is the limit", name_,
                             kMaxSessionsPerAdapter);
  }
  std::vector<UniqueFd> client_descriptors;
  KILN_ASSIGN_OR_RETURN(ChannelAnchor channel, ChannelAnchor::Create(client_descriptors));
  SessionRecord& session = sessions_.try_emplace(number, number, std::move(channel)).first->second;
  if (client_process) session.EndWithProcess(loop_, std::move(client_process));
  if (adapter_.state() == v1::Adapter::STATE_SERVING) HandOver(number);
  return client_descriptors;
}

void Supervisor::ShowRecord(const internal::Record& wanted, MessageSocket& socket) {
  if (!sessions_.contains(wanted.session())) return;
  // The worker may have told its client of a record that is still in the socket.
  while (worker_ && ReadMessage()) {
  }
  if (const auto found = sessions_.find(wanted.session()); found != sessions_.end()) {
    found->second.Show(wanted.key(), socket);
  }
}

void Supervisor::Stop(const absl::Status& reason) {
  readable_ = writable_ = exited_ = timer_ = {};
  while (!sessions_.empty()) EndSession(sessions_.begin()->first, reason);
  worker_.reset();
  adapter_.set_worker_process(0);
  adapter_.set_last_failure(reason.message());
  SetState(v1::Adapter::STATE_FAILED);
}

void Supervisor::SetState(v1::Adapter::State state) {
  adapter_.set_state(state);
  on_state_change_(adapter_);
}

void Supervisor::StartWorker() {
  internal::ToWorker task;
  *task.mutable_start() = options_;
  absl::StatusOr<WorkerProcess> worker = WorkerProcess::Start(task);
  if (!worker.ok()) {
    OnFailure(std::string(worker.status().message()));
    return;
  }
  worker_.emplace(*std::move(worker));
  adapter_.set_worker_process(worker_->process.id());
  readable_ = loop_.WhileReadable(worker_->socket.fd(), [this] { ReadMessage(); });
  exited_ = loop_.WhileReadable(worker_->process.exit_fd(), [this] { OnWorkerExit(); });
  timer_ = loop_.After(kStartTimeout, [this] {
    last_words_ = Format("it did not start within {} s", kStartTimeout.count());
    worker_->process.Signal(SIGKILL);
    OnWorkerExit();  // One that is stuck in its driver may never exit.
  });
}

bool Supervisor::ReadMessage() {
  internal::ToFront message;
  std::vector<UniqueFd> descriptors;
  const absl::StatusOr<bool> received = worker_->socket.TryReceive(message, descriptors);
  if (!received.ok()) {
    // It is dying; or its records can no longer be kept whole, and it must not go on without them.
    if (!absl::IsUnavailable(received.status())) last_words_ = received.status().message();
    readable_ = {};
    worker_->process.Signal(SIGKILL);
    return false;
  }
  if (*received) {
    OnMessage(std::move(message), descriptors.empty() ? UniqueFd() : std::move(descriptors[0]));
  }
  return *received;
}

void Supervisor::OnMessage(internal::ToFront message, UniqueFd descriptor) {
  // A message of another kind reads as naming session 0, which there never is.
  const auto find = [this](const auto& change) {
    const auto found = sessions_.find(change.session());
    return found != sessions_.end() ? &found->second : nullptr;
  };
  if (message.has_ready()) {
    OnReady();
  } else if (message.has_failure()) {
    last_words_ = message.failure();
  } else if (message.has_look_up()) {
    // The answer reads workers' messages, so it waits until this one has been dealt with.
    loop_.Post([this, wanted = message.look_up(), descriptor = std::move(descriptor)] mutable {
      MessageSocket socket(std::move(descriptor));
      look_up_(wanted, socket);
    });
  } else if (message.has_attached()) {
    attaching_.erase(message.attached());
  } else if (message.has_batch()) {
    for (auto& change : *message.mutable_batch()->mutable_changes()) {
      OnMessage(std::move(change), {});
    }
  } else if (message.has_ended()) {
    const internal::ToFront::Ended& ended = message.ended();
    EndSession(ended.session(), ended.has_error() ? FromProto(ended.error()) : absl::OkStatus());
  } else if (SessionRecord* keeper = find(message.keep())) {
    keeper->Keep(std::move(*message.mutable_keep()), std::move(descriptor));
  } else if (SessionRecord* holder = find(message.set_handle())) {
    holder->SetHasHandle(message.set_handle().key(), message.set_handle().has_handle());
  } else if (SessionRecord* forgetter = find(message.forget())) {
    forgetter->Forget(message.forget().key());
  } else if (SessionRecord* resumed = find(message.resumed())) {
    resumed->OnResumed(message.resumed().last_lost_ticket());
  }
}

void Supervisor::OnReady() {
  Log(LogLevel::kInfo, "{} ({}) is served by process {}", name_, adapter_.name(),
      worker_->process.id());
  failed_starts_ = 0;
  timer_ = {};
  SetState(v1::Adapter::STATE_SERVING);
  // HandOver may end the session that it is given.
  for (auto next = sessions_.begin(); next != sessions_.end();) HandOver((next++)->first);
  internal::ToWorker serve;
  serve.set_serve(true);
  worker_->socket.Queue(serve);
  Flush();
}

void Supervisor::HandOver(uint64_t session) {
  attaching_.try_emplace(session);
  if (const absl::Status status = sessions_.at(session).HandTo(worker_->socket); !status.ok()) {
    EndSession(session, status);
  }
  Flush();
}

void Supervisor::Flush() {
  // An error means that the worker is dying, which OnWorkerExit deals with.
  writable_ = worker_->socket.Flush().value_or(true)
                  ? EventLoop::Watch()
                  : loop_.WhileWritable(worker_->socket.fd(), [this] { Flush(); });
}

void Supervisor::OnWorkerExit() {
  // It may have replied to a client on the strength of records that are still in the socket.
  while (ReadMessage()) {
  }
  const ExitStatus exit = worker_->process.Wait({}).value_or(ExitStatus());
  readable_ = writable_ = exited_ = timer_ = {};
  worker_.reset();
  adapter_.set_worker_process(0);
  const std::string last_words = Shortened(std::exchange(last_words_, ""), 1024);
  const std::string running = std::exchange(running_, "");
  OnFailure(Format("the worker of adapter {}{} {}", name_,
                   running.empty() ? "" : Format(", while it ran {},", running),
                   last_words.empty() ? exit.Describe() : "failed: " + last_words));
}

void Supervisor::OnFailure(const std::string& cause) {
  Log(LogLevel::kError, "{}", cause);
  adapter_.set_last_failure(cause);
  if (adapter_.state() == v1::Adapter::STATE_SERVING) {
    adapter_.set_restarts(adapter_.restarts() + 1);
    for (auto& [number, session] : sessions_) session.OnWorkerDeath(cause);
    EndSessionThatKillsWorkers(cause);
    SetState(v1::Adapter::STATE_STARTING);
    StartWorker();
  } else if (++failed_starts_ < kMaxFailedStarts) {
    timer_ = loop_.After(kFirstRetryDelay * (1 << (failed_starts_ - 1)), [this] { StartWorker(); });
  } else {
    Stop(absl::UnavailableError(cause));
  }
}

void Supervisor::EndSessionThatKillsWorkers(const std::string& cause) {
  // Workers take sessions on in order, so the first that is left is the one that it died at.
  if (attaching_.empty() || ++attaching_.begin()->second < kMaxFailedAttaches) return;
  EndSession(attaching_.begin()->first, Aborted("the session cannot be restored: {}", cause));
}

void Supervisor::EndSession(uint64_t session, const absl::Status& reason) {
  attaching_.erase(session);
  const auto entry = sessions_.extract(session);
  if (entry.empty()) return;
  if (!reason.ok()) entry.mapped().NotifyEnd(reason);
  Log(LogLevel::kInfo, "session {} ended{}", session,
      reason.ok() ? "" : Format(": {}", reason.message()));
}

}  // namespace kiln::front
