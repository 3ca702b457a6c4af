#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "client/import/read_file.h"

namespace kiln::cli {

struct RenderOptions {
  static constexpr uint32_t kDefaultWorlds = 4;
  static constexpr uint32_t kDefaultOrbitWorlds = 72;

  std::filesystem::path file;
  LoadOptions load;
  // None of these three may be 0.
  std::optional<uint32_t> worlds;
  uint32_t width = 256;
  uint32_t height = 256;
  std::vector<std::string> outputs = {"color", "depth", "label"};
  // As for kiln.mujoco.Renderer, or empty. Only MuJoCo's files take one.
  std::string look;
  bool shadows = false;
  uint32_t supersampling = 1;
  // Spaces the views evenly round one turn, and animates them.
  bool orbit = false;
  std::string adapter;
  std::filesystem::path folder = "frames";
};

// `kiln render`: draws a model file from all sides, and writes each output as OutputFiles does.
absl::Status RenderFile(const std::string& address, const RenderOptions& options, bool as_json);

}  // namespace kiln::cli
