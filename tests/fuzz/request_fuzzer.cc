// Sends requests of every kind to a session on the CPU, in this process, and rings its doorbells.
// It starts with a scene, so that frames are drawn. Each request must be answered, and never as an
// internal error; and when the session has ended, all that it held must be back.

#include <cstdlib>
#include <future>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include <absl/log/absl_check.h>
#include <google/protobuf/text_format.h>
#include <sys/socket.h>

#include "base/thread_pool.h"
#include "server/precompile/bundles.h"
#include "server/worker/adapters.h"
#include "server/worker/calls/calls.h"
#include "server/worker/render_api/render_calls.h"
#include "server/worker/session/session.h"
#include "tests/fuzz/request_maker.h"
#include "wire/doorbells.h"
#include "wire/reply_reader.h"

namespace kiln::fuzz {
namespace {

// It has parameters of several kinds, and does nothing: what is fuzzed is the checking.
internal::CompiledKernel CompileSampleKernel() {
  const char* program = std::getenv("KILN_COMPILER");
  ABSL_CHECK(program != nullptr) << "set KILN_COMPILER to the path of kiln-compiler";
  compile::Compiler compiler({.program = program, .target = {"cpu", "x86_64"}});
  v1::KernelSource source;
  source.set_source(R"(
    struct Pair { int8_t x; float a[2]; }
    [shader("compute")] [numthreads(1, 1, 1)]
    void sample(uniform uint a, uniform Pair v, uniform float2x2 m, RWStructuredBuffer<uint> data,
                Sampler2D<float4> image) {})");
  std::promise<internal::CompiledKernel> kernel;
  compiler.Compile(source, [&](auto result) { kernel.set_value(*result.value().kernel); });
  return kernel.get_future().get();
}

internal::WorkerOptions SmallOptions() {
  internal::WorkerOptions options;
  options.set_backend("cpu");
  internal::Limits& limits = *options.mutable_limits();
  limits.set_max_worlds(64);
  limits.set_max_instances(64);
  limits.set_max_pixels(1 << 16);
  limits.set_session_streams(2);
  limits.set_session_object_bytes(1 << 20);
  return options;
}

// A worker with no executor, whose front only listens, and and which has only the kernels that come
// compiled.
struct Rig {
  Rig() {
    worker::AddDeviceApi(registry);
    worker::AddRenderApi(registry);
    std::thread([fd = std::move(sockets.second)] mutable {
      MessageSocket socket(std::move(fd));
      for (internal::ToFront message; socket.Receive(message).ok();) {
      }
    }).detach();
  }

