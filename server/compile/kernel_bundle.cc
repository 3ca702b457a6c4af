#include "server/compile/kernel_bundle.h"

#include <sstream>
#include <utility>

#include <absl/log/absl_check.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/delimited_message_util.h>

#include "server/compile/kernel_cache.h"

namespace kiln::compile {
namespace {

std::string BundleKey(const v1::KernelSource& source) { return CacheKey("bundle", source); }

}  // namespace

std::string KernelBundle::Entry(const v1::KernelSource& source, internal::CompiledKernel kernel) {
  kernel.set_key(BundleKey(source));
  std::ostringstream entry;
  ABSL_CHECK(google::protobuf::util::SerializeDelimitedToOstream(kernel, &entry));
  return std::move(entry).str();
}

KernelBundle::KernelBundle(std::string_view bytes) {
  google::protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  while (std::cmp_less(stream.ByteCount(), bytes.size())) {
    const auto kernel = std::make_shared<internal::CompiledKernel>();
    ABSL_CHECK(google::protobuf::util::ParseDelimitedFromZeroCopyStream(kernel.get(), &stream,
                                                                        /*clean_eof=*/nullptr));
    by_key_[kernel->key()] = kernel;
  }
}

std::shared_ptr<const internal::CompiledKernel> KernelBundle::Find(
    const v1::KernelSource& source) const {
  if (by_key_.empty()) return nullptr;  // Without hashing the source.
  const auto found = by_key_.find(BundleKey(source));
  return found == by_key_.end() ? nullptr : found->second;
}

}  // namespace kiln::compile
