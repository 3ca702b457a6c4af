// kilnd: the daemon's front. It serves gRPC and supervises the workers, and loads no GPU driver.

#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_entry.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>

#include "base/environment.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "server/front/config/configuration.h"
#include "server/front/daemon.h"

namespace kiln::front {
namespace {

constexpr int kBadUsage = 2;

// gRPC logs through Abseil, which by itself would wait for the reader of standard error.
class LibraryLog final : public absl::LogSink {
 public:
  static void Start() {
    absl::InitializeLog();
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
    absl::AddLogSink(new LibraryLog());
  }

  void Send(const absl::LogEntry& entry) override {
    const std::string text = Format("{}: {}", entry.source_basename(), entry.text_message());
    if (entry.log_severity() == absl::LogSeverity::kInfo) {
      kDaemonLog.Info("{}", text);
    } else {
      kDaemonLog.Warn("{}", text);
    }
  }
};

// The daemon's options, as they come from the command line, the environment and a file.
class Settings {
 public:
  Settings() {
    app_.footer(
        "A flag such as --max-sessions can also be set by KILND_MAX_SESSIONS, or by the key\n"
        "max-sessions in the file. Flags come before variables, and variables before the file.");
    app_.set_version_flag("--version", Format("kilnd {}", kVersion));
    app_.add_option("--config", file_, "A TOML file; by default $KILND_CONFIG")->type_name("FILE");
    app_.add_flag("--print-config", wants_printing, "Print what is in force, and exit");
    app_.add_flag("--private", options.is_private, "Serve the process that started this one")
        ->group("");
    own_flags_ = std::ssize(app_.get_options());
    AddFlags(app_, options);
  }

  // If the command line is wrong or asks for help, it says so and gives the exit status.
  std::optional<int> Parse(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? EXIT_SUCCESS : kBadUsage;
    }
  }

  // After that, sets the rest.
  absl::StatusOr<Configuration> Configure() {
    const std::vector<CLI::Option*> flags = app_.get_options();
    Configuration configuration({flags.begin() + own_flags_, flags.end()});
    // The machine's settings would have a private daemon take the addresses of the shared one.
    if (!options.is_private) {
      KILN_RETURN_IF_ERROR(configuration.ReadEnvironment());
      if (file_.empty()) file_ = EnvironmentValue(Configuration::kFileVariable);
    }
    if (!file_.empty()) KILN_RETURN_IF_ERROR(configuration.ReadFile(file_));
    if (!options.is_private)
      KILN_RETURN_IF_ERROR(configuration.ReadVariable("KILN_ADDRESS", "listen"));
    KILN_RETURN_IF_ERROR(configuration.ReadVariable("KILN_CACHE_FOLDER", "cache-folder"));
    KILN_RETURN_IF_ERROR(configuration.ReadVariable("KILN_LOG_LEVEL", "log-level"));
    return configuration;
  }

  DaemonOptions options;
  bool wants_printing = false;

 private:
  CLI::App app_{
      "Kiln's daemon: owns this machine's GPUs, and runs its clients' kernels and sensors."};
  std::string file_;
  ptrdiff_t own_flags_ = 0;
};

int Main(int argc, char** argv) {
  Settings settings;
  if (const std::optional<int> exit = settings.Parse(argc, argv)) return *exit;
  const absl::StatusOr<Configuration> configuration = settings.Configure();
  if (!configuration.ok()) {
    std::cerr << Printable(configuration.status().message()) << '\n';
    return kBadUsage;
  }
  DaemonOptions& options = settings.options;
  internal::WorkerOptions& worker = options.each_adapter.worker;
  if (worker.log_levels().empty() && options.is_private) worker.set_log_levels("warn,driver=info");
  StartLog("kilnd", {worker.log_levels(), worker.log_json()});
  LibraryLog::Start();
  for (const std::string& variable : configuration->UnknownVariables()) {
    kDaemonLog.Warn("there is no flag for the variable {}", Quoted(variable));
  }
  if (settings.wants_printing) {
    return std::cout << configuration->ToText() << std::flush ? EXIT_SUCCESS : EXIT_FAILURE;
  }

  const auto read_again = [=]() -> absl::StatusOr<DaemonOptions> {
    Settings again;
    again.Parse(argc, argv);
    KILN_RETURN_IF_ERROR(again.Configure().status());
    return again.options;
  };
  const absl::Status status = RunDaemon(std::move(options), read_again);
  if (!status.ok()) kDaemonLog.Error("{}", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace kiln::front

int main(int argc, char** argv) { return kiln::front::Main(argc, argv); }
