#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <unistd.h>

#include "backends/registry.h"
#include "base/version.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/doctor_trials.h"
#include "client/cli/console/json.h"
#include "client/cli/console/table.h"
#include "client/cli/console/terminal.h"
#include "client/cpp/kiln.h"
#include "proto/adapter_name.h"
#include "proto/result_messages.h"
#include "wire/address.h"

namespace kiln::cli {
namespace {

struct Finding {
  enum class State : uint8_t { kOk, kMissing, kProblem };

  std::string_view StateName() const {
    return std::array{"ok", "missing", "problem"}[std::to_underlying(state)];
  }

  std::string subject;
  State state = State::kOk;
  std::string detail;
  std::string advice;
};

using enum Finding::State;

// It is empty for a back end that only a later daemon has.
std::string_view AdviceOn(std::string_view backend, std::string_view backends::Traits::* advice) {
  const backends::Traits* traits = backends::FindTraits(backend);
  return traits != nullptr ? traits->*advice : "";
}

// What to do about an error from rendering, or from compiling and running a kernel.
std::string_view AdviceOnWork(const absl::Status& error, std::string_view backend) {
  if (absl::IsResourceExhausted(error)) {
    return "Free what has run out, or raise the limit that is named. `kiln top` shows who holds "
           "the adapter's memory.";
  }
  if (absl::IsFailedPrecondition(error))
    return AdviceOn(backend, &backends::Traits::compiler_advice);
  return "See the daemon's log.";
}

class Examination {
 public:
  explicit Examination(const std::string& address) {
    Add("kiln", kOk, Format("version {}", kVersion));
    std::optional<LocalDaemon> own;
    absl::StatusOr<ListAdaptersResponse> listing = ListAdapters(address);
    address_ = ResolveAddress(address).value_or(address);
    if (address.empty() && absl::IsUnavailable(listing.status()) && !IsShutOut()) {
      Add("daemon", kMissing, Format("none is at {}, so a private one is tried", address_),
          "To share one, run kilnd. Tests and lone programs can use kiln.LocalDaemon.");
      own = StartPrivately();
      if (!own) return;
      address_ = own->address();
      listing = ListAdapters(address_);
    }
    if (listing.ok()) {
      ExamineDaemon(*listing);
    } else {
      Add("daemon", kProblem, listing.status().message(), AdviceOnReaching(listing.status()));
    }
  }

  const std::vector<Finding>& findings() const { return findings_; }

 private:
  void Add(std::string subject, Finding::State state, std::string_view detail,
           std::string_view advice = "") {
    findings_.emplace_back(std::move(subject), state, std::string(detail), std::string(advice));
  }

  bool IsShutOut() const {
    const std::optional<std::filesystem::path> path = UnixSocketPath(address_);
    return path && access(path->c_str(), W_OK) != 0 && errno == EACCES;
  }

  std::string_view AdviceOnReaching(const absl::Status& error) const {
    if (IsShutOut()) return "This user may not open the socket: join the daemon's --group.";
    if (absl::IsUnauthenticated(error)) return "Set KILN_TOKEN to a token in its --token-file.";
    return "Start kilnd there, or correct --address or KILN_ADDRESS. For TLS, set KILN_TLS_CA.";
  }

  std::optional<LocalDaemon> StartPrivately() {
    absl::StatusOr<LocalDaemon> daemon = LocalDaemon::Start();
    if (daemon.ok()) return *std::move(daemon);
    Add("kilnd", kProblem, daemon.status().message(),
        "Keep kilnd, kiln-worker and kiln-compiler in this command's folder, or set KILN_DAEMON.");
    return std::nullopt;
  }

  void ExamineDaemon(const ListAdaptersResponse& listing) {
    Add("kilnd", kOk, Format("version {}, at {}", listing.version, address_));
    for (const std::string& gap : listing.confinement_gaps) {
      Add("confinement", kMissing, gap,
          "Admit only tenants that you would give the daemon's user's shell. Confinement needs "
          "Linux 5.13 or later, with Landlock and seccomp.");
    }
    for (const UnavailableBackend& absent : listing.unavailable_backends) {
      Add(absent.backend, kMissing, absent.reason,
          AdviceOn(absent.backend, &backends::Traits::driver_advice));
    }
    for (const backends::Traits* traits : backends::AllTraits()) {
      if (!traits->is_opt_in ||
          std::ranges::contains(listing.adapters, traits->name, &Adapter::backend) ||
          std::ranges::contains(listing.unavailable_backends, traits->name,
                                &UnavailableBackend::backend)) {
        continue;
      }
      Add(std::string(traits->name), kMissing, "the daemon was not asked to use it",
          Format("It is optional: start kilnd with `--backends {}`, and ask again. {} {}",
                 traits->name, traits->driver_advice, traits->compiler_advice));
    }
    if (listing.adapters.empty()) {
      Add("adapters", kProblem, "there is none",
          "Check --backends, and that kiln-worker is in kilnd's folder.");
    }
    for (const Adapter& adapter : listing.adapters) ExamineAdapter(adapter);
  }

