/* Reads any guarded call as one of memkind.h's copies, and writes a corrected copy back in the same form. */
#ifndef GUARD_FORMS_H
#define GUARD_FORMS_H

#include <memkind.h>

#include "calls.h"

/* What a call says of a side's memory. */
typedef enum { HOST, DEVICE, ARRAY, UNIFIED, UNKNOWN } Label;

typedef struct { int type; uintptr_t host, device, array; } DriverPlace;
typedef struct {
    struct { size_t x, y; DriverPlace place; size_t pitch; } src, dst;
    size_t width, height;
} Driver2D;
#define DRIVER_3D_OF(Size) \
    struct { \
        struct { Size x, y, z, level; DriverPlace place; Size pitch, rows; } src, dst; \
        Size width, height, depth; \
    }

/* The caller's structure is never changed. This copy of it is. */
typedef union {
    memkind_call3d_ parms;
    struct { int type, reserved[7]; memkind_call3d_ parms; char rest[64]; } node; /* hipGraphNodeParams */
    Driver2D driver2d;
    DRIVER_3D_OF(size_t) driver3d;
    DRIVER_3D_OF(uint32_t) driver3d_before_6;
} Structure;

/* How a fault is avoided: by other arguments to the same call, by the header's own calls, or by an error. */
enum { RELABEL = 1, SET_BOTH_POINTERS = 2, RESTATE = 4, REMAKE = 8, REFUSE = 16 };

typedef struct {
    memkind_copy_ copy;
    int remedies;
    Label dst_label, src_label;
    memkind_call3d_ *parms;             /* in the Structure, if the call has such parameters */
    DriverPlace *dst_place, *src_place; /* the same, for a driver-style call */
} Reading;

/* False if it is no copy, or one that HIP will refuse whatever its memory is. */
int read_call(const memkind_runtime_ *hip, Form form, const Arguments *arguments, Structure *structure,
              Reading *reading);

Label true_label(const memkind_side_ *side);

/* The kind with which a 1D, 2D or 3D call copies and waits as the labels would have it. */
int kind_of(const Reading *reading);

/* Changes only what the copy's faults need. */
void amend_call(const memkind_runtime_ *hip, const Reading *reading, Arguments *arguments,
                Structure *structure);

#endif
