// kiln-soak: puts a private daemon through faults, while its clients check their data.

#include <cstdlib>
#include <iostream>
#include <string>

#include <CLI/CLI.hpp>

#include "tests/soak/loops.h"
#include "tests/soak/neighbours.h"
#include "tests/soak/pause.h"
#include "tests/soak/soak.h"

int main(int argc, char** argv) {
  kiln::soak::SoakOptions options = {.adapter = "cpu"};
  bool pause = false;
  bool loops = false;
  bool neighbours = false;
  uint64_t memory_bytes = uint64_t{1} << 30;
  std::string tenant_of;
  CLI::App app(
      "Kills a private daemon's workers and clients at random, and checks all their data.");
  app.add_option("--adapter", options.adapter, "Such as cuda:0")->capture_default_str();
  app.add_option("--faults", options.faults, "How many workers die")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--clients", options.clients)->check(CLI::Range(1, 200))->capture_default_str();
  app.add_option("--seed", options.seed)->capture_default_str();
  app.add_option("--painter", options.painter, "The command of painter.py, to check pictures too");
  app.add_flag("--pause", pause, "Instead, measure the pause that each fault gives idle clients");
  app.add_flag("--loops", loops, "Instead, run render loops that handle no error");
  app.add_flag("--neighbours", neighbours, "Instead, measure a 200 Hz loop beside a busy session");
  app.add_option("--seconds", options.seconds,
                 "For how long --loops causes faults at most, or --neighbours measures each row");
  app.add_option("--memory", memory_bytes,
                 "With --pause or --loops, what clients hold in all; by default 1GiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true));
  app.add_option("--tenant", tenant_of)->group("");
  CLI11_PARSE(app, argc, argv);

  const absl::Status status = !tenant_of.empty() ? kiln::soak::BeTenant(tenant_of, options.seed)
                              : pause            ? kiln::soak::MeasurePause(options, memory_bytes)
                              : loops            ? kiln::soak::SoakLoops(options, memory_bytes)
                              : neighbours       ? kiln::soak::MeasureNeighbours(options)
                                                 : kiln::soak::Soak(options);
  if (!status.ok()) std::cerr << "kiln-soak: " << status << "\n";
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
