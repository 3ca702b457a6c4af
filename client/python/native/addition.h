#pragma once

#include <functional>

namespace kiln::python {

// Remembers what one call added to a scene. Python may raise KeyboardInterrupt between the call's
// end and the moment at which its caller has the result, and can then take it all back.
struct Addition {
  // It does not wait.
  std::function<void()> withdraw = [] {};

  // Gives `added`, which Scene::Withdraw takes if it is not an error.
  auto Note(const auto& scene, auto added) {
    if (added.ok()) withdraw = [scene, parts = *added] { scene.Withdraw(parts); };
    return added;
  }
};

}  // namespace kiln::python
