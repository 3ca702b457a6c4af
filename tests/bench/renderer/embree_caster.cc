// Embree's single-ray caster over worlds of instanced meshes, for embree.py to load.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include <embree4/rtcore.h>

namespace kiln::bench {

// embree.py has the same structs.
struct Mesh {
  const float* vertices;  // With 4 bytes to spare after them, which Embree reads.
  const uint32_t* triangles;
  size_t vertex_count;
  size_t triangle_count;
};

struct Job {
  const Mesh* meshes;
  const uint32_t* instance_meshes;
  const float* transforms;  // [worlds, instances, 3, 4]
  const float* origins;     // [worlds, 3]
  const float* directions;  // [rays, 3], in all worlds
  float* distances;         // [worlds, rays]; 0 for a miss
  size_t mesh_count;
  size_t instances;
  size_t worlds;
  size_t rays;
  size_t threads;
  size_t repeats;
};

namespace {

using Device = std::unique_ptr<RTCDeviceTy, decltype(&rtcReleaseDevice)>;
using Scene = std::unique_ptr<RTCSceneTy, decltype(&rtcReleaseScene)>;

void Attach(RTCGeometry geometry, const Scene& scene) {
  rtcCommitGeometry(geometry);
  rtcAttachGeometry(scene.get(), geometry);
  rtcReleaseGeometry(geometry);
}

Scene BuildMesh(const Device& device, const Mesh& mesh) {
  Scene scene(rtcNewScene(device.get()), rtcReleaseScene);
  RTCGeometry geometry = rtcNewGeometry(device.get(), RTC_GEOMETRY_TYPE_TRIANGLE);
  rtcSetSharedGeometryBuffer(geometry, RTC_BUFFER_TYPE_VERTEX, 0, RTC_FORMAT_FLOAT3, mesh.vertices,
                             0, 3 * sizeof(float), mesh.vertex_count);
  rtcSetSharedGeometryBuffer(geometry, RTC_BUFFER_TYPE_INDEX, 0, RTC_FORMAT_UINT3, mesh.triangles,
                             0, 3 * sizeof(uint32_t), mesh.triangle_count);
  Attach(geometry, scene);
  rtcCommitScene(scene.get());
  return scene;
}

Scene BuildWorld(const Device& device, std::span<const Scene> meshes, const Job& job,
                 size_t world) {
  Scene scene(rtcNewScene(device.get()), rtcReleaseScene);
  for (size_t instance = 0; instance < job.instances; ++instance) {
    RTCGeometry geometry = rtcNewGeometry(device.get(), RTC_GEOMETRY_TYPE_INSTANCE);
    rtcSetGeometryInstancedScene(geometry, meshes[job.instance_meshes[instance]].get());
    rtcSetGeometryTransform(geometry, 0, RTC_FORMAT_FLOAT3X4_ROW_MAJOR,
                            &job.transforms[12 * ((world * job.instances) + instance)]);
    Attach(geometry, scene);
  }
  rtcCommitScene(scene.get());
  return scene;
}

void CastWorld(const Scene& scene, const Job& job, size_t world) {
  const float* origin = &job.origins[3 * world];
  for (size_t ray = 0; ray < job.rays; ++ray) {
    const float* direction = &job.directions[3 * ray];
    RTCRayHit query = {};
    query.ray.org_x = origin[0];
    query.ray.org_y = origin[1];
    query.ray.org_z = origin[2];
    query.ray.dir_x = direction[0];
    query.ray.dir_y = direction[1];
    query.ray.dir_z = direction[2];
    query.ray.tfar = std::numeric_limits<float>::infinity();
    query.ray.mask = ~0U;
    query.hit.geomID = RTC_INVALID_GEOMETRY_ID;
    rtcIntersect1(scene.get(), &query);
    const bool hit = query.hit.geomID != RTC_INVALID_GEOMETRY_ID;
    job.distances[(world * job.rays) + ray] = hit ? query.ray.tfar : 0;
  }
}

void CastAll(std::span<const Scene> worlds, const Job& job) {
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(job.threads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t world = next++; world < worlds.size(); world = next++) {
        CastWorld(worlds[world], job, world);
      }
    });
  }
}

}  // namespace

// Casts every ray `repeats` times, and gives how long each took, which leaves out building the
// trees. Returns Embree's error, or 0.
extern "C" [[gnu::visibility("default")]] int KilnCastWithEmbree(const Job* job, double* seconds) {
  const Device device(rtcNewDevice(nullptr), rtcReleaseDevice);
  if (device == nullptr) return rtcGetDeviceError(nullptr);
  std::vector<Scene> meshes;
  meshes.reserve(job->mesh_count);
  for (const Mesh& mesh : std::span(job->meshes, job->mesh_count)) {
    meshes.push_back(BuildMesh(device, mesh));
  }
  std::vector<Scene> worlds;
  worlds.reserve(job->worlds);
  for (size_t world = 0; world < job->worlds; ++world) {
    worlds.push_back(BuildWorld(device, meshes, *job, world));
  }
  for (double& each : std::span(seconds, job->repeats)) {
    const auto start = std::chrono::steady_clock::now();
    CastAll(worlds, *job);
    each = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return rtcGetDeviceError(device.get());
}

}  // namespace kiln::bench
