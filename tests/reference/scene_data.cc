#include "tests/reference/scene_data.h"

#include <bit>
#include <cmath>
#include <deque>
#include <limits>
#include <memory>

#include <embree4/rtcore.h>
#include <glm/gtc/matrix_transform.hpp>
#include <glm/gtc/quaternion.hpp>
#include <tbb/parallel_for.h>

#include "base/overloaded.h"
#include "tests/reference/solid.h"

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
  mesh.triangles = {{0, 3, 1}, {0, 2, 3}, {4, 5, 7}, {4, 7, 6}, {0, 1, 5}, {0, 5, 4},
                    {2, 7, 3}, {2, 6, 7}, {0, 6, 2}, {0, 4, 6}, {1, 3, 7}, {1, 7, 5}};
  return mesh;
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

EmbreeScene SceneOf(RTCDevice device, const Solid& solid) {
  EmbreeScene scene = NewScene(device);
  Attach(scene, solid.NewGeometry(device));
  rtcCommitScene(scene.get());
  return scene;
}

// `solids` keeps what the scene points to.
EmbreeScene SceneOf(RTCDevice device, const SceneData& data, const SceneData::Shape& shape,
                    std::deque<Solid>& solids) {
  return std::visit(
      Overloaded{
          [&](const Plane& plane) {
            const auto [x, y] = plane.half_extents.value();
            return SceneOf(device, MeshData{{{-x, -y, 0}, {x, -y, 0}, {x, y, 0}, {-x, y, 0}},
                                            {{0, 1, 2}, {0, 2, 3}}});
          },
          [&](const Box& box) { return SceneOf(device, Cuboid(box.half_extents)); },
          [&](size_t mesh) { return SceneOf(device, data.meshes[mesh]); },
          [&](const auto& round) { return SceneOf(device, solids.emplace_back(round)); },
      },
      shape);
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
class World {
 public:
  World(RTCDevice device, const SceneData& data, std::span<const EmbreeScene> shapes, size_t world)
      : data_(data),
        from_camera_(MatrixOf(data, world, data.camera.body) *
                     MatrixOf(data.camera.position, data.camera.quat_wxyz.value())),
        scene_(NewScene(device)) {
    const glm::dmat4 to_camera = glm::inverse(from_camera_);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const InstanceOptions& instance = data.instances[i].second;
      const glm::mat4 transform = glm::scale(to_camera * MatrixOf(data, world, instance.body) *
                                                 MatrixOf(instance.position, instance.quat_wxyz),
                                             glm::dvec3(std::bit_cast<glm::vec3>(instance.scale)));
      normal_matrices_.push_back(glm::transpose(glm::inverse(glm::dmat3(transform))));
      RTCGeometry geometry = rtcNewGeometry(device, RTC_GEOMETRY_TYPE_INSTANCE);
      rtcSetGeometryInstancedScene(geometry, shapes[i].get());
      rtcSetGeometryTransform(geometry, 0, RTC_FORMAT_FLOAT4X4_COLUMN_MAJOR, &transform);
      Attach(scene_, geometry);
    }
    rtcCommitScene(scene_.get());
  }

  // Leaves `pictures` alone if the ray hits nothing.
  void Cast(const Ray& ray, Pictures& pictures, size_t pixel) const {
    const CameraOptions& camera = data_.camera;
    for (float near = camera.near.value();;) {
      RTCRayHit cast = {.ray = {.org_x = ray.origin[0],
                                .org_y = ray.origin[1],
                                .org_z = ray.origin[2],
                                .tnear = near,
                                .dir_x = ray.direction[0],
                                .dir_y = ray.direction[1],
                                .dir_z = ray.direction[2],
                                .tfar = camera.far.value_or(std::numeric_limits<float>::infinity()),
                                .mask = ~0U},
                        .hit = {.geomID = RTC_INVALID_GEOMETRY_ID}};
      rtcIntersect1(scene_.get(), &cast);
      if (cast.hit.geomID == RTC_INVALID_GEOMETRY_ID) return;
      const uint32_t instance = cast.hit.instID[0];
      const glm::dvec3 outward = glm::normalize(
          normal_matrices_[instance] * glm::dvec3(cast.hit.Ng_x, cast.hit.Ng_y, cast.hit.Ng_z));
      const bool is_back =
          glm::dot(outward, glm::dvec3(std::bit_cast<glm::vec3>(ray.direction))) > 0;
      if (is_back && camera.cull_backfaces) {
        near = cast.ray.tfar * (1 + 1e-6F);
        continue;
      }
      pictures.depth[pixel] = cast.ray.tfar;
      pictures.label[pixel] = data_.instances[instance].second.label;
      pictures.normal[pixel] =
          std::bit_cast<Vec3>(glm::vec3(glm::dmat3(from_camera_) * (is_back ? -outward : outward)));
      return;
    }
  }

 private:
  const SceneData& data_;
  glm::dmat4 from_camera_;
  EmbreeScene scene_;
  std::vector<glm::dmat3> normal_matrices_;
};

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
  const CameraOptions& camera = data.camera;
  const double slope_per_pixel =
      2 * std::tan(glm::radians(camera.fov_y_degrees.value()) / 2.0) / camera.height;
  const auto slope = [&](size_t pixel, uint32_t size) {
    return static_cast<float>((static_cast<double>(pixel) + 0.5 - (size / 2.0)) * slope_per_pixel);
  };
  std::vector<Ray> rays(size_t{camera.width} * camera.height);
  for (size_t pixel = 0; pixel < rays.size(); ++pixel) {
    rays[pixel].direction = {slope(pixel % camera.width, camera.width),
                             -slope(pixel / camera.width, camera.height), -1};
  }
  return CastWithEmbree(data, rays);
}

Pictures CastWithEmbree(const SceneData& data, std::span<const Ray> rays) {
  const std::unique_ptr<RTCDeviceTy, decltype(&rtcReleaseDevice)> device(rtcNewDevice(nullptr),
                                                                         rtcReleaseDevice);
  std::deque<Solid> solids;
  std::vector<EmbreeScene> shapes;
  shapes.reserve(data.instances.size());
  for (const auto& [shape, options] : data.instances)
    shapes.push_back(SceneOf(device.get(), data, shape, solids));

  const size_t count = data.worlds * rays.size();
  Pictures pictures = {std::vector<float>(count, 0), std::vector<int32_t>(count, -1),
                       std::vector<Vec3>(count)};
  tbb::parallel_for(size_t{0}, size_t{data.worlds}, [&](size_t number) {
    const World world(device.get(), data, shapes, number);
    for (size_t i = 0; i < rays.size(); ++i) {
      world.Cast(rays[i], pictures, (number * rays.size()) + i);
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
