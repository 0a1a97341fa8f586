/* Reads any guarded call as one of memkind.h's copies, and writes a corrected copy back in the same form. */
#include "calls.h"

#include <stddef.h>

typedef struct { /* hipMemsetParams */
    uintptr_t dst;
    unsigned item;
    size_t height, pitch;
    unsigned value;
    size_t width;
} FillParms;

#define MEMKIND_MORE_ENTRY_POINTS_(X) \
    X(symbol_address, "hipGetSymbolAddress", (uintptr_t *, uintptr_t), 1) \
    X(symbol_size, "hipGetSymbolSize", (size_t *, uintptr_t), 1) \
    X(create_graph, "hipGraphCreate", (void **, unsigned), 1) \
    X(destroy_graph, "hipGraphDestroy", (void *), 1) \
    X(add_fill_node, "hipGraphAddMemsetNode", (void **, void *, void *, size_t, const FillParms *), 1) \
    X(set_fill_node, "hipGraphMemsetNodeSetParams", (void *, const FillParms *), 1) \
    X(get_copy_node, "hipGraphMemcpyNodeGetParams", (uintptr_t, memkind_call3d_ *), 1)
#include <memkind.h>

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

typedef struct { uintptr_t dst; size_t pitch; unsigned value, item; size_t width, height; } FillParmsBefore7;
typedef struct {
    struct { void *array; memkind_pos at; memkind_pitched_ptr in; int gpu; } src, dst;
    memkind_extent extent;
} Peer3D;
typedef struct { int type; void *pointer; size_t pitch, rows, hint; } BatchOperand;
typedef struct { BatchOperand src, dst; memkind_extent extent; int order, flags; } BatchEntry;

/* The caller's structure is never changed. This copy of it is. */
typedef union {
    memkind_call3d_ parms;
    struct { int type, reserved[7]; memkind_call3d_ parms; char rest[64]; } node; /* hipGraphNodeParams */
    struct { int type, reserved[3]; FillParms parms; } fill_node;                 /* the same */
    FillParms fill;
    FillParmsBefore7 fill_before_7;
    Driver2D driver2d;
    DRIVER_3D_OF(size_t) driver3d;
    DRIVER_3D_OF(uint32_t) driver3d_before_6;
} Structure;

/* How a fault is avoided: by other arguments to the same call, or by the header's own calls. */
enum { RELABEL = 1, SET_BOTH_POINTERS = 2, RESTATE = 4, AVOID_KERNEL = 8, REMAKE = 16 };

typedef struct {
    memkind_copy_ copy;
    int remedies;
    Label dst_label, src_label;
    memkind_call3d_ *parms;             /* in the Structure, if the call has such parameters */
    DriverPlace *dst_place, *src_place; /* the same, for a driver-style call */
    int dst_gpu, src_gpu;               /* of a peer copy */
    int must_read_source;               /* before it returns */
    int is_doubtful;                    /* a node that keeps a fault, and yet may never give wrong bytes */
} Reading;

enum { KIND_WITHOUT_COMPUTE_UNITS = 1024, MEMCPY_NODE = 1, MEMSET_NODE = 2 };
enum { POINTER_OPERAND = 1, READS_DURING_CALL = 2 };

/* hipMemoryType by Label. The release that renumbered it also widened HIP_MEMCPY3D. */
static const int OLD_TYPES[UNKNOWN] = {0, 1, 2, 3}, NEW_TYPES[UNKNOWN] = {1, 2, 10, 11};

static int is_before_6(const memkind_runtime_ *hip) { return hip->has[MEMKIND_OLD_TYPE_NUMBERS_]; }

/* `hip->version` may be one that an observer is pretending to have. */
static int running_version(const memkind_runtime_ *hip) {
    int number = 0;
    hip->get_version(&number);
    return number / 100000;
}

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

static int read_linear(Reading *reading, uintptr_t dst, uintptr_t src, size_t size, int kind) {
    memkind_read_2d_(&reading->copy, 1, dst, size, src, size, size, 1);
    return read_kind(reading, kind);
}

static int read_gpus(const memkind_runtime_ *hip, Reading *reading, int dst_gpu, int src_gpu) {
    reading->dst_gpu = dst_gpu, reading->src_gpu = src_gpu;
    return (unsigned)dst_gpu < (unsigned)hip->gpus && (unsigned)src_gpu < (unsigned)hip->gpus;
}

