/* Reading MIG: the table's `mig-profile`, `mig-mode` and `mig` rows. Each GPU instance has one compute instance. */
#include "table.h"

#include <string.h>

enum { MOST_INSTANCES = 7, MEMORY_SLICES = 8, PROCESSORS_PER_SLICE = 14 };
static const unsigned SLICES_OF_COMPUTE_PROFILE[] = {1, 2, 3, 4, 7};

typedef struct {
    unsigned start, size;
} placement_t;

typedef struct {
    unsigned id, has_p2p, slices, instances, processors, copy_engines, decoders, encoders, jpegs, ofas;
    unsigned long long memory_mib;
} profile_t;

typedef struct {
    unsigned id, slices, instances, processors, copy_engines, decoders, encoders, jpegs, ofas;
} compute_profile_t;

typedef struct {
    unsigned processors, copy_engines, decoders, encoders, jpegs, ofas, gpu_slices, compute_slices;
    unsigned long long memory_mib;
} attributes_t;

typedef struct {
    nvmlDevice_t device;
    unsigned id, profile;
    placement_t placement;
} instance_info_t;

typedef struct {
    nvmlDevice_t device, gpu_instance;
    unsigned id, profile;
    placement_t placement;
} compute_info_t;

/* The row of that kind about the GPU, whose `key` has that value. */
static int find(const char *kind, nvmlDevice_t gpu, const char *key, long long value, char row[ROW_SIZE]) {
    int found = 0;
    FILE *table = open_table();
    while (table && !found && next_row(table, kind, row)) {
        found = row_number(row, "minor") == minor_of(gpu) && row_number(row, key) == value;
    }
    if (table) fclose(table);
    return found;
}

static int capable(const char *call, nvmlDevice_t gpu, const void *result) {
    char row[ROW_SIZE];
    TRY(device_row(call, gpu, row));
    if (!result) return NVML_ERROR_INVALID_ARGUMENT;
    return row_number(row, "mig") == 1 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

int mig_rows(const char *call, nvmlDevice_t device, char mig[ROW_SIZE], char profile[ROW_SIZE]) {
    TRY(device_row(call, device, mig));
    if (!instance_of(device)) return NVML_ERROR_NOT_SUPPORTED;
    if (!find("mig", device, "instance", instance_of(device), mig)) return NVML_ERROR_NOT_FOUND;
    return find("mig-profile", device, "kind", row_number(mig, "kind"), profile) ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

/* By its UUID, or else by its place among those of a GPU. */
static int visible(const char *uuid, nvmlDevice_t gpu, unsigned index, nvmlDevice_t *device) {
    char row[ROW_SIZE], own[TEXT_SIZE] = "";
    int found = 0;
    FILE *table = open_table();
    while (table && !found && next_visible_mig(table, row)) {
        row_text(row, "uuid", own, sizeof own);
        found = uuid ? strcmp(own, uuid) == 0 : row_number(row, "minor") == minor_of(gpu) && index-- == 0;
    }
    if (table) fclose(table);
    if (found) *device = handle_of_instance(row_number(row, "minor"), row_number(row, "instance"));
    return found ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

int find_mig(const char *uuid, nvmlDevice_t *device) { return visible(uuid, NULL, 0, device); }

int nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t gpu, unsigned index, nvmlDevice_t *device) {
    TRY(capable(__func__, gpu, device));
    return index < MOST_INSTANCES ? visible(NULL, gpu, index, device) : NVML_ERROR_INVALID_ARGUMENT;
}

int nvmlDeviceGetMigMode(nvmlDevice_t gpu, unsigned *current, unsigned *pending) {
    char row[ROW_SIZE];
    TRY(capable(__func__, gpu, pending ? current : NULL));
    *current = *pending = find("mig-mode", gpu, "minor", minor_of(gpu), row);
    return NVML_SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t gpu, unsigned *count) {
    int result = capable(__func__, gpu, count);
    if (result != NVML_ERROR_NOT_SUPPORTED) TRY(result);
    *count = result == NVML_SUCCESS ? MOST_INSTANCES : 0;
    return NVML_SUCCESS;
}

int nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned *is_mig) {
    char row[ROW_SIZE];
    if (!is_mig) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_row(__func__, device, row));
    *is_mig = instance_of(device) != 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetGpuInstanceProfileInfo(nvmlDevice_t gpu, unsigned kind, profile_t *info) {
    char row[ROW_SIZE];
    TRY(capable(__func__, gpu, info));
    if (!find("mig-profile", gpu, "kind", kind, row)) return NVML_ERROR_NOT_SUPPORTED;
    unsigned slices = row_number(row, "slices");
    *info = (profile_t){row_number(row, "id"), 0, slices, row_number(row, "instances"), slices * PROCESSORS_PER_SLICE,
                        slices, .memory_mib = row_number(row, "memory_bytes") >> 20};
    return NVML_SUCCESS;
}

int nvmlDeviceGetGpuInstanceProfileInfoV(nvmlDevice_t gpu, unsigned kind, void *versioned) {
    struct {
        unsigned version, counts[10];
        unsigned long long memory_mib;
        char name[96];
    } *info = versioned;
    profile_t plain;
    char row[ROW_SIZE];
    TRY(capable(__func__, gpu, info));
    TRY(nvmlDeviceGetGpuInstanceProfileInfo(gpu, kind, &plain));
    if (info->version >> 24 != 2 || !find("mig-profile", gpu, "kind", kind, row)) return NVML_ERROR_NOT_SUPPORTED;
    memcpy(info->counts, &plain, sizeof info->counts);
    info->memory_mib = plain.memory_mib;
    strcpy(info->name, "MIG ");
    return row_text(row, "name", info->name + 4, sizeof info->name - 4);
}

int nvmlDeviceGetGpuInstancePossiblePlacements_v2(nvmlDevice_t gpu, unsigned id, placement_t *places, unsigned *count) {
    char row[ROW_SIZE];
    TRY(capable(__func__, gpu, count));
    if (!find("mig-profile", gpu, "id", id, row)) return NVML_ERROR_INVALID_ARGUMENT;
    *count = 0;
    for (unsigned start = 0; start < MEMORY_SLICES; start++) {
        if (!(row_number(row, "starts") >> start & 1)) continue;
        if (places) places[*count] = (placement_t){start, row_number(row, "size")};
        ++*count;
    }
    return NVML_SUCCESS;
}
ALSO_NAMED(nvmlDeviceGetGpuInstancePossiblePlacements, nvmlDeviceGetGpuInstancePossiblePlacements_v2);

/* For the calls that are about one instance. It declares its two rows. */
#define ROWS_OF(instance, result)                          \
    char mig[ROW_SIZE], profile[ROW_SIZE];                 \
    if (!(result)) return NVML_ERROR_INVALID_ARGUMENT;     \
    TRY(mig_rows(__func__, instance, mig, profile))

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t device, nvmlDevice_t *gpu) {
    ROWS_OF(device, gpu);
    *gpu = handle_of(minor_of(device));
    return NVML_SUCCESS;
}

int nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id) {
    ROWS_OF(device, id);
    *id = instance_of(device);
    return NVML_SUCCESS;
}

int nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned *id) {
    ROWS_OF(device, id);
    *id = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetAttributes_v2(nvmlDevice_t device, attributes_t *attributes) {
    ROWS_OF(device, attributes);
    unsigned slices = row_number(profile, "slices");
    *attributes = (attributes_t){slices * PROCESSORS_PER_SLICE, slices, .gpu_slices = slices, .compute_slices = slices,
                                 .memory_mib = row_number(profile, "memory_bytes") >> 20};
    return NVML_SUCCESS;
}
ALSO_NAMED(nvmlDeviceGetAttributes, nvmlDeviceGetAttributes_v2);

int nvmlDeviceGetGpuInstanceById(nvmlDevice_t gpu, unsigned id, nvmlDevice_t *instance) {
    TRY(capable(__func__, gpu, instance));
    if (id < 1 || id > MOST_INSTANCES) return NVML_ERROR_NOT_FOUND;
    ROWS_OF(handle_of_instance(minor_of(gpu), id), instance);
    *instance = handle_of_instance(minor_of(gpu), id);
    return NVML_SUCCESS;
}

int nvmlGpuInstanceGetInfo(nvmlDevice_t instance, instance_info_t *info) {
    ROWS_OF(instance, info);
    placement_t placement = {row_number(mig, "start"), row_number(profile, "size")};
    *info = (instance_info_t){handle_of(minor_of(instance)), instance_of(instance), row_number(profile, "id"), placement};
    return NVML_SUCCESS;
}

int nvmlGpuInstanceGetComputeInstanceById(nvmlDevice_t instance, unsigned id, nvmlDevice_t *compute) {
    ROWS_OF(instance, compute);
    *compute = instance;
    return id == 0 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

int nvmlComputeInstanceGetInfo_v2(nvmlDevice_t compute, compute_info_t *info) {
    ROWS_OF(compute, info);
    unsigned slices = row_number(profile, "slices"), kind = slices == MOST_INSTANCES ? 4 : slices - 1;
    *info = (compute_info_t){handle_of(minor_of(compute)), compute, 0, kind, {0, slices}};
    return NVML_SUCCESS;
}
ALSO_NAMED(nvmlComputeInstanceGetInfo, nvmlComputeInstanceGetInfo_v2);

int nvmlGpuInstanceGetComputeInstanceProfileInfo(nvmlDevice_t instance, unsigned kind, unsigned engines,
                                                 compute_profile_t *info) {
    ROWS_OF(instance, info);
    unsigned slices = kind <= 4 ? SLICES_OF_COMPUTE_PROFILE[kind] : 0, all = row_number(profile, "slices");
    if (!slices || slices > all || engines != 0) return NVML_ERROR_NOT_SUPPORTED;
    *info = (compute_profile_t){kind, slices, all / slices, slices * PROCESSORS_PER_SLICE, all};
    return NVML_SUCCESS;
}
