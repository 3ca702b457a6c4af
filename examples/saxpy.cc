// A first program: y += a * x, on the best adapter of a private daemon.

#include <iostream>
#include <vector>

#include "client/cpp/kiln.h"

constexpr std::string_view kSource = R"(
[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID, uniform float a, uniform uint n,
           StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
  if (id.x < n) y[id.x] += a * x[id.x];
})";

absl::Status Run() {
  KILN_ASSIGN_OR_RETURN(const auto daemon, kiln::LocalDaemon::Start());
  KILN_ASSIGN_OR_RETURN(const auto session, kiln::Connect({.address = daemon.address()}));
  KILN_ASSIGN_OR_RETURN(const auto saxpy, session.Compile(kSource));
  KILN_ASSIGN_OR_RETURN(const auto x, session.CreateBufferFrom(std::vector<float>{1, 2, 3, 4}));
  KILN_ASSIGN_OR_RETURN(const auto y, session.CreateBufferFrom(std::vector<float>{10, 20, 30, 40}));

  // The dispatch returns at once, and the read waits for it.
  KILN_RETURN_IF_ERROR(
      session.Dispatch(saxpy, {.x = 4}, {{"a", 2.0}, {"n", 4}, {"x", x}, {"y", y}}).status());
  KILN_ASSIGN_OR_RETURN(const auto result, y.Read<float>());

  for (const float value : result) std::cout << value << '\n';
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
