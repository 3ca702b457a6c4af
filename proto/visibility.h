#pragma once

#include <array>

namespace kiln {

// The environment variables that decide which GPUs a process sees, and how it numbers them.
inline constexpr std::array kVisibilityVariables = {
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",    "NVIDIA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",  "ROCR_VISIBLE_DEVICES",
};

}  // namespace kiln