static int read_symbol_copy(const memkind_runtime_ *hip, Form form, const Arguments *call, Reading *reading) {
    uintptr_t dst = call->dst, src = call->src, *side = form == TO_SYMBOL ? &dst : &src, symbol = *side;
    size_t size;
    if (!symbol || memkind_quietly_(hip, hip->symbol_address(side, symbol))) return 0;
    if (memkind_quietly_(hip, hip->symbol_size(&size, symbol))) return 0;
    *side += call->offset;
    return memkind_advance_(call->offset, 1, call->width) <= size &&
           read_linear(reading, dst, src, call->width, (int)call->kind) &&
           (form == TO_SYMBOL ? reading->dst_label : reading->src_label) != HOST;
}

static memkind_pitched_ptr pitched_operand(BatchOperand operand, memkind_extent extent) {
    size_t pitch = operand.pitch ? operand.pitch : extent.width;
    return (memkind_pitched_ptr){operand.pointer, pitch, pitch, operand.rows ? operand.rows : extent.height};
}

static int read_batch_entry(const BatchEntry *entry, memkind_call3d_ *call, Reading *reading) {
    *call = (memkind_call3d_){{.extent = entry->extent}, MEMKIND_DEFAULT_KIND_};
    if (entry->src.type == POINTER_OPERAND) call->parms.srcPtr = pitched_operand(entry->src, entry->extent);
    else call->parms.srcArray = entry->src.pointer;
    if (entry->dst.type == POINTER_OPERAND) call->parms.dstPtr = pitched_operand(entry->dst, entry->extent);
    else call->parms.dstArray = entry->dst.pointer;
    reading->must_read_source = entry->order == READS_DURING_CALL;
    return read_parms(reading, call);
}

/* A width counts items in a 1D call, but bytes in a 2D one. */
static int read_fill(const Call *call, const Arguments *given, memkind_copy_ *fill) {
    unsigned item = call->flags & ITEMS_32 ? 4 : call->flags & ITEMS_16 ? 2 : 1;
    size_t bytes = memkind_advance_(0, given->width, item);
    uint32_t value = (uint32_t)given->value;
    if (call->form == FILL_1D)
        memkind_read_fill_(fill, 1, given->dst, bytes, 0, (memkind_extent){bytes, 1, 1}, item, value);
    else
        memkind_read_fill_(fill, call->form == FILL_2D ? 2 : 3, given->dst, given->dst_pitch, given->dst_rows,
                           (memkind_extent){given->width, given->height, given->depth}, item, value);
    /* HIP would put such slices in one place. */
    fill->is_malformed |= given->depth > 1 && !given->dst_rows && given->dst_pitch != given->width;
    return 1;
}

static int read_fill_node(FillParms node, memkind_copy_ *fill) {
    size_t bytes = memkind_advance_(0, node.width, node.item);
    if (node.item != 1 && node.item != 2 && node.item != 4) return 0;
    memkind_read_fill_(fill, node.height > 1 ? 2 : 1, node.dst, node.height > 1 ? node.pitch : bytes, 0,
                       (memkind_extent){bytes, node.height, 1}, node.item, node.value);
    return 1;
}

static int takes_old_fill_parms(const memkind_runtime_ *hip, Form form) {
    return form == DRIVER_FILL_PARMS && running_version(hip) < 700;
}

/* False if it is no copy or fill, or one that HIP will refuse whatever its memory is. A batch is read an
 * entry at a time. */
