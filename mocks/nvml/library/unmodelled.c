/* A Go caller dies on a missing symbol, so every call of NVML has to answer. The other files override these. */
#include "table.h"

/* A first argument that is no handle, or that was never passed, is only compared. */
#define CALL(name)                                                     \
    int stub_##name(nvmlDevice_t) __asm__(#name) __attribute__((weak));\
    int stub_##name(nvmlDevice_t device) {                             \
        TRY(forced_result(#name, device));                             \
        return NVML_ERROR_NOT_SUPPORTED;                               \
    }
#include "calls.inc" /* written at build time */
