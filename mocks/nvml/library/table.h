/* The GPU table that the fake kernel publishes. Each call reads it again, so faults show at once. */
#pragma once

#include "../nvml.h"

#include <stdatomic.h>
#include <stdio.h>

#define MAX_GPUS 64
#define HANDLES_PER_GPU 8 /* its own, and one for each MIG instance */
#define ROW_SIZE 1024
#define TEXT_SIZE 256
#define POLL_MICROSECONDS 50000
#define TRY(call) do { int result_ = (call); if (result_ != NVML_SUCCESS) return result_; } while (0)
#define ALSO_NAMED(older, newer) extern __typeof__(newer) older __attribute__((alias(#newer)))

#pragma GCC visibility push(hidden)

extern atomic_int initialisations;

/* A handle stands for a minor number, so it outlives changes to the table. Anything else has the minor -1. */
nvmlDevice_t handle_of(int minor);
int minor_of(nvmlDevice_t device);

/* One handle serves for a MIG device, its GPU instance and its compute instance. A whole GPU has the instance 0. */
nvmlDevice_t handle_of_instance(int minor, int instance);
int instance_of(nvmlDevice_t device);

FILE *open_table(void);
int next_row(FILE *table, const char *kind, char row[ROW_SIZE]);
int row_text(const char *row, const char *key, char *text, unsigned size);
long long row_number(const char *row, const char *key); /* -1 if it has none */

/* The result that a fault forces on this call, if any. It does not return while the call is hung. */
int forced_result(const char *call, nvmlDevice_t device);

/* These answer for `call`, so its faults apply. */
int driver_row(const char *call, char row[ROW_SIZE]);
int device_row(const char *call, nvmlDevice_t device, char row[ROW_SIZE]);

/* As with the real library, a process sees only the GPUs whose device files it has. */
int next_visible_gpu(FILE *table, char row[ROW_SIZE]);

/* A process that has some capability files sees only their MIG devices. One that has none sees them all. */
int next_visible_mig(FILE *table, char row[ROW_SIZE]);

/* The rows of a MIG device and of its profile. */
int mig_rows(const char *call, nvmlDevice_t device, char mig[ROW_SIZE], char profile[ROW_SIZE]);
int find_mig(const char *uuid, nvmlDevice_t *device);

#pragma GCC visibility pop
