// JSON that is read as if it were right. The first value that is not becomes the tree's status, and
// reads as absent or zero, so that callers check once for many values.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json/value.hpp>

#include "base/status.h"

namespace kiln::gltf {

class JsonTree;

// A place in a tree, which may be empty. The tree, and the keys that led here, must outlive it.
class Json {
 public:
  // Null counts as absent.
  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  // The same for the same value.
  const void* identity() const { return value_; }

  Json operator[](std::string_view key) const;
  Json Extension(std::string_view name) const { return (*this)["extensions"][name]; }
  std::vector<std::string_view> Keys() const;

  size_t size() const;
  // The element that `index` names.
  Json At(Json index) const;
  auto Elements() const {
    return std::views::iota(size_t{0}, size()) |
           std::views::transform([*this](size_t index) { return Element(index); });
  }

  // A whole number, small enough to be multiplied by a stride. With no fallback, it must be there.
  uint64_t Count(std::optional<uint64_t> fallback = std::nullopt) const;
  double Number(double fallback) const;
  template <size_t kCount>
  std::array<double, kCount> Numbers(std::array<double, kCount> fallback) const {
    ReadNumbers(fallback);
    return fallback;
  }
  bool Flag(bool fallback) const;
  std::string_view Text(std::string_view fallback = "") const;

  // Makes the tree's status "accessors[2].count `predicate`", unless it has one, and returns it.
  absl::Status Fail(std::string_view predicate) const;
  const absl::Status& status() const;

 private:
  friend JsonTree;

  Json(JsonTree& tree, const boost::json::value* value) : tree_(&tree), value_(value) {}

  Json Element(size_t index) const { return {*tree_, &value_->get_array()[index]}; }
  // Whether it is there and of that kind. One of another kind is a failure.
  bool Is(boost::json::kind kind, std::string_view wanted) const;
  void ReadNumbers(std::span<double> numbers) const;

  JsonTree* tree_;
  const boost::json::value* value_;
  // If it is absent: the nearest object that is not, and the member that this lacks.
  const boost::json::value* owner_ = nullptr;
  std::string_view key_;
};

class JsonTree {
 public:
  // It takes what exporters write beyond the standard: NaN, and text that is not UTF-8.
  static absl::StatusOr<std::unique_ptr<JsonTree>> Parse(std::string_view text);

  explicit JsonTree(boost::json::value root) : root_(std::move(root)) {}

  Json root() { return {*this, &root_}; }

 private:
  friend Json;

  boost::json::value root_;
  absl::Status status_;
};

}  // namespace kiln::gltf
