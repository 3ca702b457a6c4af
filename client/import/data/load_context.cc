#include "client/import/data/load_context.h"

#include <ranges>

namespace kiln {

void LoadContext::Warn(std::string text) { warnings_.insert(std::move(text)); }

absl::Status LoadContext::Lose(std::string text) {
  if (!options_.allow_losses) return absl::DataLossError(text);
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

absl::Status WithAdvice(const absl::Status& error) {
  if (!absl::IsDataLoss(error)) return error;
  return InvalidArgument("{}. To load the rest, set allow_losses (--allow-losses)",
                         error.message());
}

}  // namespace kiln
