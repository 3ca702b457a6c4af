// The `kiln` command. It exits with 1 if its work fails, and with 2 if its arguments are wrong.

#include <cstdint>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "client/cli/adapters_command.h"
#include "client/cli/compile_command.h"
#include "client/cli/render_command.h"
#include "client/cli/terminal.h"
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

void AddRenderOptions(CLI::App& command, RenderOptions& options) {
  command.add_option("file", options.file, "A glTF, GLB, OBJ, STL, PLY, DAE, MJCF or URDF file")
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
  command.add_flag("--shadows", options.shadows, "Have the lights cast shadows");
  command
      .add_option("--supersampling", options.supersampling,
                  "Make each pixel's colour the mean of N x N rays")
      ->check(CLI::Range(1U, 4U).description(""))
      ->type_name("N")
      ->capture_default_str();
  command.add_flag("--orbit", options.orbit, "Go round once in even steps, and write GIFs too");
  command.add_option("--adapter", options.adapter, "A UUID, a back end, or one such as cuda:1");
  command.add_option("--out", options.folder, "Where the files go")
      ->type_name("FOLDER")
      ->capture_default_str();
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

void AddCompileOptions(CLI::App& command, CompileCommand& wanted) {
  CompileOptions& options = wanted.options;
  command.add_option("file", wanted.file, "A Slang file")->type_name("FILE")->required();
  command.add_option("--arch", wanted.architecture,
                     "Such as sm_90, gfx942 or cpu; if absent, the default adapter's");
  command.add_option("--entry", options.entry, "The entry point, if the file has several");
  AddNamedValues(command, "-D,--define", options.defines, "A preprocessor macro");
  AddNamedValues(command, "--constant", options.constants, "A link-time constant");
  command.add_option("--generic", options.generic_arguments, "The next generic argument")
      ->allow_extra_args(false);
  command.add_flag("--unchecked", options.unchecked, "Leave out the bounds checks");
  command.add_flag("--fast-math", options.fast_math, "Allow approximate arithmetic");
  command.add_option("--max-registers", options.max_registers, "The most that a thread may take");
  command.add_flag("--line-info", options.line_info, "Keep line numbers, for profilers");
  command.add_flag("--json", wanted.as_json, "Print JSON");
}

int Main(int argc, char** argv) {
  CLI::App app("Lists a Kiln daemon's adapters, checks kernels, and renders model files.", "kiln");
  app.require_subcommand(1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return Format("kiln: {}\nRun with --help for more.\n", Printable(error.what()));
  });

  bool as_json = false;
  CLI::App* adapters = app.add_subcommand("adapters", "List the daemon's adapters");
  adapters->add_flag("--json", as_json, "Print JSON");

  CompileCommand compile_command;
  CLI::App* compile = app.add_subcommand("compile", "Check a kernel, and print its statistics");
  AddCompileOptions(*compile, compile_command);

  RenderOptions render_options;
  CLI::App* render = app.add_subcommand("render", "Draw a model file from all sides");
  AddRenderOptions(*render, render_options);

  std::string address;
  for (CLI::App* command : {adapters, compile, render}) {
    command
        ->add_option("--address", address,
                     "unix:///PATH or HOST:PORT; if absent, the default daemon or a private one")
        ->envname("KILN_ADDRESS");
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  absl::Status status = WithDaemon(address, [&](const std::string& found) {
    if (*compile) return CompileFile(found, compile_command);
    return *adapters ? PrintAdapters(found, as_json) : RenderFile(found, render_options);
  });
  if (!std::cout.flush()) status.Update(SystemError("cannot write to stdout"));
  if (status.ok()) return 0;
  Remark(status.message());
  return 1;
}

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) { return kiln::cli::Main(argc, argv); }
