// Turns a batched model's tendons into classic geoms: a capsule for each piece of a tendon's path.
import batch;
import classic_geoms;
import curves;
import kiln.classic;
import kiln.pose;
import materials;
import surfaces;

// MuJoCo keeps an impedance, and its midpoint, this far from 0 and from 1.
static const float kLeastImpedance = 1e-4;
// In `wrap_obj`. A point on a geom has the geom's id.
static const int kPulley = -2;

// One that has slots. It has room for `points` in a world's paths.
struct Tendon {
  uint id;
  uint first_point;
  uint points;
  uint first_slot;
  uint slots;
  // Whether its path and its actuators let it hang.
  uint may_hang;
}

struct Point {
  float3 position;
  int object;
}

// Beyond its limits, a tendon takes on a colour as they stiffen.
struct Limits {
  float range[2];
  float margin;
  float solimp[5];

  float ImpedanceAt(float length) {
    var excess = length - range[1] + margin;
    if (!(excess > 0)) excess = range[0] + margin - length;
    if (!(excess > 0)) return 0;
    let least = clamp(solimp[0], kLeastImpedance, 1 - kLeastImpedance);
    let most = clamp(solimp[1], kLeastImpedance, 1 - kLeastImpedance);
    if (!(solimp[2] > 0)) return (least + most) / 2;
    let middle = clamp(solimp[3], kLeastImpedance, 1 - kLeastImpedance);
    let power = max(solimp[4], 1);
    let x = min(excess / solimp[2], 1);
    let y = x <= middle ? middle * pow(x / middle, power)
                        : 1 - (1 - middle) * pow((1 - x) / (1 - middle), power);
    return lerp(least, most, y);
  }
}

// What a world's model and its last data say of a tendon: 18 words. So a change to either needs
// nothing of the other.
struct State {
  uint is_shown;
  float width;
  // The length at which it hangs, or 0; and whether it is drawn so however long it is.
  float slack;
  uint is_spring;
  float3 up;
  uint shows_limits;
  Limits limits;
  float length;
  uint points;
}

struct Tendons {
  Worlds worlds;
  // The model's.
  uint count;
  StructuredBuffer<Tendon> drawn;
  // One that hangs has this many pieces, as has half a turn around a geom. Each but the last of the
  // former spans `hanging_step` of the way across.
  uint curve_pieces;
  float hanging_step;
  // If this is 0, a thinner piece goes straight through the geom.
  uint most_arc_pieces;
  // For each of the model's geoms, which are the scene's first bodies.
  StructuredBuffer<uint8_t> are_cylinders;
  // Writable, so that a launch which binds this before it writes the poses can be repeated.
  RWStructuredBuffer<Pose> poses;
  float3 strained_rgb;
  RWStructuredBuffer<State> states;
  RWStructuredBuffer<Point> paths;
  RWStructuredBuffer<ClassicGeom> geoms;

  void LayOut(uint world, Tendon tendon, State state) {
    let first = worlds.Place(geoms, world, tendon.first_slot);
    let path = worlds.Place(paths, world, tendon.first_point);
    let hangs = state.slack > 0 && (state.is_spring != 0 || state.length < state.slack);
    var used = 0u;
    if (state.is_shown != 0 && state.points > 1) {
      used = hangs ? Hang(first, paths[path].position, paths[path + 1].position, state)
                   : Follow(world, first, path, state);
    }
    for (uint i = used; i < tendon.slots; ++i) geoms[first + i].shape = ClassicShape.None;
    if (state.shows_limits == 0) return;
    let strain = hangs ? 0 : state.limits.ImpedanceAt(state.length);
    for (uint i = 0; i < used; ++i)
      geoms[first + i].surface.rgba.rgb = lerp(kUnsetRgba.rgb, strained_rgb, strain);
  }

  // This and the next two give how many slots they have filled.
  uint Follow(uint world, uint first, uint path, State state) {
    var used = 0u;
    for (uint i = 1; i < state.points; ++i) {
      Point from = paths[path + i - 1], to = paths[path + i];
      if (from.object == kPulley || to.object == kPulley) continue;
      let wraps = from.object >= 0 && to.object >= 0;
      if (wraps && most_arc_pieces != 0) {
        let geom = poses[world * (poses.getCount() / worlds.count) + from.object];
        let axis = are_cylinders[from.object] != 0 ? geom.rotate(float3(0, 0, 1)) : float3(0);
        let before = paths[path + i - 2].position;
        let arc = Arc(before, from.position, to.position, geom.position, axis);
        used += Wrap(first + used, arc, state.width);
      } else {
        let width = wraps ? state.width / 2 : state.width;
        Connect(geoms[first + used++], ClassicShape.Capsule, width, from.position, to.position);
      }
    }
    return used;
  }

  uint Wrap(uint first, Arc arc, float width) {
    let pieces = clamp(uint(round(arc.angle / kPi * curve_pieces)), 1, most_arc_pieces);
    let step = 1.0 / pieces;
    for (uint i = 0; i < pieces; ++i) {
      let from = arc.At(i * step);
      Connect(geoms[first + i], ClassicShape.Capsule, width, from, arc.At((i + 1) * step));
    }
    return pieces;
  }

