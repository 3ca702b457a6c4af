// All that the worker can be asked for. A part of the API adds its calls, commands and kinds of
// object here, and the core knows it in no other way.

#pragma once

#include <functional>
#include <map>
#include <utility>

#include <absl/log/absl_check.h>

#include "kiln/v1/device.pb.h"
#include "server/worker/commands/command_checks.h"
#include "server/worker/objects/object.h"
#include "server/worker/session/call.h"

namespace kiln::worker {

// What handles each kind of request. Handlers turn requests into checked types: nothing below them
// sees one.
class CallTable {
 public:
  struct Route {
    std::function<Task<>(Call&)> handle;
    // Whether it may hold so many messages that another thread should parse and free them.
    bool may_be_long = false;
  };

  // For the field of v1::Request that has the handler's type, and that of v1::Reply with the same
  // number. A handler that fails must have changed nothing. It may take its request apart.
  template <typename Request, typename Response>
  Route& Add(Task<Response> (*handler)(Call&, Request&)) {
    const Fields fields = FieldsFor(*Request::descriptor(), *Response::descriptor());
    const auto handle = [handler, fields](Call& call) -> Task<> {
      Task<Response> task = handler(call, Member<Request>(call.request(), fields.request));
      if (!task.is_done()) return AnswerLater(call, std::move(task), fields.reply);
      if (!task.result().ok()) return task.result().status();
      return Answer(call, *std::move(task.result()), fields.reply);
    };
    return routes_[fields.request->number()] = {handle};
  }

  // By the number of its field. Null if there is none.
  const Route* Find(int number) const {
    const auto found = routes_.find(number);
    return found != routes_.end() ? &found->second : nullptr;
  }

 private:
  using Field = const google::protobuf::FieldDescriptor*;

  struct Fields {
    Field request = nullptr;
    Field reply = nullptr;
  };

  static Fields FieldsFor(const google::protobuf::Descriptor& request,
                          const google::protobuf::Descriptor& response) {
    const google::protobuf::Descriptor& calls = *v1::Request::descriptor();
    Fields fields;
    for (int i = 0; i < calls.field_count(); ++i) {
      if (calls.field(i)->message_type() != &request) continue;
      fields = {calls.field(i),
                v1::Reply::descriptor()->FindFieldByNumber(calls.field(i)->number())};
    }
    ABSL_CHECK(fields.reply != nullptr && fields.reply->message_type() == &response)
        << "Request and Reply have no fields of one number for " << request.name();
    return fields;
  }

  template <typename Inner, typename Outer>
  static Inner& Member(Outer& message, Field field) {
    static const google::protobuf::Reflection& reflection = *Outer::GetReflection();  // NOLINT
    return static_cast<Inner&>(*reflection.MutableMessage(&message, field));
  }

  template <typename Response>
  static absl::Status Answer(Call& call, Response response, Field field) {
    v1::Reply reply;
    if (!call.is_one_way()) Member<Response>(reply, field) = std::move(response);
    return call.Reply(std::move(reply));
  }

  template <typename Response>
  static Task<> AnswerLater(Call& call, Task<Response> task, Field field) {
    co_await Answer(call, co_await task, field);
  }

  std::map<int, Route> routes_;
};

struct Registry {
  CallTable calls;
  CommandTable commands = CoreCommands();
  ObjectKinds kinds;
  // Handles the ring that the session's doorbells have. Its outcome is the answer.
  Task<> (*run_ring)(Call&) = nullptr;
  // Looks through what an earlier worker left open, and refuses the calls that cannot be done
  // again. It fails if that holds of any of the session's work.
  Task<> (*review_backlog)(Call&) = nullptr;
};

}  // namespace kiln::worker
