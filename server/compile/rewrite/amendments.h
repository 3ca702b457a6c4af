// The few edits to Slang's output, for what it writes as C++ of another meaning, and what no macro
// in kernels/prelude can reach. Lines keep their numbers.

#pragma once

#include <string>
#include <string_view>

#include "kiln/v1/kernel.pb.h"

namespace kiln::compile {

// What runs the code. OpenCL's CPU drivers have a GPU's compiler, and a CPU's threads.
struct Runner {
  bool has_gpu_compiler = false;
  bool takes_turns = false;  // Between a group's threads.
};

// - Constants are made fit for a GPU's compiler: see AmendConstants.
// - Where threads take turns, loops that may wait let the others run: see polls.h.
// - Operators go through the prelude's operators.h in statements with integers of 8 or 16 bits, and
//   throughout a checked kernel for a GPU, whose signed integers would not wrap.
// - In any checked kernel, shifts do; and divisions and casts go through checked_operators.h.
// - The active lanes are found anew: see AmendActiveLanes.
std::string Amend(std::string_view code, const v1::CompileOptions& options, Runner runner);

// Slang's output initialises a `static const` from others and by calls, but a GPU runs no code when
// it loads a kernel. In the result, a table holds its parts' literals in place of their names, and
// a constant that needs more than literals is a function. Lines keep their numbers.
std::string AmendConstants(std::string_view code);

// Slang finds a wave's active lanes by a ballot on each way out of a branch, but leaves out those
// after which its function has no wave operation. The other lanes then wait for ever, or meet a
// later ballot. In the result those ballots do nothing, and Region in kernels/prelude/waves.h
// follows the lanes instead. Lines keep their numbers.
std::string AmendActiveLanes(std::string_view code);

}  // namespace kiln::compile