  const internal::CompiledKernel kernel = CompileSampleKernel();
  const internal::WorkerOptions options = SmallOptions();
  std::pair<UniqueFd, UniqueFd> sockets = SocketPair(SOCK_STREAM).value();
  MessageSocket front{std::move(sockets.first)};
  FlightBoard flights = FlightBoard::Open(FlightBoard::CreateMemory().value()).value();
  const MeterBoard meters = MeterBoard::Open(MeterBoard::CreateMemory().value()).value();
  const UsageBoard usage = UsageBoard::Create().value();
  UsageAccount account = UsageAccount::Open(usage.memory(), usage.TakeSlot(1).value()).value();
  EventLoop loop;
  runtime::Device device{worker::OpenAdapter(options).value(),
                         {.memory_bytes = 8 << 20, .pinned_bytes = 4 << 20}};
  const compile::Target target = {"cpu", device.driver().info().architecture};
  worker::Compilers compilers{
      {.program = "/nonexistent", .target = target, .bundle = precompile::BundleFor(target)}};
  ThreadPool loaders{1};
  worker::AdapterQuotas quotas{account, device, front};
  worker::SharedAssets assets{device, loop, options.limits(), meters.adapter()};
  const worker::Services services = {options, front,     flights, meters, loop,
                                     device,  compilers, loaders, quotas, assets};
  worker::Registry registry;
};

class RequestTrial {
 public:
  explicit RequestTrial(Rig& rig) : rig_(rig) {
    internal::ToWorker::Attach attach;
    attach.set_session(1);
    auto workspace = std::make_unique<worker::Workspace>(rig.services, rig.registry.kinds, attach);
    ABSL_CHECK_OK(workspace->streams().Start());
    ABSL_CHECK_OK(workspace->pools().Start(/*address=*/0));
    internal::Description description;
    *description.mutable_kernel() = rig.kernel;
    const worker::SharedObject made = workspace->objects().Make(std::move(description)).value();
    const uint64_t kernel = made->key();
    workspace->objects().handles().emplace(kernel, made);
    session_ = std::make_shared<worker::Session>(
        rig.registry, attach,
        Channel::Open(Channel::Side::kWorker, anchor_.WorkerDescriptors().value()).value(),
        RequestLog::Open(RequestLog::CreateMemory().value()).value(), std::move(workspace));

    const uint64_t buffer = Ask("create_buffer { size_bytes: 240 }").create_buffer().buffer();
    const uint64_t texture =
        Ask("create_texture { width: 4 height: 2 channels: 4 channel_type: CHANNEL_TYPE_UNORM8 }")
            .create_texture()
            .texture();
    ABSL_CHECK(buffer != 0 && texture != 0);
    MakeScene();
    dispatch_ = Format(R"(kernel: {0} threads: 1 args {{
        fields {{ key: "a" value {{ number_value: 1 }} }}
        fields {{ key: "v" value {{ struct_value {{
          fields {{ key: "x" value {{ number_value: 1 }} }} fields {{ key: "a" value {{ {3} }} }} }} }} }}
        fields {{ key: "m" value {{ list_value {{ values {{ {3} }} values {{ {3} }} }} }} }}
        fields {{ key: "data" value {{ struct_value {{
          fields {{ key: "buffer" value {{ string_value: "{1}" }} }} }} }} }}
        fields {{ key: "image" value {{ struct_value {{
          fields {{ key: "texture" value {{ string_value: "{2}" }} }} }} }} }} }})",
                       kernel, buffer, texture,
                       "list_value { values { number_value: 1 } values { number_value: 2 } }");
  }

  void Step(Choices& choices) {
    std::vector<uint64_t> handles = {0};
    handles.append_range(std::views::keys(session_->workspace().objects().handles()));
    std::ranges::sort(handles);
    RequestMaker maker(choices, handles);
    v1::Request request;
    const size_t kind = choices.Below(12);
    if (kind == 2) return Ring(choices, handles);
    if (kind > 2 && kind < 6) {
      // The same goes for what draws and edits the scene.
      ABSL_CHECK(google::protobuf::TextFormat::ParseFromString(
          scene_requests_[choices.Below(scene_requests_.size())], &request));
      const auto* call = v1::Request::descriptor()->FindFieldByNumber(request.call_case());
      maker.Fill(*v1::Request::GetReflection()->MutableMessage(&request, call), /*depth=*/1);
    } else if (kind < 2) {
      // Chance would seldom get every argument right, so it only spoils a dispatch that is.
      v1::Command& command = kind == 0 ? *request.mutable_submit()->add_commands()
                                       : *request.mutable_create_graph()->add_commands();
      command.set_label("a");
      ABSL_CHECK(
          google::protobuf::TextFormat::ParseFromString(dispatch_, command.mutable_dispatch()));
      auto& args = *command.mutable_dispatch()->mutable_args()->mutable_fields();
      maker.Fill(args[std::array{"a", "v", "m", "data", "image"}[choices.Below(5)]], /*depth=*/1);
      maker.Fill(command, /*depth=*/1);
    } else {
      maker.Fill(request);
    }
    request.set_one_way(false);
    // Each architecture would start threads of its own.
    if (request.has_check_kernel()) request.mutable_check_kernel()->clear_architecture();
    const v1::Error error = Ask(request).error();
    ABSL_CHECK_NE(error.code(), std::to_underlying(absl::StatusCode::kInternal)) << error;
  }

  ~RequestTrial() {
    anchor_.Close();
    while (!session_->is_finished()) Turn();
    session_.reset();
    rig_.device.device_heap().budget().evict();
    rig_.device.FreeRetired();
    for (runtime::Heap* heap : {static_cast<runtime::Heap*>(&rig_.device.device_heap()),
                                static_cast<runtime::Heap*>(&rig_.device.host_heap())}) {
      ABSL_CHECK(heap->budget().held_bytes == 0 && heap->budget().leaving_bytes == 0);
    }
    ABSL_CHECK(rig_.flights.Read().empty());
    for (const Resource resource :
         {Resource::kDeviceBytes, Resource::kHostBytes, Resource::kDescriptors}) {
      ABSL_CHECK_OK(rig_.account.Check(resource, 0, /*adapter_limit=*/0));
    }
  }

 private:
  void MakeScene() {
    const uint64_t scene = Ask("create_scene { worlds: 2 bodies: 2 }").create_scene().scene();
    const std::string camera = Format("create_camera {{ scene: {} width: 4 height: 3 }}", scene);
    const std::string sphere =
        Format("add_instances {{ scene: {} instances {{ sphere {{ radius: 1 }} }} }}", scene);
    const uint64_t instance = Ask(sphere.c_str()).add_instances().instances(0).instance();
    const std::string frame = Format("commands {{ render {{ sensor: {} }} }}",
                                     Ask(camera.c_str()).create_camera().camera());
    scene_requests_ = {camera,
                       sphere,
                       Format("submit {{ {} }}", frame),
                       Format("add_lights {{ scene: {} lights {{ kind: KIND_SKY }} }}", scene),
                       Format("remove_instances {{ scene: {} instances: {} }}", scene, instance),
                       Format("get_world_buffer {{ scene: {} name: 'colors' }}", scene)};
    graph_ = Ask(Format("create_graph {{ {} }}", frame).c_str()).create_graph().graph();
    ABSL_CHECK(graph_ != 0 && Ask("open_doorbells {}").has_open_doorbells());
    doorbells_ = Mapping::Of(replies_.TakeDescriptor(last_id_)).value();
  }

  // As a client's stream does, but with any handle, and after any scribble on the doorbell.
  void Ring(Choices& choices, const std::vector<uint64_t>& handles) {
    DoorbellMemory& memory = *DoorbellMemory::In(*doorbells_);
    const uint32_t index = choices.Below(4);
    Doorbell& doorbell = memory.doorbells[index];
    memory.count = std::max(index + 1, choices.Any<uint32_t>());
    doorbell.serial = choices.Any<uint32_t>();
    doorbell.is_captured = choices.Below(2);
    doorbell.graph = choices.Below(4) != 0 ? graph_ : handles[choices.Below(handles.size())];
    doorbell.state() = Doorbell::kRung;
    while (doorbell.graph != 0 && doorbell.state() < Doorbell::kSucceeded) Turn();
    doorbell.state() = Doorbell::kIdle;
    const absl::Status failure = memory.TakeFailure();
    ABSL_CHECK(!absl::IsInternal(failure)) << failure;
  }

  void Turn() {
    if (session_->Serve().value()) return;
    rig_.loop.RunOnce(EventLoop::Duration::zero());
    std::this_thread::yield();
  }

  v1::Reply Ask(const v1::Request& request) {
    client_.Send(++last_id_, request);
    for (; true; Turn()) {
      client_.Flush();
      std::optional<v1::Reply> reply = replies_.Next();
      if (!reply) continue;
      ABSL_CHECK_EQ(reply->id(), last_id_);
      return *std::move(reply);
    }
  }

  v1::Reply Ask(const char* text) {
    v1::Request request;
    ABSL_CHECK(google::protobuf::TextFormat::ParseFromString(text, &request));
    return Ask(request);
  }

  Rig& rig_;
  std::vector<UniqueFd> descriptors_;
  ChannelAnchor anchor_ = ChannelAnchor::Create(descriptors_).value();
  Channel client_ = Channel::Open(Channel::Side::kClient, std::move(descriptors_)).value();
  ReplyReader replies_{client_};
  std::shared_ptr<worker::Session> session_;
  // A valid one, as text.
  std::string dispatch_;
  std::vector<std::string> scene_requests_;
  // It draws a frame.
  uint64_t graph_ = 0;
  std::optional<Mapping> doorbells_;
  uint64_t last_id_ = 0;
};

}  // namespace
}  // namespace kiln::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static auto* const kRig = new kiln::fuzz::Rig;
  kiln::fuzz::Choices choices(data, size);
  for (kiln::fuzz::RequestTrial trial(*kRig); !choices.empty();) trial.Step(choices);
  return 0;
}
