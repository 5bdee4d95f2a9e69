#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

atomic_int initialisations;
static struct gpu { char unused; } handles[MAX_GPUS * HANDLES_PER_GPU];

static int place_of(nvmlDevice_t device) {
    return device >= handles && device < handles + sizeof handles / sizeof *handles ? device - handles : -1;
}

nvmlDevice_t handle_of(int minor) { return &handles[minor * HANDLES_PER_GPU]; }
nvmlDevice_t handle_of_instance(int minor, int instance) { return handle_of(minor) + instance; }
int minor_of(nvmlDevice_t device) { return place_of(device) < 0 ? -1 : place_of(device) / HANDLES_PER_GPU; }
int instance_of(nvmlDevice_t device) { return place_of(device) < 0 ? 0 : place_of(device) % HANDLES_PER_GPU; }

/* MOCK_NVML_ROOT stands in for / outside a container. */
static const char *root(void) {
    const char *chosen = getenv("MOCK_NVML_ROOT");
    return chosen ? chosen : "";
}

FILE *open_table(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/proc/driver/nvidia/mock-gpus", root());
    FILE *table = fopen(path, "re");
    /* A program in the node's own root, as after chroot, has no fake /proc. */
    return table || *root() ? table : fopen("/var/lib/mock-gpu/proc/driver/nvidia/mock-gpus", "re");
}

int next_row(FILE *table, const char *kind, char row[ROW_SIZE]) {
    while (fgets(row, ROW_SIZE, table)) {
        if (strncmp(row, kind, strlen(kind)) == 0 && row[strlen(kind)] == '\t') return 1;
    }
    return 0;
}

int row_text(const char *row, const char *key, char *text, unsigned size) {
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

long long row_number(const char *row, const char *key) {
    char text[TEXT_SIZE];
    return row_text(row, key, text, sizeof text) == NVML_SUCCESS ? (long long)strtoull(text, NULL, 10) : -1;
}

int next_visible_gpu(FILE *table, char row[ROW_SIZE]) {
    char path[4096];
    while (next_row(table, "gpu", row)) {
        snprintf(path, sizeof path, "%s/dev/nvidia%lld", root(), row_number(row, "minor"));
        if (access(path, F_OK) == 0) return 1;
    }
    return 0;
}

int next_visible_mig(FILE *table, char row[ROW_SIZE]) {
    char folder[4000], file[4096];
    snprintf(folder, sizeof folder, "%s/dev/nvidia-caps", root());
    while (next_row(table, "mig", row)) {
        snprintf(file, sizeof file, "%s/nvidia-cap%lld", folder, row_number(row, "access"));
        if (access(folder, F_OK) != 0 || access(file, F_OK) == 0) return 1;
    }
    return 0;
}

int driver_row(const char *call, char row[ROW_SIZE]) {
    if (initialisations <= 0) return NVML_ERROR_UNINITIALIZED;
    TRY(forced_result(call, NULL));
    FILE *table = open_table();
    if (!table) return NVML_ERROR_DRIVER_NOT_LOADED;
    next_row(table, "driver", row);
    fclose(table);
    return NVML_SUCCESS;
}

int device_row(const char *call, nvmlDevice_t device, char row[ROW_SIZE]) {
    if (initialisations <= 0) return NVML_ERROR_UNINITIALIZED;
    if (minor_of(device) < 0) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(forced_result(call, device));
    FILE *table = open_table();
    if (!table) return NVML_ERROR_DRIVER_NOT_LOADED;
    int found = 0;
    while (!found && next_visible_gpu(table, row)) found = row_number(row, "minor") == minor_of(device);
    fclose(table);
    return found ? NVML_SUCCESS : NVML_ERROR_GPU_IS_LOST;
}
