// The part of LLVM's C API that Kiln calls. It is declared here, since LLVM's headers are hundreds
// of megabytes, and its library is loaded at run time, since few users need it.

#pragma once

#include <cstddef>

#include "base/shared_library.h"

namespace kiln::compile::llvm {

using Attribute = struct OpaqueAttribute*;
using Block = struct OpaqueBlock*;
using Buffer = struct OpaqueBuffer*;
using Builder = struct OpaqueBuilder*;
using Context = struct OpaqueContext*;
using DataLayout = struct OpaqueDataLayout*;
using Error = struct OpaqueError*;
using Metadata = struct OpaqueMetadata*;
using Module = struct OpaqueModule*;
using PassOptions = struct OpaquePassOptions*;
using Type = struct OpaqueType*;
using Use = struct OpaqueUse*;
using Value = struct OpaqueValue*;
using Text = const char*;

inline constexpr int kInternalLinkage = 8;
inline constexpr int kDoubleTypeKind = 3;
inline constexpr int kIntegersEqual = 32;
inline constexpr unsigned kFunctionIndex = ~0U;

// Each is a name without its prefix LLVM, and a type. An `int` may be a truth value or an enum.
#define KILN_LLVM_CALLS(X)                                                 \
  X(AddAttributeAtIndex, void(Value, unsigned, Attribute))                 \
  X(AddCase, void(Value, Value, Block))                                    \
  X(AppendBasicBlockInContext, Block(Context, Value, Text))                \
  X(ABISizeOfType, unsigned long long(DataLayout, Type))                   \
  X(ArrayType, Type(Type, unsigned))                                       \
  X(BuildAddrSpaceCast, Value(Builder, Value, Type, Text))                 \
  X(BuildAlloca, Value(Builder, Type, Text))                               \
  X(BuildBr, Value(Builder, Block))                                        \
  X(BuildCall2, Value(Builder, Type, Value, Value*, unsigned, Text))       \
  X(BuildCondBr, Value(Builder, Value, Block, Block))                      \
  X(BuildICmp, Value(Builder, int, Value, Value, Text))                    \
  X(BuildLoad2, Value(Builder, Type, Value, Text))                         \
  X(BuildMemSet, Value(Builder, Value, Value, Value, unsigned))            \
  X(BuildRetVoid, Value(Builder))                                          \
  X(BuildStore, Value(Builder, Value, Value))                              \
  X(BuildSwitch, Value(Builder, Value, Block, unsigned))                   \
  X(ConstInt, Value(Type, unsigned long long, int))                        \
  X(ContextCreate, Context())                                              \
  X(ContextDispose, void(Context))                                         \
  X(CreateBuilderInContext, Builder(Context))                              \
  X(CreateEnumAttribute, Attribute(Context, unsigned, unsigned long))      \
  X(CreateMemoryBufferWithMemoryRange, Buffer(Text, size_t, Text, int))    \
  X(CreatePassBuilderOptions, PassOptions())                               \
  X(DeleteGlobal, void(Value))                                             \
  X(DisposeBuilder, void(Builder))                                         \
  X(DisposeErrorMessage, void(char*))                                      \
  X(DisposeMemoryBuffer, void(Buffer))                                     \
  X(DisposeMessage, void(char*))                                           \
  X(DisposePassBuilderOptions, void(PassOptions))                          \
  X(GetAllocatedType, Type(Value))                                         \
  X(GetBasicBlockParent, Value(Block))                                     \
  X(GetBasicBlockTerminator, Value(Block))                                 \
  X(GetBufferSize, size_t(Buffer))                                         \
  X(GetBufferStart, Text(Buffer))                                          \
  X(GetEnumAttributeAtIndex, Attribute(Value, unsigned, unsigned))         \
  X(GetEnumAttributeKindForName, unsigned(Text, size_t))                   \
  X(GetErrorMessage, char*(Error))                                         \
  X(GetFirstBasicBlock, Block(Value))                                      \
  X(GetFirstFunction, Value(Module))                                       \
  X(GetFirstGlobal, Value(Module))                                         \
  X(GetFirstInstruction, Value(Block))                                     \
  X(GetFirstUse, Use(Value))                                               \
  X(GetFunctionCallConv, unsigned(Value))                                  \
  X(GetInstructionParent, Block(Value))                                    \
  X(GetMDKindIDInContext, unsigned(Context, Text, unsigned))               \
  X(GetModuleDataLayout, DataLayout(Module))                               \
  X(GetNamedFunction, Value(Module, Text))                                 \
  X(GetNextBasicBlock, Block(Block))                                       \
  X(GetNextFunction, Value(Value))                                         \
  X(GetNextGlobal, Value(Value))                                           \
  X(GetNextInstruction, Value(Value))                                      \
  X(GetNextUse, Use(Use))                                                  \
  X(GetNumOperands, int(Value))                                            \
  X(GetOperand, Value(Value, unsigned))                                    \
  X(GetParam, Value(Value, unsigned))                                      \
  X(GetPointerAddressSpace, unsigned(Type))                                \
  X(GetStringAttributeAtIndex, Attribute(Value, unsigned, Text, unsigned)) \
  X(GetStringAttributeValue, Text(Attribute, unsigned*))                   \
  X(GetTypeKind, int(Type))                                                \
  X(GetUser, Value(Use))                                                   \
  X(GetValueName2, Text(Value, size_t*))                                   \
  X(GlobalGetValueType, Type(Value))                                       \
  X(GlobalSetMetadata, void(Value, unsigned, Metadata))                    \
  X(InsertIntoBuilder, void(Builder, Value))                               \
  X(InstructionEraseFromParent, void(Value))                               \
  X(InstructionRemoveFromParent, void(Value))                              \
  X(IntTypeInContext, Type(Context, unsigned))                             \
  X(IsAAllocaInst, Value(Value))                                           \
  X(IsACallInst, Value(Value))                                             \
  X(IsAInstruction, Value(Value))                                          \
  X(IsAReturnInst, Value(Value))                                           \
  X(IsDeclaration, int(Value))                                             \
  X(MDNodeInContext2, Metadata(Context, Metadata*, size_t))                \
  X(ParseBitcodeInContext2, int(Context, Buffer, Module*))                 \
  X(PositionBuilderAtEnd, void(Builder, Block))                            \
  X(PositionBuilderBefore, void(Builder, Value))                           \
  X(RemoveEnumAttributeAtIndex, void(Value, unsigned, unsigned))           \
  X(ReplaceAllUsesWith, void(Value, Value))                                \
  X(RunPasses, Error(Module, Text, void*, PassOptions))                    \
  X(SetComdat, void(Value, void*))                                         \
  X(SetExternallyInitialized, void(Value, int))                            \
  X(SetInstructionCallConv, void(Value, unsigned))                         \
  X(SetLinkage, void(Value, int))                                          \
  X(SetMetadata, void(Value, unsigned, Value))                             \
  X(TypeOf, Type(Value))                                                   \
  X(ValueAsMetadata, Metadata(Value))                                      \
  X(VerifyModule, int(Module, int, char**))                                \
  X(WriteBitcodeToMemoryBuffer, Buffer(Module))

struct Api {
  static absl::StatusOr<Api> Find(const SharedLibrary& library) {
    Api api;
    absl::Status status;
#define KILN_FIND(name, ...) status.Update(library.Find("LLVM" #name, api.name));
    KILN_LLVM_CALLS(KILN_FIND)
#undef KILN_FIND
    KILN_RETURN_IF_ERROR(status);
    return api;
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared.
#define KILN_DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  // NOLINTNEXTLINE(readability-identifier-naming): the names are LLVM's.
  KILN_LLVM_CALLS(KILN_DECLARE)
#undef KILN_DECLARE
};

}  // namespace kiln::compile::llvm
