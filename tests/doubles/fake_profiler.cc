// Stands in for a vendor's profiler, by NVTX or by ROCTx. It prints each range on standard error.

#include <cstdio>

#include <nvtx3/nvToolsExt.h>

// NOLINTBEGIN(readability-identifier-naming): the vendors' names.
extern "C" {

int roctxRangePushA(const char* name) { return std::fprintf(stderr, "push %s\n", name); }

int roctxRangePop() { return std::fputs("pop\n", stderr); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable functions = nullptr;
  unsigned size = 0;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &functions, &size);
  *functions[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(roctxRangePushA);
  *functions[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(roctxRangePop);
  return 1;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
