#include "server/worker/executor.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <ranges>
#include <thread>
#include <utility>

#include "proto/wire_limits.h"

namespace kiln::worker {
namespace {

using namespace std::chrono_literals;

// Naps are this fraction of the time waited so far, which bounds what they add to it.
constexpr int kNapDivisor = 64;
constexpr auto kLongestNap = 2ms;
// How often a spinning executor looks at its sockets, which costs a system call.
constexpr auto kEventInterval = 100us;
// Outlasts the gap between a simulation's steps. An executor that sleeps in each gap wakes late,
// and on a core that its clients have taken: 32 of them then make 40% fewer steps.
constexpr auto kSpinWhileIdle = 5ms;
// A client that waits on this core would otherwise take one step in each time slice.
constexpr auto kYieldInterval = 500us;

constexpr auto kSpanInterval = 20ms;
constexpr size_t kSpansPerMessage = 1024;

constexpr size_t kUnusedKernelsKept = 256;
constexpr auto kTrimInterval = 100ms;

// Far from where Linux and the sanitizers put anything, so that the next worker finds them free.
#ifdef __SANITIZE_THREAD__
constexpr backends::DeviceAddress kFirstSessionAddress = 0x10'0000'0000;  // It has room for seven.
#else
constexpr backends::DeviceAddress kFirstSessionAddress = 0x1100'0000'0000;
#endif

}  // namespace

Executor::Executor(const Services& services)
    : services_(services),
      front_watch_(services.loop.WhileReadable(services.front.fd(), [this] { ReadFromFront(); })) {}

absl::Status Executor::Run() {
  // Restoring loads kernels, which would wait for those of any session that was already served.
  while (!end_ && !serving_) services_.loop.RunOnce();
  Spinner quiet;
  Clock::time_point last_events = Clock::now();
  Clock::time_point last_rest = last_events;
  while (!end_) {
    KILN_ASSIGN_OR_RETURN(const bool active, ServeSessions());
    const Clock::time_point now = Clock::now();
    if (active) quiet.Restart();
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
  const bool spins = quiet.Turn(busy ? Spinner::kWhileWorking : kSpinWhileIdle);
  // Not only before sleep, which a client that keeps stepping never allows.
  if (!busy && (!spins || Clock::now() > trim_due_)) {
    services_.device.kernels().Trim(kUnusedKernelsKept);
    trim_due_ = DeadlineIn(kTrimInterval);
  }
  if (spins) return;
  SendSpans();
  std::optional<EventLoop::Duration> timeout;
  if (busy) {
    timeout = std::min<EventLoop::Duration>(
        std::chrono::ceil<EventLoop::Duration>(quiet.waited() / kNapDivisor), kLongestNap);
  } else if (!probation_.empty()) {
    timeout = kLongestNap;  // A request does not wake the executor while its session is held.
  }
  if (std::ranges::all_of(sessions_, &Session::PrepareToSleep)) services_.loop.RunOnce(timeout);
  for (const auto& session : sessions_) session->WakeUp();
}

void Executor::SendSpans() {
  runtime::Tracer& tracer = services_.device.tracer();
  if (!tracer.has_spans()) return;
  for (auto&& some :
       tracer.TakeSpans() | std::views::as_rvalue | std::views::chunk(kSpansPerMessage)) {
    internal::ToFront message;
    for (v1::Span&& span : some) message.mutable_spans()->mutable_spans()->Add(std::move(span));
    services_.front.Send(message)
        .IgnoreError();  // ReadFromFront sees it too if the front has gone.
  }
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
  } else if (message.has_trace_until_ns()) {
    services_.device.tracer().RecordUntil(
        Deadline(std::chrono::nanoseconds(message.trace_until_ns())));
  } else if (message.has_record()) {
    records_.push_back({std::move(*message.mutable_record()),
                        descriptors.empty() ? UniqueFd() : std::move(descriptors.front())});
  } else if (const absl::Status status = Attach(message.attach(), std::move(descriptors));
             !status.ok()) {
    // A neighbour's fault may not have been noticed yet. The next worker then takes the session on.
    if (absl::Status context = absl::IsAborted(status) ? status : CheckContext(); !context.ok()) {
      end_ = std::move(context);
    } else {
      ReportEnded(services_.front, message.attach().session(), status);
    }
  }
}

absl::Status Executor::Attach(const internal::ToWorker::Attach& attach,
                              std::vector<UniqueFd> descriptors) {
  Workspace::Origin origin = {.session = attach.session(),
                              .meter_slot = attach.meter_slot(),
                              .last_key = attach.last_key(),
                              .records = std::exchange(records_, {})};
  KILN_ASSIGN_OR_RETURN(Channel channel,
                        Channel::Open(Channel::Side::kWorker, std::move(descriptors)));
  KILN_ASSIGN_OR_RETURN(auto workspace, StartWorkspace(std::move(origin)));
  sessions_.push_back(
      std::make_shared<Session>(services_, attach, std::move(channel), std::move(workspace)));
  if (attach.probation_ms() != 0) {
    probation_.Add(*sessions_.back(), DeadlineIn(std::chrono::milliseconds(attach.probation_ms())));
  }
  internal::ToFront attached;
  attached.set_attached(attach.session());
  return services_.front.Send(attached);
}

absl::StatusOr<std::unique_ptr<Workspace>> Executor::StartWorkspace(
    Workspace::Origin origin) const {
  if (!origin.records.empty()) return Workspace::Create(services_, origin);
  for (uint64_t slot = 0; slot < kMaxSessionsPerAdapter; ++slot) {
    origin.free_address = kFirstSessionAddress + (slot * runtime::SlabPool::kAddressRangeBytes);
    const auto starts_there = [&](const Workspace& workspace) {
      return workspace.pool().first_address() == origin.free_address;
    };
    if (std::ranges::any_of(sessions_, starts_there, &Session::workspace)) continue;
    KILN_ASSIGN_OR_RETURN(auto workspace, Workspace::Create(services_, origin));
    // An address of the driver's own choosing may not be free in the next worker.
    if (starts_there(*workspace)) return workspace;
  }
  return ResourceExhausted(
      "none of the adapter's {} ranges of addresses is free; it has {} sessions, counting those "
      "whose last kernels still run",
      kMaxSessionsPerAdapter, sessions_.size());
}

absl::Status Executor::CheckContext() const {
  const absl::Status status = runtime::Timeline::Create(services_.device).status();
  return absl::IsAborted(status) ? status : absl::OkStatus();
}

}  // namespace kiln::worker
