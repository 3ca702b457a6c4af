#include "server/front/metrics_server.h"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <future>
#include <map>
#include <utility>
#include <vector>

#include <prometheus/metric_family.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/adapter_name.h"
#include "server/front/listen/ports.h"

namespace kiln::front {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

class Families {
 public:
  // A counter if its name ends in "_total", and else a gauge.
  void Add(const std::string& name, const char* help, Labels labels, auto value) {
    auto family = std::ranges::find(all_, name, &prometheus::MetricFamily::name);
    if (family == all_.end()) {
      using enum prometheus::MetricType;
      family = all_.insert(family, {name, help, name.ends_with("_total") ? Counter : Gauge});
    }
    prometheus::ClientMetric& metric = family->metric.emplace_back(std::move(labels));
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::vector<prometheus::MetricFamily> Take() && { return std::move(all_); }

 private:
  std::vector<prometheus::MetricFamily> all_;
};

// A rate needs the series to be there before its first event, so those that matter start at 0.
std::map<std::string, uint64_t> WithZeros(std::map<std::string, uint64_t> refusals,
                                          std::initializer_list<const char*> codes) {
  for (const char* code : codes) refusals.try_emplace(code, 0);
  return refusals;
}

double InSeconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

void AddTenant(const v1::Adapter& adapter, const v1::TenantLoad& load, Families& families) {
  const auto add = [&](const char* name, const char* help, auto value, Labels labels = {}) {
    labels.insert(labels.begin(), {{"adapter", NameOf(adapter)}, {"tenant", load.tenant()}});
    families.Add(name, help, std::move(labels), value);
  };
  add("kiln_tenant_sessions", "A tenant's open sessions.", load.sessions());
  add("kiln_tenant_workers", "Its workers.", load.workers());
  for (const auto& [heap, bytes] :
       {std::pair("device", load.device_bytes()), std::pair("host", load.host_bytes())}) {
    add("kiln_tenant_pooled_bytes", "The memory that it holds.", bytes, {{"heap", heap}});
  }
  add("kiln_tenant_peak_bytes", "The most device memory that its sessions have held.",
      load.peak_device_bytes());
  add("kiln_tenant_requests_total", "Requests that its workers took.", load.requests());
  add("kiln_tenant_kernel_seconds_total", "How long its streams had kernels on the device.",
      InSeconds(load.kernel_ns()));
  add("kiln_tenant_copy_seconds_total", "How long they had only copies and fills there.",
      InSeconds(load.copy_ns()));
  add("kiln_tenant_restarts_total", "Deaths of its workers.", load.restarts());
}

void AddAdapter(const v1::Adapter& adapter, Families& families) {
  const auto add = [&](const char* name, const char* help, auto value, Labels labels = {}) {
    labels.insert(labels.begin(), {"adapter", NameOf(adapter)});
    families.Add(name, help, std::move(labels), value);
  };
  const v1::AdapterLoad& load = adapter.load();
  add("kiln_adapter_info", "What the adapter is.", 1,
      {{"name", adapter.name()}, {"uuid", adapter.uuid()}, {"driver", adapter.driver_version()}});
  add("kiln_adapter_up", "Whether its worker is serving.",
      adapter.state() == v1::Adapter::STATE_SERVING);
  add("kiln_adapter_memory_bytes", "All the memory that it has.", adapter.memory_bytes());
  add("kiln_adapter_memory_limit_bytes", "How much of that its sessions may hold.",
      load.device_limit_bytes());
  add("kiln_worker_restarts_total", "Deaths of its workers.", adapter.restarts());
  add("kiln_sessions", "Open sessions.", load.sessions());
  for (const auto& [heap, bytes] :
       {std::pair("device", load.device_bytes()), std::pair("host", load.host_bytes())}) {
    add("kiln_pooled_bytes", "The memory that sessions hold.", bytes, {{"heap", heap}});
  }
  add("kiln_shared_bytes", "The part of that device memory which holds shared meshes and textures.",
      load.shared_bytes());
  add("kiln_queued_submissions", "Submissions that have not finished.", load.queued_submissions());
  add("kiln_requests_total", "Requests that its workers took.", load.requests());
  add("kiln_kernel_seconds_total", "How long streams had kernels on the device.",
      InSeconds(load.kernel_ns()));
  add("kiln_copy_seconds_total", "How long streams had only copies and fills on the device.",
      InSeconds(load.copy_ns()));
  add("kiln_compiles_total", "Kernels that were not in the cache.", load.compiles());
  for (const auto& [cache, hits] :
       {std::pair("memory", load.memory_cache_hits()), std::pair("disk", load.disk_cache_hits())}) {
    add("kiln_cache_hits_total", "Kernels that were in the cache.", hits, {{"cache", cache}});
  }
  for (const auto& [code, count] :
       WithZeros({load.refusals().begin(), load.refusals().end()}, {"RESOURCE_EXHAUSTED"})) {
    add("kiln_refused_requests_total", "Requests that its workers answered with an error.", count,
        {{"code", code}});
  }
  for (const v1::TenantLoad& tenant : load.tenants()) AddTenant(adapter, tenant, families);
}

std::vector<prometheus::MetricFamily> Gather(AdapterSet& adapters) {
  Families families;
  const v1::ListAdaptersResponse listing = adapters.ListWithLoad();
  families.Add("kiln_build_info", "The daemon's release.", {{"version", listing.version()}}, 1);
  for (const auto& [code, count] :
       WithZeros(adapters.refusals().ByCode(), {"RESOURCE_EXHAUSTED", "UNAUTHENTICATED"})) {
    families.Add("kiln_refused_callers_total", "Calls without rights, and sessions not opened.",
                 {{"code", code}}, count);
  }
  for (const v1::Adapter& adapter : listing.adapters()) AddAdapter(adapter, families);
  return std::move(families).Take();
}

class Collector final : public prometheus::Collectable {
 public:
  Collector(EventLoop& loop, AdapterSet& adapters) : loop_(loop), adapters_(adapters) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::packaged_task gather([this] { return Gather(adapters_); });
    auto families = gather.get_future();
    loop_.Post(std::move(gather));
    return families.get();
  }

 private:
  EventLoop& loop_;
  AdapterSet& adapters_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsServer>> MetricsServer::Start(const std::string& address,
                                                                    EventLoop& loop,
                                                                    AdapterSet& adapters) {
  KILN_ASSIGN_OR_RETURN(const std::string numeric, WithNumericHost(address));
  try {
    return std::unique_ptr<MetricsServer>(new MetricsServer(numeric, loop, adapters));
  } catch (const std::exception& /*says no more*/) {
    return Unavailable("cannot serve metrics on {}: the port is taken, or not this user's to take",
                       Quoted(address));
  }
}

MetricsServer::MetricsServer(const std::string& numeric_address, EventLoop& loop,
                             AdapterSet& adapters)
    : collector_(std::make_shared<Collector>(loop, adapters)),
      // A connection that stays silent holds a thread until it times out.
      exposer_(std::vector<std::string>{"listening_ports", numeric_address, "num_threads", "8",
                                        "request_timeout_ms", "2000"}) {
  exposer_.RegisterCollectable(collector_);
  kDaemonLog.Info("metrics are at http://{}/metrics",
                  WithPort(numeric_address, exposer_.GetListeningPorts().front()));
}

}  // namespace kiln::front
