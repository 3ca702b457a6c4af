// All that one sample shows of the picture, or of its mirror image: an opaque item, and what blends
// over it.

import background;
import materials;
import queries;
import shading;
import state;
import tiles;
import view;

// How many surfaces a ray may pass, of a wireframe or of one item that blends.
static const uint kMaxSurfaces = 64;

// What blending does to the colour beneath it.
struct Blend {
  float3 offset;
  float gain;

  static Blend identity() { return { float3(0), 1 }; }
  float3 over(float3 color) { return offset + gain * color; }
  Blend over(Blend beneath) { return { over(beneath.offset), gain * beneath.gain }; }
}

// How much of a sample is needed.
enum SampleOutput { Hit, Surface, Color }

struct LayerSample {
  // The nearest opaque item, and how it is shaded. It is black if there is none.
  ItemHit hit;
  float t;
  ShadedFragment shade;
  Blend blend;
}

// A tile of the picture, or of its mirror image.
struct Layer {
  Tile tile;
  // An opaque triangle is shaded once, for all of a pixel's samples that it covers in a row.
  ItemHit shaded = { kNoIndex, 0 };
  float3 color = float3(0);

  // The next item that blends, in the order of their distances and then their slots; or kNoIndex.
  static uint next_to_blend(FrameData frame, uint world, Candidates candidates, float t_max,
                            uint last, inout float last_distance) {
    uint next = kNoIndex;
    float next_distance = kInfinity;
    Candidates rest = candidates;
    Footprint footprint;
    while (rest.next(footprint)) {
      if (!footprint.has_alpha() || footprint.t_min() > t_max) continue;
      uint slot = footprint.slot();
      float distance = frame.items[frame.item_index(world, slot)].distance;
      bool is_later = distance > last_distance || (distance == last_distance && slot > last);
      if (is_later && (distance < next_distance || (distance == next_distance && slot < next))) {
        next = slot;
        next_distance = distance;
      }
    }
    last_distance = next_distance;
    return next;
  }

  // One loop takes the opaque items and then each of the others, since every call of `shade` would
  // be compiled again. Nothing before `t_min` is seen. `kIsUniform` says that the tile is.
  [mutating]
  LayerSample draw<let kIsUniform : bool>(Shader shader, SamplePlace at, SampleOutput output,
                                          float t_min, Background background, inout LitFacet lit) {
    uint world = at.world;
    // The mirror's image has no shadows and no background.
    bool is_picture = tile.list == kSensorList;
    Ray ray = tile.centre.through(at.in_tile + at.in_pixel);
    ray.t_min = t_min;
    RayKind kind = all(at.in_pixel == 0) ? RayKind.Centre : RayKind.Sample;
    let states = shader.frame.states;
    bool is_wireframe = !kIsUniform && states[world].settings.is_wireframe != 0;
    bool is_additive = states[world].settings.blending == ClassicBlending.Additive;
    LayerSample sample = { { kNoIndex, 0 }, ray.t_max, {}, Blend.identity() };
    // MuJoCo blends from near to far, and then again from far to near. One visit serves both turns.
    Blend front_to_back = Blend.identity(), back_to_front = Blend.identity();
    // Of the item whose surfaces are being found, and the latest of those in the order of drawing.
    Blend own = Blend.identity();
    uint latest = 0;
    bool may_blend = false;
    float distance = -kInfinity;
    Ray rest = ray;
    uint wanted = output == SampleOutput.Color || states[world].settings.has_color_pass_depth != 0
                      ? kOpaqueItems
                      : kAllItems;
    for (uint passed = 0; wanted != kNoIndex;) {
      bool is_opaque = wanted >= kAllItems, takes_shadows = is_picture && is_opaque;
      Ray probe = rest;
      ItemHit hit = { kNoIndex, 0 };
      if (kTileSide > 1 && is_opaque && tile.occluder.exists()) {
        hit = tile.occluder;
        probe.t_max = tile.depth_of(probe);
      }
      if (!kIsUniform && (kTileSide == 1 || !tile.is_uniform))
        shader.frame.closest_hit(world, tile.candidates(shader.frame, world, at.pixel), wanted,
                                 kind, probe, hit, may_blend);
      bool goes_on = hit.exists();
      if (hit.exists()) {
        ShadedFragment found = { color, 1, float3(0), float3(0), true, 0 };
        bool is_known = output == SampleOutput.Hit ||
                        (output == SampleOutput.Color && is_opaque && hit.is(shaded));
        if (!is_known || is_wireframe) {
          if (kTileSide == 1 || !lit.holds(hit, at.in_tile + at.in_pixel, takes_shadows))
            shader.light(at, tile.centre.moved_by(at.in_tile), hit, probe.end(), takes_shadows,
                         lit);
          found = shader.shade(at, tile.centre, lit);
        }
        if (kIsUniform || (found.is_drawn && is_opaque)) {
          sample = { hit, probe.t_max, found, sample.blend };
          shaded = hit;
          color = found.color;
          goes_on = false;
        } else if (found.is_drawn) {
          Blend blend = { found.alpha * found.color, is_additive ? 1 : 1 - found.alpha };
          own = found.order >= latest ? blend.over(own) : own.over(blend);
          latest = max(latest, found.order);
        }
      }
      if (kIsUniform) return sample;
      rest.t_min = probe.t_max * (1 + 2 * kCoincidence);
      if (goes_on && ++passed < kMaxSurfaces) continue;
      if (!may_blend || output != SampleOutput.Color) return sample;
      front_to_back = own.over(front_to_back);
      if (!is_additive) back_to_front = back_to_front.over(own);
      if (back_to_front.gain < kMinTransmittance) break;
      own = Blend.identity();
      latest = 0;
      rest = { ray.origin, ray.direction, ray.t_min, sample.t * (1 + kCoincidence) };
      if (is_picture) rest.t_max = background.reach_of(rest);
      wanted = next_to_blend(shader.frame, world, tile.candidates(shader.frame, world, at.pixel),
                             rest.t_max, wanted, distance);
      passed = 0;
    }
    sample.blend = back_to_front.over(front_to_back);
    return sample;
  }
}
