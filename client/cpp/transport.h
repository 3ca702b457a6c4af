#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/poll.h"
#include "base/status.h"
#include "kiln/v1/device.pb.h"

namespace kiln {

// Carries one session's requests and replies. One thread may send while another receives. When the
// link ends, Receive gives a reply that fails every request, and sending does nothing.
class Transport {
 public:
  virtual ~Transport() = default;

  // Starts to send. The request before it must have been flushed.
  virtual void Send(v1::Request request) = 0;
  // Returns whether the request has left by `deadline`. If not, the link may have ended.
  virtual bool Flush(Deadline deadline) = 0;
  virtual std::optional<v1::Reply> Receive(Deadline deadline) = 0;

  // Ends the session. Any thread may call it, at any time.
  virtual void Close() = 0;
};

struct OpenedTransport {
  std::unique_ptr<Transport> transport;
  v1::OpenSessionResponse session;
  bool shared_memory = false;
};

// Opens a session with a channel to its worker, and does not touch gRPC. Returns nothing if there
// is no daemon at `address` that offers one of this version.
absl::StatusOr<std::optional<OpenedTransport>> OpenChannelTransport(
    const std::string& address, const v1::OpenSessionRequest& request);

// Opens a session on Device.Connect, with the request whose id is 1.
absl::StatusOr<OpenedTransport> OpenGrpcTransport(const std::string& address,
                                                  const v1::OpenSessionRequest& request);

}  // namespace kiln
