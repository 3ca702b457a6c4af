#include "wire/replies.h"

#include <array>
#include <string>
#include <utility>

#include <google/protobuf/wire_format_lite.h>

namespace kiln {
namespace {

// Empty unless the call made a sensor.
const v1::SensorArrays& SensorArraysIn(const v1::Reply& reply) {
  if (reply.has_create_lidar()) return reply.create_lidar().arrays();
  if (reply.has_create_ray_queries()) return reply.create_ray_queries().arrays();
  return reply.create_camera().arrays();
}

// GetWorldBuffer's is left out, since the next call gives the same one.
std::vector<uint64_t> HandlesIn(const v1::Reply& reply) {
  std::vector<uint64_t> handles = {
      reply.create_buffer().buffer(),      reply.create_kernel().kernel(),
      reply.create_stream().stream(),      reply.create_graph().graph(),
      reply.create_mesh().mesh(),          reply.create_scene().scene(),
      reply.create_scene().poses(),        reply.create_camera().camera(),
      reply.create_event().event(),        reply.create_texture().texture(),
      reply.create_lidar().lidar(),        reply.create_material().material(),
      reply.lend_buffer().loan().handle(), reply.find_mesh().mesh(),
      reply.find_mesh().claim(),           reply.find_texture().found().texture(),
      reply.find_texture().claim(),        reply.create_ray_queries().ray_queries(),
  };
  const v1::SensorArrays& sensor = SensorArraysIn(reply);
  for (const auto* arrays : {&sensor.outputs(), &sensor.facts(), &sensor.settings()}) {
    for (const v1::Array& array : *arrays) handles.push_back(array.buffer());
  }
  handles.append_range(reply.create_mesh().parts());
  std::erase(handles, 0);
  return handles;
}

// What comes before the content of a field that holds a message or bytes.
std::string FieldHeader(int number, size_t size_bytes) {
  using google::protobuf::internal::WireFormatLite;
  std::array<uint8_t, 16> bytes = {};
  uint8_t* end = WireFormatLite::WriteTagToArray(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED,
                                                 bytes.data());
  return {bytes.data(), WireFormatLite::WriteUInt64NoTagToArray(size_bytes, end)};
}

}  // namespace

void QueueReply(Channel& channel, uint64_t id, v1::Reply reply) {
  if (reply.download().data().empty()) return channel.Queue(id, reply);
  // Fields may come in any order, so the data can be the last.
  std::string data = std::exchange(*reply.mutable_download()->mutable_data(), {});
  const std::string download = reply.download().SerializeAsString() +
                               FieldHeader(v1::DownloadResponse::kDataFieldNumber, data.size());
  reply.clear_download();
  std::string head = reply.SerializeAsString() +
                     FieldHeader(v1::Reply::kDownloadFieldNumber, download.size() + data.size()) +
                     download;
  channel.Queue(id, std::move(head), std::move(data));
}

std::vector<v1::Request> RequestsToUndo(const v1::Reply& reply) {
  std::vector<v1::Request> requests;
  for (const uint64_t handle : HandlesIn(reply)) {
    requests.emplace_back().mutable_release()->set_handle(handle);
  }
  if (reply.has_add_instances()) {
    v1::RemoveInstancesRequest& removal = *requests.emplace_back().mutable_remove_instances();
    removal.set_scene(reply.add_instances().scene());
    for (const auto& added : reply.add_instances().instances()) {
      removal.add_instances(added.instance());
    }
  }
  if (reply.has_add_lights()) {
    v1::RemoveLightsRequest& removal = *requests.emplace_back().mutable_remove_lights();
    removal.set_scene(reply.add_lights().scene());
    for (const auto& added : reply.add_lights().lights()) removal.add_lights(added.light());
  }
  return requests;
}

}  // namespace kiln
