// The `kiln` command. It exits with 1 if its work fails, and with 2 if its arguments are wrong.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/environment.h"
#include "base/status.h"
#include "base/text.h"
#include "base/version.h"
#include "client/cli/commands/commands.h"
#include "client/cli/console/terminal.h"
#include "client/cli/render/render_command.h"
#include "client/cpp/adapters.h"
#include "client/cpp/local_daemon.h"

namespace kiln::cli {
namespace {

// Runs `command` on the daemon at `address`. Given none, it is the one at the default address, or
// else a private one.
absl::Status WithDaemon(const std::string& address,
                        const std::function<absl::Status(const std::string&)>& command) {
  if (!address.empty() || !absl::IsUnavailable(ListAdapters().status())) return command(address);
  Remark("no daemon is running; starting a private one");
  KILN_ASSIGN_OR_RETURN(const LocalDaemon daemon, LocalDaemon::Start());
  return command(daemon.address());
}

void ParseSize(const std::string& text, RenderOptions& options) {
  const std::vector<std::string> sides = absl::StrSplit(text, absl::ByAnyChar("xX"));
  if (sides.size() != 2 || !absl::SimpleAtoi(sides[0], &options.width) ||
      !absl::SimpleAtoi(sides[1], &options.height) || options.width == 0 || options.height == 0) {
    throw CLI::ValidationError("--size", Format("'{}' is not a size such as 128x96", text));
  }
}

// An option that may be repeated, and adds a NAME=VALUE to `values` each time.
void AddNamedValues(CLI::App& command, const std::string& flags,
                    std::map<std::string, std::string>& values, const std::string& help) {
  const auto add = [&values](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t equals = text.find('=');
      values[text.substr(0, equals)] = equals == std::string::npos ? "1" : text.substr(equals + 1);
    }
  };
  command.add_option_function<std::vector<std::string>>(flags, add, help)
      ->allow_extra_args(false)
      ->type_name("NAME=VALUE");
}

void AddRenderOptions(CLI::App& command, RenderOptions& options) {
  command
      .add_option("file", options.file,
                  "A glTF, GLB, OBJ, STL, PLY, DAE, URDF, xacro, USD or MJCF file")
      ->type_name("FILE")
      ->required();
  command.add_option("--worlds", options.worlds, "How many views, each from another side")
      ->check(CLI::Range(1U, std::numeric_limits<uint32_t>::max()).description(""))
      ->type_name("N")
      ->default_str(Format("{}, or {} for an orbit", RenderOptions::kDefaultWorlds,
                           RenderOptions::kDefaultOrbitWorlds));
  command
      .add_option_function<std::string>(
          "--size", [&](const std::string& text) { ParseSize(text, options); },
          "Each picture's width and height")
      ->type_name("WxH")
      ->default_str(Format("{}x{}", options.width, options.height));
  command
      .add_option("--outputs", options.outputs,
                  "Any of color, albedo, depth, range, normal, instance and label")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("LIST")
      ->default_str(absl::StrJoin(options.outputs, ","));
  command
      .add_option("--look", options.look,
                  "For MJCF: as MuJoCo Warp draws, or as MuJoCo's OpenGL renderer does")
      ->check(CLI::IsMember({"warp", "classic"}).description(""))
      ->type_name("warp|classic");
  command.add_flag("--shadows", options.shadows, "Have the lights cast shadows");
  command
      .add_option("--supersampling", options.supersampling,
                  "Make each pixel's colour the mean of N x N rays")
      ->check(CLI::Range(1U, 4U).description(""))
      ->type_name("N")
      ->capture_default_str();
  command.add_flag("--orbit", options.orbit, "Go round once in even steps, and write GIFs too");
  command.add_flag("--allow-losses", options.load.allow_losses,
                   "Leave out what cannot be read, with a warning");
  command
      .add_option("--package-path", options.load.package_paths,
                  "For URDF: a folder that is a ROS package, or holds some")
      ->allow_extra_args(false)
      ->type_name("FOLDER");
  AddNamedValues(command, "--xacro-arg", options.load.xacro_arguments, "A xacro file's argument");
  command.add_option("--adapter", options.adapter, "A UUID, a back end, or one such as cuda:1");
  command.add_option("--out", options.folder, "Where the files go")
      ->type_name("FOLDER")
      ->capture_default_str();
}

void AddCompileOptions(CLI::App& command, CompileCommand& wanted) {
  CompileOptions& options = wanted.options;
  command.add_option("file", wanted.file, "A Slang file")->type_name("FILE")->required();
  command.add_option("--arch", wanted.architecture,
                     "Such as sm_90, gfx942, spirv64 or cpu; if absent, the default adapter's");
  command.add_option("--entry", options.entry, "The entry point, if the file has several");
  AddNamedValues(command, "-D,--define", options.defines, "A preprocessor macro");
  AddNamedValues(command, "--constant", options.constants, "A link-time constant");
  command.add_option("--generic", options.generic_arguments, "The next generic argument")
      ->allow_extra_args(false);
  command.add_flag("--unchecked", options.unchecked, "Leave out the bounds checks");
  command.add_flag("--fast-math", options.fast_math, "Allow approximate arithmetic");
  command.add_option("--max-registers", options.max_registers, "The most that a thread may take");
  command.add_flag("--line-info", options.line_info, "Keep line numbers, for profilers");
}

CLI::Option* AddSeconds(CLI::App& command, const std::string& flag, auto& time, double most,
                        const std::string& help) {
  const auto set = [&time](const double& seconds) {
    time = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
  };
  const auto check = [most](const std::string& text) {
    double seconds = 0;
    const bool fits = absl::SimpleAtod(text, &seconds) && seconds > 0 && seconds <= most;
    return fits ? "" : Format("{} is not above 0 and at most {} seconds", text, most);
  };
  return command.add_option_function<double>(flag, set, help)->check(check)->type_name("SECONDS");
}

// The words that `kiln run` passes on. They are kept from the parser, which would take some for its
// own options and commands.
std::span<char* const> CommandToRun(std::span<char* const> words) {
  if (words.size() < 2 || std::string_view(words[1]) != "run") return {};
  size_t first = 2;
  while (first < words.size() && words[first][0] == '-') {
    const std::string_view option = words[first++];
    if (option == "--") break;
    if (option == "--address" || option == "--adapter") ++first;
  }
  return words.subspan(std::min(first, words.size()));
}

// The command line, which says what to run.
class Commands {
 public:
  Commands(CLI::App& app, std::span<char* const> command_to_run)
      : app_(app), run_{.command = command_to_run} {
    AddClientCommands();
    AddRunCommand();
    AddOperatorCommands();
  }

