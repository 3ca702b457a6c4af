#include <algorithm>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include "base/shared_library.h"
#include "server/compile/diagnostics.h"
#include "server/compile/toolchain.h"
#include "server/compile/wrapper.h"

namespace kiln::compile {
namespace {

#define KILN_NVRTC_CALLS(X)    \
  X(nvrtcCompileProgram)       \
  X(nvrtcCreateProgram)        \
  X(nvrtcDestroyProgram)       \
  X(nvrtcGetCUBIN)             \
  X(nvrtcGetCUBINSize)         \
  X(nvrtcGetErrorString)       \
  X(nvrtcGetNumSupportedArchs) \
  X(nvrtcGetProgramLog)        \
  X(nvrtcGetProgramLogSize)    \
  X(nvrtcGetSupportedArchs)    \
  X(nvrtcVersion)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared.
#define KILN_DECLARE(call) decltype(&::call) call = nullptr;
  KILN_NVRTC_CALLS(KILN_DECLARE)
#undef KILN_DECLARE
};

absl::StatusOr<SharedLibrary> FindLibrary() {
  std::vector<std::string> names = {"libnvrtc.so.13", "/usr/local/cuda/lib64/libnvrtc.so.13",
                                    "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so.12"};
  if (const char* path = std::getenv("KILN_NVRTC_LIBRARY"); path != nullptr && *path != '\0') {
    names = {path};
  }
  std::vector<std::string> reasons;
  for (const std::string& name : names) {
    absl::StatusOr<SharedLibrary> library = SharedLibrary::Load(name);
    if (library.ok()) return library;
    reasons.emplace_back(library.status().message());
  }
  return FailedPrecondition(
      "CUDA kernels need NVRTC 12 or 13; install it, or set KILN_NVRTC_LIBRARY to its path ({})",
      absl::StrJoin(reasons, "; "));
}

absl::StatusOr<Api> LoadApi() {
  KILN_ASSIGN_OR_RETURN(const SharedLibrary library, FindLibrary());
  Api api;
#define KILN_FIND(call) KILN_RETURN_IF_ERROR(library.Find(#call, api.call));
  KILN_NVRTC_CALLS(KILN_FIND)
#undef KILN_FIND
  return api;
}

class Nvrtc final : public Toolchain {
 public:
  Nvrtc(const Api& api, std::string architecture, std::filesystem::path folder)
      : api_(api), architecture_(std::move(architecture)), folder_(std::move(folder)) {
    api_.nvrtcVersion(&version_.first, &version_.second);
    Dl_info origin = {};
    dladdr(reinterpret_cast<void*>(api_.nvrtcVersion), &origin);
    std::error_code ignored;
    library_ = std::filesystem::canonical(origin.dli_fname, ignored);
    // NVRTC loads this by name, which finds it outside the library path only if it is loaded.
    SharedLibrary::Load(library_.parent_path() / ("libnvrtc-builtins.so." + Release()))
        .IgnoreError();
  }

  absl::Status CheckArchitecture() const {
    int count = 0;
    api_.nvrtcGetNumSupportedArchs(&count);
    std::vector<int> numbers(count);
    api_.nvrtcGetSupportedArchs(numbers.data());
    if (std::ranges::any_of(numbers, [&](int n) { return architecture_ == Format("sm_{}", n); })) {
      return absl::OkStatus();
    }
    return FailedPrecondition("NVRTC {} cannot compile for {}, only for sm_{}", Release(),
                              architecture_, absl::StrJoin(numbers, ", sm_"));
  }

  // NVRTC does not tell its patch level, but its file's name and size do.
  std::string Version() const override {
    std::error_code ignored;
    return Format("{} {} {}", Release(), library_.filename().string(),
                  std::filesystem::file_size(library_, ignored));
  }

  std::vector<std::filesystem::path> InstalledPaths() const override {
    return {library_.parent_path()};
  }

  absl::StatusOr<std::string> Compile(const Translation& translation,
                                      const v1::CompileOptions& options) override {
    nvrtcProgram program = nullptr;
    KILN_RETURN_IF_ERROR(Check(api_.nvrtcCreateProgram(
        &program, WrapForGpu(translation, options).c_str(), "kernel.cu", 0, nullptr, nullptr)));
    const absl::Cleanup destroy = [&] { api_.nvrtcDestroyProgram(&program); };

    const std::vector<std::string> flags = Flags(translation, options);
    std::vector<const char*> pointers(flags.size());
    std::ranges::transform(flags, pointers.begin(), &std::string::c_str);
    const nvrtcResult result =
        api_.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
    if (result != NVRTC_SUCCESS) {
      KILN_ASSIGN_OR_RETURN(std::string log,
                            Read(program, api_.nvrtcGetProgramLogSize, api_.nvrtcGetProgramLog));
      std::erase(log, '\0');
      if (result == NVRTC_ERROR_COMPILATION) return CompileError(ParseDownstreamLog(log));
      return Internal("{}: {}", Check(result).message(), log);
    }
    return Read(program, api_.nvrtcGetCUBINSize, api_.nvrtcGetCUBIN);
  }

 private:
  std::string Release() const { return Format("{}.{}", version_.first, version_.second); }

  std::vector<std::string> Flags(const Translation& translation,
                                 const v1::CompileOptions& options) const {
    // A real architecture gives a cubin, which also loads under a driver older than NVRTC.
    std::vector<std::string> flags = {"-arch=" + architecture_, "-std=c++17", "-w",
                                      "-I" + folder_.string()};
    if (options.fast_math()) flags.emplace_back("--use_fast_math");
    // CUDA has no `precise` for one variable, so the whole kernel gets it.
    if (translation.code.contains("precise ")) flags.emplace_back("--fmad=false");
    if (version_ >= std::pair(12, 8)) {
      flags.insert(flags.end(), {"-pch", "--pch-dir=" + folder_.string(), "--pch-messages=false"});
    }
    // NVRTC's own cache would start the GPU driver in this process.
    if (version_ >= std::pair(12, 9)) flags.emplace_back("--no-cache");
    return flags;
  }

  absl::StatusOr<std::string> Read(nvrtcProgram program, decltype(Api::nvrtcGetCUBINSize) measure,
                                   decltype(Api::nvrtcGetCUBIN) copy) const {
    size_t size = 0;
    KILN_RETURN_IF_ERROR(Check(measure(program, &size)));
    std::string bytes(size, '\0');
    KILN_RETURN_IF_ERROR(Check(copy(program, bytes.data())));
    return bytes;
  }

  absl::Status Check(nvrtcResult result) const {
    if (result == NVRTC_SUCCESS) return absl::OkStatus();
    return Internal("NVRTC {} failed with {}", Release(), api_.nvrtcGetErrorString(result));
  }

  const Api api_;
  const std::string architecture_;
  const std::filesystem::path folder_;
  std::filesystem::path library_;
  std::pair<int, int> version_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Toolchain>> OpenNvrtc(const std::string& architecture,
                                                     const std::filesystem::path& folder) {
  KILN_ASSIGN_OR_RETURN(const Api api, LoadApi());
  auto nvrtc = std::make_unique<Nvrtc>(api, architecture, folder);
  KILN_RETURN_IF_ERROR(nvrtc->CheckArchitecture());
  return nvrtc;
}

}  // namespace kiln::compile
