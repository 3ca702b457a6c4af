// The calls that copy between sessions. A loan is an object whose entry holds a secret and the
// descriptor of a slab. The borrower's worker gets that entry from the front, and maps the slab
// for one copy. So neither end need be local, and the client needs no GPU context.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sys/socket.h>

#include "base/crypto.h"
#include "server/worker/calls/calls.h"
#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

using runtime::BufferSpan;

// Keeps a buffer, among its object's uses, for another session to copy from.
struct Loan {};

absl::StatusOr<std::shared_ptr<Loan>> BuildLoan(internal::Description& description,
                                                const Resolver& objects, Object& object) {
  KILN_RETURN_IF_ERROR(objects.Find<const runtime::Buffer>(description.loan().buffer()).status());
  KILN_ASSIGN_OR_RETURN(object.claims.emplace_back(),
                        objects.workspace().quotas().TakeDescriptor());
  return std::make_shared<Loan>();
}

Task<v1::LendBufferResponse> LendBuffer(Call& call, const v1::LendBufferRequest& request) {
  Workspace& workspace = call.workspace();
  runtime::Stream* stream = co_await call.FindStream(request.stream());
  const SharedObject lent =
      co_await call.objects().FindObject<const runtime::Buffer>(request.buffer());
  const auto buffer = lent->As<const runtime::Buffer>();
  const auto size = request.has_size_bytes() ? std::optional(request.size_bytes()) : std::nullopt;
  const BufferSpan span = co_await BufferSpan::Of(buffer, request.offset(), size, "loan");
  co_await call.Run(*stream, runtime::CommandList(workspace.device()));
  co_await call.session().tickets().Raise(call.id());

  const std::string secret = co_await NewSecret();
  UniqueFd memory = co_await buffer->slab().memory.Duplicate();
  internal::Description description;
  internal::Description::Loan& terms = *description.mutable_loan();
  terms.set_buffer(lent->key());
  if (&buffer->pool() == &workspace.pool(v1::HEAP_DEVICE)) {
    terms.set_backend(workspace.device().driver().info().backend);
  }
  terms.set_slab_bytes(buffer->slab().range.size);
  terms.set_offset(buffer->offset_in_slab() + span.range().offset());
  terms.set_size_bytes(span.size_bytes());
  terms.set_secret(secret);
  const SharedObject loan =
      co_await call.objects().Make(std::move(description), {&lent, 1}, std::move(memory));

  v1::LendBufferResponse response;
  response.mutable_loan()->set_lender(call.session().number());
  response.mutable_loan()->set_handle(call.Publish(loan));
  response.mutable_loan()->set_secret(secret);
  co_return response;
}

// Empty if the front has no entry with the loan's key and secret.
Task<KeptEntry> LookUp(Call& call, const v1::Loan& loan) {
  const Services& services = call.session().services();
  std::pair<UniqueFd, UniqueFd> sockets = co_await SocketPair(SOCK_STREAM);
  internal::ToFront message;
  message.mutable_look_up()->set_session(loan.lender());
  message.mutable_look_up()->set_key(loan.handle());
  message.mutable_look_up()->set_secret(loan.secret());
  std::vector<UniqueFd> descriptors;
  descriptors.push_back(std::move(sockets.second));
  co_await services.front.Send(message, std::exchange(descriptors, {}));

  MessageSocket socket(std::move(sockets.first));
  KeptEntry kept;
  const Future<> answered;
  const EventLoop::Watch watch = services.loop.WhileReadable(socket.fd(), [&] {
    if (socket.TryReceive(kept.entry, descriptors).value_or(true)) answered.Set();
  });
  co_await answered;
  if (!descriptors.empty()) kept.descriptor = std::move(descriptors.front());
  co_return kept;
}

// Maps another session's slab, perhaps on another adapter, for as long as the result lives. It
// fails as Driver::MapSlab does.
absl::StatusOr<std::shared_ptr<const backends::DeviceAddress>> MapForeignSlab(
    backends::Driver& driver, const UniqueFd& memory, uint64_t size_bytes) {
  KILN_ASSIGN_OR_RETURN(const auto address, driver.ReserveAddresses(0, size_bytes));
  if (absl::Status status = driver.MapSlab(memory, address, size_bytes); !status.ok()) {
    driver.ReleaseAddresses(address, size_bytes);
    return status;
  }
  const auto unmap = [&driver, size_bytes](const backends::DeviceAddress* mapped) {
    driver.UnmapSlab(*mapped, size_bytes);
    driver.ReleaseAddresses(*mapped, size_bytes);
    delete mapped;
  };
  return std::shared_ptr<const backends::DeviceAddress>(new auto(address), unmap);
}

Task<v1::CopyLoanResponse> CopyLoan(Call& call, const v1::CopyLoanRequest& request) {
  v1::CopyLoanResponse response;
  // An earlier worker may have made the copy, and died before it said so.
  response.set_copied(call.entry()->is_over());
  if (response.copied()) co_return response;

  const v1::Loan& loan = request.loan();
  const KeptEntry kept = co_await LookUp(call, loan);
  co_await call.Turn();
  internal::Description description;
  if (!description.ParseFromString(kept.entry.description()) || !description.has_loan()) {
    co_return NotFound("session {} has no loan {} with that secret", loan.lender(), loan.handle());
  }
  if (loan.lender() == call.session().number()) {
    co_return InvalidArgument("loan {} is this session's own: submit a copy", loan.handle());
  }
  const internal::Description::Loan& terms = description.loan();
  runtime::Stream* stream = co_await call.FindStream(request.stream());
  const auto buffer = co_await call.objects().Find<const runtime::Buffer>(request.destination());
  const BufferSpan destination =
      co_await BufferSpan::Of(buffer, request.destination_offset(), terms.size_bytes(), "copy");

  backends::Driver& driver = call.workspace().device().driver();
  if (terms.backend() != driver.info().backend || !kept.descriptor) co_return response;
  const auto slab = MapForeignSlab(driver, kept.descriptor, terms.slab_bytes());
  if (absl::IsAborted(slab.status())) co_return slab.status();
  if (!slab.ok()) co_return response;

  runtime::CommandList list(call.workspace().device());
  if (terms.size_bytes() != 0) {
    list.Append(backends::Copy{destination.address(), **slab + terms.offset(), terms.size_bytes()});
  }
  list.Retain(*slab);
  list.Retain(buffer);
  co_await call.Run(*stream, std::move(list), &call.entry()->progress);
  call.entry()->progress.Reach(Progress::Stage::kOver);
  response.set_copied(true);
  co_return response;
}

}  // namespace

void AddLoanCalls(Registry& registry) {
  registry.calls.Add(LendBuffer);
  registry.calls.Add(CopyLoan);
  registry.kinds.Add(internal::Description::kLoan, "loan", BuildLoan);
}

}  // namespace kiln::worker
