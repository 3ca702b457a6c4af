// What an operator has chosen. The flags in flags.cc describe each field.

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/internal/control.pb.h"
#include "proto/wire_limits.h"

namespace kiln::front {

struct EndpointOptions {
  std::vector<std::string> listen;
  std::string health_listen;
  std::string metrics_listen;
  bool standby = false;
};

struct AccessOptions {
  bool insecure = false;
  std::string group;
  std::string token_file;
  std::string operator_token_file;
  std::string tls_certificate_file;
  std::string tls_key_file;
  std::string tls_client_ca_file;
};

struct AdapterOptions {
  internal::WorkerOptions worker;
  uint64_t max_sessions = kMaxSessionsPerAdapter;
  // If absent, what suits the adapter.
  std::optional<std::chrono::milliseconds> watchdog;
  std::chrono::milliseconds start_timeout = std::chrono::minutes(1);
  std::chrono::milliseconds max_restart_delay = std::chrono::seconds(1);
  std::chrono::milliseconds probation = std::chrono::seconds(30);
  std::chrono::milliseconds orphan_timeout = std::chrono::seconds(5);
  uint64_t max_session_faults = 5;
  std::chrono::milliseconds idle_timeout = std::chrono::minutes(1);
  // No flag: whether the daemon admits others than its own user's tenant.
  bool has_several_tenants = false;
};

struct DaemonOptions {
  EndpointOptions endpoints;
  std::vector<std::string> backends;
  std::vector<std::string> adapters;
  AccessOptions access;
  AdapterOptions each_adapter;
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(5);
  bool is_private = false;
};

}  // namespace kiln::front
