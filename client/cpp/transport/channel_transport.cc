#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include <sys/socket.h>

#include "base/message_socket.h"
#include "base/spin.h"
#include "client/cpp/transport/transport.h"
#include "kiln/wire/handshake.pb.h"
#include "proto/errors.h"
#include "wire/address.h"
#include "wire/channel.h"
#include "wire/reply_reader.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;

constexpr auto kNapWhileFull = 100us;
// A daemon answers no one until it has listed its adapters.
constexpr auto kWelcomeTimeout = 120s;

class ChannelTransport final : public Transport {
 public:
  ChannelTransport(Channel channel, bool is_gpu) : channel_(std::move(channel)), is_gpu_(is_gpu) {}

  void Send(v1::Request request) override {
    channel_.Send(request.id(), request);
    if (is_gpu_ && (request.has_wait() || request.has_download())) {
      spin_until_ = DeadlineIn(Spinner::kWhileGpuWorks);
    } else if (!request.one_way()) {
      spin_until_ = Deadline();
    }
  }

  // A full ring is polled, since the socket that could wake this thread is the receiver's.
  bool Flush(Deadline deadline) override {
    if (channel_.queued_bytes() == 0) return true;
    for (Spinner spinner; channel_.queued_bytes() != 0;) {
      if (channel_.Flush()) {
        spinner.Restart();
      } else if (Clock::now() >= deadline) {
        return false;
      } else if (!spinner.Turn(Spinner::kBriefly)) {
        std::this_thread::sleep_for(kNapWhileFull);
      }
    }
    return true;
  }

  std::optional<Received> Receive(Deadline deadline) override {
    // One wait is many calls. Only the first spins, unless the wait is for a GPU.
    const Clock::time_point now = Clock::now();
    const Deadline usual = std::exchange(slept_, false) ? now : now + Spinner::kWhileWorking;
    const Clock::duration spin = std::min(deadline, std::max(usual, spin_until_.load())) - now;
    for (Spinner spinner;;) {
      if (std::optional<v1::Reply> reply = replies_.Next()) {
        const bool has_descriptor = reply->has_share_buffer() || reply->has_open_doorbells();
        UniqueFd descriptor = has_descriptor ? replies_.TakeDescriptor(reply->id()) : UniqueFd();
        return Received{*std::move(reply), std::move(descriptor)};
      }
      if (spinner.Turn(spin)) continue;
      const bool asleep = channel_.PrepareToSleep({.message = true});
      const bool woken = asleep && WaitForEvents(channel_.socket_fd(), POLLIN, deadline);
      channel_.WakeUp();
      if (woken) replies_.ReadSocket();
      slept_ = asleep && !woken;
      if (slept_) return std::nullopt;
    }
  }

  bool AwaitSuccess(uint64_t ticket, bool spin) const override {
    for (Spinner spinner;;) {
      const Channel::Verdict verdict = channel_.VerdictOn(ticket);
      if (verdict != Channel::Verdict::kPending) return verdict == Channel::Verdict::kSucceeded;
      if (!spin || !spinner.Turn(Spinner::kWhileWorking)) return false;
    }
  }

  bool IsOver(uint64_t ticket) const override { return channel_.IsOver(ticket); }
  bool AreAllFinished(uint64_t last) const override { return last <= channel_.finished(); }

  absl::StatusOr<UniqueFd> CopySocket() const override { return channel_.CopySocket(); }

  uint64_t worker_deaths() const override { return channel_.worker_deaths(); }

  // Unlike closing it, this wakes a receiver, and holds whatever other processes share the socket.
  void Close() override { shutdown(channel_.socket_fd(), SHUT_RDWR); }

 private:
  Channel channel_;
  ReplyReader replies_{channel_};
  bool slept_ = false;
  const bool is_gpu_;
  std::atomic<Deadline> spin_until_;
};

UniqueFd DialLocalSocket(const std::string& address) {
  const std::optional<std::filesystem::path> path = UnixSocketPath(address);
  if (!path) return {};
  const absl::StatusOr<sockaddr_un> local = SocketAddress(LocalSocketPath(*path));
  UniqueFd socket_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool connected =
      local.ok() && socket_fd &&
      connect(socket_fd.get(), reinterpret_cast<const sockaddr*>(&*local), sizeof *local) == 0;
  return connected ? std::move(socket_fd) : UniqueFd();
}

}  // namespace

absl::StatusOr<std::optional<OpenedTransport>> OpenChannelTransport(
    const std::string& address, const v1::OpenSessionRequest& request,
    const InterruptCheck& check_interrupt) {
  UniqueFd connection = DialLocalSocket(address);
  if (!connection) return std::nullopt;
  MessageSocket front(std::move(connection));
  wire::LocalHello hello;
  hello.set_channel_version(kChannelVersion);
  *hello.mutable_open_session() = request;
  KILN_ASSIGN_OR_RETURN(auto views, SocketPair(SOCK_SEQPACKET));
  std::vector<UniqueFd> for_front;
  for_front.push_back(std::move(views.second));
  if (!front.Send(hello, std::move(for_front)).ok()) return std::nullopt;
  wire::LocalWelcome welcome;
  const Deadline deadline = DeadlineIn(kWelcomeTimeout);
  while (Clock::now() < deadline &&
         !WaitForEvents(front.fd(), POLLIN, DeadlineIn(kInterruptInterval))) {
    KILN_RETURN_IF_ERROR(check_interrupt());
  }
  absl::StatusOr<std::vector<UniqueFd>> descriptors = front.Receive(welcome, deadline);
  if (!descriptors.ok() || welcome.channel_version() != kChannelVersion) return std::nullopt;

  if (welcome.has_error()) return FromProto(welcome.error());
  KILN_ASSIGN_OR_RETURN(Channel channel,
                        Channel::Open(Channel::Side::kClient, *std::move(descriptors)));
  return OpenedTransport{.transport = std::make_unique<ChannelTransport>(
                             std::move(channel), welcome.session().adapter().is_gpu()),
                         .session = welcome.session(),
                         .shared_memory = true,
                         .views = std::make_shared<const UniqueFd>(std::move(views.first))};
}

}  // namespace kiln
