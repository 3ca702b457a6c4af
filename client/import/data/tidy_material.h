#pragma once

#include "client/import/data/material_data.h"
#include "client/import/data/mesh_data.h"

namespace kiln {

bool HasMaps(const MaterialData& material);

// The same without its maps, nor the factors that are only there for a map to lower.
MaterialData WithoutMaps(MaterialData material);

// Leaves `mesh` the UVs that `material` needs. Where all of the maps take the same UVs in the same
// way, as they mostly do, that is baked into the mesh, so that frames need not do it.
void FitUvs(MeshData& mesh, const MaterialData& material);

// The material for meshes that FitUvs has fitted to it, with each number brought into its range.
MaterialData TidyMaterial(MaterialData material);

}  // namespace kiln
