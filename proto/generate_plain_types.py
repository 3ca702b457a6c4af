"""Generates the protocol's types that the C++ client's headers show, without protobuf.

Given the folder of the .proto files and another, it writes these into the second:

    enums.h               _ENUMS
    results.h             a plain struct for each of _RESULTS, and for each message in those
    result_messages.h/cc  FromProto and ToProto for each struct
"""

import graphlib
import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

Descriptor: TypeAlias = dict[str, Any]

# These become enum classes, in which LENS_FISHEYE is kFisheye and LENS_UNSPECIFIED is kDefault.
_ENUMS = {
    "ChannelType": "ChannelType",
    "CreateCameraRequest.Encoding": "Encoding",
    "CreateCameraRequest.Lens": "Lens",
    "CreateKernelResponse.Origin": "KernelOrigin",
    "Priority": "Priority",
    "Sampler.Address": "SamplerAddress",
    "Sampler.Filter": "SamplerFilter",
    "Type.Scalar": "ScalarKind",
}
# These keep all of their names.
_RESULTS = (
    "CheckKernelResponse",
    "DrainResponse",
    "GetMemoryResponse",
    "GetStatisticsResponse",
    "Heap",
    "ListAdaptersResponse",
    "ListSessionsResponse",
    "ResumeSessionResponse",
    "Span",
)
_PACKAGE = ".kiln.v1."
# The numbers of descriptor.proto's fields, by which source locations name them.
_IN_FILE = {"messageType": 4, "enumType": 5}
_IN_TYPE = {"field": 2, "value": 2, "nestedType": 3, "enumType": 4}

# Every message and enum, by a name such as "Type.List".
_types: dict[str, Descriptor] = {}


def _index(parent: Descriptor, path: tuple[int, ...], comments: dict[Any, str]) -> None:
    """Gives each descriptor below `parent` its "comment" and "fullName", and notes the types."""
    for key, number in (_IN_TYPE if path else _IN_FILE).items():
        for position, child in enumerate(parent.get(key, [])):
            place = (*path, number, position)
            child["comment"] = "".join(
                f"//{line}\n" for line in comments.get(place, "").splitlines()
            )
            child["fullName"] = f"{parent['fullName']}.{child['name']}" if path else child["name"]
            if key.endswith("Type"):
                _types[child["fullName"]] = child
            _index(child, place, comments)


def _scoped(name: str) -> str:
    return name.replace(".", "::")


def _is_map_entry(message: Descriptor) -> bool:
    return bool(message.get("options", {}).get("mapEntry"))


def _with_nested(message: Descriptor) -> Iterator[Descriptor]:
    if "value" not in message and not _is_map_entry(message):
        yield message
        for nested in message.get("nestedType", []):
            yield from _with_nested(nested)


class Field:
    """A message's field as a struct's member."""

    def __init__(self, descriptor: Descriptor) -> None:
        self.name: str = descriptor["name"]
        self.comment: str = descriptor["comment"]
        self.kind: str = descriptor["type"].removeprefix("TYPE_").lower()
        self.type_name: str = descriptor.get("typeName", "").removeprefix(_PACKAGE)
        self.is_map = self.kind == "message" and _is_map_entry(_types[self.type_name])
        self.is_repeated = descriptor["label"] == "LABEL_REPEATED"
        self.is_optional = "oneofIndex" in descriptor
        self.is_recursive = descriptor["fullName"].startswith(f"{self.type_name}.")
        is_of_a_result = descriptor["fullName"].split(".")[0] == self.type_name.split(".")[0]
        self.is_enum_class = self.type_name in _ENUMS and not is_of_a_result

    def element_type(self) -> str:
        if self.type_name:
            return _ENUMS[self.type_name] if self.is_enum_class else _scoped(self.type_name)
        return {"string": "std::string"}.get(self.kind, re.sub(r"\d+", r"\g<0>_t", self.kind))

    def declaration(self) -> str:
        element = self.element_type()
        if self.is_map:
            key, value = (Field(each).element_type() for each in _types[self.type_name]["field"])
            return f"std::map<{key}, {value}> {self.name};"
        if self.is_repeated:
            return f"std::vector<{element}> {self.name};"
        if self.is_recursive:
            return f"std::shared_ptr<const {element}> {self.name};"
        if self.is_optional:
            return f"std::optional<{element}> {self.name};"
        return f"{element} {self.name}{'' if self.kind in ('string', 'message') else ' = {}'};"

    def from_proto(self) -> str:
        def plain(value: str) -> str:
            cast = {"enum": f"static_cast<{self.element_type()}>", "message": "FromProto"}
            return f"{cast[self.kind]}({value})" if self.kind in cast else value

        member, getter = f"plain.{self.name}", f"message.{self.name}()"
        if self.is_map:
            return f"{member}.insert({getter}.begin(), {getter}.end());"
        if self.is_repeated:
            return f"for (const auto& each : {getter}) {member}.push_back({plain('each')});"
        if self.is_recursive:
            return f"{member} = std::make_shared<{self.element_type()}>({plain(getter)});"
        condition = f"if (message.has_{self.name}()) " if self.is_optional else ""
        return f"{condition}{member} = {plain(getter)};"

    def to_proto(self) -> str:
        def store(value: str) -> str:
            if self.kind == "message":
                verb = "add" if self.is_repeated else "mutable"
                return f"*message.{verb}_{self.name}() = ToProto({value});"
            cast = f"static_cast<v1::{_scoped(self.type_name)}>" if self.kind == "enum" else ""
            return f"message.{'add' if self.is_repeated else 'set'}_{self.name}({cast}({value}));"

        member = f"plain.{self.name}"
        if self.is_map:
            return f"message.mutable_{self.name}()->insert({member}.begin(), {member}.end());"
        if self.is_repeated:
            return f"for (const auto& each : {member}) {store('each')}"
        if self.is_optional or self.is_recursive:
            return f"if ({member}) {store('*' + member)}"
        return store(member)


