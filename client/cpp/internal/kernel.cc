#include "client/cpp/kernel.h"

#include <utility>

#include "client/cpp/internal/option_fields.h"
#include "client/cpp/internal/source_files.h"
#include "client/cpp/session.h"
#include "proto/errors.h"

namespace kiln {
namespace {

std::vector<Diagnostic> DiagnosticsFrom(const auto& messages) {
  std::vector<Diagnostic> diagnostics;
  for (const v1::Diagnostic& message : messages) diagnostics.push_back(FromProto(message));
  return diagnostics;
}

absl::StatusOr<v1::CreateKernelRequest> RequestFor(std::string_view source,
                                                   const CompileOptions& options) {
  KILN_RETURN_IF_ERROR(CheckText("the source", source));
  v1::CreateKernelRequest request;
  v1::KernelSource& kernel = *request.mutable_kernel();
  kernel.set_source(source);
  KILN_RETURN_IF_ERROR(SetOptions(options, kernel, *kernel.mutable_options(), request));
  return request;
}

// Returns a Slang file's text, and adds its name and the files that it needs to `options`.
absl::StatusOr<std::string> ReadKernelFile(const std::filesystem::path& path,
                                           CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(auto files, GatherSourceFiles(path));
  std::string source = std::move(files.extract(path.filename()).mapped());
  if (options.file_name.empty()) options.file_name = path.filename();
  options.files.merge(files);
  return source;
}

}  // namespace

absl::StatusOr<Kernel> Session::Compile(std::string_view source,
                                        const CompileOptions& options) const {
  v1::Request request;
  KILN_ASSIGN_OR_RETURN(*request.mutable_create_kernel(), RequestFor(source, options));
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  const v1::CreateKernelResponse& kernel = reply.create_kernel();
  return Kernel(connection_->Adopt(kernel.kernel()),
                {.signature = FromProto(kernel.signature()),
                 .warnings = DiagnosticsFrom(kernel.warnings()),
                 .origin = static_cast<Kernel::Origin>(kernel.origin()),
                 .statistics = FromProto(kernel.statistics()),
                 .wire_signature = std::make_shared<Kernel::WireSignature>(kernel.signature())});
}

std::vector<Diagnostic> DiagnosticsOf(const absl::Status& status) {
  return DiagnosticsFrom(ToProto(status).diagnostics());
}

absl::StatusOr<Kernel> Session::CompileFile(const std::filesystem::path& path,
                                            CompileOptions options) const {
  KILN_ASSIGN_OR_RETURN(const std::string source, ReadKernelFile(path, options));
  return Compile(source, options);
}

absl::StatusOr<CheckKernelResponse> Session::Check(std::string_view source,
                                                   std::string_view architecture,
                                                   const CompileOptions& options) const {
  KILN_RETURN_IF_ERROR(CheckText("the architecture", architecture));
  v1::Request request;
  request.mutable_check_kernel()->set_architecture(architecture);
  KILN_ASSIGN_OR_RETURN(v1::CreateKernelRequest wanted, RequestFor(source, options));
  request.mutable_check_kernel()->mutable_kernel()->Swap(wanted.mutable_kernel());
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  return FromProto(reply.check_kernel());
}

absl::StatusOr<CheckKernelResponse> Session::CheckFile(const std::filesystem::path& path,
                                                       std::string_view architecture,
                                                       CompileOptions options) const {
  KILN_ASSIGN_OR_RETURN(const std::string source, ReadKernelFile(path, options));
  return Check(source, architecture, options);
}

absl::Status Session::WaitForKernels() const {
  v1::Request request;
  request.mutable_wait_for_kernels();
  return connection_->Call(std::move(request)).status();
}

}  // namespace kiln
