#pragma once

#include <set>

#include "server/runtime/launch/dispatch.h"
#include "server/runtime/texture.h"

namespace kiln::runtime {

// What a command reads and writes, by whole buffers.
struct Accesses {
  // Stands for every texture, since a frame finds its own through a table.
  static constexpr const Buffer* kTextures = nullptr;

  // A buffer that it can write does not count as read.
  void Add(const Dispatch& dispatch);
  void AddWriteOf(const Texture& texture);

  std::set<const Buffer*> reads;
  std::set<const Buffer*> writes;
};

}  // namespace kiln::runtime
