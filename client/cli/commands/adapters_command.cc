#include <string_view>

#include <absl/strings/str_join.h>

#include "client/cli/commands/commands.h"
#include "client/cli/console/json.h"
#include "client/cli/console/table.h"
#include "client/cli/console/terminal.h"
#include "client/cpp/adapters.h"
#include "proto/adapter_name.h"
#include "proto/result_messages.h"

namespace kiln::cli {
namespace {

void PrintAdapter(const Adapter& adapter) {
  const auto row = [](std::string_view name, const auto& value) {
    const std::string text = Format("{}", value);
    Say(Format("  {:<23}{}", name, text.empty() ? "-" : text));
  };
  const auto yes_or_no = [](bool value) { return value ? "yes" : "no"; };
  const std::string& state = v1::Adapter::State_Name(int{adapter.state});
  const AdapterLoad load = adapter.load.value_or(AdapterLoad());

  Say(Format("{}  {}", NameOf(ToProto(adapter)), adapter.name));
  row("UUID", adapter.uuid);
  row("PCI id", adapter.pci_id);
  row("memory", BytesText(adapter.memory_bytes));
  if (const uint64_t limit_bytes = load.device_limit_bytes;
      limit_bytes != 0 && limit_bytes < adapter.memory_bytes) {
    row("memory limit", BytesText(limit_bytes));
  }
  row("compute units", adapter.compute_units);
  row("integrated", yes_or_no(adapter.integrated));
  row("wave size", adapter.wave_size);
  row("most threads a group", adapter.max_threads_per_group);
  row("texture hardware", yes_or_no(adapter.texture_hardware));
  row("architecture", adapter.architecture);
  row("API version", adapter.api_version);
  row("driver version", adapter.driver_version);
  row("GPU", yes_or_no(adapter.is_gpu));
  row("buffers on the host", yes_or_no(adapter.buffers_on_host));
  row("DLPack device type", adapter.dlpack_device_type);
  row("precompiled kernels", yes_or_no(adapter.precompiled_kernels));
  row("missing features", absl::StrJoin(adapter.missing_features, ", "));
  row("state", EnumText(state));
  row("sessions", load.sessions);
  row("memory in use", BytesText(load.device_bytes));
  row("of which shared", BytesText(load.shared_bytes));
  row("worker process", adapter.worker_process);
  row("restarts", adapter.restarts);
  row("last failure", adapter.last_failure);
}

}  // namespace

absl::Status PrintAdapters(const std::string& address, bool as_json) {
  KILN_ASSIGN_OR_RETURN(const ListAdaptersResponse listing, ListAdapters(address));
  if (as_json) return PrintJson(ToProto(listing));
  for (const Adapter& adapter : listing.adapters) PrintAdapter(adapter);
  for (const UnavailableBackend& backend : listing.unavailable_backends) {
    Say(Format("{}  unavailable: {}", backend.backend, backend.reason));
  }
  return absl::OkStatus();
}

}  // namespace kiln::cli
