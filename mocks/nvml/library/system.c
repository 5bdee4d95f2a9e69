/* The calls that are about no GPU. */
#include "table.h"

int nvmlInitWithFlags(unsigned flags) {
    FILE *table = open_table();
    if (!table) return NVML_ERROR_DRIVER_NOT_LOADED;
    fclose(table);
    TRY(forced_result("nvmlInit", NULL));
    initialisations++;
    return NVML_SUCCESS;
}

int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
ALSO_NAMED(nvmlInit, nvmlInit_v2);

int nvmlShutdown(void) {
    if (initialisations <= 0) return NVML_ERROR_UNINITIALIZED;
    TRY(forced_result(__func__, NULL));
    initialisations--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(int result) {
    switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NO_PERMISSION: return "Insufficient Permissions";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_TIMEOUT: return "Timeout";
    case NVML_ERROR_GPU_IS_LOST: return "GPU is lost";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH: return "Driver/library version mismatch";
    case NVML_ERROR_MEMORY: return "Insufficient Memory";
    default: return "Unknown Error";
    }
}

static int text(const char *call, const char *key, char *text, unsigned size) {
    char row[ROW_SIZE];
    TRY(driver_row(call, row));
    return row_text(row, key, text, size);
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) { return text(__func__, "version", version, size); }
int nvmlSystemGetNVMLVersion(char *version, unsigned size) { return text(__func__, "nvml", version, size); }

int nvmlSystemGetCudaDriverVersion(int *version) {
    char row[ROW_SIZE];
    if (!version) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(driver_row(__func__, row));
    *version = row_number(row, "cuda");
    return NVML_SUCCESS;
}
ALSO_NAMED(nvmlSystemGetCudaDriverVersion_v2, nvmlSystemGetCudaDriverVersion);
