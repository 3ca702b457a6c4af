// kilnd: the daemon's front. It serves gRPC and supervises the workers, and loads no GPU driver.

#include <cstdlib>
#include <string>
#include <utility>

#include <CLI/CLI.hpp>

#include "base/log.h"
#include "server/front/daemon.h"

namespace {

std::string DefaultCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME")) return kiln::Format("{}/kiln", cache);
  if (const char* home = std::getenv("HOME")) return kiln::Format("{}/.cache/kiln", home);
  return "";
}

}  // namespace

int main(int argc, char** argv) {
  kiln::front::DaemonOptions options = {.backends = {"cuda", "hip", "cpu"},
                                        .cache_folder = DefaultCacheFolder()};
  CLI::App app(
      "Kiln's daemon: owns this machine's GPUs, and runs its clients' kernels and sensors.");
  app.add_option(
      "--listen", options.listen,
      "unix:///PATH or HOST:PORT; may be repeated. By default $KILN_ADDRESS, or a socket "
      "that only this user can reach");
  app.add_flag("--insecure", options.insecure,
               "Allow TCP, where whoever can connect can run code as this user");
  app.add_option("--backends", options.backends, "The back ends to use, in order of preference")
      ->delimiter(',')
      ->check(CLI::IsMember({"cuda", "hip", "cpu"}))
      ->capture_default_str();
  app.add_option("--adapters", options.adapters,
                 "The adapters to own, each a UUID, a back end or one such as cuda:1. By default, "
                 "all that CUDA_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES leave")
      ->delimiter(',');
  app.add_option("--cache-folder", options.cache_folder, "Where compiled kernels are kept")
      ->envname("KILN_CACHE_FOLDER")
      ->capture_default_str();
  app.add_option("--cache-limit", options.cache_limit_bytes,
                 "The most that the cache folder holds. By default 1GiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true));
  app.add_option("--memory-limit", options.memory_limit_bytes,
                 "The most device memory to take on each adapter, such as 8GiB. By default, all")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true));
  app.add_option("--pinned-limit", options.pinned_limit_bytes,
                 "The most host memory to pin for each adapter's clients. By default, half")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true));
  app.add_flag("--checked-renderer", options.checked_renderer,
               "Compile the renderer's own kernels with bounds checks, as tests do");
  app.add_flag("--blocking-launches", options.blocking_launches,
               "Run one kernel at a time on each adapter, so that a fault names its command");
  app.add_flag("--log-driver-calls", options.log_driver_calls,
               "Log each call to a driver, with its arguments and its result");
  app.add_option("--log-level", options.log_level, "By default info")
      ->envname("KILN_LOG_LEVEL")
      ->check(CLI::IsMember({"debug", "info", "warn", "error", "off"}));
  app.add_flag("--private", options.is_private, "Serve the process that started this one")
      ->group("");
  CLI11_PARSE(app, argc, argv);

  const bool quiet = options.is_private && !options.log_driver_calls;
  if (options.log_level.empty()) options.log_level = quiet ? "warn" : "info";
  kiln::StartLog("kilnd", options.log_level);
  const absl::Status status = kiln::front::RunDaemon(std::move(options));
  if (!status.ok()) kiln::Log(kiln::LogLevel::kError, "{}", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
