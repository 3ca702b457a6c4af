#include "tests/reference/scene_data.h"

#include <bit>
#include <cmath>
#include <limits>
#include <memory>

#include <embree4/rtcore.h>
#include <glm/gtc/matrix_transform.hpp>
#include <glm/gtc/quaternion.hpp>
#include <tbb/parallel_for.h>

#include "base/overloaded.h"

namespace kiln::testing {
namespace {

using EmbreeScene = std::unique_ptr<RTCSceneTy, decltype(&rtcReleaseScene)>;

MeshData Cuboid(Vec3 half) {
  MeshData mesh;
  for (int corner = 0; corner < 8; ++corner) {
    const auto side = [&](int axis) {
      return (corner >> axis & 1) != 0 ? half[axis] : -half[axis];
    };
    mesh.vertices.push_back({side(0), side(1), side(2)});
  }
  mesh.triangles = {{0, 1, 3}, {0, 3, 2}, {4, 5, 7}, {4, 7, 6}, {0, 1, 5}, {0, 5, 4},
                    {2, 3, 7}, {2, 7, 6}, {0, 2, 6}, {0, 6, 4}, {1, 3, 7}, {1, 7, 5}};
  return mesh;
}

MeshData TrianglesOf(const SceneData& data, const SceneData::Shape& shape) {
  return std::visit(Overloaded{
                        [](const Plane& plane) {
                          const auto [x, y] = plane.half_extents.value();
                          return Cuboid({x, y, 0});
                        },
                        [](const Box& box) { return Cuboid(box.half_extents); },
                        [&](size_t mesh) { return data.meshes[mesh]; },
                    },
                    shape);
}

EmbreeScene NewScene(RTCDevice device) {
  EmbreeScene scene(rtcNewScene(device), rtcReleaseScene);
  rtcSetSceneFlags(scene.get(), RTC_SCENE_FLAG_ROBUST);
  return scene;
}

void Attach(const EmbreeScene& scene, RTCGeometry geometry) {
  rtcCommitGeometry(geometry);
  rtcAttachGeometry(scene.get(), geometry);
  rtcReleaseGeometry(geometry);
}

EmbreeScene SceneOf(RTCDevice device, const MeshData& mesh) {
  RTCGeometry geometry = rtcNewGeometry(device, RTC_GEOMETRY_TYPE_TRIANGLE);
  std::ranges::copy(mesh.vertices, static_cast<Vec3*>(rtcSetNewGeometryBuffer(
                                       geometry, RTC_BUFFER_TYPE_VERTEX, 0, RTC_FORMAT_FLOAT3,
                                       sizeof(Vec3), mesh.vertices.size())));
  std::ranges::copy(mesh.triangles, static_cast<Triangle*>(rtcSetNewGeometryBuffer(
                                        geometry, RTC_BUFFER_TYPE_INDEX, 0, RTC_FORMAT_UINT3,
                                        sizeof(Triangle), mesh.triangles.size())));
  EmbreeScene scene = NewScene(device);
  Attach(scene, geometry);
  rtcCommitScene(scene.get());
  return scene;
}

glm::dmat4 MatrixOf(const Vec3& position, const QuatWxyz& quat) {
  return glm::translate(glm::dmat4(1), glm::dvec3(std::bit_cast<glm::vec3>(position))) *
         glm::mat4_cast(glm::normalize(glm::dquat(quat[0], quat[1], quat[2], quat[3])));
}

glm::dmat4 MatrixOf(const SceneData& data, size_t world, std::optional<uint32_t> body) {
  const Pose pose = body ? data.poses[(world * data.bodies) + *body] : Pose();
  return MatrixOf(pose.position, pose.quat_wxyz);
}

// One world, in its camera's space.
EmbreeScene WorldOf(RTCDevice device, const SceneData& data, std::span<const EmbreeScene> shapes,
                    size_t world) {
  const CameraOptions& camera = data.camera;
  const glm::dmat4 to_camera = glm::inverse(MatrixOf(data, world, camera.body) *
                                            MatrixOf(camera.position, camera.quat_wxyz.value()));
  EmbreeScene scene = NewScene(device);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const InstanceOptions& instance = data.instances[i].second;
    const glm::mat4 transform = glm::scale(to_camera * MatrixOf(data, world, instance.body) *
                                               MatrixOf(instance.position, instance.quat_wxyz),
                                           glm::dvec3(std::bit_cast<glm::vec3>(instance.scale)));
    RTCGeometry geometry = rtcNewGeometry(device, RTC_GEOMETRY_TYPE_INSTANCE);
    rtcSetGeometryInstancedScene(geometry, shapes[i].get());
    rtcSetGeometryTransform(geometry, 0, RTC_FORMAT_FLOAT4X4_COLUMN_MAJOR, &transform);
    Attach(scene, geometry);
  }
  rtcCommitScene(scene.get());
  return scene;
}

}  // namespace

