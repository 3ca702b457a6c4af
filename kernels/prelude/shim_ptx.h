// Inline PTX, for the compilers that would refuse it even where it is never called, as in Slang's
// prelude. Both `asm(...)` and `asm volatile(...)` become a call that fails to compile if it is
// used.

#ifndef KILN_SHIM_PTX_H
#define KILN_SHIM_PTX_H

struct KilnPtx {
  [[gnu::error("inline PTX works only on CUDA")]] __device__ static void Refuse();
};
extern __device__ KilnPtx kiln_ptx;

#define asm kiln_ptx
#define kiln_ptx(...) KilnPtx::Refuse()
#define volatile(...) .Refuse()

#endif
