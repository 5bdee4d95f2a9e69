/* Finding GPUs, and asking them about themselves. */
#include "table.h"

#include <string.h>

typedef struct {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
} nvmlPciInfo_t;

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} nvmlMemory_v2_t;

struct bus {
    unsigned count;
    nvmlDevice_t devices[MAX_GPUS];
    char uuids[MAX_GPUS][64];
};

static int scan(struct bus *bus) {
    char row[ROW_SIZE];
    if (initialisations <= 0) return NVML_ERROR_UNINITIALIZED;
    FILE *table = open_table();
    if (!table) return NVML_ERROR_DRIVER_NOT_LOADED;
    memset(bus, 0, sizeof *bus);
    for (; bus->count < MAX_GPUS && next_visible_gpu(table, row); bus->count++) {
        bus->devices[bus->count] = handle_of(row_number(row, "minor"));
        row_text(row, "uuid", bus->uuids[bus->count], sizeof *bus->uuids);
    }
    fclose(table);
    return NVML_SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    struct bus bus;
    if (!count) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(forced_result(__func__, NULL));
    TRY(scan(&bus));
    *count = bus.count;
    return NVML_SUCCESS;
}
ALSO_NAMED(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    struct bus bus;
    TRY(scan(&bus));
    if (!device || index >= bus.count) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(forced_result(__func__, bus.devices[index]));
    *device = bus.devices[index];
    return NVML_SUCCESS;
}
ALSO_NAMED(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

int nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    struct bus bus;
    if (!uuid || !device) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(scan(&bus));
    for (unsigned index = 0; index < bus.count; index++) {
        if (strcmp(bus.uuids[index], uuid) != 0) continue;
        TRY(forced_result(__func__, bus.devices[index]));
        *device = bus.devices[index];
        return NVML_SUCCESS;
    }
    return find_mig(uuid, device);
}

int nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
    struct bus bus;
    if (!index || minor_of(device) < 0) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(forced_result(__func__, device));
    TRY(scan(&bus));
    for (*index = 0; *index < bus.count; ++*index) {
        if (bus.devices[*index] == device) return NVML_SUCCESS;
    }
    return NVML_ERROR_GPU_IS_LOST;
}

static int text(const char *call, nvmlDevice_t device, const char *key, char *text, unsigned size) {
    char row[ROW_SIZE];
    TRY(device_row(call, device, row));
    return row_text(row, key, text, size);
}

/* Without a key it is zero. */
static int number(const char *call, nvmlDevice_t device, const char *key, unsigned *number) {
    char row[ROW_SIZE];
    if (!number) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_row(call, device, row));
    *number = key ? row_number(row, key) : 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
    char mig[ROW_SIZE], profile[ROW_SIZE], model[TEXT_SIZE], own[TEXT_SIZE];
    if (!instance_of(device) || !name) return text(__func__, device, "name", name, size);
    TRY(mig_rows(__func__, device, mig, profile));
    TRY(text(__func__, device, "name", model, sizeof model));
    TRY(row_text(mig, "name", own, sizeof own));
    return snprintf(name, size, "%s MIG %s", model, own) < (int)size ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

int nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) {
    char mig[ROW_SIZE], profile[ROW_SIZE];
    if (!instance_of(device)) return text(__func__, device, "uuid", uuid, size);
    TRY(mig_rows(__func__, device, mig, profile));
    return row_text(mig, "uuid", uuid, size);
}

int nvmlDeviceGetMinorNumber(nvmlDevice_t gpu, unsigned *minor) { return number(__func__, gpu, "minor", minor); }
int nvmlDeviceGetBrand(nvmlDevice_t gpu, unsigned *brand) { return number(__func__, gpu, "brand", brand); }
int nvmlDeviceGetArchitecture(nvmlDevice_t gpu, unsigned *id) { return number(__func__, gpu, "architecture", id); }
int nvmlDeviceGetPowerUsage(nvmlDevice_t gpu, unsigned *mw) { return number(__func__, gpu, "power_mw", mw); }

int nvmlDeviceGetTemperature(nvmlDevice_t device, int sensor, unsigned *celsius) {
    return number(__func__, device, "temperature_c", celsius);
}

int nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, unsigned *major, unsigned *minor) {
    TRY(number(__func__, device, "compute_major", major));
    return number(__func__, device, "compute_minor", minor);
}

int nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    char row[ROW_SIZE], mig[ROW_SIZE];
    if (!memory) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(instance_of(device) ? mig_rows(__func__, device, mig, row) : device_row(__func__, device, row));
    memory->total = memory->free = row_number(row, "memory_bytes");
    memory->used = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    nvmlMemory_t first;
    if (!memory) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(nvmlDeviceGetMemoryInfo(device, &first));
    *memory = (nvmlMemory_v2_t){memory->version, first.total, 0, first.free, first.used};
    return NVML_SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    char row[ROW_SIZE], address[TEXT_SIZE];
    if (!pci) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_row(__func__, device, row));
    TRY(row_text(row, "bus_id", address, sizeof address));
    sscanf(address, "%x:%x:%x", &pci->domain, &pci->bus, &pci->device);
    snprintf(pci->legacy_bus_id, sizeof pci->legacy_bus_id, "%04X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    snprintf(pci->bus_id, sizeof pci->bus_id, "%08X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    pci->device_id = row_number(row, "device_id");
    pci->subsystem_id = row_number(row, "subsystem_id");
    return NVML_SUCCESS;
}

int nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t one, nvmlDevice_t other, unsigned *level) {
    enum { WHOLE_SYSTEM = 50 };
    TRY(number(__func__, one, NULL, level));
    TRY(number(__func__, other, NULL, level));
    *level = WHOLE_SYSTEM;
    return NVML_SUCCESS;
}