  void ExamineAdapter(const Adapter& adapter) {
    const std::string name = NameOf(ToProto(adapter));
    const Progress progress("trying " + name);
    const absl::StatusOr<Session> session =
        Connect({.address = address_, .adapter = adapter.uuid, .name = "kiln doctor"});
    if (!session.ok()) {
      Add(name, kProblem, session.status().message(),
          adapter.state == Adapter::STATE_FAILED
              ? "See the daemon's log. `kiln restart` tries the adapter again."
              : "`kiln sessions` shows who uses it. A full or draining daemon opens no session.");
      return;
    }
    Add(name, kOk,
        Format("{}, {}, {}", adapter.name, adapter.architecture, BytesText(adapter.memory_bytes)));
    const auto report = [&](std::string_view job, const absl::Status& outcome,
                            Finding::State without_compiler) {
      if (outcome.ok()) {
        Add(Format("{} {}", name, job), kOk, "gives the right result");
      } else {
        Add(Format("{} {}", name, job),
            absl::IsFailedPrecondition(outcome) ? without_compiler : kProblem, outcome.message(),
            AdviceOnWork(outcome, adapter.backend));
      }
    };
    report("renderer", TryRendering(*session), kProblem);
    report("kernels", TryKernel(*session), adapter.precompiled_kernels ? kMissing : kProblem);
    if (adapter.is_gpu) ExamineMemory(name, *session);
  }

  void ExamineMemory(const std::string& name, const Session& session) {
    const absl::Status sharing = TrySharing(session);
    if (absl::IsFailedPrecondition(sharing)) {
      Add(name + " views", kMissing, sharing.message(),
          "Without views, a client here copies what it reads and writes.");
    } else if (!sharing.ok()) {
      Add(name + " views", kProblem, sharing.message(), AdviceOnWork(sharing, ""));
    } else {
      Add(name + " views", kOk, "this process can map a buffer");
    }
    const absl::StatusOr<uint64_t> lost_bytes = MeasureLeak(session, /*with_view=*/sharing.ok());
    if (!lost_bytes.ok()) {
      Add(name + " memory", absl::IsResourceExhausted(lost_bytes.status()) ? kMissing : kProblem,
          lost_bytes.status().message(), AdviceOnWork(lost_bytes.status(), ""));
    } else if (*lost_bytes != 0) {
      Add(name + " memory", kProblem,
          Format("{} did not come back each time that a buffer was freed", BytesText(*lost_bytes)),
          "Try again while nothing else takes the GPU's memory. If it stays so, this version of "
          "the driver leaks: install another.");
    } else {
      Add(name + " memory", kOk, "comes back when a buffer is freed");
    }
  }

  std::string address_;
  std::vector<Finding> findings_;
};

}  // namespace

absl::Status Examine(const std::string& address, bool as_json) {
  const std::vector<Finding> findings = Examination(address).findings();
  Json listed = Json::array();
  for (const Finding& finding : findings) {
    listed.push_back({{"subject", finding.subject},
                      {"state", finding.StateName()},
                      {"detail", finding.detail},
                      {"advice", finding.advice}});
    if (as_json) continue;
    Say(Format("{:<9}{}: {}", finding.StateName(), finding.subject, finding.detail));
    if (!finding.advice.empty()) Say(Format("{:<9}{}", "", finding.advice));
  }
  if (as_json) PrintJson(Json{{"findings", listed}});
  const auto problems = std::ranges::count(findings, kProblem, &Finding::state);
  if (problems == 0) return absl::OkStatus();
  return FailedPrecondition("found {} problem{}", problems, problems == 1 ? "" : "s");
}

}  // namespace kiln::cli
