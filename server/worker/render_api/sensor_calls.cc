// How a sensor of any kind is made, and rendered.

#include <algorithm>
#include <bit>
#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "server/render/frame/sensor.h"
#include "server/runtime/rows.h"
#include "server/worker/render_api/array_transfers.h"
#include "server/worker/render_api/render_calls.h"
#include "server/worker/render_api/scene_object.h"
#include "server/worker/render_api/sensor_kinds.h"

namespace kiln::worker {
namespace {

absl::StatusOr<SensorSpec> CheckSensor(const SensorDescription& sensor,
                                       const render::Scene& scene) {
  const SensorKind* kind = *std::ranges::find(kSensorKinds, sensor.kind(), &SensorKind::name);
  return kind->check(sensor, scene.options());
}

std::vector<SensorSpec::Array> OutputArrays(const SensorSpec& spec) {
  constexpr uint32_t kOpaqueBlack = 0xFF000000;
  std::vector<SensorSpec::Array> arrays;
  for (const render::OutputKind& kind : spec.outputs) {
    const bool has_alpha =
        kind.dtype == "uint8" && spec.sensor.features.Has(render::Feature::kFourChannels);
    arrays.push_back(
        {kind.name, spec.shape, {}, has_alpha ? kOpaqueBlack : kind.miss_pattern, kind.dtype});
    if (kind.channels > 1) arrays.back().shape.push_back(has_alpha ? 4 : kind.channels);
  }
  return arrays;
}

// A sensor's buffers by their names in the kernels, and the commands that fill them.
struct NewSensorBuffers {
  absl::Status AddArrays(SensorSpec spec, uint64_t worlds, v1::SensorArrays& arrays) {
    const auto mount = std::bit_cast<std::array<float, 7>>(spec.mount);
    spec.settings.insert(spec.settings.begin(), {"mounts", {7}, {mount.begin(), mount.end()}});
    for (auto [group, wanted, listed] :
         {std::tuple("outputs", OutputArrays(spec), arrays.mutable_outputs()),
          std::tuple("facts", spec.facts, arrays.mutable_facts()),
          std::tuple("settings", spec.settings, arrays.mutable_settings())}) {
      for (SensorSpec::Array& each : wanted) {
        each.shape.insert(each.shape.begin(), worlds);
        v1::Array& array = *listed->Add() = DescribeArray(each.name, each.dtype, each.shape);
        KILN_ASSIGN_OR_RETURN(const NewBuffer buffer, MakeArray(workspace, array));
        Keep(Format("{}.{}", group, each.name), buffer);
        if (const auto row = std::as_bytes(std::span(each.first_row)); !row.empty()) {
          KILN_RETURN_IF_ERROR(runtime::FillWithRow(buffer.span.buffer(), row, list));
        } else {
          list.Fill(buffer.span, each.pattern);
        }
      }
    }
    return absl::OkStatus();
  }

  // One that no client sees. `values` is a shared pointer to a vector.
  absl::Status AddTable(std::string_view name, auto values) {
    if (values->empty()) return absl::OkStatus();
    KILN_ASSIGN_OR_RETURN(const NewBuffer buffer,
                          NewBuffer::Make(workspace, std::span(*values).size_bytes(), name));
    list.Upload(Keep(name, buffer), std::move(values));
    return absl::OkStatus();
  }

  runtime::BufferSpan Keep(std::string_view name, const NewBuffer& buffer) {
    (*sensor.mutable_buffers())[name] = objects.emplace_back(buffer.object)->key();
    return buffer.span;
  }

