// kiln-bench: what the process boundary costs, beside the bare driver and bare gRPC.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <ranges>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "tests/bench/suite.h"
#include "tests/bench/through_kiln.h"

namespace kiln::bench {
namespace {

struct Options {
  std::string adapter;
  std::vector<std::string> parts;
  bool json = false;
  bool quick = false;
};

void PlayRole(std::span<const std::string> words) {
  const std::map<std::string, Role> roles = {
      {"kiln-stepper", KilnStepper}, {"kiln-starter", KilnStarter},   {"cuda-stepper", CudaStepper},
      {"cuda-starter", CudaStarter}, {"cold-compiler", ColdCompiler}, {"grpc-server", GrpcServer},
      {"mps-stepper", MpsStepper},   {"mps-checker", MpsChecker},
  };
  roles.at(words.front())(Numbers(UniqueFd(kParentSocketFd)), words.subspan(1));
}

// The archive's Python package lies beside its programs.
void AddPackageToPythonPath() {
  const char* others = std::getenv("PYTHONPATH");
  const std::string path = Format("{}{}{}", SiblingProgram("../python").native(),
                                  others != nullptr ? ":" : "", others != nullptr ? others : "");
  setenv("PYTHONPATH", path.c_str(), /*replace=*/1);
}

void Run(const Options& options, const std::string& folder) {
  const Suite suite(options.adapter, folder, options.quick);
  if (!options.json) std::cout << TableHead(suite.adapter());
  std::vector<Row> rows;
  for (const auto& [name, part] : Suite::Parts()) {
    if (!options.parts.empty() && !std::ranges::contains(options.parts, name)) continue;
    for (const Row& row : (suite.*part)()) {
      if (!options.json) std::cout << TableLine(row) << std::flush;
      rows.push_back(row);
    }
  }
  if (options.json) std::cout << ToJson(suite.adapter(), rows);
}

int Main(int argc, char** argv) {
  Options options;
  std::vector<std::string> role;
  CLI::App app("Measures a private daemon beside its baselines, and checks every result.",
               "kiln-bench");
  app.add_option("parts", options.parts, "What to measure; by default, all")
      ->check(CLI::IsMember(std::views::keys(Suite::Parts()) | std::ranges::to<std::vector>()));
  app.add_option("--adapter", options.adapter,
                 "By default the first GPU. Most baselines need CUDA");
  app.add_flag("--json", options.json, "Print JSON in place of the table");
  app.add_flag("--quick", options.quick, "Only show that it all works: the figures mean little");
  app.add_option("--role", role)->group("");
  CLI11_PARSE(app, argc, argv);

  if (!role.empty()) {
    PlayRole(role);
    return EXIT_SUCCESS;
  }
  AddPackageToPythonPath();
  std::string folder = std::filesystem::temp_directory_path() / "kiln-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) Must(SystemError("cannot make {}", folder));
  Run(options, folder);
  std::filesystem::remove_all(folder);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) { return kiln::bench::Main(argc, argv); }
