#include "server/runtime/launch/kernel_log.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include <absl/strings/str_format.h>

#include "backends/launch_abi.h"
#include "base/byte_range.h"

// Kernels can reach the log through a stray pointer, so nothing in it is trusted.

namespace kiln::runtime {
namespace {

using backends::LogHeader;
using backends::LogItem;

constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kMaxTextPerByte = 4;

struct Item {
  LogItem kind = LogItem::kEnd;
  uint64_t size_bytes = 0;
  uint64_t bits = 0;
  std::string_view text;
};

uint64_t FirstWord(std::string_view bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

std::vector<Item> ReadItems(std::string_view bytes) {
  std::vector<Item> items;
  while (bytes.size() >= kWordBytes) {
    const uint64_t tag = FirstWord(bytes);
    bytes.remove_prefix(kWordBytes);
    Item item = {.kind = static_cast<LogItem>(tag), .size_bytes = tag >> 8};
    const bool is_text = item.kind == LogItem::kFormat || item.kind == LogItem::kText;
    const uint64_t value_bytes = is_text ? RoundUp(item.size_bytes, kWordBytes) : kWordBytes;
    if (item.kind == LogItem::kEnd || value_bytes > bytes.size()) break;
    if (is_text) {
      item.text = bytes.substr(0, item.size_bytes);
    } else {
      item.bits = FirstWord(bytes);
    }
    bytes.remove_prefix(value_bytes);
    items.push_back(item);
  }
  return items;
}

// `conversion` is such as "%08.3f". Returns false, and adds nothing, if it does not suit the item.
bool AppendItem(std::string_view conversion, const Item& item, std::string& text) {
  // Abseil takes sizes from the types, and would let a width be a billion.
  std::string plain(conversion);
  std::erase_if(plain, [](char c) { return std::string_view("hljzt").contains(c); });
  const auto is_digit = [](char c, char /*any*/) { return c >= '0' && c <= '9'; };
  if (!std::ranges::search_n(plain, 4, '0', is_digit).empty()) return false;

  const auto append = [&](const auto& value) {
    return absl::FormatUntyped(&text, absl::UntypedFormatSpec(plain), {absl::FormatArg(value)});
  };
  if (item.kind == LogItem::kText) return append(item.text);
  if (item.kind == LogItem::kFloat) {
    return item.size_bytes == sizeof(float)
               ? append(double{std::bit_cast<float>(static_cast<uint32_t>(item.bits))})
               : append(std::bit_cast<double>(item.bits));
  }
  const bool is_signed = plain.ends_with('d') || plain.ends_with('i');
  if (plain.ends_with('c')) return append(static_cast<char>(item.bits & 0x7f));
  if (item.size_bytes == kWordBytes) {
    return is_signed ? append(static_cast<int64_t>(item.bits)) : append(item.bits);
  }
  return is_signed ? append(static_cast<int32_t>(item.bits))
                   : append(static_cast<uint32_t>(item.bits));
}

// A conversion that has no fit argument is printed as it stands.
void AppendCall(std::string_view format, std::span<const Item> arguments, std::string& text) {
  while (true) {
    const size_t start = format.find('%');
    const size_t last = start == std::string_view::npos
                            ? start
                            : format.find_first_not_of("-+ #.0123456789hljzt", start + 1);
    if (last == std::string_view::npos) break;
    text += format.substr(0, start);
    const std::string_view conversion = format.substr(start, last + 1 - start);
    format.remove_prefix(last + 1);
    if (conversion == "%%") {
      text += '%';
      continue;
    }
    if (arguments.empty() || !AppendItem(conversion, arguments.front(), text)) text += conversion;
    if (!arguments.empty()) arguments = arguments.subspan(1);
  }
  text += format;
}

}  // namespace

KernelLog::KernelLog(std::span<std::byte> memory, backends::DeviceAddress address)
    : memory_(memory), address_(address) {
  Clear();
}

void KernelLog::Attach(Dispatch& dispatch) const {
  if (!IsNeededBy(*dispatch.kernel)) return;
  std::memcpy(&dispatch.launch.arguments[dispatch.kernel->signature.log_offset_bytes()], &address_,
              sizeof address_);
}

std::string KernelLog::Take() {
  LogHeader header;
  std::memcpy(&header, memory_.data(), sizeof header);
  const std::span<const std::byte> body = memory_.subspan(sizeof header);
  const size_t words = std::min<uint64_t>(header.claimed_words, body.size() / kWordBytes);
  const std::vector<Item> items =
      ReadItems({reinterpret_cast<const char*>(body.data()), words * kWordBytes});

  std::string text;
  for (auto call = items.begin(); call != items.end();) {
    const auto next = std::ranges::find(call + 1, items.end(), LogItem::kFormat, &Item::kind);
    const size_t before = text.size();
    AppendCall(call->text, {call + 1, next}, text);
    if (text.size() > kMaxTextPerByte * body.size()) {
      text.resize(before);
      header.dropped_calls += std::ranges::count(call, items.end(), LogItem::kFormat, &Item::kind);
      break;
    }
    call = next;
  }
  if (header.dropped_calls != 0) {
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
    text += Format("[{} more calls of printf did not fit]\n", header.dropped_calls);
  }
  Clear();
  return text;
}

void KernelLog::Clear() {
  const LogHeader header = {.capacity_words = (memory_.size() - sizeof header) / kWordBytes};
  std::memcpy(memory_.data(), &header, sizeof header);
}

}  // namespace kiln::runtime
