// The real compiler, in the forms that tests want.

#pragma once

#include <future>
#include <string>
#include <utility>

#include "server/compile/compiler.h"

namespace kiln::compile::testing {

inline const Target kCuda = {.backend = "cuda", .architecture = "sm_90"};
inline const Target kHip = {.backend = "hip", .architecture = "gfx942"};
inline const Target kCpu = {.backend = "cpu", .architecture = "x86_64"};

// A test runs in a folder that holds the program.
inline Compiler::Options OptionsFor(const Target& target) {
  return {.program = "./kiln-compiler", .target = target};
}

inline v1::KernelSource SourceOf(std::string text) {
  v1::KernelSource source;
  source.set_source(std::move(text));
  return source;
}

using FutureResult = std::future<absl::StatusOr<Compiler::Result>>;

inline FutureResult StartCompile(Compiler& compiler, v1::KernelSource source) {
  std::promise<absl::StatusOr<Compiler::Result>> promise;
  FutureResult future = promise.get_future();
  compiler.Compile(std::move(source), [promise = std::move(promise)](auto result) mutable {
    promise.set_value(std::move(result));
  });
  return future;
}

inline absl::StatusOr<Compiler::Result> Compile(Compiler& compiler, v1::KernelSource source) {
  return StartCompile(compiler, std::move(source)).get();
}

}  // namespace kiln::compile::testing
