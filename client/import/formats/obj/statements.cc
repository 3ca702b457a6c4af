#include "client/import/formats/obj/statements.h"

#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include "client/import/formats/parsing/words.h"

namespace kiln::obj {

absl::Status ForEachStatement(
    std::string_view bytes,
    absl::FunctionRef<absl::Status(std::string_view keyword, std::string_view rest)> take) {
  std::string storage;
  std::string_view text = AsUtf8(bytes, storage);
  std::string continued;
  for (uint64_t number = 1; !text.empty(); ++number) {
    std::string_view line = Trimmed(TakeLine(text));
    // A comment may end with the name of a folder on Windows.
    if (!line.starts_with('#') && absl::ConsumeSuffix(&line, "\\") && !text.empty()) {
      absl::StrAppend(&continued, line, " ");
      continue;
    }
    if (!continued.empty()) line = continued.append(line);
    const std::string keyword = absl::AsciiStrToLower(TakeWord(line));
    if (const absl::Status status = take(keyword, Trimmed(line)); !status.ok()) {
      return InContext(Format("line {}", number), status);
    }
    continued.clear();
  }
  return absl::OkStatus();
}

std::string_view WithoutComment(std::string_view rest) {
  return Trimmed(rest.substr(0, rest.find('#')));
}

}  // namespace kiln::obj
