// The kernels that the daemon runs on its own account, and the sources of the runtime's.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln::runtime {

// Names one, which is cheap; its source is made only if it has to be compiled.
struct BuiltinKernel {
  // Differs between any two whose sources do, such as "copy_rows words".
  std::string key;
  std::function<v1::KernelSource()> source;
  // Null, or a slower one that takes the same arguments and groups, and gives the same results.
  std::shared_ptr<const BuiltinKernel> general;
};

using KernelList = std::vector<BuiltinKernel>;

// Makes a texture's mip levels.
BuiltinKernel MipKernel();
// See RowCopy.
BuiltinKernel CopyRowsKernel(bool by_words);
BuiltinKernel ClaimRowsKernel();

// All of the above.
KernelList RuntimeKernels();

}  // namespace kiln::runtime
