#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/cpp/session.h"
#include "client/import/model.h"

namespace kiln::cli {

// A model that turns about its centre, before a camera that just frames it from every side. The
// model keeps its size, so depths are in the file's units. Its parts have the labels 0, 1 and so
// on.
class Turntable {
 public:
  // `camera` gives the size and the outputs.
  static absl::StatusOr<Turntable> Create(const Session& session, const Model& model,
                                          uint32_t worlds, CameraOptions camera);

  const std::vector<Output>& outputs() const { return camera_.outputs(); }

  // Draws and times one view in each world, from number `first_view` on. View 0 is from the model's
  // -Y, and each is a golden angle further round, so that any run of them covers all sides.
  absl::StatusOr<Frame> Render(uint64_t first_view) const;

 private:
  Turntable(Scene scene, Camera camera) : scene_(std::move(scene)), camera_(std::move(camera)) {}

  Scene scene_;
  Camera camera_;
};

}  // namespace kiln::cli
