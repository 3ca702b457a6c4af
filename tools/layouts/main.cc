// Prints the layouts of Slang modules, for C++ or for Python.
//
//   layouts DIALECT NAMESPACE FOLDER MODULE... [-NAME...]
//
// FOLDER holds the modules. Each -NAME leaves out a constant, an enum or a case, or a struct.

#include <algorithm>
#include <cstdlib>
#include <format>
#include <iostream>
#include <map>
#include <print>
#include <ranges>
#include <set>
#include <string_view>

#include "tools/layouts/layouts.h"

namespace kiln::layouts {
namespace {

using std::println;

// How C++ is spelled for one kind of reader. The patterns take a type, a count and a name.
struct Dialect {
  std::string_view includes;
  std::string_view vector;
  std::string_view array;
  // Without the standard library there is no offsetof, and without a host no use for defaults.
  bool is_for_host = true;
  // Whether structs have ForEachParameter.
  bool checks_requests = false;
};

constexpr std::string_view kStdArray = "std::array<{0}, {1}> {2}";
constexpr std::string_view kBuiltinArray = "{0} {2}[{1}]";

const std::map<std::string_view, Dialect> kDialects = {
    {"std", {"<array> <cstddef> <cstdint>", kStdArray, kStdArray}},
    {"glm",
     {"<array> <cstddef> <cstdint> <glm/vec2.hpp> <glm/vec3.hpp> <glm/vec4.hpp>",
      "glm::vec<{1}, {0}> {2}", kStdArray, /*is_for_host=*/true, /*checks_requests=*/true}},
    {"kernel", {"", kBuiltinArray, kBuiltinArray, /*is_for_host=*/false}}};

constexpr std::string_view kOfRequests = R"(
// A field that a request sets.
struct Parameter {
  const char* name;
  float least;
  float most;
  // A bit for each Shading that reads it.
  uint32_t read_by = ~0U;
};

// A StructuredBuffer.
struct DeviceSpan {
  uint64_t address = 0;
  uint64_t count = 0;
};)";

std::string Joined(const std::vector<std::string>& items) {
  return std::ranges::to<std::string>(std::views::join_with(items, std::string_view(", ")));
}

std::string Initializer(const Field& field) {
  if (field.defaults.front().empty()) return "{}";
  if (field.kind == Field::Kind::kSingle) return field.defaults.front();
  return "{" + Joined(field.defaults) + "}";
}

void PrintStruct(const Struct& type, const Dialect& dialect) {
  println("\nstruct {} {{", type.name);
  // By this, a buffer knows which numbers it is read as.
  if (std::ranges::all_of(type.fields, [](const Field& each) { return each.type == "float"; })) {
    println("  using value_type = float;\n");
  }
  for (const Field& field : type.fields) {
    const std::string_view pattern = field.kind == Field::Kind::kVector  ? dialect.vector
                                     : field.kind == Field::Kind::kArray ? dialect.array
                                                                         : "{0} {2}";
    const size_t count = field.defaults.size();
    println("  {}{};", std::vformat(pattern, std::make_format_args(field.type, count, field.name)),
            dialect.is_for_host ? " = " + Initializer(field) : "");
  }
  println("}};");
  constexpr std::string_view kAdvice = R"("Slang pads it: fill the gap with a field")";
  println("static_assert(sizeof({}) == {}, {});", type.name, type.size_bytes, kAdvice);
  if (!dialect.is_for_host) return;
  for (const Field& field : type.fields) {
    println("static_assert(offsetof({}, {}) == {});", type.name, field.name, field.offset);
  }
}

void PrintParameters(const Struct& type) {
  std::string calls;
  for (const Field& field : type.fields) {
    if (!field.range) continue;
    std::string read_by;
    for (const std::string& shading : field.read_by) {
      read_by +=
          std::format("{} 1U << uint32_t(Shading::k{})", read_by.empty() ? "," : " |", shading);
    }
    calls += std::format("  visit(Parameter{{\"{0}\", {1:e}F, {2:e}F{3}}}, values.{0});\n",
                         field.name, field.range->first, field.range->second, read_by);
  }
  if (calls.empty()) return;
  println("\nvoid ForEachParameter({}& values, auto visit) {{\n{}}}", type.name, calls);
}

void PrintHeader(const Layouts& layouts, const Dialect& dialect, std::string_view space,
                 const std::set<std::string>& left_out) {
  println("#pragma once\n");
  for (const auto header : std::views::split(dialect.includes, ' ')) {
    println("#include {}", std::string_view(header));
  }
  println("\nnamespace {} {{\n", space);
  for (const auto& [name, type, value] : layouts.constants) {
    println("inline constexpr {0} {1} = static_cast<{0}>({2});", type, name, value);
  }
  for (const Enum& type : layouts.enums) {
    println("\nenum class {} : {} {{", type.name, type.type);
    for (const auto& [value, name] : std::views::enumerate(type.cases)) {
      if (!left_out.contains(name)) println("  {} = {},", name, value);
    }
    println("}};");
  }
  if (dialect.checks_requests) println("{}", kOfRequests);
  for (const Struct& type : layouts.structs) {
    PrintStruct(type, dialect);
    if (dialect.checks_requests) PrintParameters(type);
  }
  println("\n}}  // namespace {}", space);
}

// The structs hold only numbers.
void PrintJson(const Layouts& layouts) {
  std::vector<std::string> members;
  members.reserve(layouts.constants.size() + layouts.structs.size());
  for (const Constant& constant : layouts.constants) {
    members.push_back(std::format("\"{}\": {}", constant.name, constant.value));
  }
  for (const Enum& type : layouts.enums) {
    std::vector<std::string> cases;
    cases.reserve(type.cases.size());
    for (const std::string& name : type.cases) cases.push_back(std::format("\"{}\"", name));
    members.push_back(std::format(R"("{}": {{"type": "{}", "cases": [{}]}})", type.name, type.type,
                                  Joined(cases)));
  }
  for (const Struct& type : layouts.structs) {
    std::vector<std::string> fields;
    fields.reserve(type.fields.size());
    for (const Field& field : type.fields) {
      fields.push_back(
          std::format(R"({{"name": "{}", "type": "{}", "offset": {}, "default": [{}]}})",
                      field.name, field.type, field.offset, Joined(field.defaults)));
    }
    members.push_back(std::format(R"("{}": {{"size": {}, "fields": [{}]}})", type.name,
                                  type.size_bytes, Joined(fields)));
  }
  println("{{{}}}", Joined(members));
}

int Run(const std::vector<std::string>& arguments) {
  const std::set<std::string> json_dialects = {"json", "enums"};
  if (arguments.size() < 4 ||
      (!json_dialects.contains(arguments[0]) && !kDialects.contains(arguments[0]))) {
    std::cerr << "usage: layouts std|glm|kernel|json|enums NAMESPACE FOLDER MODULE... [-NAME...]\n";
    return EXIT_FAILURE;
  }
  std::vector<std::string> modules;
  std::set<std::string> left_out;
  for (const std::string& each : std::views::drop(arguments, 3)) {
    if (each.starts_with('-')) {
      left_out.insert(each.substr(1));
    } else {
      modules.push_back(each);
    }
  }
  Layouts layouts = Reflect(arguments[2], modules);
  const auto is_left_out = [&](const auto& each) { return left_out.contains(each.name); };
  std::erase_if(layouts.constants, is_left_out);
  std::erase_if(layouts.enums, is_left_out);
  std::erase_if(layouts.structs, is_left_out);

  if (arguments[0] == "json") {
    PrintJson(layouts);
  } else if (arguments[0] == "enums") {
    PrintJson({.enums = layouts.enums});
  } else {
    println("// Generated from Slang, where it is explained: {}.\n", Joined(modules));
    PrintHeader(layouts, kDialects.at(arguments[0]), arguments[1], left_out);
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace kiln::layouts

// NOLINTNEXTLINE(bugprone-exception-escape): the patterns are all valid.
int main(int argc, char** argv) { return kiln::layouts::Run({argv + 1, argv + argc}); }
