// Comes before every source file, precompiled: parsing these takes half of a file's time.

#include <absl/base/config.h>

// The prebuilt Abseil and protobuf are not instrumented, and their headers must agree with them.
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <format>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <variant>
#include <vector>

#include <absl/functional/any_invocable.h>
#include <absl/log/absl_check.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_join.h>
#include <google/protobuf/generated_message_tctable_impl.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/wire_format.h>
