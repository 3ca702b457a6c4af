// Gives the instances of flexes and skins the classic look.
import batch;
import kiln.classic;
import kiln.material;
import materials;
import surfaces;
import visibility;

// What MuJoCo takes for a skin's or a flex's size, by which a uniform texture repeats.
static const float kNominalSize = 0.1;

// One of a flex's or a skin's instances.
struct Piece {
  uint owner;
  // In `matids`.
  uint matid_index;
  uint shows_texture;
  uint index;
  uint material;
}

// The model has `owners` flexes or skins, and `matid_count` ids of materials for them. Skins have
// no `radii`.
[shader("compute")] [numthreads(128, 1, 1)]
void apply_deformables(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint owners,
          uniform uint matid_count, uniform uint first_label, StructuredBuffer<Piece> pieces,
          StructuredBuffer<uint8_t> are_shown, StructuredBuffer<float4> rgbas,
          StructuredBuffer<int> matids, StructuredBuffer<float> radii, uniform Materials materials,
          uniform Visibility visibility, RWStructuredBuffer<MaterialParameters> parameters,
          RWStructuredBuffer<ClassicSurface> surfaces) {
  let item = ItemOfThread(id.x, Length(pieces));
  if (!worlds.Has(item.world)) return;
  let piece = item.In(pieces);
  let owner = Item(item.world, piece.owner, owners);
  let matid = Item(item.world, piece.matid_index, matid_count).In(matids);
  var surface = materials.SurfaceOf(item.world, owner.In(rgbas), matid);
  // A camera would take a size for that of a mesh's geom, and divide by it.
  if (surface.is_texture_uniform != 0) {
    let radius = Length(radii) != 0 ? owner.In(radii) : kNominalSize;
    surface.texture_repeat *= float2(radius > 0 ? radius : 1, kNominalSize);
  }

  // A cable's links all write the same to their one material.
  let row = worlds.Place(parameters, item.world, piece.material);
  var made = parameters[row];
  SetSurface(made, surface.rgba, surface.specular, surface.shininess, surface.emission);
  made.uv_scale = surface.texture_repeat;
  made.maps = piece.shows_texture != 0 ? surface.texture : materials.Showing(item.world, -1);
  parameters[row] = made;
  surface.is_texture_uniform = 0;
  surfaces[worlds.Place(surfaces, item.world, piece.index)] = BeyondMaterial(surface);
  let alpha = owner.In(are_shown) != 0 ? surface.rgba.a : 0;
  visibility.Set(worlds, item.world, piece.index, first_label + owner.index, alpha);
}
