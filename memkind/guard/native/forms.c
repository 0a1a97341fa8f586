/* Reads any guarded call as one of memkind.h's copies, and writes a corrected copy back in the same form. */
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

/* How a fault is avoided: by other arguments to the same call, or by the header's own calls. */
enum { RELABEL = 1, SET_BOTH_POINTERS = 2, RESTATE = 4, REMAKE = 8 };

typedef struct {
    memkind_copy_ copy;
    int remedies;
    Label dst_label, src_label;
    memkind_call3d_ *parms;             /* in the Structure, if the call has such parameters */
    DriverPlace *dst_place, *src_place; /* the same, for a driver-style call */
} Reading;

enum { KIND_WITHOUT_COMPUTE_UNITS = 1024, MEMCPY_NODE = 1 };

/* hipMemoryType by Label. The release that renumbered it also widened HIP_MEMCPY3D. */
static const int OLD_TYPES[UNKNOWN] = {0, 1, 2, 3}, NEW_TYPES[UNKNOWN] = {1, 2, 10, 11};

static int is_before_6(const memkind_runtime_ *hip) { return hip->has[MEMKIND_OLD_TYPE_NUMBERS_]; }

static int read_kind(Reading *reading, int kind) {
    if (kind == KIND_WITHOUT_COMPUTE_UNITS) kind = MEMKIND_ON_DEVICE_;
    reading->dst_label = kind & MEMKIND_TO_DEVICE_ ? DEVICE : HOST;
    reading->src_label = kind & MEMKIND_FROM_DEVICE_ ? DEVICE : HOST;
    if (kind == MEMKIND_DEFAULT_KIND_) reading->dst_label = reading->src_label = UNIFIED;
    return kind >= 0 && kind <= MEMKIND_DEFAULT_KIND_;
}

static int read_parms(Reading *reading, memkind_call3d_ *parms) {
    reading->parms = parms;
    memkind_read_3d_(&reading->copy, &parms->parms);
    return read_kind(reading, parms->kind);
}

static Label read_place(const memkind_runtime_ *hip, memkind_copy_ *copy, memkind_side_ *side,
                        const DriverPlace *place, memkind_pos at, size_t pitch, size_t rows) {
    Label label = HOST;
    while (label < UNKNOWN && (is_before_6(hip) ? OLD_TYPES : NEW_TYPES)[label] != place->type) label++;
    uintptr_t pointer = label == HOST ? place->host : label == ARRAY ? 0 : place->device;
    memkind_place_(copy, side, pointer, at, pitch, rows);
    side->is_array = label == ARRAY;
    copy->is_malformed |= !pitch && (at.x || at.y || at.z); /* releases derive different pitches */
    return label;
}

#define READ_PLACE(call, side, z, rows) \
    reading->side##_place = &call.side.place; \
    reading->side##_label = read_place(hip, copy, &copy->side, &call.side.place, \
                                       (memkind_pos){call.side.x, call.side.y, z}, call.side.pitch, rows)
#define READ_DRIVER_3D(call) \
    memcpy(&call, given, sizeof call); \
    *copy = (memkind_copy_){.axes = 3, .width = call.width, .height = call.height, .depth = call.depth}; \
    READ_PLACE(call, dst, call.dst.z, call.dst.rows); \
    READ_PLACE(call, src, call.src.z, call.src.rows)

static int read_driver_call(const memkind_runtime_ *hip, Form form, const void *given, Structure *structure,
                            Reading *reading) {
    memkind_copy_ *copy = &reading->copy;
    if (form == DRIVER_2D) {
        const Driver2D *call = memcpy(&structure->driver2d, given, sizeof *call);
        *copy = (memkind_copy_){.axes = 3, .width = call->width, .height = call->height, .depth = 1};
        READ_PLACE(structure->driver2d, dst, 0, 0);
        READ_PLACE(structure->driver2d, src, 0, 0);
    } else if (is_before_6(hip)) {
        READ_DRIVER_3D(structure->driver3d_before_6);
    } else {
        READ_DRIVER_3D(structure->driver3d);
    }
    return reading->dst_label != UNKNOWN && reading->src_label != UNKNOWN;
}

/* The one side stands for both. HIP fills a block whose pitch is its width as one run. */
static void read_memset(const Arguments *call, memkind_copy_ *copy) {
    *copy = (memkind_copy_){.axes = 3, .width = call->width, .height = call->height, .depth = call->depth};
    memkind_place_(copy, &copy->dst, call->dst, (memkind_pos){0, 0, 0}, call->dst_pitch,
                   call->dst_pitch == call->width ? 0 : call->dst_rows);
    copy->is_malformed |= !call->dst_pitch;
    copy->src = copy->dst, copy->is_one_call = 1;
}

