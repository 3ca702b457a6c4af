#include "server/worker/session/executor.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "proto/wire_limits.h"
#include "server/worker/objects/addresses.h"

namespace kiln::worker {
namespace {

using namespace std::chrono_literals;

// How often a spinning executor looks at its sockets, which costs a system call.
constexpr auto kEventInterval = 100us;
// A captured training step's physics and network lie between its rings, and it waits for each.
constexpr auto kSpinForRing = 50ms;
// Waking takes 30 us in a virtual machine, so this keeps an unrung doorbell under 1% of a core.
constexpr auto kLongestNapForRing = 8ms;
// A client that waits on this core would otherwise take one step in each time slice.
constexpr auto kYieldInterval = 500us;

constexpr auto kSpanInterval = 20ms;

constexpr size_t kUnusedKernelsKept = 256;
constexpr auto kTrimInterval = 100ms;

}  // namespace

Executor::Executor(const Services& services, const Registry& registry)
    : services_(services),
      registry_(registry),
      spin_while_busy_(services.device.driver().info().is_gpu ? Spinner::kWhileGpuWorks
                                                              : Spinner::kWhileWorking),
      idle_spin_(services.options.has_idle_spin_us()
                     ? std::optional(std::chrono::microseconds(services.options.idle_spin_us()))
                     : std::nullopt),
      front_watch_(services.loop.WhileReadable(services.front.fd(), [this] { ReadFromFront(); })) {}

absl::Status Executor::Run() {
  // Each session's addresses, slabs and kernels come first. Its other objects come in turns, while
  // the sessions that are whole are served.
  while (!end_ && !serving_) services_.loop.RunOnce();
  Spinner quiet;
  Clock::time_point last_events = Clock::now();
  Clock::time_point last_rest = last_events;
  while (!end_) {
    KILN_ASSIGN_OR_RETURN(const bool active, ServeSessions());
    const Clock::time_point now = Clock::now();
    if (active) {
      quiet.Restart();
      idle_spin_.NoteRound(now);
    }
    if (now > spans_due_) SendSpans();
    if (now - last_events > kEventInterval) {
      services_.loop.RunOnce(0us);
      last_events = now;
    } else if (!active) {
      Rest(quiet);
      last_rest = now;
    }
    if (active && now - last_rest > kYieldInterval) {
      std::this_thread::yield();
      last_rest = now;
    }
  }
  return *end_;
}

absl::StatusOr<bool> Executor::ServeSessions() {
  probation_.Advance();
  bool active = false;
  for (const auto& session : sessions_) {
    KILN_ASSIGN_OR_RETURN(const bool session_active, session->Serve());
    if (session_active) idle_spin_.NoteActive(session->number());
    active |= session_active;
  }
  probation_.ForgetFinished();
  std::erase_if(sessions_, [](const auto& session) { return session->is_finished(); });
  if (services_.device.has_retired() && !IsBusy()) services_.device.FreeRetired();
  return active;
}

bool Executor::IsBusy() const {
  return std::ranges::any_of(sessions_,
                             [](const auto& session) { return !session->workspace().idle(); });
}

void Executor::Rest(Spinner& quiet) {
  const bool busy = IsBusy();
  const bool expects_ring = std::ranges::any_of(sessions_, &Session::expects_ring);
  Clock::duration limit = expects_ring ? kSpinForRing : idle_spin_.limit();
  if (busy) limit = std::max(limit, spin_while_busy_);
  const bool spins = quiet.Turn(limit);
  // Not only before sleep, which a client that keeps stepping never allows.
  if (!busy && (!spins || Clock::now() > trim_due_)) {
    services_.device.kernels().Trim(kUnusedKernelsKept);
    trim_due_ = DeadlineIn(kTrimInterval);
  }
  if (spins) return;
  SendSpans();
  std::optional<EventLoop::Duration> timeout;
  if (busy || expects_ring) {
    timeout = std::chrono::ceil<EventLoop::Duration>(
        quiet.nap(busy ? Spinner::kLongestNap : kLongestNapForRing));
  } else if (!probation_.empty()) {
    // A request does not wake the executor while its session is held.
    timeout = Spinner::kLongestNap;
  }
  if (std::ranges::all_of(sessions_, &Session::PrepareToSleep)) services_.loop.RunOnce(timeout);
  for (const auto& session : sessions_) session->WakeUp();
}

void Executor::SendSpans() {
  runtime::Tracer& tracer = services_.device.tracer();
  if (!tracer.has_spans()) return;
  spans_.Add(tracer.TakeSpans());
  spans_due_ = DeadlineIn(kSpanInterval);
}

void Executor::ReadFromFront() {
  internal::ToWorker message;
  std::vector<UniqueFd> descriptors;
  const absl::StatusOr<bool> received = services_.front.TryReceive(message, descriptors);
  if (!received.ok()) end_ = absl::OkStatus();
  if (!received.value_or(false)) return;

  if (message.has_serve()) {
    serving_ = true;
  } else if (message.has_trim()) {
    services_.device.Trim();
  } else if (message.has_ping()) {
    internal::ToFront pong;
    pong.set_pong(true);
    services_.front.Send(pong).IgnoreError();  // If the front has gone, the next read shows that.
  } else if (message.has_trace_until_ns()) {
    services_.device.tracer().RecordUntil(
        Deadline(std::chrono::nanoseconds(message.trace_until_ns())));
  } else if (message.has_entry()) {
    entries_.push_back({std::move(*message.mutable_entry()),
                        descriptors.empty() ? UniqueFd() : std::move(descriptors.front())});
  } else if (message.has_restore()) {
    const absl::Status status = Restore(*message.mutable_restore());
    if (!status.ok()) GiveUp(message.restore().session(), status);
  } else {
    const absl::Status status = Attach(message.attach(), std::move(descriptors));
    if (!status.ok()) GiveUp(message.attach().session(), status);
  }
}

void Executor::GiveUp(uint64_t session, const absl::Status& failure) {
  // A neighbour's fault may not have been noticed yet. The next worker then takes the session on.
  if (absl::Status context = absl::IsAborted(failure) ? failure : CheckContext(services_.device);
      !context.ok()) {
    end_ = std::move(context);
  } else if (Session* attached = FindSession(session)) {
    attached->End(failure);
  } else {
    ReportEnded(services_.front, session, failure);
  }
}

Session* Executor::FindSession(uint64_t number) const {
  const auto found = std::ranges::find(sessions_, number, &Session::number);
  return found != sessions_.end() && (*found)->is_open() ? found->get() : nullptr;
}

absl::Status Executor::Attach(const internal::ToWorker::Attach& attach,
                              std::vector<UniqueFd> descriptors) {
  // Those of an earlier worker's that come first. If there are none, the session is new.
  const std::vector<KeptEntry> entries = std::exchange(entries_, {});
  if (descriptors.empty()) return Internal("a session came without descriptors");
  KILN_ASSIGN_OR_RETURN(RequestLog log, RequestLog::Open(descriptors.back()));
  descriptors.pop_back();
  KILN_ASSIGN_OR_RETURN(Channel channel,
                        Channel::Open(Channel::Side::kWorker, std::move(descriptors)));
  KILN_ASSIGN_OR_RETURN(auto workspace,
                        entries.empty() ? StartWorkspace(attach) : MakeWorkspace(attach));
  sessions_.push_back(std::make_shared<Session>(registry_, attach, std::move(channel),
                                                std::move(log), std::move(workspace)));
  if (!entries.empty() || attach.has_more()) {
    KILN_RETURN_IF_ERROR(sessions_.back()->Restore(entries, attach.has_more()));
  }
  if (attach.probation_ms() != 0) {
    probation_.Add(*sessions_.back(), DeadlineIn(std::chrono::milliseconds(attach.probation_ms())));
  }
  return attach.has_more() ? absl::OkStatus() : ReportAttached(attach.session());
}

absl::Status Executor::Restore(internal::ToWorker::Restore& more) {
  Session* session = FindSession(more.session());
  if (session == nullptr) return absl::OkStatus();
  std::vector<KeptEntry> entries;
  entries.reserve(more.entries_size());
  for (internal::JournalEntry& entry : *more.mutable_entries())
    entries.push_back({std::move(entry)});
  KILN_RETURN_IF_ERROR(session->Restore(entries, more.has_more()));
  return more.has_more() ? absl::OkStatus() : ReportAttached(more.session());
}

absl::Status Executor::ReportAttached(uint64_t session) {
  internal::ToFront attached;
  attached.set_attached(session);
  return services_.front.Send(attached);
}

absl::StatusOr<std::unique_ptr<Workspace>> Executor::MakeWorkspace(
    const internal::ToWorker::Attach& attach) const {
  auto workspace = std::make_unique<Workspace>(services_, registry_.kinds, attach);
  KILN_RETURN_IF_ERROR(workspace->streams().Start());
  return workspace;
}

absl::StatusOr<std::unique_ptr<Workspace>> Executor::StartWorkspace(
    const internal::ToWorker::Attach& attach) const {
  for (uint64_t slot = 0; slot < kMaxSessionsPerAdapter; ++slot) {
    const uint64_t address = PoolAddress(slot);
    const auto starts_there = [&](Workspace& each) { return each.pools().StartsAt(address); };
    if (std::ranges::any_of(sessions_, starts_there, &Session::workspace)) continue;
    KILN_ASSIGN_OR_RETURN(auto workspace, MakeWorkspace(attach));
    KILN_RETURN_IF_ERROR(workspace->pools().Start(address));
    // An address of the driver's own choosing may not be free in the next worker.
    if (starts_there(*workspace)) return workspace;
  }
  return ResourceExhausted(
      "none of the adapter's {} ranges of addresses is free; it has {} sessions, counting those "
      "whose last kernels still run",
      kMaxSessionsPerAdapter, sessions_.size());
}

}  // namespace kiln::worker
