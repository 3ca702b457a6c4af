#include "client/import/reader/python_reader.h"

#include <utility>

#include "base/text.h"

namespace kiln {

absl::StatusOr<PythonChild> StartPythonReader(std::string_view module, std::string_view extra,
                                              std::vector<std::string> arguments,
                                              LoadContext& context) {
  absl::StatusOr<PythonChild> child = PythonChild::Start(
      {.module = Format("kiln._readers.{}", module),
       .arguments = std::move(arguments),
       .remark = [&context](std::string_view line) { context.Warn(Printable(line)); },
       .interpreter = context.options().python,
       .path = context.options().python_path,
       // A thread for each of a large machine's cores would not fit in the limit on memory.
       .environment = {{"OPENBLAS_NUM_THREADS", "1"}, {"OMP_NUM_THREADS", "1"}}});
  if (child.ok()) return child;
  return FailedPrecondition(
      "it needs a Python that has Kiln with its extra '{0}': run `pip install 'kiln[{0}]'`. {1}",
      extra, child.status().message());
}

}  // namespace kiln
