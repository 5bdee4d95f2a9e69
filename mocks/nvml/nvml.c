/* libnvidia-ml.so.1 for mock GPUs.
 *
 * Each call reads the GPU table that the fake kernel publishes, so faults show at once. As with the real library,
 * a process sees only the GPUs whose device files it has. MOCK_NVML_ROOT stands in for / outside a container.
 */
#include "nvml.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_GPUS 64
#define ROW_SIZE 1024
#define TEXT_SIZE 256
#define TRY(call) do { int result_ = (call); if (result_ != NVML_SUCCESS) return result_; } while (0)

typedef struct {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
} nvmlPciInfo_t;

/* A handle is the address of the slot for its minor number, so it outlives changes to the table. */
static struct gpu { char unused; } slots[MAX_GPUS];
static atomic_int initialisations;

static const char *root(void) {
    const char *chosen = getenv("MOCK_NVML_ROOT");
    return chosen ? chosen : "";
}

static FILE *open_table(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/proc/driver/nvidia/mock-gpus", root());
    return fopen(path, "re");
}

static int row_text(const char *row, const char *key, char *text, unsigned size) {
    char marker[64];
    snprintf(marker, sizeof marker, "\t%s=", key);
    const char *start = strstr(row, marker);
    if (!text) return NVML_ERROR_INVALID_ARGUMENT;
    if (!start) return NVML_ERROR_NOT_SUPPORTED;
    start += strlen(marker);
    size_t length = strcspn(start, "\t\n");
    if (length >= size) return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(text, start, length);
    text[length] = '\0';
    return NVML_SUCCESS;
}

static int minor_of(const char *row) {
    char text[TEXT_SIZE];
    return row_text(row, "minor", text, sizeof text) == NVML_SUCCESS ? atoi(text) : -1;
}

static int is_visible(int minor) {
    char path[4096];
    snprintf(path, sizeof path, "%s/dev/nvidia%d", root(), minor);
    return minor >= 0 && minor < MAX_GPUS && access(path, F_OK) == 0;
}

struct table {
    char driver[ROW_SIZE];
    unsigned count;
    int minors[MAX_GPUS];
    char wanted[ROW_SIZE];
};

/* Reads the driver's row, the minor numbers of the visible GPUs, and the row of one of them. */
static int read_table(struct table *table, int wanted_minor) {
    if (initialisations <= 0) return NVML_ERROR_UNINITIALIZED;
    FILE *file = open_table();
    if (!file) return NVML_ERROR_DRIVER_NOT_LOADED;
    memset(table, 0, sizeof *table);
    char row[ROW_SIZE];
    while (fgets(row, sizeof row, file)) {
        int minor = minor_of(row);
        if (strncmp(row, "driver\t", 7) == 0) strcpy(table->driver, row);
        if (!is_visible(minor) || table->count == MAX_GPUS) continue;
        table->minors[table->count++] = minor;
        if (minor == wanted_minor) strcpy(table->wanted, row);
    }
    fclose(file);
    return NVML_SUCCESS;
}

static int read_device(struct table *table, nvmlDevice_t device) {
    if (device < slots || device >= slots + MAX_GPUS) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(read_table(table, device - slots));
    return table->wanted[0] ? NVML_SUCCESS : NVML_ERROR_GPU_IS_LOST;
}

static int driver_text(const char *key, char *text, unsigned size) {
    struct table table;
    TRY(read_table(&table, -1));
    return row_text(table.driver, key, text, size);
}

static int device_text(nvmlDevice_t device, const char *key, char *text, unsigned size) {
    struct table table;
    TRY(read_device(&table, device));
    return row_text(table.wanted, key, text, size);
}

static int device_number(nvmlDevice_t device, const char *key, unsigned *number) {
    char text[TEXT_SIZE];
    if (!number) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_text(device, key, text, sizeof text));
    *number = strtoul(text, NULL, 10);
    return NVML_SUCCESS;
}

static int device_zero(nvmlDevice_t device, unsigned *number) {
    TRY(device_number(device, "minor", number));
    *number = 0;
    return NVML_SUCCESS;
}

