// Fixed scenery: instances that all worlds share, in one BVH in the world's space. A world's own
// values for one are looked up when a ray meets it. One that they move or reshape is left out
// there, and has a slot in that world instead.

import instances;
import materials;
import scene;
import view;

struct FixedPrimitive {
  // Its fourth column is the instance's position, which must cancel before anything is multiplied.
  Transform object_from_world;
  uint4 form;

  __init(Form form, OrientedBox box, float3 position) {
    object_from_world = Transform.of(form.object_from(box), position);
    this.form = uint4(form.data, uint(form.shape), asuint(form.reach()));
  }
}

struct Scenery {
  StructuredBuffer<float4> fixed_bvh;
  StructuredBuffer<FixedPrimitive> fixed_primitives;  // By instance.
  StructuredBuffer<Instance> instances;
  StructuredBuffer<View> views;
  Overrides overrides;
  Ignored ignored;

  // In the tree's space.
  [ForceInline]
  Ray to_tree(uint world, Ray ray) {
    Transform body_from_view = views[world].body_from_view;
    return { views[world].body_position + body_from_view.apply_point(ray.origin),
             body_from_view.apply_vector(ray.direction), ray.t_min, ray.t_max };
  }

  // Whether a world's rays meet an instance of the tree there.
  [ForceInline]
  bool is_met(uint world, uint index, bool is_shadow) {
    bool applies =
        is_shadow ? instances[index].casts_shadow != 0 : !ignored.contains(instances[index]);
    return applies && overrides.visible.get(world, index, 1) != 0 &&
           !overrides.displaces(world, index, instances, views[world].sparse_count);
  }

  [ForceInline]
  Primitive primitive(uint world, uint index, MaterialTable materials) {
    FixedPrimitive fixed = fixed_primitives[index];
    Transform body_from_view = views[world].body_from_view;
    float3 eye = views[world].body_position - fixed.object_from_world.translation() +
                 body_from_view.translation();
    float3x3 rows = fixed.object_from_world.linear();
    let object_from_view = Transform.of(
        float3x3(body_from_view.apply_transpose(rows[0]), body_from_view.apply_transpose(rows[1]),
                 body_from_view.apply_transpose(rows[2])),
        fixed.object_from_world.apply_vector(eye));
    uint material = overrides.materials.get(world, index, instances[index].material);
    return Primitive(object_from_view, index, Shape(fixed.form.z), fixed.form.xy,
                     materials.contains(material) ? material : kNoMaterial,
                     overrides.colors.get(world, index, instances[index].color),
                     length(eye) + asfloat(fixed.form.w));
  }
}