int read_call(const memkind_runtime_ *hip, const Call *row, const Arguments *call, size_t entry,
              Structure *structure, Reading *reading) {
    const void *given = (const void *)call->parms;
    memkind_copy_ *copy = &reading->copy;
    Form form = row->form;
    reading->remedies = reading->must_read_source = reading->is_doubtful = 0;
    reading->parms = NULL, reading->dst_place = reading->src_place = NULL;
    if (form >= PARMS_3D && !given) return 0;
    switch (form) {
    case LINEAR:
    case LINEAR_WITHOUT_KIND:
        return read_linear(reading, call->dst, call->src, call->width,
                           form == LINEAR ? (int)call->kind : MEMKIND_DEFAULT_KIND_);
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
    case PEER:
        return read_gpus(hip, reading, (int)call->dst_gpu, (int)call->src_gpu) &&
               read_linear(reading, call->dst, call->src, call->width, MEMKIND_ON_DEVICE_);
    case PEER_3D: {
        const Peer3D *peer = given;
        structure->parms = (memkind_call3d_){{peer->src.array, peer->src.at, peer->src.in, peer->dst.array,
                                              peer->dst.at, peer->dst.in, peer->extent}, MEMKIND_ON_DEVICE_};
        return read_gpus(hip, reading, peer->dst.gpu, peer->src.gpu) &&
               read_parms(reading, &structure->parms);
    }
    case TO_SYMBOL:
    case FROM_SYMBOL:
        return read_symbol_copy(hip, form, call, reading);
    case BATCH:
        return call->dst && call->src && call->width &&
               read_linear(reading, ((uintptr_t *)call->dst)[entry], ((uintptr_t *)call->src)[entry],
                           ((size_t *)call->width)[entry], MEMKIND_DEFAULT_KIND_);
    case BATCH_3D:
        return read_batch_entry((const BatchEntry *)given + entry, &structure->parms, reading);
    case FILL_1D:
    case FILL_2D:
    case FILL_3D:
        return read_fill(row, call, copy);
    case FILL_PARMS:
    case DRIVER_FILL_PARMS: {
        if (!takes_old_fill_parms(hip, form)) return read_fill_node(*(const FillParms *)given, copy);
        const FillParmsBefore7 *old = given;
        FillParms node = {old->dst, old->item, old->height, old->pitch, old->value, old->width};
        return read_fill_node(node, copy);
    }
    case PARMS_3D:
        return read_parms(reading, memcpy(&structure->parms, given, sizeof structure->parms));
    case NODE_PARMS:
        memcpy(&structure->node, given, sizeof structure->node);
        if (structure->node.type == MEMSET_NODE) return read_fill_node(structure->fill_node.parms, copy);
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

static void amend_fill_node(const memkind_runtime_ *hip, Form form, const memkind_copy_ *fill,
                            Structure *structure) {
    unsigned item = fill->item, value = fill->pattern >> (32 - 8 * item);
    FillParms node = {fill->dst.address, item, fill->height, fill->dst.pitch, value, fill->width / item};
    FillParmsBefore7 old = {node.dst, node.pitch, value, item, node.width, node.height};
    if (form == NODE_PARMS) structure->fill_node.parms = node;
    else if (!takes_old_fill_parms(hip, form)) structure->fill = node;
    else structure->fill_before_7 = old;
}

/* The other forms lack the arguments that a remedy would change. */
int can_amend(Form form) { return form != PEER_3D && form != BATCH_3D; }

/* Changes only what the copy's faults need. */
void amend_call(const memkind_runtime_ *hip, Form form, const Reading *reading, Arguments *arguments,
                Structure *structure) {
    const memkind_copy_ *copy = &reading->copy;
    memkind_call3d_ *call = reading->parms;
    if (arguments->stream == MEMKIND_LEGACY_STREAM_) arguments->stream = 0;
    if (!reading->remedies) return;
    arguments->parms = (uintptr_t)structure;
    if (copy->item) {
        amend_fill_node(hip, form, copy, structure);
        return;
    }
    /* A restated pointer has an offset, even if the caller's had none. */
    int gains_offset = reading->remedies & RESTATE && hip->has[MEMKIND_DEFAULT_KIND_OFFSET_];
    if (reading->remedies & (RELABEL | SET_BOTH_POINTERS) || gains_offset) {
        arguments->kind = (uintptr_t)kind_of(reading);
        if (call) call->kind = kind_of(reading);
        if (reading->dst_place) amend_place(hip, reading->dst_place, &copy->dst, reading->dst_label);
        if (reading->src_place) amend_place(hip, reading->src_place, &copy->src, reading->src_label);
    }
    if (reading->remedies & AVOID_KERNEL) {
        arguments->kind = KIND_WITHOUT_COMPUTE_UNITS;
        if (call) call->kind = KIND_WITHOUT_COMPUTE_UNITS;
    }
    if (reading->remedies & RESTATE) memkind_restate_(copy, &call->parms);
}
