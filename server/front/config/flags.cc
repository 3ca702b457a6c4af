#include <chrono>
#include <functional>
#include <string>
#include <utility>

#include <CLI/CLI.hpp>
#include <absl/strings/numbers.h>

#include "backends/registry.h"
#include "base/environment.h"
#include "base/log.h"
#include "server/front/config/configuration.h"
#include "wire/address.h"

namespace kiln::front {
namespace {

using internal::Limits;
using internal::WorkerOptions;
using std::chrono::milliseconds;

std::string DefaultCacheFolder() {
  const std::string cache = EnvironmentValue("XDG_CACHE_HOME");
  const std::string home = EnvironmentValue("HOME");
  if (!cache.empty()) return cache + "/kiln";
  return home.empty() ? "" : home + "/.cache/kiln";
}

std::string SizeText(uint64_t bytes) {
  return bytes % (1 << 30) == 0 ? Format("{}GiB", bytes >> 30) : Format("{}MiB", bytes >> 20);
}

CLI::Validator Between(uint64_t least, uint64_t most) {
  return {[=](std::string& text) {
            uint64_t value = 0;
            if (!absl::SimpleAtoi(text, &value) || value < least || value > most) {
              return Format("{} is not a whole number from {} to {}", text, least, most);
            }
            text = std::to_string(value);  // CLI11 would read 010 as octal.
            return std::string();
          },
          ""};
}

// Turns a size into its bytes.
CLI::Validator InBytes() {
  return {[](std::string& text) {
            const std::string given = text;
            try {
              return CLI::AsSizeValue(/*kb_is_1000=*/true)(text);
            } catch (const CLI::ValidationError&) {
              return Format("{} is not a whole number of bytes, or of a unit as in 1536MiB", given);
            }
          },
          ""};
}

// Adds flags of the usual kinds under one heading of the help. What a flag sets holds its default.
class Flags {
 public:
  Flags(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  CLI::Option* Add(const char* name, auto& value, const char* help) const {
    return app_.add_option(name, value, help)->group(heading_);
  }
  CLI::Option* Switch(const char* name, const std::function<void(bool)>& set,
                      const char* help) const {
    return app_.add_flag_function(
                   name, [=](int64_t count) { set(count > 0); }, help)
        ->check(CLI::IsMember({"true", "false", "1", "0"}, CLI::ignore_case).description(""))
        ->group(heading_);
  }
  CLI::Option* Text(const char* name, const std::function<void(const std::string&)>& set,
                    const char* help) const {
    return app_.add_option_function(name, set, help)->group(heading_);
  }
  CLI::Option* Number(const char* name, const std::function<void(const uint64_t&)>& set,
                      const char* help) const {
    return app_.add_option_function(name, set, help)->group(heading_)->type_name("N");
  }
  CLI::Option* Size(const char* name, const std::function<void(const uint64_t&)>& set,
                    const char* help) const {
    return Number(name, set, help)->transform(InBytes())->type_name("SIZE");
  }

  template <typename Time>
  CLI::Option* Seconds(const char* name, Time& time, const char* help) const {
    using InSeconds = std::chrono::duration<double>;
    const auto set = [&time, name](const double& seconds) {
      constexpr double kMost = 1e7;
      if (seconds >= 0 && seconds <= kMost) {
        time = std::chrono::ceil<milliseconds>(InSeconds(seconds));
      } else {
        throw CLI::ValidationError(name, Format("{} is not from 0 to {} seconds", seconds, kMost));
      }
    };
    CLI::Option* option = app_.add_option_function<double>(name, set, help);
    if (const std::optional<milliseconds> usual = time) {
      option->default_str(Format("{}", InSeconds(*usual).count()));
    }
    return option->group(heading_)->type_name("SECONDS");
  }

 private:
  CLI::App& app_;
  std::string heading_;
};

void AddGeneralFlags(const Flags& flags, DaemonOptions& options) {
  WorkerOptions* worker = &options.each_adapter.worker;
  flags
      .Add("--listen", options.endpoints.listen,
           "unix:///PATH or HOST:PORT; may be repeated. By default $KILN_ADDRESS, or else "
           "kiln.sock in $XDG_RUNTIME_DIR/kiln or /tmp/kiln-UID")
      ->delimiter(',')
      ->check([](const std::string& text) {
        return text.empty() ? "" : std::string(ResolveAddress(text).status().message());
      });
  flags.Switch(
      "--standby", [&options](bool on) { options.endpoints.standby = on; },
      "If another daemon has those addresses, get ready and wait until it gives them up");
  std::vector<std::string> backends;
  for (const backends::Traits* traits : backends::AllTraits()) {
    backends.emplace_back(traits->name);
    if (!traits->is_opt_in) options.backends.emplace_back(traits->name);
  }
  flags.Add("--backends", options.backends, "The back ends to use, in order of preference")
      ->delimiter(',')
      ->check(CLI::IsMember(backends))
      ->capture_default_str();
  flags
      .Add("--adapters", options.adapters,
           "The adapters to own, each a UUID, a back end or one such as cuda:1. By default, all "
           "that CUDA_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES leave")
      ->delimiter(',');
  flags.Add("--cache-folder", *worker->mutable_cache_folder(), "Where compiled kernels are kept")
      ->check([](const std::string& path) {
        return path.starts_with('~') ? Format("{} starts with ~, which only a shell expands", path)
                                     : "";
      })
      ->capture_default_str();
  flags.Switch("--checked-renderer", std::bind_front(&WorkerOptions::set_checked_renderer, worker),
               "Compile the renderer's own kernels with bounds checks, as tests do");
  const std::map<std::string, WorkerOptions::Specializing> choices = {
      {"gpus", WorkerOptions::SPECIALIZING_UNSPECIFIED},
      {"all", WorkerOptions::SPECIALIZING_ALL},
      {"none", WorkerOptions::SPECIALIZING_NONE}};
  flags
      .Text(
          "--specialize",
          [worker, choices](const std::string& name) {
            worker->set_specializing(choices.at(name));
          },
          "The adapters that compile a frame's kernels for just what it uses")
      ->check(CLI::IsMember(choices))
      ->default_str("gpus");
  flags.Switch("--wait-for-kernels", std::bind_front(&WorkerOptions::set_waits_for_kernels, worker),
               "Have frames wait for those, and not run general ones meanwhile");
  flags
      .Number("--idle-spin", std::bind_front(&WorkerOptions::set_idle_spin_us, worker),
              "For how many microseconds a worker with nothing to do stays awake. By default from "
              "150 to 5000, by how often clients ask")
      ->transform(Between(0, 10'000'000));
  flags.Seconds("--idle-timeout", options.each_adapter.idle_timeout,
                "How long a tenant's worker stays after its last session");
  flags.Switch("--blocking-launches",
               std::bind_front(&WorkerOptions::set_blocking_launches, worker),
               "Run one kernel at a time on each adapter, so that a fault names its command");
}

void AddWatchFlags(const Flags& flags, DaemonOptions& options) {
  WorkerOptions* worker = &options.each_adapter.worker;
  flags
      .Add("--log-level", *worker->mutable_log_levels(),
           "debug, info, warn, error or off; then any exceptions, as in warn,compile=debug")
      ->check([](const std::string& text) { return std::string(CheckLogLevels(text).message()); })
      ->default_str("info");
  flags
      .Text(
          "--log-format",
          [worker](const std::string& name) { worker->set_log_json(name == "json"); },
          "Each record is one line of it")
      ->check(CLI::IsMember({"text", "json"}))
      ->default_str("text");
  flags.Switch("--log-driver-calls", std::bind_front(&WorkerOptions::set_log_driver_calls, worker),
               "Log each call to a driver, with its arguments and its result");
  const auto port = [&](const char* name, std::string& address, const char* help) {
    flags.Add(name, address, help)->type_name("HOST:PORT")->check([](const std::string& text) {
      const bool fits = text.empty() || (ResolveAddress(text).ok() && !UnixSocketPath(text));
      return fits ? "" : Format("{} is not HOST:PORT with a port up to 65535", text);
    });
  };
  port("--metrics-listen", options.endpoints.metrics_listen,
       "Serve Prometheus's /metrics over HTTP, to anyone");
  port("--health-listen", options.endpoints.health_listen,
       "Serve gRPC's health checks without TLS, to anyone");
}

void AddAccessFlags(const Flags& flags, AccessOptions& access, WorkerOptions& worker) {
  const auto file = [&](const char* name, std::string& path, const char* help) {
    return flags.Add(name, path, help)->type_name("FILE");
  };
  flags.Add("--group", access.group, "Let this group's members use the Unix sockets too");
  file("--token-file", access.token_file,
       "Holds the tokens of callers over TCP: one, or a line `NAME TOKEN` for each tenant");
  file("--operator-token-file", access.operator_token_file,
       "Holds the token with which others than this user may make operators' calls");
  file("--tls-certificate", access.tls_certificate_file, "Serve TCP with TLS; in PEM");
  file("--tls-key", access.tls_key_file, "Its key");
  file("--tls-client-ca", access.tls_client_ca_file,
       "Callers over TCP must have a certificate that this authority has signed");
  flags.Switch("--unconfined", std::bind_front(&WorkerOptions::set_is_unconfined, &worker),
               "Leave workers all of this user's rights, as for a profiler; tenants can then reach "
               "each other");
  flags.Switch(
      "--insecure", [&access](bool on) { access.insecure = on; },
      "Allow TCP without a token or TLS, where whoever can connect can run code as this user");
}

void AddFaultFlags(const Flags& flags, DaemonOptions& options) {
  AdapterOptions& each_adapter = options.each_adapter;
  flags.Seconds("--watchdog", each_adapter.watchdog,
                "How long an adapter's oldest submission may run; 0 for ever. By default 60 on a "
                "GPU, and 600 on the CPU");
  flags.Seconds("--orphan-timeout", each_adapter.orphan_timeout,
                "How long a kernel may run on after its session has ended; 0 for ever");
  flags.Seconds("--probation", each_adapter.probation, "How long a fault's suspects take turns");
  flags
      .Add("--max-session-faults", each_adapter.max_session_faults,
           "End a session at this many faults of its own, each within ten minutes of the last; 0 "
           "for never")
      ->transform(Between(0, INT32_MAX))
      ->capture_default_str();
  flags.Seconds("--max-restart-delay", each_adapter.max_restart_delay,
                "The longest pause before a worker that died is replaced");
  flags.Seconds("--start-timeout", each_adapter.start_timeout,
                "How long a worker may take to start, or to restore one session; 0 for ever");
  flags.Seconds("--drain-timeout", options.drain_timeout, "How long sessions go on after SIGTERM");
}

// A count is --max-X, a size --X-limit and a time --X-timeout. X starts with `session` where the
// limit is a session's own.
void AddLimitFlags(const Flags& flags, AdapterOptions& each_adapter) {
  WorkerOptions* worker = &each_adapter.worker;
  flags.Size("--memory-limit", std::bind_front(&WorkerOptions::set_memory_limit_bytes, worker),
             "An adapter's device memory, such as 8GiB. By default, all");
  flags.Size("--pinned-limit", std::bind_front(&WorkerOptions::set_pinned_limit_bytes, worker),
             "The host memory to pin for an adapter's clients. By default, half");
  flags
      .Size("--cache-limit", std::bind_front(&WorkerOptions::set_cache_limit_bytes, worker),
            "What the cache folder holds for each tenant")
      ->default_str(SizeText(worker->cache_limit_bytes()));
  flags.Add("--max-sessions", each_adapter.max_sessions, "An adapter's sessions")
      ->transform(Between(1, kMaxSessionsPerAdapter))
      ->capture_default_str();

  struct Limit {
    const char* flag;
    const char* field;
    const char* help;
    uint64_t most = INT64_MAX;
  };
  static constexpr auto kLimits = std::to_array<Limit>({
      {"--session-memory-limit", "session_memory_bytes", "A session's device memory"},
      {"--session-pinned-limit", "session_pinned_bytes", "A session's pinned memory"},
      {"--tenant-memory-limit", "tenant_memory_bytes", "A tenant's device memory on an adapter"},
      {"--tenant-pinned-limit", "tenant_pinned_bytes", "A tenant's pinned memory"},
      {"--tenant-object-limit", "tenant_object_bytes",
       "The daemon's own memory for a tenant's objects and builds"},
      {"--max-tenant-sessions", "tenant_sessions", "A tenant's sessions", kMaxSessionsPerAdapter},
      {"--max-tenant-isolated", "tenant_workers",
       "A tenant's isolated sessions, each of which has a worker", kMaxSessionsPerAdapter},
      {"--max-tenant-compiles", "tenant_compiles", "A tenant's unfinished compiles"},
      {"--unused-asset-limit", "unused_asset_bytes",
       "The shared meshes and textures that a worker keeps while no session uses them"},
      {"--unused-asset-timeout", "unused_asset_seconds",
       "The whole seconds for which it keeps them", INT32_MAX},
      {"--max-session-descriptors", "session_descriptors",
       "A session's slabs, loans and CPU kernels"},
      {"--max-descriptors", "descriptors", "An adapter's slabs, loans and CPU kernels"},
      {"--max-session-objects", "session_objects", "A session's objects"},
      {"--session-object-limit", "session_object_bytes",
       "The daemon's own memory for a session's graphs, kernels and other objects"},
      {"--max-session-streams", "session_streams", "A session's streams"},
      {"--session-queue-limit", "session_queue_bytes",
       "A session's queued work, past which its requests wait"},
      {"--request-limit", "request_bytes", "A request, other than an upload", kMaxMessageBytes},
      {"--source-limit", "source_bytes", "A kernel's source files", kMaxMessageBytes},
      {"--max-graph-depth", "graph_depth", "Graphs within graphs", 256},
      {"--compile-timeout", "compile_seconds", "The whole seconds that a compile takes", INT32_MAX},
      {"--compile-memory-limit", "compile_memory_bytes", "The memory that a compile takes"},
      {"--max-compilers", "compiler_processes",
       "A worker's compiles that run at once, for each architecture", 256},
      {"--max-session-compiles", "session_compiles", "A session's unfinished compiles"},
      {"--max-compiles", "compiles", "An adapter's unfinished compiles"},
      {"--max-worlds", "max_worlds", "A scene's worlds"},
      {"--max-instances", "max_instances", "A scene's instances"},
      {"--max-triangles", "max_triangles", "A mesh's triangles"},
      {"--max-pixels", "max_pixels", "A sensor's pixels or rays, over all worlds"},
  });
  for (const auto& [flag, name, help, most] : kLimits) {
    const auto* field = Limits::descriptor()->FindFieldByName(name);
    const auto set = [worker, field](uint64_t value) {
      Limits::GetReflection()->SetUInt64(worker->mutable_limits(), field, value);
    };
    const uint64_t usual = field->default_value_uint64();
    if (field->name().ends_with("_bytes")) {
      flags.Size(flag, set, help)->default_str(SizeText(usual))->check(Between(1, most));
    } else {
      flags.Number(flag, set, help)->default_str(Format("{}", usual))->transform(Between(1, most));
    }
  }
}

}  // namespace

void AddFlags(CLI::App& app, DaemonOptions& options) {
  options.each_adapter.worker.set_cache_folder(DefaultCacheFolder());
  options.each_adapter.worker.set_cache_limit_bytes(1 << 30);
  AddGeneralFlags({app, "GENERAL"}, options);
  AddWatchFlags({app, "WATCHING"}, options);
  AddAccessFlags({app, "ACCESS"}, options.access, options.each_adapter.worker);
  AddFaultFlags({app, "FAULTS"}, options);
  AddLimitFlags({app, "LIMITS"}, options.each_adapter);
}

}  // namespace kiln::front
