#include "server/worker/session/call.h"

#include <system_error>
#include <thread>

#include <google/protobuf/wire_format_lite.h>

#include "base/log.h"
#include "proto/wire_limits.h"
#include "server/worker/session/registry.h"
#include "server/worker/session/session.h"
#include "wire/replies.h"

namespace kiln::worker {
namespace {

// For a request that holds so many things that parsing it would hold up other sessions: the fields
// that come before its call.
std::optional<v1::Request> HeadOfLongRequest(std::string_view request, const CallTable& calls) {
  using google::protobuf::internal::WireFormatLite;
  constexpr size_t kLongBytes = 32 << 10;
  constexpr int kLongestHeadBytes = 32;
  if (request.size() < kLongBytes) return std::nullopt;
  google::protobuf::io::CodedInputStream fields(reinterpret_cast<const uint8_t*>(request.data()),
                                                kLongestHeadBytes);
  size_t head_bytes = 0;
  uint32_t tag = fields.ReadTag();
  while (WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_VARINT &&
         WireFormatLite::SkipField(&fields, tag)) {
    head_bytes = fields.CurrentPosition();
    tag = fields.ReadTag();
  }
  const CallTable::Route* route = calls.Find(WireFormatLite::GetTagFieldNumber(tag));
  if (route == nullptr || !route->may_be_long) return std::nullopt;
  v1::Request head;
  return head.ParseFromString(request.substr(0, head_bytes)) ? std::optional(head) : std::nullopt;
}

}  // namespace

Call::Call(Session& session, uint64_t id, RequestLog::Hold entry)
    : session_(session), workspace_(session.workspace()), id_(id), entry_(std::move(entry)) {
  if (workspace_.device().tracer().IsRecording()) traced_from_ = Clock::now();
}

Call::~Call() {
  task_.reset();
  if (session_.alone_ == id_) session_.alone_ = 0;
  session_.open_call_bytes_ -= held_bytes_;
  // Freeing its messages would take the executor too long.
  if (is_long_) workspace_.services().loaders.Post([request = std::move(request_)] {});
}

void Call::Start(List::iterator place) {
  place_ = place;
  const std::string_view bytes = entry_->bytes();
  if (std::optional<v1::Request> head = HeadOfLongRequest(bytes, session_.registry().calls)) {
    request_ = *std::move(head);
    is_long_ = true;
    task_.emplace(ParseElsewhereAndHandle());
  } else {
    task_.emplace(Handle(request_.ParseFromString(bytes), bytes.size()));
  }
  if (task_->is_done()) return Finish(task_->result());
  Hold(bytes.size());
  task_->Start(*this);
  Advance();
}

void Call::Start(List::iterator place, Task<> task) {
  place_ = place;
  task_.emplace(std::move(task)).Start(*this);
  Advance();
}

Task<> Call::ParseElsewhereAndHandle() {
  const std::string_view bytes = entry_->bytes();
  v1::Request request;
  bool parsed = false;
  co_await AsChore(Offload([&] { parsed = request.ParseFromString(bytes); }));
  request_ = std::move(request);
  co_await Handle(parsed, bytes.size());
}

Task<> Call::Handle(bool parsed, size_t request_bytes) {
  if (!parsed) {
    request_.Clear();
    return InvalidArgument("the request does not parse, or nests too deep");
  }
  if (entry_->was_answered) {
    request_.set_one_way(true);
    request_.set_report_success(false);
  }
  const bool has_ticket = request_.has_submit() || request_.has_upload();
  if (request_.report_success() && is_one_way() && has_ticket) session_.to_report_.insert(id_);
  if (entry_->is_over() && (has_ticket || is_one_way())) return ReportEnd();
  // Clients split uploads by the protocol's limit, and cannot know a lower one.
  if (const uint64_t limit = workspace_.limits().request_bytes();
      request_bytes > limit && !request_.has_upload()) {
    return ResourceExhausted("a request of {} bytes exceeds the limit of {} (--request-limit)",
                             request_bytes, limit);
  }
  const CallTable::Route* route = session_.registry().calls.Find(request_.call_case());
  if (route != nullptr) return route->handle(*this);
  return Unimplemented("the request is empty, or of a kind that this daemon does not know");
}

absl::Status Call::ReportEnd() {
  session_.Settle(id_, {}, entry_);
  v1::Reply reply;
  if (request_.has_submit()) reply.mutable_submit()->set_ticket(id_);
  if (request_.has_upload()) reply.mutable_upload()->set_ticket(id_);
  return Reply(std::move(reply));
}

void Call::Wake() {
  session_.is_stirred_ = true;
  if (chore_ == nullptr) session_.WhileHandling([this] { Advance(); });
}

void Call::Advance() {
  objects().SetNamer(is_request() ? id_ : 0);
  Drive();
  if (!failure().ok() || task_->is_done()) Finish(failure());
}

absl::Status Call::Reply(v1::Reply&& reply) {
  if (!is_one_way()) {
    if (const size_t size = reply.ByteSizeLong(); size > kMaxMessageBytes) {
      return ResourceExhausted("a reply of {} bytes exceeds the limit of {}", size,
                               kMaxMessageBytes);
    }
    QueueReply(*session_.channel_, id_, std::move(reply));
    session_.NoteReply(entry_);
  }
  // The reply does not leave before the session's turn ends.
  for (const uint64_t handle : published_) workspace_.journal().GiveHandle(id_, handle);
  workspace_.journal().Commit(id_, is_one_way() ? 0 : session_.channel_->queued_end());
  return absl::OkStatus();
}

void Call::Finish(absl::Status status) {
  // The next worker does it again.
  if (session_.IsContextLost(status)) return;
  if (id_ == kReview) {
    session_.ConcludeReview(status);
    session_.calls_.erase(place_);
    return;
  }
  if (id_ == kBackground) {
    if (!status.ok()) {
      kCompileLog.Warn("session {}: {}", session_.number(), InContext(subject_, status).message());
    }
    session_.calls_.erase(place_);
    return;
  }
  if (traced_from_) {
    workspace_.device().tracer().Add({v1::Span::KIND_REQUEST, std::string(Name())},
                                     session_.number(), *traced_from_, Clock::now());
  }
  if (!status.ok()) {
    if (!subject_.empty()) status = InContext(subject_, status);
    workspace_.services().meters.adapter().refusals.at(std::to_underlying(status.code())).Add();
    kRequestLog.Debug("session {}: {} was refused with {}: {}", session_.number(), Name(),
                      absl::StatusCodeToString(status.code()), status.message());
    for (const uint64_t handle : published_) objects().handles().erase(handle);
    if (is_one_way()) {
      session_.Settle(id_, {.status = status}, entry_);
    } else if (id_ != kRing) {
      session_.channel_->Queue(id_, ErrorReply(status));
      session_.NoteReply(entry_);
    }
  }
  if (id_ == kRing) session_.AnswerRing(status);
  session_.calls_.erase(place_);
}

std::string_view Call::Name() const {
  if (id_ == kRing) return "enqueue";
  const auto* field = v1::Request::descriptor()->FindFieldByNumber(request_.call_case());
  return field != nullptr ? field->name() : "unknown";
}

absl::StatusOr<runtime::Stream*> Call::FindStream(uint64_t handle) const {
  // One-way work may be the rest of a write whose start was lost, and must not seem to succeed.
  if (handle != kSetupStream || is_one_way()) {
    KILN_RETURN_IF_ERROR(session_.tickets().CheckNotAborted());
  }
  if (handle == 0) return &workspace_.streams().default_stream();
  if (handle == kSetupStream) return &workspace_.streams().setup_stream();
  KILN_ASSIGN_OR_RETURN(const auto stream, objects().Find<runtime::Stream>(handle));
  return stream.get();
}

uint64_t Call::Publish(const SharedObject& object) {
  if (objects().handles().emplace(object->key(), object).second) {
    published_.push_back(object->key());
    session_.releases().Cancel(object->key());
  }
  return object->key();
}

absl::Status Call::Attach(const UniqueFd& descriptor) const {
  return is_one_way() ? absl::OkStatus() : session_.channel_->SendDescriptor(id_, descriptor);
}

void Call::Hold(uint64_t bytes) {
  held_bytes_ += bytes;
  session_.open_call_bytes_ += bytes;
}

void Call::ServeAlone() const { session_.alone_ = id_; }

Future<> Call::Run(runtime::Stream& stream, runtime::CommandList list, Progress* progress) {
  const Future<> done;
  const auto finish = [done](const runtime::Outcome& outcome) { done.Set(outcome.status); };
  stream.Submit(std::move(list), finish, /*timed=*/false, progress);
  return done;
}

Future<> Call::Turn() {
  const Future<> turn;
  // A session with a chore keeps its turn until that is done.
  if (chore_ != nullptr || (!session_.held_ && session_.put_off_.empty())) {
    turn.Set();
  } else {
    session_.put_off_.push_back(turn);
  }
  return turn;
}

Task<> Call::Sleep(EventLoop::Duration delay) {
  const Future<> due;
  const EventLoop::Watch timer = workspace_.services().loop.After(delay, [due] { due.Set(); });
  co_await due;
  co_await Turn();
}

Task<> Call::RunElsewhere(Spawn spawn, absl::FunctionRef<void()> work,
                          absl::FunctionRef<void()> back) {
  const Services& services = workspace_.services();
  // So that a crash is put down to this session.
  FlightBoard::Posting flight;
  if (services.flights.HasCapacity()) {
    flight = services.flights.Post(session_.number(), Flight::Kind::kBackground);
  }
  const Future<> returned;
  const auto come_back = [&](const absl::Status& status) {
    flight.reset();
    is_lent_ = false;
    back();
    if (session_.is_open()) return returned.Set(status);
    session_.calls_.erase(place_);
  };
  is_lent_ = true;
  const absl::Status started = spawn([&] {
    work();
    services.loop.Post([&] { come_back(absl::OkStatus()); });
  });
  if (!started.ok()) come_back(started);
  co_await returned;
  co_await Turn();
}

Task<> Call::Offload(absl::FunctionRef<void()> work) {
  const auto spawn = [this](ThreadPool::Task task) {
    workspace_.services().loaders.Post(std::move(task));
    return absl::OkStatus();
  };
  co_await RunElsewhere(spawn, work, [] {});
}

Task<> Call::Build(absl::FunctionRef<void()> work) {
  const Future<> admitted;
  session_.builds_.Add([admitted] { admitted.Set(); });
  co_await admitted;
  co_await Turn();
  // With a thread for each, the system shares out the cores, and TBB its helpers.
  const auto spawn = [](ThreadPool::Task task) {
    try {
      std::thread(std::move(task)).detach();
      return absl::OkStatus();
    } catch (const std::system_error& error) {
      return ResourceExhausted("the worker cannot start a thread: {}", error.what());
    }
  };
  co_await RunElsewhere(spawn, work, [this] { session_.builds_.OnFinished(); });
}

Task<> Call::AsChore(Task<> task) {
  // Nobody would hear of its loss, unless it counts as unfinished work.
  if (is_one_way()) ServeAlone();
  chore_ = std::make_shared<bool>();
  workspace_.chores().Add([this, alive = std::weak_ptr(chore_)] {
    using enum Chores::Progress;
    if (alive.expired() || !session_.is_open()) return kDone;
    if (is_blocked()) return kWaiting;
    Advance();
    return alive.expired() ? kDone : kMore;
  });
  co_await Yield();
  co_await task;
  chore_.reset();
}

}  // namespace kiln::worker
