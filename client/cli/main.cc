// The `kiln` command. It exits with 1 if its work fails, and with 2 if its arguments are wrong.

#include <cstdint>
#include <functional>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "client/cli/adapters_command.h"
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
  command.add_option("file", options.file, "A glTF, GLB, OBJ or STL file")
      ->type_name("FILE")
      ->required();
  command.add_option("--worlds", options.worlds, "How many views, each from another side")
      ->check(CLI::Range(1U, std::numeric_limits<uint32_t>::max()).description(""))
      ->type_name("N")
      ->capture_default_str();
  command
      .add_option_function<std::string>(
          "--size", [&](const std::string& text) { ParseSize(text, options); },
          "Each picture's width and height")
      ->type_name("WxH")
      ->default_str(Format("{}x{}", options.width, options.height));
  command.add_option("--outputs", options.outputs, "Any of color, depth and label")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("LIST")
      ->default_str(absl::StrJoin(options.outputs, ","));
  command.add_option("--adapter", options.adapter, "A UUID, a back end, or one such as cuda:1");
  command.add_option("--out", options.folder, "Where the files go")
      ->type_name("FOLDER")
      ->capture_default_str();
}

int Main(int argc, char** argv) {
  CLI::App app("Lists a Kiln daemon's adapters, and renders model files on them.", "kiln");
  app.require_subcommand(1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return Format("kiln: {}\nRun with --help for more.\n", Printable(error.what()));
  });

  bool as_json = false;
  CLI::App* adapters = app.add_subcommand("adapters", "List the daemon's adapters");
  adapters->add_flag("--json", as_json, "Print JSON");

  RenderOptions render_options;
  CLI::App* render = app.add_subcommand("render", "Draw a model file from all sides");
  AddRenderOptions(*render, render_options);

  std::string address;
  for (CLI::App* command : {adapters, render}) {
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
