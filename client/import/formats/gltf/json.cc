#include "client/import/formats/gltf/json.h"

#include <algorithm>
#include <cmath>
#include <string>

#include <absl/strings/strip.h>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parser.hpp>

#include "base/text.h"
#include "client/import/data/limits.h"

namespace kiln::gltf {
namespace {

using boost::json::kind;
using boost::json::value;

// Such as ".accessors[2]". It is searched for, so that values need not carry it.
std::optional<std::string> PathTo(const value* wanted, const value& from) {
  if (&from == wanted) return "";
  if (const auto* array = from.if_array()) {
    for (const auto [index, element] : std::views::enumerate(*array)) {
      if (const auto rest = PathTo(wanted, element)) return Format("[{}]{}", index, *rest);
    }
  } else if (const auto* object = from.if_object()) {
    for (const auto& [key, member] : *object) {
      if (const auto rest = PathTo(wanted, member)) {
        return Format(".{}{}", Printable(Shortened(key, 64)), *rest);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::unique_ptr<JsonTree>> JsonTree::Parse(std::string_view text) {
  boost::json::parse_options options;
  options.max_depth = kTextNesting.most;
  options.numbers = boost::json::number_precision::precise;
  options.allow_invalid_utf8 = options.allow_invalid_utf16 = true;
  options.allow_infinity_and_nan = true;
  boost::json::parser parser({}, options);
  parser.reset(boost::json::make_shared_resource<boost::json::monotonic_resource>());
  boost::system::error_code error;
  const size_t taken = parser.write(text, error);
  if (error == boost::json::error::too_deep) return kTextNesting.Check(kTextNesting.most + 1);
  if (error) {
    return InvalidArgument("it is not JSON: {} on line {}", error.message(),
                           1 + std::ranges::count(text.substr(0, taken), '\n'));
  }
  return std::make_unique<JsonTree>(parser.release());
}

Json Json::operator[](std::string_view key) const {
  if (value_ == nullptr) return *this;
  Json member(*tree_,
              Is(kind::object, "an object") ? value_->get_object().if_contains(key) : nullptr);
  member.owner_ = value_;
  member.key_ = key;
  return member;
}

std::vector<std::string_view> Json::Keys() const {
  std::vector<std::string_view> keys;
  if (!Is(kind::object, "an object")) return keys;
  for (const auto& member : value_->get_object()) keys.emplace_back(member.key());
  return keys;
}

size_t Json::size() const { return Is(kind::array, "an array") ? value_->get_array().size() : 0; }

Json Json::At(Json index) const {
  const uint64_t wanted = index.Count();
  if (wanted < size()) return Element(wanted);
  index.Fail(Format("is {}, but there are {} {}", wanted, size(), key_)).IgnoreError();
  return {*tree_, nullptr};
}

uint64_t Json::Count(std::optional<uint64_t> fallback) const {
  if (!*this) {
    if (!fallback) Fail("is missing").IgnoreError();
    return fallback.value_or(0);
  }
  constexpr double kMost = 0x1p48;
  const double number = Number(0);
  if (number >= 0 && number <= kMost && number == std::floor(number)) return number;
  Fail(Format("is {}, and must be a whole number from 0 to {}", number, kMost)).IgnoreError();
  return 0;
}

double Json::Number(double fallback) const {
  if (!*this) return fallback;
  if (value_->is_number()) return value_->to_number<double>();
  Fail("must be a number").IgnoreError();
  return fallback;
}

void Json::ReadNumbers(std::span<double> numbers) const {
  if (!*this) return;
  if (size() < numbers.size()) {
    Fail(Format("has {} numbers, and must have {}", size(), numbers.size())).IgnoreError();
  }
  for (auto [number, element] : std::views::zip(numbers, Elements())) {
    // JavaScript writes NaN as null, which would otherwise count as absent.
    if (!element) Fail("has a null among its numbers").IgnoreError();
    number = element.Number(0);
  }
}

bool Json::Flag(bool fallback) const {
  return Is(kind::bool_, "true or false") ? value_->get_bool() : fallback;
}

std::string_view Json::Text(std::string_view fallback) const {
  return Is(kind::string, "a string") ? std::string_view(value_->get_string()) : fallback;
}

absl::Status Json::Fail(std::string_view predicate) const {
  if (!status().ok()) return status();
  std::string path = PathTo(value_ != nullptr ? value_ : owner_, tree_->root_).value_or("");
  if (value_ == nullptr) path += Format(".{}", key_);
  return tree_->status_ = InvalidArgument(
             "{} {}", path.empty() ? "its JSON" : absl::StripPrefix(path, "."), predicate);
}

const absl::Status& Json::status() const { return tree_->status_; }

bool Json::Is(kind kind, std::string_view wanted) const {
  if (!*this) return false;
  if (value_->kind() != kind) Fail(Format("must be {}", wanted)).IgnoreError();
  return value_->kind() == kind;
}

}  // namespace kiln::gltf
