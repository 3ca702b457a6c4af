#pragma once

#include <cstddef>
#include <span>

namespace kiln {

// Unmapping shared memory takes 100 ms for each GiB that was touched. Called just before that, this
// moves the work to another thread. `mapping` is all of a shared mapping, and keeps its content.
void ShedPages(std::span<std::byte> mapping);

}  // namespace kiln
