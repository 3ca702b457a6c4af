#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "server/worker/objects/object.h"
#include "server/worker/objects/quota.h"
#include "server/worker/objects/services.h"

namespace kiln::worker {

// Holds one session to its limits, but for those on memory, which its pools keep.
class SessionQuotas {
 public:
  // About what an object, or a graph's node, takes in the worker, the front and the driver
  // together.
  static constexpr uint64_t kOverheadBytes = 1024;

  SessionQuotas(const internal::Limits& limits, const UsageAccount& account)
      : objects_({"the session", "objects", "--max-session-objects", limits.session_objects()}),
        object_bytes_({"the session", "bytes of graphs, kernels and other objects",
                       "--session-object-limit", limits.session_object_bytes()},
                      Quota::Wider{account, Resource::kHostBytes}),
        descriptors_({"the session", "descriptors", "--max-session-descriptors",
                      limits.session_descriptors()},
                     Quota::Wider{account, Resource::kDescriptors, limits.descriptors()}),
        compiles_({"the session", "unfinished compiles", "--max-session-compiles",
                   limits.session_compiles()},
                  Quota::Wider{account, Resource::kCompiles, limits.compiles()}) {}

  absl::StatusOr<Quota::Claim> TakeDescriptor() { return descriptors_.Take(); }
  // One descriptor for all kernels with this key.
  absl::StatusOr<Quota::Claim> TakeKernelFile(const std::string& key) {
    std::erase_if(kernel_files_, [](const auto& entry) { return entry.second.expired(); });
    if (const auto found = kernel_files_.find(key); found != kernel_files_.end()) {
      return found->second.lock();
    }
    KILN_ASSIGN_OR_RETURN(Quota::Claim claim, TakeDescriptor());
    kernel_files_[key] = claim;
    return claim;
  }
  absl::StatusOr<Quota::Claim> TakeCompile() { return compiles_.Take(); }
  absl::StatusOr<Quota::Claim> TakeObjectBytes(uint64_t bytes) { return object_bytes_.Take(bytes); }
  // Gives an object the claims that every one needs.
  absl::Status Admit(Object& object, uint64_t weight_bytes) {
    KILN_ASSIGN_OR_RETURN(object.claims.emplace_back(), objects_.Take());
    KILN_ASSIGN_OR_RETURN(object.claims.emplace_back(),
                          TakeObjectBytes(kOverheadBytes + weight_bytes));
    return absl::OkStatus();
  }

 private:
  Quota objects_;
  Quota object_bytes_;
  Quota descriptors_;
  Quota compiles_;
  std::map<std::string, std::weak_ptr<void>> kernel_files_;
};

}  // namespace kiln::worker
