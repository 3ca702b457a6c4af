// The renderer's objects, made from their descriptions. See Workspace::Build.

#pragma once

#include "kiln/internal/description.pb.h"
#include "server/runtime/slab_pool.h"
#include "server/worker/object.h"

namespace kiln::worker {

absl::StatusOr<Object::Value> BuildMesh(const internal::Description::Mesh& mesh,
                                        const Resolver& objects);
absl::StatusOr<Object::Value> BuildScene(const internal::Description::Scene& scene,
                                         const Resolver& objects);
// Writes the index that the scene chose into `instance`.
absl::StatusOr<Object::Value> BuildInstance(internal::Description::Instance& instance,
                                            const Object& scene, const Resolver& objects);
absl::StatusOr<Object::Value> BuildCamera(const internal::Description::Camera& camera,
                                          const Resolver& objects, runtime::SlabPool& pool);

}  // namespace kiln::worker
