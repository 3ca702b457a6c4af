// All of the client that touches gRPC.

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "base/fork.h"
#include "base/spin.h"
#include "base/text.h"
#include "client/cpp/adapters.h"
#include "client/cpp/transport.h"
#include "kiln/v1/adapters.grpc.pb.h"
#include "kiln/v1/device.grpc.pb.h"
#include "proto/address.h"
#include "proto/replies.h"

namespace kiln {
namespace {

// A few chunks, so that the caller fills one while gRPC sends another.
constexpr uint64_t kMaxUnsentBytes = 4 << 20;
// A round trip on a local network.
constexpr std::chrono::milliseconds kSpin(1);
constexpr int kKeepaliveIntervalMs = 30'000;
constexpr std::chrono::seconds kFirstAnswerTimeout(60);

// gRPC's threads do not survive a fork, so its calls would hang in the child.
absl::Status CheckGrpcUsable() {
  static const OwningProcess kFirstUser;
  if (kFirstUser.is_this_one()) return absl::OkStatus();
  return FailedPrecondition(
      "this process cannot use gRPC, because it is a fork of process {}, which had. Connect on the "
      "daemon's Unix socket with shared memory, or start it by spawning",
      kFirstUser.id());
}

std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveIntervalMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A shared connection would make this one sit out the back-off of an earlier failure.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::Status FromGrpc(const grpc::Status& status, const std::string& address) {
  absl::Status error(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  if (!absl::IsUnavailable(error)) return error;
  return Unavailable("no kilnd serves {} ({})", Quoted(address), error.message());
}

class GrpcTransport final : public Transport, grpc::ClientBidiReactor<v1::Request, v1::Reply> {
 public:
  explicit GrpcTransport(const std::string& address)
      : address_(address), stub_(v1::Device::NewStub(Dial(address))) {
    stub_->async()->Connect(&context_, this);
    AddHold();  // Writes start outside of reactions, so gRPC must not end the call on its own.
    StartRead(&incoming_);
    StartCall();
  }

  ~GrpcTransport() override {
    context_.TryCancel();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return done_; });
  }

  void Send(v1::Request request) override {
    std::unique_lock lock(mutex_);
    if (!reading_) return;
    unsent_bytes_ += WeightOf(request);
    outgoing_.push_back(std::move(request));
    if (outgoing_.size() > 1) return;
    const v1::Request* first = &outgoing_.front();
    lock.unlock();
    StartWrite(first);
  }

  bool Flush(Deadline deadline) override {
    std::unique_lock lock(mutex_);
    const auto has_room = [&] { return reading_ && unsent_bytes_ < kMaxUnsentBytes; };
    changed_.wait_until(lock, deadline, [&] { return done_ || has_room(); });
    return has_room();
  }

  std::optional<Received> Receive(Deadline deadline) override {
    const auto spin = std::min<Clock::duration>(deadline - Clock::now(), kSpin);
    for (Spinner spinner; unread_ == 0 && spinner.Turn(spin);) {
    }
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, deadline, [&] { return !replies_.empty(); }))
      return std::nullopt;
    Received received = {.reply = std::move(replies_.front())};
    replies_.pop_front();
    --unread_;
    return received;
  }

  void Close() override { context_.TryCancel(); }

 private:
  static uint64_t WeightOf(const v1::Request& request) {
    return request.ByteSizeLong() + sizeof request;
  }

  void OnReadDone(bool ok) override {
    std::unique_lock lock(mutex_);
    if (ok) replies_.push_back(std::move(incoming_));
    reading_ = ok;
    Notify(std::move(lock));
    if (!ok) return;
    ++unread_;
    StartRead(&incoming_);
  }

  void OnWriteDone(bool ok) override {
    std::unique_lock lock(mutex_);
    unsent_bytes_ -= WeightOf(outgoing_.front());
    outgoing_.pop_front();
    if (!ok) outgoing_.clear();
    const v1::Request* next = outgoing_.empty() ? nullptr : &outgoing_.front();
    Notify(std::move(lock));
    if (next != nullptr) StartWrite(next);
  }

  // Lets the call end once no read or write can start any more.
  void Notify(std::unique_lock<std::mutex> lock) {
    const bool over = !reading_ && outgoing_.empty();
    lock.unlock();
    changed_.notify_all();
    if (over) RemoveHold();
  }

  void OnDone(const grpc::Status& status) override {
    const std::scoped_lock lock(mutex_);
    replies_.push_back(FailureThrough(kEveryRequest, status.ok() ? Unavailable("the session ended")
                                                                 : FromGrpc(status, address_)));
    ++unread_;
    done_ = true;
    changed_.notify_all();
  }

  std::string address_;
  std::unique_ptr<v1::Device::Stub> stub_;
  grpc::ClientContext context_;
  v1::Reply incoming_;
  // Follows the size of `replies_`, for a receiver that spins.
  std::atomic<int> unread_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<v1::Reply> replies_;
  bool reading_ = true;
  // The first is being written.
  std::deque<v1::Request> outgoing_;
  uint64_t unsent_bytes_ = 0;
  bool done_ = false;
};

}  // namespace

absl::StatusOr<OpenedTransport> OpenGrpcTransport(const std::string& address,
                                                  const v1::OpenSessionRequest& request,
                                                  const InterruptCheck& check_interrupt) {
  KILN_RETURN_IF_ERROR(CheckGrpcUsable());
  auto transport = std::make_unique<GrpcTransport>(address);
  v1::Request opening;
  opening.set_id(1);
  *opening.mutable_open_session() = request;
  transport->Send(std::move(opening));
  for (const Deadline deadline = DeadlineIn(kFirstAnswerTimeout); Clock::now() < deadline;) {
    if (const auto received = transport->Receive(DeadlineIn(kInterruptInterval))) {
      const v1::Reply& reply = received->reply;
      if (reply.has_error()) return FromProto(reply.error());
      return OpenedTransport{.transport = std::move(transport), .session = reply.open_session()};
    }
    KILN_RETURN_IF_ERROR(check_interrupt());
  }
  return Unavailable("daemon at {}: no answer within {} s", Quoted(address),
                     kFirstAnswerTimeout.count());
}

absl::StatusOr<v1::ListAdaptersResponse> ListAdapters(const std::string& address) {
  KILN_ASSIGN_OR_RETURN(const std::string target, ResolveAddress(address));
  KILN_RETURN_IF_ERROR(CheckGrpcUsable());
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kFirstAnswerTimeout);
  v1::ListAdaptersResponse listing;
  const grpc::Status status =
      v1::Adapters::NewStub(Dial(target))->ListAdapters(&context, {}, &listing);
  if (!status.ok()) return FromGrpc(status, target);
  return listing;
}

}  // namespace kiln
