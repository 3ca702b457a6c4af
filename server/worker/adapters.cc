#include "server/worker/adapters.h"

#include <algorithm>
#include <optional>
#include <string>

#include "backends/logging_driver.h"
#include "backends/registry.h"
#include "base/log.h"
#include "server/compile/common/files.h"

namespace kiln::worker {
namespace {

v1::Adapter ToProto(const backends::AdapterInfo& info) {
  v1::Adapter adapter;
  adapter.set_backend(info.backend);
  adapter.set_ordinal(info.ordinal);
  adapter.set_name(info.name);
  adapter.set_uuid(info.uuid);
  adapter.set_pci_id(info.pci_id);
  adapter.set_memory_bytes(info.memory_bytes);
  adapter.set_compute_units(info.compute_units);
  adapter.set_integrated(info.integrated);
  adapter.set_wave_size(info.wave_size);
  adapter.set_max_threads_per_group(info.max_threads_per_group);
  adapter.set_texture_hardware(info.texture_hardware);
  adapter.set_architecture(info.architecture);
  adapter.set_api_version(info.api_version);
  adapter.set_driver_version(info.driver_version);
  adapter.set_is_gpu(info.is_gpu);
  adapter.mutable_missing_features()->Assign(info.missing_features.begin(),
                                             info.missing_features.end());
  adapter.set_buffers_on_host(info.traits->buffers_on_host);
  adapter.set_dlpack_device_type(info.traits->dlpack_device_types.front());
  return adapter;
}

// A driver numbers its GPUs anew in each process, so one that is lost or added moves the others.
// The old number is tried first, since listing them all can fail for the sake of a broken one.
absl::StatusOr<std::unique_ptr<backends::Driver>> OpenByUuid(const backends::Backend& backend,
                                                             const std::string& uuid,
                                                             uint32_t old_ordinal) {
  auto driver = backend.open(old_ordinal);
  if (uuid.empty() || (driver.ok() && (*driver)->info().uuid == uuid)) return driver;
  if (driver.ok()) driver->reset();
  KILN_ASSIGN_OR_RETURN(const auto adapters, backend.list_adapters());
  const auto found = std::ranges::find(adapters, uuid, &backends::AdapterInfo::uuid);
  if (found == adapters.end()) return NotFound("its driver no longer has the adapter {}", uuid);
  return backend.open(found->ordinal);
}

}  // namespace

absl::StatusOr<v1::ListAdaptersResponse> ListAdapters(std::string_view backend_name) {
  KILN_ASSIGN_OR_RETURN(const backends::Backend backend, backends::FindBackend(backend_name));
  // PoCL shows no device unless it can write somewhere, and a service may have no home.
  std::optional<compile::TemporaryFolder> folder;
  if (backend.keep_files_in != nullptr) {
    KILN_ASSIGN_OR_RETURN(auto made, compile::TemporaryFolder::Create());
    backend.keep_files_in(folder.emplace(std::move(made)).path());
  }
  KILN_ASSIGN_OR_RETURN(const auto adapters, backend.list_adapters());
  v1::ListAdaptersResponse listing;
  for (const backends::AdapterInfo& info : adapters) *listing.add_adapters() = ToProto(info);
  if (backend.list_unfit_devices != nullptr) {
    for (const std::string& reason : backend.list_unfit_devices()) {
      v1::UnavailableBackend& unfit = *listing.add_unavailable_backends();
      unfit.set_backend(backend.name);
      unfit.set_reason(reason);
    }
  }
  if (adapters.empty() && listing.unavailable_backends().empty()) {
    return NotFound("its driver found no device");
  }
  return listing;
}

absl::StatusOr<std::unique_ptr<backends::Driver>> OpenAdapter(
    const internal::WorkerOptions& options) {
  KILN_ASSIGN_OR_RETURN(const backends::Backend backend, backends::FindBackend(options.backend()));
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<backends::Driver> driver,
                        OpenByUuid(backend, options.uuid(), options.ordinal()));
  if (!options.log_driver_calls()) return driver;
  return backends::WithCallLog(std::move(driver),
                               [](std::string_view line) { kDriverLog.Info("{}", line); });
}

}  // namespace kiln::worker
