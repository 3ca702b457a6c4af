// Places slider-cranks and rangefinders' rays where a simulator's data has them.
import batch;
import classic_geoms;
import kiln.classic;

// Its slider is in one slot, and its rod in the next.
struct Crank {
  uint actuator;
  uint crank_site;
  uint slider_site;
  uint slot;
}

// The model has `actuators`. A rod that cannot reach its slider's axis is broken.
[shader("compute")] [numthreads(128, 1, 1)]
void move_cranks(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint actuators,
                 uniform float width, uniform float4 whole_rgba, uniform float4 broken_rgba,
                 StructuredBuffer<Crank> cranks, StructuredBuffer<float> actuator_cranklength,
                 uniform Sites sites, RWStructuredBuffer<ClassicGeom> geoms) {
  let item = ItemOfThread(id.x, Length(cranks));
  if (!worlds.Has(item.world)) return;
  let crank = item.In(cranks);
  let pin = sites.PositionOf(item.world, crank.crank_site);
  let base = sites.PositionOf(item.world, crank.slider_site);
  let axis = sites.TurnOf(item.world, crank.slider_site).Turn(float3(0, 0, 1));
  let rod = Item(item.world, crank.actuator, actuators).In(actuator_cranklength);
  let nearest = base + dot(pin - base, axis) * axis;
  let reach_squared = rod * rod - dot(pin - nearest, pin - nearest);
  let joint = nearest - sqrt(max(reach_squared, 0)) * axis;

  let place = IfWorkedOut(IsPlaced(base, any(axis != 0)), worlds.Place(geoms, item.world, crank.slot));
  Connect(geoms[place], ClassicShape.Cylinder, width, base, joint);
  Connect(geoms[place + 1], ClassicShape.Capsule, width / 2, joint, pin);
  geoms[place].surface.rgba = whole_rgba;
  geoms[place + 1].surface.rgba = reach_squared < 0 ? broken_rgba : whole_rgba;
}

// A sensor that gives a distance from a site, or without one the two ends of a line.
struct Ray {
  int site;
  uint first_value;
  uint slot;
}

// A world has `values` numbers of `sensordata`. `width` is in pixels.
[shader("compute")] [numthreads(128, 1, 1)]
void move_rays(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint values,
               uniform float width, StructuredBuffer<Ray> rays, StructuredBuffer<float> sensordata,
               uniform Sites sites, RWStructuredBuffer<ClassicGeom> geoms) {
  let item = ItemOfThread(id.x, Length(rays));
  if (!worlds.Has(item.world)) return;
  let ray = item.In(rays);
  float3 ends[2];
  if (ray.site < 0) {
    for (uint i = 0; i < 6; ++i)
      ends[i / 3][i % 3] = Item(item.world, ray.first_value + i, values).In(sensordata);
  } else {
    // One that hit nothing has the distance -1, and so no length.
    let distance = max(Item(item.world, ray.first_value, values).In(sensordata), 0);
    ends[0] = sites.PositionOf(item.world, ray.site);
    ends[1] = ends[0] + sites.TurnOf(item.world, ray.site).Turn(float3(0, 0, distance));
  }
  let place = worlds.Place(geoms, item.world, ray.slot);
  Connect(geoms[place], ClassicShape.Line, width, ends[0], ends[1]);
}
