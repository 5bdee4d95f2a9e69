/* The table's `fault` rows. One without a call hits every call, one without a minor every GPU. */
#include "table.h"

#include <string.h>
#include <unistd.h>

enum { HANGS = -1 }; /* the row has no result */

static int hits(const char *row, const char *call, nvmlDevice_t device) {
    char chosen[TEXT_SIZE];
    long long minor = row_number(row, "minor");
    if (minor >= 0 && minor != minor_of(device)) return 0;
    if (row_text(row, "call", chosen, sizeof chosen) != NVML_SUCCESS) return 1;
    size_t length = strcspn(call, "_"); /* every version of the call */
    return strlen(chosen) == length && strncmp(chosen, call, length) == 0;
}

static int first_hit(const char *call, nvmlDevice_t device) {
    char row[ROW_SIZE];
    int result = NVML_SUCCESS;
    FILE *table = open_table();
    if (!table) return result;
    while (result == NVML_SUCCESS && next_row(table, "fault", row)) {
        if (hits(row, call, device)) result = row_number(row, "result");
    }
    fclose(table);
    return result;
}

int forced_result(const char *call, nvmlDevice_t device) {
    int result;
    while ((result = first_hit(call, device)) == HANGS) usleep(POLL_MICROSECONDS);
    return result;
}
