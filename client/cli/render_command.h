#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"

namespace kiln::cli {

struct RenderOptions {
  std::filesystem::path file;
  // None of these three may be 0.
  uint32_t worlds = 4;
  uint32_t width = 256;
  uint32_t height = 256;
  std::vector<std::string> outputs = {"color", "depth", "label"};
  std::string adapter;
  std::filesystem::path folder = "frames";
};

// `kiln render`: draws a model file from all sides, and writes each output as OUTPUT.npy and as a
// contact sheet, OUTPUT.png.
absl::Status RenderFile(const std::string& address, const RenderOptions& options);

}  // namespace kiln::cli
