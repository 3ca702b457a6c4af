// Meshes and textures that sessions share. See kiln.v1.FindTextureRequest.

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "client/cpp/handle.h"

namespace kiln {

// From 1 to 64 bytes that stand for all of an asset's content, such as a Digest of its source.
using AssetKey = std::span<const std::byte>;

// While it lives, other sessions that look for its key wait for a few seconds, rather than make the
// same asset.
class KeyClaim {
 public:
  explicit KeyClaim(SharedHandle handle) : handle_(std::move(handle)) {}

 private:
  SharedHandle handle_;
};

// It has one of the two.
template <typename Asset>
struct Lookup {
  std::optional<Asset> found;
  // Keep it until the asset is made.
  std::optional<KeyClaim> claim;
};

}  // namespace kiln
