#include "client/import/formats/urdf/xacro.h"

#include <utility>
#include <vector>

#include "base/text.h"
#include "client/import/reader/python_reader.h"

namespace kiln {

// kiln/_readers/expand_xacro.py describes the messages.
absl::StatusOr<std::string> ExpandXacro(const std::filesystem::path& path, RosPackages& packages,
                                        LoadContext& context) {
  std::vector<std::string> arguments = {path};
  for (const auto& [name, value] : context.options().xacro_arguments) {
    arguments.push_back(Format("{}={}", name, value));
  }
  KILN_ASSIGN_OR_RETURN(PythonChild xacro,
                        StartPythonReader("expand_xacro", "xacro", std::move(arguments), context));
  while (true) {
    const absl::StatusOr<std::string> kind = xacro.ReceiveText();
    if (!kind.ok()) return InvalidArgument("xacro did not finish: {}", kind.status().message());
    KILN_ASSIGN_OR_RETURN(std::string text, xacro.ReceiveText());
    if (*kind == "fail") return InvalidArgument("xacro: {}", Printable(text));
    if (*kind == "urdf") {
      KILN_RETURN_IF_ERROR(context.Reserve(kDecodedBytes, text.size()));
      return text;
    }
    KILN_ASSIGN_OR_RETURN(const std::filesystem::path folder, packages.FindPackage(text));
    KILN_RETURN_IF_ERROR(xacro.SendText(folder.native()));
  }
}

}  // namespace kiln