absl::StatusOr<Scene> CreateScene(const Session& session, const SceneData& data) {
  KILN_ASSIGN_OR_RETURN(Scene scene,
                        session.CreateScene({.worlds = data.worlds, .bodies = data.bodies}));
  std::vector<Mesh> meshes;
  for (const MeshData& mesh : data.meshes) {
    KILN_ASSIGN_OR_RETURN(const Mesh made, session.CreateMesh(mesh.vertices, mesh.triangles));
    meshes.push_back(made);
  }
  const Overloaded to_shape = {[&](size_t mesh) -> Shape { return meshes[mesh]; },
                               [](const auto& shape) -> Shape { return shape; }};
  std::vector<std::pair<Shape, InstanceOptions>> instances;
  instances.reserve(data.instances.size());
  for (const auto& [shape, options] : data.instances)
    instances.emplace_back(std::visit(to_shape, shape), options);
  KILN_RETURN_IF_ERROR(scene.AddAll(instances).status());
  KILN_RETURN_IF_ERROR(scene.poses().Write(data.poses));
  return scene;
}

Pictures CastWithEmbree(const SceneData& data) {
  const std::unique_ptr<RTCDeviceTy, decltype(&rtcReleaseDevice)> device(rtcNewDevice(nullptr),
                                                                         rtcReleaseDevice);
  std::vector<EmbreeScene> shapes;
  shapes.reserve(data.instances.size());
  for (const auto& [shape, options] : data.instances)
    shapes.push_back(SceneOf(device.get(), TrianglesOf(data, shape)));

  const CameraOptions& camera = data.camera;
  const size_t pixels = size_t{camera.width} * camera.height;
  const double slope_per_pixel =
      2 * std::tan(glm::radians(camera.fov_y_degrees.value()) / 2.0) / camera.height;
  const auto slope = [&](size_t pixel, uint32_t size) {
    return static_cast<float>((static_cast<double>(pixel) + 0.5 - (size / 2.0)) * slope_per_pixel);
  };
  Pictures pictures = {std::vector<float>(data.worlds * pixels, 0),
                       std::vector<int32_t>(data.worlds * pixels, -1)};
  tbb::parallel_for(size_t{0}, size_t{data.worlds}, [&](size_t world) {
    const EmbreeScene scene = WorldOf(device.get(), data, shapes, world);
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      RTCRayHit cast = {.ray = {.tnear = camera.near.value(),
                                .dir_x = slope(pixel % camera.width, camera.width),
                                .dir_y = -slope(pixel / camera.width, camera.height),
                                .dir_z = -1,
                                .tfar = camera.far.value_or(std::numeric_limits<float>::infinity()),
                                .mask = ~0U},
                        .hit = {.geomID = RTC_INVALID_GEOMETRY_ID}};
      rtcIntersect1(scene.get(), &cast);
      if (cast.hit.geomID == RTC_INVALID_GEOMETRY_ID) continue;
      pictures.depth[(world * pixels) + pixel] = cast.ray.tfar;
      pictures.label[(world * pixels) + pixel] = data.instances[cast.hit.instID[0]].second.label;
    }
  });
  return pictures;
}

double DepthAgreement(std::span<const float> depth, std::span<const float> reference) {
  if (depth.size() != reference.size()) return 0;
  double agreeing = 0;
  for (size_t i = 0; i < depth.size(); ++i) {
    if (std::abs(depth[i] - reference[i]) <= 1e-4F * reference[i]) ++agreeing;
  }
  return agreeing / static_cast<double>(depth.size());
}

}  // namespace kiln::testing
