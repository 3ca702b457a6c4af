#include "backends/logging_driver.h"

#include <string>
#include <type_traits>
#include <utility>

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include "backends/driver_proxy.h"

namespace kiln::backends {
namespace {

// Numbers are in hexadecimal, since most are addresses, handles and their sizes.
std::string Text(uint64_t number) { return Format("{:#x}", number); }
std::string Text(std::same_as<int> auto urgency) { return std::to_string(urgency); }

template <typename Id>
  requires std::is_enum_v<Id>
std::string Text(Id id) {
  return Text(std::to_underlying(id));
}

std::string Text(const std::array<uint32_t, 3>& size) { return absl::StrJoin(size, "x"); }
std::string Text(const UniqueFd& file) { return Format("fd {}", file.get()); }
std::string Text(std::string_view code) { return Format("{} bytes of code", code.size()); }

std::string Text(std::span<std::byte> memory) {
  return Format("{}, {}", static_cast<const void*>(memory.data()), Text(memory.size()));
}

std::string Text(const MemoryInfo& memory) {
  return Format("{} free of {}", Text(memory.free_bytes), Text(memory.total_bytes));
}

std::string Text(const ImageDescription& image) {
  return Format("shape {}, size {}, {} levels, type {}, {} channels", Text(image.shape),
                Text(image.size), image.levels, Text(image.type), image.channels);
}

std::string Text(const Sampler& sampler) {
  const auto [u, v, w] = sampler.address_modes;
  return Format("filters {} {}, address modes {} {} {}", Text(sampler.filter),
                Text(sampler.mip_filter), Text(u), Text(v), Text(w));
}

std::string Text(const Copy& copy) {
  return Format("Copy {} bytes from {} to {}", Text(copy.size_bytes), Text(copy.source),
                Text(copy.destination));
}

std::string Text(const Fill& fill) {
  return Format("Fill {} elements of {} bytes at {} with {}", Text(fill.count), fill.element_bytes,
                Text(fill.destination), Text(fill.value));
}

std::string Text(const Launch& launch) {
  const std::string_view bytes(reinterpret_cast<const char*>(launch.arguments.data()),
                               launch.arguments.size());
  return Format("Launch {} as {} groups of {} with {}", Text(launch.kernel), Text(launch.groups),
                Text(launch.group_size), absl::BytesToHexString(bytes));
}

std::string Text(const LaunchGraph& launch) { return "LaunchGraph " + Text(launch.graph); }

std::string Text(const Signal& signal) {
  return Format("Signal {} at {}", Text(signal.value), Text(signal.destination));
}

std::string Text(const RecordTimestamp& record) {
  return "RecordTimestamp " + Text(record.timestamp);
}

std::string Text(const CopyToImage& copy) {
  return Format("CopyToImage {} level {}{} from {}", Text(copy.image), copy.level,
                copy.layer ? Format(" layer {}", *copy.layer) : "", Text(copy.source));
}

std::string Text(const Operation& operation) {
  return std::visit([](const auto& alternative) { return Text(alternative); }, operation);
}

std::string Text(std::span<const GraphNode> nodes) {
  return absl::StrJoin(nodes, "; ", [](std::string* text, const GraphNode& node) {
    *text += Format("{} after [{}]", Text(node.operation), absl::StrJoin(node.after, " "));
  });
}

std::string Text(const absl::Status& status) { return status.ToString(); }

template <typename Value>
std::string Text(const absl::StatusOr<Value>& result) {
  return result.ok() ? Text(*result) : Text(result.status());
}

class LoggingDriver final : public DriverProxy<LoggingDriver> {
 public:
  LoggingDriver(std::unique_ptr<Driver> driver, std::function<void(std::string_view)> log)
      : DriverProxy(std::move(driver)), log_(std::move(log)) {}

  template <typename Function>
  std::invoke_result_t<Function> Intercept(std::string_view name, const Function& call,
                                           const auto&... arguments) {
    const std::array<std::string, sizeof...(arguments)> texts = {Text(arguments)...};
    const std::string line = Format("{}({})", name, absl::StrJoin(texts, ", "));
    if constexpr (std::is_void_v<std::invoke_result_t<Function>>) {
      call();
      log_(line);
    } else {
      auto result = call();
      log_(Format("{} = {}", line, Text(result)));
      return result;
    }
  }

 private:
  std::function<void(std::string_view)> log_;
};

}  // namespace

std::unique_ptr<Driver> WithCallLog(std::unique_ptr<Driver> driver,
                                    std::function<void(std::string_view line)> log) {
  return std::make_unique<LoggingDriver>(std::move(driver), std::move(log));
}

}  // namespace kiln::backends