/* False if it is no copy, or one that HIP will refuse whatever its memory is. */
int read_call(const memkind_runtime_ *hip, Form form, const Arguments *call, Structure *structure,
              Reading *reading) {
    const void *given = (const void *)call->parms;
    memkind_copy_ *copy = &reading->copy;
    reading->remedies = 0, reading->parms = NULL, reading->dst_place = reading->src_place = NULL;
    if (form >= PARMS_3D && !given) return 0;
    switch (form) {
    case LINEAR:
    case LINEAR_WITHOUT_KIND:
        memkind_read_2d_(copy, 1, call->dst, call->width, call->src, call->width, call->width, 1);
        return read_kind(reading, form == LINEAR ? (int)call->kind : MEMKIND_DEFAULT_KIND_);
    case PITCHED:
    case TO_ARRAY:
    case FROM_ARRAY:
        memkind_read_2d_(copy, 2, call->dst, form == TO_ARRAY ? call->width : call->dst_pitch, call->src,
                         form == FROM_ARRAY ? call->width : call->src_pitch, call->width, call->height);
        copy->dst.is_array = form == TO_ARRAY, copy->src.is_array = form == FROM_ARRAY;
        return read_kind(reading, (int)call->kind);
    case LINEAR_TO_ARRAY: /* HIP makes these as 2D copies */
    case LINEAR_FROM_ARRAY:
        memkind_read_2d_(copy, 2, call->dst, call->width, call->src, call->width, call->width, 1);
        copy->dst.is_array = form == LINEAR_TO_ARRAY, copy->src.is_array = form == LINEAR_FROM_ARRAY;
        return read_kind(reading, (int)call->kind);
    case MEMSET:
        read_memset(call, copy);
        return read_kind(reading, MEMKIND_ON_DEVICE_);
    case PARMS_3D:
        return read_parms(reading, memcpy(&structure->parms, given, sizeof structure->parms));
    case NODE_PARMS:
        memcpy(&structure->node, given, sizeof structure->node);
        return structure->node.type == MEMCPY_NODE && read_parms(reading, &structure->node.parms);
    default:
        return read_driver_call(hip, form, given, structure, reading);
    }
}

Label true_label(const memkind_side_ *side) { return side->memory.type == MEMKIND_DEVICE ? DEVICE : HOST; }

/* The kind with which a 1D, 2D or 3D call copies and waits as the labels would have it. */
int kind_of(const Reading *reading) {
    const memkind_copy_ *copy = &reading->copy;
    Label dst = reading->dst_label, src = reading->src_label;
    int kind = ((dst == UNIFIED ? true_label(&copy->dst) : dst) == HOST ? 0 : MEMKIND_TO_DEVICE_) |
               ((src == UNIFIED ? true_label(&copy->src) : src) == HOST ? 0 : MEMKIND_FROM_DEVICE_);
    if ((dst != UNIFIED && src != UNIFIED) || (copy->axes > 1 && kind != MEMKIND_ON_DEVICE_)) return kind;
    /* DeviceToDevice would stop a blocking call from waiting. The default kind is safe in 1D and there. */
    return dst == src ? MEMKIND_DEFAULT_KIND_ : MEMKIND_TO_DEVICE_;
}

static void amend_place(const memkind_runtime_ *hip, DriverPlace *place, const memkind_side_ *side,
                        Label label) {
    if (side->is_array) return;
    place->type = (is_before_6(hip) ? OLD_TYPES : NEW_TYPES)[label];
    place->host = place->device = side->pointer;
}

/* Changes only what the copy's faults need. */
void amend_call(const memkind_runtime_ *hip, const Reading *reading, Arguments *arguments,
                Structure *structure) {
    const memkind_copy_ *copy = &reading->copy;
    memkind_call3d_ *call = reading->parms;
    if (arguments->stream == MEMKIND_LEGACY_STREAM_) arguments->stream = 0;
    arguments->parms = (uintptr_t)structure;
    /* A restated pointer has an offset, even if the caller's had none. */
    int gains_offset = reading->remedies & RESTATE && hip->has[MEMKIND_DEFAULT_KIND_OFFSET_];
    if (reading->remedies & (RELABEL | SET_BOTH_POINTERS) || gains_offset) {
        arguments->kind = (uintptr_t)kind_of(reading);
        if (call) call->kind = kind_of(reading);
        if (reading->dst_place) amend_place(hip, reading->dst_place, &copy->dst, reading->dst_label);
        if (reading->src_place) amend_place(hip, reading->src_place, &copy->src, reading->src_label);
    }
    if (reading->remedies & RESTATE) memkind_restate_(copy, &call->parms);
}