  absl::Status Run() const { return action_(); }

 private:
  using Action = std::function<absl::Status()>;

  CLI::App& Add(CLI::App& parent, const std::string& name, const std::string& help, Action action) {
    CLI::App& command = *parent.add_subcommand(name, help);
    // A command within another is parsed last.
    command.preparse_callback([this, action = std::move(action)](size_t) { action_ = action; });
    command.add_flag("--json", as_json_, "Print JSON");
    command.add_option(
        "--address", address_,
        "unix:///PATH or HOST:PORT; by default $KILN_ADDRESS, or the default socket");
    return command;
  }

  // Empty if the user has named none.
  std::string address() const {
    return address_.empty() ? EnvironmentValue("KILN_ADDRESS") : address_;
  }

  void AddClientCommands() {
    Add(app_, "doctor", "Say what works, what is missing, and what to do about it",
        [this] { return Examine(address(), as_json_); });
    Add(app_, "adapters", "List the daemon's adapters",
        [this] { return WithDaemon(address(), std::bind_back(PrintAdapters, as_json_)); });
    AddCompileOptions(Add(app_, "compile", "Check a kernel, and print its statistics",
                          [this] {
                            return WithDaemon(address(),
                                              std::bind_back(CompileFile, compile_, as_json_));
                          }),
                      compile_);
    AddRenderOptions(Add(app_, "render", "Draw a model file from all sides",
                         [this] {
                           return WithDaemon(address(),
                                             std::bind_back(RenderFile, render_, as_json_));
                         }),
                     render_);
  }