int nvmlInit_v2(void) {
    FILE *file = open_table();
    if (!file) return NVML_ERROR_DRIVER_NOT_LOADED;
    fclose(file);
    initialisations++;
    return NVML_SUCCESS;
}

int nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }

int nvmlShutdown(void) {
    if (initialisations <= 0) return NVML_ERROR_UNINITIALIZED;
    initialisations--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(int result) {
    switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_GPU_IS_LOST: return "GPU is lost";
    default: return "Unknown Error";
    }
}

int nvmlSystemGetDriverVersion(char *version, unsigned length) { return driver_text("version", version, length); }
int nvmlSystemGetNVMLVersion(char *version, unsigned length) { return driver_text("nvml", version, length); }

int nvmlSystemGetCudaDriverVersion(int *version) {
    char text[TEXT_SIZE];
    if (!version) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(driver_text("cuda", text, sizeof text));
    *version = atoi(text);
    return NVML_SUCCESS;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version) { return nvmlSystemGetCudaDriverVersion(version); }

int nvmlDeviceGetCount_v2(unsigned *count) {
    struct table table;
    if (!count) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(read_table(&table, -1));
    *count = table.count;
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    struct table table;
    TRY(read_table(&table, -1));
    if (!device || index >= table.count) return NVML_ERROR_INVALID_ARGUMENT;
    *device = &slots[table.minors[index]];
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    struct table table;
    char text[TEXT_SIZE];
    if (!uuid || !device) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(read_table(&table, -1));
    for (unsigned index = 0; index < table.count; index++) {
        nvmlDevice_t candidate = &slots[table.minors[index]];
        if (device_text(candidate, "uuid", text, sizeof text) == NVML_SUCCESS && strcmp(text, uuid) == 0) {
            *device = candidate;
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
    struct table table;
    if (!index) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(read_device(&table, device));
    for (*index = 0; &slots[table.minors[*index]] != device; ++*index) {}
    return NVML_SUCCESS;
}

int nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) { return device_text(device, "name", name, size); }
int nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) { return device_text(device, "uuid", uuid, size); }
int nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor) { return device_number(device, "minor", minor); }
int nvmlDeviceGetBrand(nvmlDevice_t device, unsigned *brand) { return device_number(device, "brand", brand); }
int nvmlDeviceGetArchitecture(nvmlDevice_t device, unsigned *id) { return device_number(device, "architecture", id); }
int nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *mw) { return device_number(device, "power_mw", mw); }
int nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned *is_mig) { return device_zero(device, is_mig); }

int nvmlDeviceGetTemperature(nvmlDevice_t device, int sensor, unsigned *celsius) {
    return device_number(device, "temperature_c", celsius);
}

int nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, unsigned *major, unsigned *minor) {
    TRY(device_number(device, "compute_major", major));
    return device_number(device, "compute_minor", minor);
}

int nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    char text[TEXT_SIZE];
    if (!memory) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_text(device, "memory_bytes", text, sizeof text));
    memory->total = memory->free = strtoull(text, NULL, 10);
    memory->used = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    char text[TEXT_SIZE];
    if (!pci) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(device_text(device, "bus_id", text, sizeof text));
    sscanf(text, "%x:%x:%x", &pci->domain, &pci->bus, &pci->device);
    snprintf(pci->legacy_bus_id, sizeof pci->legacy_bus_id, "%04X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    snprintf(pci->bus_id, sizeof pci->bus_id, "%08X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    TRY(device_number(device, "device_id", &pci->device_id));
    return device_number(device, "subsystem_id", &pci->subsystem_id);
}

/* A Go caller dies on a missing symbol, so features that the mock lacks still have to answer. */
#define NOT_MODELLED(name) int name(void) { return NVML_ERROR_NOT_SUPPORTED; }
NOT_MODELLED(nvmlDeviceGetMigMode)
NOT_MODELLED(nvmlDeviceGetGpuInstanceProfileInfo)
NOT_MODELLED(nvmlDeviceGetGpuFabricInfo)
