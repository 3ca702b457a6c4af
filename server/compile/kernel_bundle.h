#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "kiln/internal/compiler.pb.h"

namespace kiln::compile {

// Kernels that were compiled ahead, for one target. Their sources alone find them, since it takes a
// toolchain to make the cache's key. Thread-safe.
class KernelBundle {
 public:
  // A bundle's bytes are its entries, end to end.
  static std::string Entry(const v1::KernelSource& source, internal::CompiledKernel kernel);

  // The bytes are the program's own, so damaged ones are a broken invariant.
  explicit KernelBundle(std::string_view bytes);

  // Null unless one was compiled from exactly this.
  std::shared_ptr<const internal::CompiledKernel> Find(const v1::KernelSource& source) const;

 private:
  std::map<std::string, std::shared_ptr<const internal::CompiledKernel>> by_key_;
};

}  // namespace kiln::compile
