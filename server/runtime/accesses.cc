#include "server/runtime/accesses.h"

#include <ranges>

namespace kiln::runtime {

void Accesses::Add(const Dispatch& dispatch) {
  for (const auto& [slot, buffer] :
       std::views::zip(dispatch.kernel->buffer_slots, dispatch.buffers)) {
    if (buffer == nullptr || dispatch.HasNoElementsAt(slot)) continue;
    (slot.writable ? writes : reads).insert(buffer.get());
  }
  if (!dispatch.textures.empty()) reads.insert(kTextures);
  for (const TextureWrite& write : TextureWritesOf(dispatch)) AddWriteOf(*write.texture);
}

void Accesses::AddWriteOf(const Texture& texture) {
  writes.insert({kTextures, texture.texels().get()});
}

}  // namespace kiln::runtime
