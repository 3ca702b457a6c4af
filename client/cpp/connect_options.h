#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "proto/enums.h"

namespace kiln {

// The pinned memory that a local session's large transfers pass through. It is made when it is
// first needed. Each two buffers let one more thread copy.
struct StagingOptions {
  uint32_t buffers = 16;
  uint64_t buffer_bytes = 2 << 20;
};

// What a daemon may ask of its callers. Each that is empty is taken from the environment.
struct Credentials {
  // $KILN_TOKEN: a token of the daemon's --token-file, or of its --operator-token-file.
  std::string token;
  // $KILN_TLS_CA: the PEM file of the authority that signed the daemon's certificate. With it, TCP
  // uses TLS.
  std::string tls_ca;
  // $KILN_TLS_CERTIFICATE and $KILN_TLS_KEY: this client's own PEM files.
  std::string tls_certificate;
  std::string tls_key;
};

struct ConnectOptions {
  // "unix:///path" or "host:port". If empty, $KILN_ADDRESS or the default socket.
  std::string address;
  // A UUID, a back end's name, or one such as "cuda:1". On the daemon's machine that is numbered as
  // this process numbers its devices. If empty, the first GPU that it can see, or else the CPU.
  std::string adapter;
  // For operators to know the session by.
  std::string name;
  // On a Unix socket, whether to talk to the worker through shared memory rather than gRPC.
  bool shared_memory = true;
  // Asks for a worker of the session's own, which shares no other's memory or faults.
  bool isolated = false;
  // Among the sessions that share its worker.
  Priority priority = Priority::kDefault;
  StagingOptions staging;
  Credentials credentials;

  // Is told if the session got the CPU for want of a GPU. By default, that goes to standard error.
  std::function<void(std::string_view)> on_warning;
  // Is given what kernels print, by the thread whose wait or read brings it. By default, that goes
  // to standard output.
  std::function<void(std::string_view)> on_print;
  // A thread that is waiting calls this 20 times a second, and returns the error that it gives. The
  // work goes on, and the session stays usable. An interrupted write may be partly done.
  std::function<absl::Status()> check_interrupt;
};

}  // namespace kiln