def _fields_of(message: Descriptor) -> list[Field]:
    return [Field(each) for each in message.get("field", [])]


def _needs(name: str) -> dict[str, bool]:
    """The other top-level types that one names, and whether each must be defined before it."""
    needs: dict[str, bool] = {}
    for field in (each for message in _with_nested(_types[name]) for each in _fields_of(message)):
        top = field.type_name.split(".")[0]
        if top not in ("", name) and not field.is_enum_class:
            needs[top] = needs.get(top, False) or not field.is_repeated
    return needs


def _results_in_order() -> list[Descriptor]:
    names: list[str] = list(_RESULTS)
    for name in names:
        names += [needed for needed in _needs(name) if needed not in names]
    before = {name: [each for each, is_held in _needs(name).items() if is_held] for name in names}
    return [_types[name] for name in graphlib.TopologicalSorter(before).static_order()]


def _block(head: str, lines: list[str], end: str = "};") -> str:
    body = textwrap.indent("\n".join(lines), "  ")
    return f"{head} {{\n{body}\n{end}\n"


def _enum_class(enum: Descriptor, name: str) -> str:
    prefix = enum["value"][0]["name"].removesuffix("UNSPECIFIED")
    lines = []
    for value in enum["value"]:
        words = value["name"].removeprefix(prefix).replace("UNSPECIFIED", "DEFAULT").split("_")
        lines.append(
            f"{value['comment']}k{''.join(map(str.capitalize, words))} = {value['number']},"
        )
    return _block(f"{enum['comment']}enum class {name} : uint8_t", lines)


def _definition(type_: Descriptor) -> str:
    if "value" in type_:
        lines = [f"{each['comment']}{each['name']} = {each['number']}," for each in type_["value"]]
        return _block(f"{type_['comment']}enum {type_['name']} : int32_t", lines)
    nested = type_.get("enumType", []) + type_.get("nestedType", [])
    lines = [_definition(each) for each in nested if not _is_map_entry(each)]
    lines += [field.comment + field.declaration() for field in _fields_of(type_)]
    return _block(f"{type_['comment']}struct {type_['name']}", lines)


def _converters(message: Descriptor) -> Iterator[tuple[str, list[str]]]:
    """The head and the statements of each."""
    name, fields = _scoped(message["fullName"]), _fields_of(message)
    yield (
        f"{name} FromProto([[maybe_unused]] const v1::{name}& message)",
        [f"{name} plain;", *map(Field.from_proto, fields), "return plain;"],
    )
    yield (
        f"v1::{name} ToProto([[maybe_unused]] const {name}& plain)",
        [f"v1::{name} message;", *map(Field.to_proto, fields), "return message;"],
    )


def _write(file: Path, includes: str, parts: list[str]) -> None:
    lines = ["// Generated from the .proto files of kiln.v1.\n"]
    lines += ["#pragma once\n"] if file.suffix == ".h" else []
    lines += [f"#include {header}" for header in includes.split()]
    file.write_text("\n".join([*lines, "\nnamespace kiln {\n", *parts, "\n}  // namespace kiln\n"]))


def main() -> None:
    source, folder = map(Path, sys.argv[1:])
    # This gives a FileDescriptorSet, with the comments.
    buf: list[str | Path] = [
        Path(sys.executable).resolve().with_name("buf"),
        "build",
        source,
        "-o-#format=json",
    ]
    files = json.loads(subprocess.check_output(buf, env={"BUF_CACHE_DIR": folder / "buf"}))["file"]
    for file in files:
        if f".{file['package']}." == _PACKAGE:
            places = file["sourceCodeInfo"]["location"]
            _index(
                file,
                (),
                {tuple(at.get("path", ())): at.get("leadingComments", "") for at in places},
            )
    results = _results_in_order()
    converters = [
        each for top in results for message in _with_nested(top) for each in _converters(message)
    ]

    _write(
        folder / "enums.h",
        "<cstdint>",
        [_enum_class(_types[name], _ENUMS[name]) for name in _ENUMS],
    )
    _write(
        folder / "results.h",
        '<cstdint> <map> <memory> <optional> <string> <vector> "proto/enums.h"',
        [
            *(f"struct {top['name']};" for top in results if "value" not in top),
            "",
            *map(_definition, results),
        ],
    )
    _write(
        folder / "result_messages.h",
        '"kiln/v1/device.pb.h" "proto/results.h"',
        [f"{head};" for head, _ in converters],
    )
    _write(
        folder / "result_messages.cc",
        '"proto/result_messages.h"',
        [_block(head, statements, "}") for head, statements in converters],
    )


if __name__ == "__main__":
    main()
