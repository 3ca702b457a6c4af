#include "client/cli/terminal.h"

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <iostream>
#include <utility>

#include <absl/strings/ascii.h>

#include "base/format.h"

namespace kiln::cli {

std::string Printable(std::string_view text) {
  std::string result;
  for (size_t index = 0; index < text.size(); ++index) {
    // The controls from U+0080 to U+009F are 0xC2 and then their own number.
    const bool wide_control = text[index] == '\xC2' && index + 1 < text.size() &&
                              (static_cast<uint8_t>(text[index + 1]) & 0xE0) == 0x80;
    if (wide_control) ++index;
    if (wide_control || absl::ascii_iscntrl(text[index])) {
      result += Format("\\x{:02x}", static_cast<uint8_t>(text[index]));
    } else {
      result += text[index];
    }
  }
  return result;
}

void Say(std::string_view line) { std::cout << Printable(line) << '\n'; }

void Remark(std::string_view line) { std::cerr << Format("kiln: {}\n", Printable(line)); }

Progress::Progress(std::string stage)
    : stage_(std::move(stage)), reporter_([this](const std::stop_token& stop) { Report(stop); }) {}

void Progress::Set(std::string stage) {
  const std::scoped_lock lock(mutex_);
  stage_ = std::move(stage);
}

void Progress::Report(const std::stop_token& stop) {
  constexpr std::chrono::seconds kPeriod(2);
  const auto stopped = [&] { return stop.stop_requested(); };
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex_);
  for (auto elapsed = kPeriod; !sleeper.wait_for(lock, stop, kPeriod, stopped);
       elapsed += kPeriod) {
    Remark(Format("{} ({} s)", stage_, elapsed.count()));
  }
}

}  // namespace kiln::cli
