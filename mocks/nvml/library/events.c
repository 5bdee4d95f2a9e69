/* The table's `event` rows. A set gets each event that happens after the GPU was registered in it, once. */
#include "table.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { SINGLE_BIT_ECC = 1, DOUBLE_BIT_ECC = 2, CRITICAL_XID = 8, SUPPORTED = 1 | 2 | 8 };
#define WHOLE_GPU 0xFFFFFFFF /* health monitors drop events that seem to be about a MIG instance */

typedef struct {
    unsigned long long types[MAX_GPUS];
    long long seen_until[MAX_GPUS];
} *nvmlEventSet_t;

typedef struct {
    nvmlDevice_t device;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
} nvmlEventData_t;

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int nvmlEventSetCreate(nvmlEventSet_t *set) {
    char row[ROW_SIZE];
    if (!set) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(driver_row(__func__, row));
    return (*set = calloc(1, sizeof **set)) ? NVML_SUCCESS : NVML_ERROR_MEMORY;
}

int nvmlEventSetFree(nvmlEventSet_t set) {
    TRY(forced_result(__func__, NULL));
    free(set);
    return NVML_SUCCESS;
}

int nvmlDeviceGetSupportedEventTypes(nvmlDevice_t device, unsigned long long *types) {
    char row[ROW_SIZE];
    if (!types) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_row(__func__, device, row));
    *types = SUPPORTED;
    return NVML_SUCCESS;
}

int nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
    char row[ROW_SIZE];
    if (!set) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_row(__func__, device, row));
    if (types & ~SUPPORTED) return NVML_ERROR_NOT_SUPPORTED;
    if (!set->types[minor_of(device)]) set->seen_until[minor_of(device)] = nanoseconds();
    set->types[minor_of(device)] |= types;
    return NVML_SUCCESS;
}

static int take_event(nvmlEventSet_t set, nvmlEventData_t *event) {
    char row[ROW_SIZE];
    int taken = 0;
    FILE *table = open_table();
    if (!table) return 0;
    while (!taken && next_row(table, "event", row)) {
        long long minor = row_number(row, "minor"), type = row_number(row, "type"), at = row_number(row, "at");
        if (!(taken = (set->types[minor] & type) && at > set->seen_until[minor])) continue;
        set->seen_until[minor] = at;
        *event = (nvmlEventData_t){handle_of(minor), type, row_number(row, "data"), WHOLE_GPU, WHOLE_GPU};
    }
    fclose(table);
    return taken;
}

int nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned milliseconds) {
    char row[ROW_SIZE];
    if (!set || !event) return NVML_ERROR_INVALID_ARGUMENT;
    long long deadline = nanoseconds() + milliseconds * 1000000LL;
    while (!take_event(set, event)) {
        /* Before any error, because health monitors call again at once. */
        if (milliseconds) usleep(POLL_MICROSECONDS);
        TRY(driver_row(__func__, row));
        for (int minor = 0; minor < MAX_GPUS; minor++) {
            if (set->types[minor]) TRY(device_row(__func__, handle_of(minor), row));
        }
        if (nanoseconds() >= deadline) return NVML_ERROR_TIMEOUT;
    }
    return NVML_SUCCESS;
}

int nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, int uncorrected, int counter, unsigned long long *count) {
    char row[ROW_SIZE];
    if (!count) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_row(__func__, device, row));
    FILE *table = open_table();
    if (!table) return NVML_ERROR_DRIVER_NOT_LOADED;
    int type = uncorrected ? DOUBLE_BIT_ECC : SINGLE_BIT_ECC;
    for (*count = 0; next_row(table, "event", row);) {
        *count += row_number(row, "minor") == minor_of(device) && row_number(row, "type") == type;
    }
    fclose(table);
    return NVML_SUCCESS;
}
