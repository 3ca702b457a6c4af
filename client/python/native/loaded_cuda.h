// Questions to a CUDA driver that another library has loaded. They neither load nor initialise it.
// Call them with the GIL.

#pragma once

#include <cstdint>
#include <optional>

namespace kiln::python {

// False in a thread that has not used CUDA.
bool ThreadHasCudaContext();

// The device that holds `address`, as this process numbers them.
std::optional<int> CudaDeviceOf(uintptr_t address);

}  // namespace kiln::python
