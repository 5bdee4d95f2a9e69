/* nvidia-smi for mock GPUs. It is native because the runtime injects it into images that have no Python. */
#include "nvml.h"

#include <stdio.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_NO_DEVICES = 6, EXIT_GPU_LOST = 15 };

static void print_versions(void) {
    char driver[80] = "", nvml[80] = "";
    int cuda = 0;
    nvmlSystemGetDriverVersion(driver, sizeof driver);
    nvmlSystemGetNVMLVersion(nvml, sizeof nvml);
    nvmlSystemGetCudaDriverVersion(&cuda);
    printf("NVIDIA-SMI version  : %s\nNVML version        : %s\n", driver, nvml);
    printf("DRIVER version      : %s\nCUDA Version        : %d.%d\n", driver, cuda / 1000, cuda % 1000 / 10);
}

static void print_mig_devices(nvmlDevice_t gpu) {
    nvmlDevice_t mig;
    char name[96], uuid[96];
    for (unsigned index = 0; nvmlDeviceGetMigDeviceHandleByIndex(gpu, index, &mig) == NVML_SUCCESS; index++) {
        if (nvmlDeviceGetName(mig, name, sizeof name) || nvmlDeviceGetUUID(mig, uuid, sizeof uuid)) return;
        printf("  MIG %-11s Device  %u: (UUID: %s)\n", strrchr(name, ' ') + 1, index, uuid);
    }
}

static int print_gpus(int with_readings) {
    unsigned count = 0;
    if (nvmlDeviceGetCount_v2(&count) != NVML_SUCCESS || count == 0) {
        puts("No devices were found");
        return EXIT_NO_DEVICES;
    }
    for (unsigned index = 0; index < count; index++) {
        nvmlDevice_t device;
        char name[96], uuid[96];
        nvmlMemory_t memory;
        unsigned celsius;
        if (nvmlDeviceGetHandleByIndex_v2(index, &device) || nvmlDeviceGetName(device, name, sizeof name) ||
            nvmlDeviceGetUUID(device, uuid, sizeof uuid) || nvmlDeviceGetMemoryInfo(device, &memory) ||
            nvmlDeviceGetTemperature(device, 0, &celsius)) {
            printf("Unable to read GPU %u\n", index);
            return EXIT_GPU_LOST;
        }
        printf("GPU %u: %s (UUID: %s)\n", index, name, uuid);
        print_mig_devices(device);
        if (with_readings) printf("       %uC  %lluMiB / %lluMiB\n", celsius, memory.used >> 20, memory.total >> 20);
    }
    return 0;
}

int main(int argc, char **argv) {
    const char *option = argc > 1 ? argv[1] : "";
    int list = !strcmp(option, "-L") || !strcmp(option, "--list-gpus"), version = !strcmp(option, "--version");
    if (argc > 2 || (argc == 2 && !list && !version)) {
        fputs("This mock nvidia-smi takes no argument, -L or --version.\n", stderr);
        return EXIT_USAGE;
    }
    int result = nvmlInit_v2();
    if (result != NVML_SUCCESS) {
        printf("nvidia-smi cannot initialise NVML: %s\n", nvmlErrorString(result));
        return result < 256 ? result : 255;
    }
    if (!list) print_versions();
    return version ? 0 : print_gpus(!list);
}
