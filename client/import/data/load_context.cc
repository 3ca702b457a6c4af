#include "client/import/data/load_context.h"

#include <ranges>

namespace kiln {

void LoadContext::Warn(std::string text) { warnings_.insert(std::move(text)); }

absl::Status LoadContext::Lose(std::string text) {
  if (!options_.allow_losses) {
    constexpr std::string_view kAdvice = ". To load the rest, set allow_losses (--allow-losses)";
    // A part's loss is also that of the model that names it.
    return InvalidArgument("{}{}", text, text.ends_with(kAdvice) ? "" : kAdvice);
  }
  Warn(std::move(text));
  return absl::OkStatus();
}

absl::Status LoadContext::Reserve(const ModelLimit& limit, uint64_t count) {
  KILN_RETURN_IF_ERROR(limit.Check(count));  // So that the sum cannot wrap.
  uint64_t& total = counts_[&limit];
  KILN_RETURN_IF_ERROR(limit.Check(total + count));
  total += count;
  reserved_bytes_ += count * limit.size_bytes;
  if (on_growth_) on_growth_(reserved_bytes_);
  return absl::OkStatus();
}

std::vector<std::string> LoadContext::Warnings(std::string_view subject) const {
  constexpr size_t kMaxWarnings = 100;
  std::vector<std::string> warnings;
  for (const std::string& text : warnings_ | std::views::take(kMaxWarnings)) {
    warnings.push_back(Format("{}: {}", subject, text));
  }
  if (warnings_.size() > kMaxWarnings) {
    warnings.push_back(Format("{}: and {} more", subject, warnings_.size() - kMaxWarnings));
  }
  return warnings;
}

}  // namespace kiln
