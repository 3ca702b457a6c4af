#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/poll.h"
#include "base/status.h"
#include "base/unique_fd.h"
#include "client/cpp/connect_options.h"
#include "kiln/v1/device.pb.h"

namespace kiln {

// See ConnectOptions::check_interrupt. It is never empty here.
using InterruptCheck = std::function<absl::Status()>;
inline constexpr std::chrono::milliseconds kInterruptInterval(50);

// Carries one session's requests and replies. One thread may send while another receives. When the
// link ends, Receive gives a reply that fails every request, and sending does nothing.
class Transport {
 public:
  struct Received {
    v1::Reply reply;
    UniqueFd descriptor;
  };

  virtual ~Transport() = default;

  // Starts to send. The request before it must have been flushed.
  virtual void Send(v1::Request request) = 0;
  // Returns whether, by `deadline`, the request needs no more help to leave and there is room for
  // another. If not, the link may have ended.
  virtual bool Flush(Deadline deadline) = 0;
  virtual std::optional<Received> Receive(Deadline deadline) = 0;

  // What can be seen of a ticket without a request; false where nothing can. Any thread may ask.
  // The first waits for a moment if it may `spin`.
  virtual bool AwaitSuccess(uint64_t /*ticket*/, bool /*spin*/) const { return false; }
  virtual bool IsOver(uint64_t /*ticket*/) const { return false; }
  virtual bool AreAllFinished(uint64_t /*last_ticket*/) const { return false; }

  // See Channel::CopySocket.
  virtual absl::StatusOr<UniqueFd> CopySocket() const {
    return FailedPrecondition("a session that uses gRPC has no channel");
  }

  // Grows when the session's worker dies. Any thread may ask.
  virtual uint64_t worker_deaths() const = 0;

  // Ends the session. Any thread may call it, at any time.
  virtual void Close() = 0;
};

struct OpenedTransport {
  std::unique_ptr<Transport> transport;
  v1::OpenSessionResponse session;
  bool shared_memory = false;
  // With shared memory, the socket for ViewNotices.
  std::shared_ptr<const UniqueFd> views;
};

// Opens a session with a channel to its worker, and does not touch gRPC. Returns nothing if there
// is no daemon at `address` that offers one of this version.
absl::StatusOr<std::optional<OpenedTransport>> OpenChannelTransport(
    const std::string& address, const v1::OpenSessionRequest& request,
    const InterruptCheck& check_interrupt);

// Opens a session on Device.Connect, with the request whose id is 1.
absl::StatusOr<OpenedTransport> OpenGrpcTransport(const std::string& address,
                                                  const Credentials& credentials,
                                                  const v1::OpenSessionRequest& request,
                                                  const InterruptCheck& check_interrupt);

}  // namespace kiln
