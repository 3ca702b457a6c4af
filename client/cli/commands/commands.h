// The commands that ask the daemon at `address` something, and print its answer.

#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "base/status.h"
#include "client/cli/console/table.h"
#include "client/cpp/kernel.h"
#include "proto/results.h"

namespace kiln::cli {

// `kiln adapters`: prints the daemon's adapters, and the back ends that have none.
absl::Status PrintAdapters(const std::string& address, bool as_json);

// The options of `kiln compile`, which describe these.
struct CompileCommand {
  std::filesystem::path file;
  std::string architecture;
  CompileOptions options;
};

// `kiln compile`: has the daemon check a kernel, and prints its diagnostics and statistics.
absl::Status CompileFile(const std::string& address, const CompileCommand& command, bool as_json);

// `kiln doctor`: tries a daemon's back ends and adapters, and says what to do about those that fall
// short. If `address` is empty and no daemon runs, it tries a private one. It fails if there is a
// problem; something that is only missing, such as a GPU, is none.
absl::Status Examine(const std::string& address, bool as_json);

// `kiln drain`: calls Drain, and says what follows.
absl::Status DrainDaemon(const std::string& address,
                         std::optional<std::chrono::milliseconds> timeout, bool as_json);

struct RunOptions {
  std::string adapter;
  // A program and its arguments.
  std::span<char* const> command;
};

// `kiln run`: becomes the command, with an environment in which its Python processes render MuJoCo
// through Kiln. If the command cannot be run, it exits as a shell would.
absl::Status BecomeJob(const std::string& address, const RunOptions& options);

// `kiln sessions`, and `kiln sessions end`.
absl::Status PrintSessions(const std::string& address, bool as_json);
absl::Status EndOneSession(const std::string& address, uint64_t number, bool as_json);

// `kiln restart`.
absl::Status RestartOneAdapter(const std::string& address, const std::string& adapter,
                               bool as_json);

// The columns that say whose a session is and what it holds, which `kiln top` has too.
TableRow SessionHeadings();
TableRow SessionCells(const SessionSummary& session);
// Such as "running: kernel 'saxpy' for 2.00 s".
std::string ActivityText(const SessionSummary& session);

struct TopOptions {
  std::chrono::milliseconds interval = std::chrono::seconds(1);
  // If absent, until it is interrupted.
  std::optional<uint64_t> count;
};

// `kiln top`: shows adapters and sessions again and again. On a terminal, each view replaces the
// last. As JSON, each is a line.
absl::Status ShowTop(const std::string& address, const TopOptions& options, bool as_json);

struct TraceOptions {
  std::chrono::milliseconds duration = std::chrono::seconds(3);
  std::filesystem::path file = "kiln-trace.json";
};

// `kiln trace`: records a running daemon, and writes the Trace Event Format, which Perfetto opens.
// Each session is a process there, and each stream a thread.
absl::Status WriteTrace(const std::string& address, const TraceOptions& options, bool as_json);

}  // namespace kiln::cli