  uint Hang(uint first, float3 start, float3 end, State state) {
    let curve = Catenary(start, end, state.up, state.slack);
    let pieces = distance(start, end) > state.slack ? 1 : curve.IsSteep() ? 2 : curve_pieces;
    var from = start;
    for (uint i = 1; i <= pieces; ++i) {
      let to = i == pieces ? end : curve.IsSteep() ? curve.Bead() : curve.At(i * hanging_step);
      Connect(geoms[first + i - 1], ClassicShape.Capsule, state.width, from, to);
      from = to;
    }
    return pieces;
  }
}

// A model's `disableflags` turn gravity off if they have any of `gravity_flags`, and limits if
// they have any of `limit_flags`. The other switches are as in _versions.py.
[shader("compute")] [numthreads(128, 1, 1)]
void apply_tendons(
    uint3 id : SV_DispatchThreadID, uniform Tendons tendons, uniform Materials materials,
    uniform int gravity_flags, uniform int limit_flags, uniform bool shows_limits,
    uniform bool damps_only_taut, StructuredBuffer<int> opt_disableflags,
    StructuredBuffer<float3> opt_gravity,
    StructuredBuffer<uint8_t> are_shown, StructuredBuffer<float> tendon_width,
    StructuredBuffer<float4> tendon_rgba, StructuredBuffer<int> tendon_matid,
    StructuredBuffer<int> tendon_limited, StructuredBuffer<float2> tendon_range,
    StructuredBuffer<float> tendon_margin, StructuredBuffer<float[5]> tendon_solimp_lim,
    StructuredBuffer<float> tendon_stiffness, StructuredBuffer<float2> tendon_stiffnesspoly,
    StructuredBuffer<float> tendon_damping, StructuredBuffer<float2> tendon_dampingpoly,
    StructuredBuffer<float> tendon_frictionloss, StructuredBuffer<float2> tendon_lengthspring) {
  let item = ItemOfThread(id.x, Length(tendons.drawn));
  if (!tendons.worlds.Has(item.world)) return;
  let drawn = item.In(tendons.drawn);
  let tendon = Item(item.world, drawn.id, tendons.count);
  let option = Item(item.world, 0, 1);
  let flags = option.In(opt_disableflags);
  let gravity = (flags & gravity_flags) != 0 ? float3(0) : option.In(opt_gravity);
  let is_limited = tendon.In(tendon_limited) != 0;
  let is_spring = tendon.In(tendon_stiffness) != 0 || any(tendon.In(tendon_stiffnesspoly) != 0);
  let spring = tendon.In(tendon_lengthspring);
  let is_damped = (tendon.In(tendon_damping) != 0 || any(tendon.In(tendon_dampingpoly) != 0)) &&
                  !(damps_only_taut && spring.x == 0 && spring.y > 0);
  let is_held_back = is_damped || tendon.In(tendon_frictionloss) != 0;
  // It hangs if nothing resists it from no length up to some length.
  let free = is_spring ? spring : tendon.In(tendon_range);
  let may_hang = drawn.may_hang != 0 && any(gravity != 0) && !is_held_back &&
                 (is_spring || is_limited) && free.x == 0;
  let rgba = tendon.In(tendon_rgba);
  let matid = tendon.In(tendon_matid);

  var state = tendons.states[id.x];
  state.is_shown = tendon.In(are_shown);
  state.width = tendon.In(tendon_width);
  state.slack = may_hang ? free.y : 0;
  state.is_spring = is_spring;
  state.up = UnitOrZero(-gravity);
  state.shows_limits = shows_limits && is_limited && (flags & limit_flags) == 0 && matid < 0 &&
                       all(rgba == kUnsetRgba);
  state.limits.range = {tendon.In(tendon_range).x, tendon.In(tendon_range).y};
  state.limits.margin = tendon.In(tendon_margin);
  state.limits.solimp = tendon.In(tendon_solimp_lim);
  tendons.states[id.x] = state;

  let surface = materials.SurfaceOf(item.world, rgba, matid);
  let first = tendons.worlds.Place(tendons.geoms, item.world, drawn.first_slot);
  for (uint i = 0; i < drawn.slots; ++i) tendons.geoms[first + i].surface = surface;
  tendons.LayOut(item.world, drawn, state);
}

// The data has room for `points` in each world. New data has none in any tendon.
[shader("compute")] [numthreads(128, 1, 1)]
void move_tendons(uint3 id : SV_DispatchThreadID, uniform Tendons tendons, uniform uint points,
                  StructuredBuffer<int> ten_wrapadr, StructuredBuffer<int> ten_wrapnum,
                  StructuredBuffer<float> ten_length, StructuredBuffer<int> wrap_obj,
                  StructuredBuffer<float3> wrap_xpos) {
  let item = ItemOfThread(id.x, Length(tendons.drawn));
  if (!tendons.worlds.Has(item.world)) return;
  let drawn = item.In(tendons.drawn);
  let tendon = Item(item.world, drawn.id, tendons.count);
  var state = tendons.states[IfWorkedOut(tendon.In(ten_wrapnum) > 0, id.x)];
  state.length = tendon.In(ten_length);
  state.points = min(uint(tendon.In(ten_wrapnum)), drawn.points);
  let path = tendons.worlds.Place(tendons.paths, item.world, drawn.first_point);
  for (uint i = 0; i < state.points; ++i) {
    let point = Item(item.world, tendon.In(ten_wrapadr) + i, points);
    tendons.paths[path + i] = {point.In(wrap_xpos), point.In(wrap_obj)};
  }
  tendons.states[id.x] = state;
  tendons.LayOut(item.world, drawn, state);
}