  Workspace& workspace;
  SensorDescription& sensor;
  runtime::CommandList list{workspace.device()};
  std::vector<SharedObject> objects;
};

render::RenderContext ContextOf(Workspace& workspace) {
  using Options = internal::WorkerOptions;
  const Options& options = workspace.services().options;
  const backends::Traits& traits = workspace.device().driver().traits();
  const bool specializes = options.specializing() == Options::SPECIALIZING_UNSPECIFIED
                               ? traits.specializes_kernels
                               : options.specializing() == Options::SPECIALIZING_ALL;
  return {workspace.kernels(), workspace.pool(), traits, options.checked_renderer(), specializes};
}

absl::StatusOr<std::shared_ptr<render::Sensor>> BuildSensor(internal::Description& description,
                                                            const Resolver& objects,
                                                            Object& object) {
  const SensorDescription& sensor = description.sensor();
  object.label = sensor.label();
  KILN_ASSIGN_OR_RETURN(const auto owner, objects.Find<SceneObject>(sensor.scene()));
  KILN_ASSIGN_OR_RETURN(SensorSpec spec, CheckSensor(sensor, *owner->scene));
  for (const auto& [name, key] : sensor.buffers()) {
    KILN_ASSIGN_OR_RETURN(spec.sensor.buffers[name], objects.Find<const runtime::Buffer>(key));
  }
  const render::RenderContext context = ContextOf(objects.workspace());
  return std::make_shared<render::Sensor>(owner->scene, std::move(spec.sensor), context);
}

absl::StatusOr<Action> CheckRender(const v1::Command& command, const Resolver& objects) {
  const v1::Command::Render& render = command.render();
  KILN_ASSIGN_OR_RETURN(const auto sensor, objects.Find<render::Sensor>(render.sensor()));
  KILN_ASSIGN_OR_RETURN(auto mask, CheckMask(render.mask(), sensor->worlds(), "worlds", objects));
  auto add_accesses = [&sensor = *sensor, mask = mask.get()](runtime::Accesses& accesses) {
    sensor.AddAccesses(accesses);
    if (mask != nullptr) accesses.reads.insert(mask);
  };
  auto record = [sensor, mask = std::move(mask)](runtime::CommandList& list) {
    KILN_ASSIGN_OR_RETURN(const render::Frame frame, sensor->NextFrame());
    return frame.Record(mask, list);
  };
  return runtime::Recordable{
      .record = std::move(record), .add_accesses = add_accesses, .dependency = sensor.get()};
}

}  // namespace

Task<uint64_t> CreateSensor(Call& call, SensorDescription description, v1::SensorArrays& arrays,
                            std::shared_ptr<const render::ScanPattern> rays) {
  using Rays = std::shared_ptr<const std::vector<glm::vec4>>;
  Workspace& workspace = call.workspace();
  const auto scene = (co_await call.objects().Find<SceneObject>(description.scene()))->scene;
  const SensorSpec spec = co_await CheckSensor(description, *scene);
  const uint64_t worlds = scene->options().worlds;
  const uint64_t pixels = worlds * spec.sensor.size.x * spec.sensor.size.y;
  if (const uint64_t limit = workspace.limits().max_pixels(); pixels > limit) {
    co_return ResourceExhausted(
        "{} has {} pixels in its {} worlds, and the limit is {} (--max-pixels)", spec.sensor.name,
        pixels, worlds, limit);
  }
  NewSensorBuffers buffers = {workspace, description};
  co_await buffers.AddArrays(spec, worlds, arrays);
  const std::vector<SharedObject> for_client = buffers.objects;
  const NewBuffer counted =
      co_await NewBuffer::Make(workspace, worlds * sizeof(glm::uvec2), "counted");
  buffers.list.Fill(buffers.Keep("counted", counted), 0);
  co_await buffers.AddTable("ignored_bodies",
                            std::make_shared<std::vector<uint32_t>>(spec.ignored_bodies));
  co_await buffers.AddTable("ignored_labels",
                            std::make_shared<std::vector<uint32_t>>(spec.ignored_labels));
  if (rays != nullptr) {
    co_await buffers.AddTable("sensor.directions", Rays(rays, &rays->directions));
    co_await buffers.AddTable("sensor.origins", Rays(rays, &rays->origins));
  }

  internal::Description whole;
  *whole.mutable_sensor() = std::move(description);
  const SharedObject sensor = co_await call.objects().Make(std::move(whole), buffers.objects);
  co_await call.Run(workspace.streams().setup_stream(), std::move(buffers.list));
  for (const SharedObject& buffer : for_client) call.Publish(buffer);
  co_return call.Publish(sensor);
}

void AddSensorCalls(Registry& registry) {
  for (const SensorKind* kind : kSensorKinds) kind->add_calls(registry);
  registry.commands[v1::Command::kRender] = CheckRender;
  registry.kinds.Add(internal::Description::kSensor, "sensor", BuildSensor);
}

}  // namespace kiln::worker
