/* The faults that the guard avoids, as bits beside those of memkind.h. */
#ifndef GUARD_FAULTS_H
#define GUARD_FAULTS_H

#include <memkind.h>

/* More rows of the quirk table. memkind.h needs no test for these, since it never makes such calls. */
#define GUARD_QUIRKS(X) \
    X(DEFAULT_KIND_OFFSET, 506, 600) \
    X(PITCH_TRUNCATED, 0, 507) \
    X(POSITION_MISCHECKED, 0, 507) \
    X(VOLUME_MISCHECKED, 507, 9999) \
    X(CAPTURED_COPY_NEVER_RUNS, 604, 9999) \
    X(DRIVER_DOWNLOAD_MISPLACED, 601, 601) \
    X(DRIVER_POINTERS_CONFUSED, 0, 504) \
    X(CAPTURED_UNIFIED_IS_DEVICE, 700, 9999) \
    X(CAPTURED_DRIVER_PITCH_WRONG, 0, 601) \
    X(DRIVER_3D_NOT_CAPTURED, 0, 9999) \
    X(MEMSET_FILLS_ONE_ROW, 0, 507) \
    X(MEMSET_FILLS_ONE_ROW_AGAIN, 602, 701) \
    X(MANAGED_MEMSET_FILLS_ONE_ROW, 0, 503)

enum { NUMBER_OF_OVERRUN = MEMKIND_QUIRK_COUNT_, GUARD_QUIRKS(MEMKIND_NUMBER_) FAULT_COUNT };
_Static_assert(FAULT_COUNT < 32, "a set of faults is an int");
enum { GUARD_QUIRKS(MEMKIND_BIT_) };

static inline int all_quirks_of(int version) {
    return memkind_quirks_of_(version) GUARD_QUIRKS(MEMKIND_IF_AFFECTED_);
}

/* Those that other arguments to the same call avoid. */
enum {
    FAULTS_OF_KIND = MEMKIND_DEFAULT_KIND_OFFSET_ | MEMKIND_CAPTURED_COPY_NEVER_RUNS_ |
                     MEMKIND_CAPTURED_UNIFIED_IS_DEVICE_,
    FAULTS_OF_POINTERS = MEMKIND_DRIVER_DOWNLOAD_MISPLACED_ | MEMKIND_DRIVER_POINTERS_CONFUSED_,
    FAULTS_OF_3D_FORM = MEMKIND_POSITION_MISCHECKED_ | MEMKIND_VOLUME_MISCHECKED_
};

#endif