  void AddRunCommand() {
    CLI::App& run = Add(app_, "run", "Run a command, and do its MuJoCo rendering in OpenGL's place",
                        [this] { return BecomeJob(address(), run_); });
    run.usage("kiln run [OPTIONS] COMMAND [ARGUMENT...]");
    run.remove_option(run.get_option("--json"));
    run.add_option("--adapter", run_.adapter, "A UUID, a back end, or one such as cuda:1");
    run.callback([this] {
      if (run_.command.empty()) throw CLI::RequiredError("COMMAND");
    });
  }

  void AddOperatorCommands() {
    constexpr double kLongTime = 1e7;
    CLI::App& top = Add(app_, "top", "Show adapters and sessions live",
                        [this] { return ShowTop(address(), top_, as_json_); });
    AddSeconds(top, "--interval", top_.interval, kLongTime, "Between views")->default_str("1");
    top.add_option("--count", top_.count, "Exit after this many views")
        ->check(CLI::Range(1U, std::numeric_limits<uint32_t>::max()).description(""));

    CLI::App& sessions = Add(app_, "sessions", "List the sessions, or end one",
                             [this] { return PrintSessions(address(), as_json_); });
    Add(sessions, "end", "End a session",
        [this] { return EndOneSession(address(), session_, as_json_); })
        .add_option("number", session_, "As it is listed")
        ->required();

    Add(app_, "restart", "Replace an adapter's workers, or try a failed adapter again",
        [this] { return RestartOneAdapter(address(), adapter_, as_json_); })
        .add_option("adapter", adapter_, "A UUID, or one such as cuda:1 as the daemon lists it")
        ->required();

    CLI::App& trace = Add(app_, "trace", "Record what the daemon does, for Perfetto",
                          [this] { return WriteTrace(address(), trace_, as_json_); });
    AddSeconds(trace, "--seconds", trace_.duration, 60, "For how long")->default_str("3");
    trace.add_option("--out", trace_.file, "Where it goes")
        ->type_name("FILE")
        ->capture_default_str();

    CLI::App& drain =
        Add(app_, "drain", "Hand the daemon's addresses to a new one, while its sessions finish",
            [this] { return DrainDaemon(address(), drain_timeout_, as_json_); });
    AddSeconds(drain, "--timeout", drain_timeout_, kLongTime,
               "When the rest are ended; by default, never");
  }

  CLI::App& app_;
  Action action_;
  std::string address_;
  bool as_json_ = false;
  CompileCommand compile_;
  RenderOptions render_;
  RunOptions run_;
  TopOptions top_;
  uint64_t session_ = 0;
  std::string adapter_;
  TraceOptions trace_;
  std::optional<std::chrono::milliseconds> drain_timeout_;
};

int Main(int argc, char** argv) {
  CLI::App app("Watches a Kiln daemon, checks kernels, and renders for files and programs.",
               "kiln");
  app.set_version_flag("--version", Format("kiln {}", kVersion));
  app.require_subcommand(1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return Format("kiln: {}\nRun with --help for more.\n", Printable(error.what()));
  });
  const std::span<char* const> command_to_run = CommandToRun({argv, argv + argc});
  Commands commands(app, command_to_run);  // NOLINT(misc-const-correctness): parsing writes to it.
  try {
    app.parse(argc - static_cast<int>(command_to_run.size()), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  absl::Status status = commands.Run();
  if (!std::cout.flush()) status.Update(SystemError("cannot write to stdout"));
  if (status.ok()) return 0;
  Remark(status.message());
  return 1;
}

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) { return kiln::cli::Main(argc, argv); }
