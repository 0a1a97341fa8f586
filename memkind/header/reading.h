/* ---- What a call means, and the place for the verdict on it ---- */

typedef struct {
    uintptr_t pointer, address; /* as given, and of the first byte. Null for a texture array */
    size_t pitch, slice;
    int is_array;
    memkind_memory_ memory;
} memkind_side_;

enum { MEMKIND_AVOIDED_ = 1, MEMKIND_REFUSED_, MEMKIND_LEFT_ };

typedef struct {
    /* The call */
    int axes, kind, blocking, is_node;
    uintptr_t stream;
    memkind_side_ dst, src;
    size_t width, height, depth;
    const memkind_memcpy3d_parms *parms;
    int is_malformed; /* it is for HIP to refuse, or its meaning differs between releases */
    int is_one_call;  /* it cannot be cut, or moved to another GPU */
    unsigned item;    /* the bytes in a fill's item, or 0 for a copy */
    uint32_t pattern; /* a fill's first four bytes */
    /* The verdict */
    unsigned char faults[MEMKIND_QUIRK_COUNT_]; /* by quirk: what becomes of it, if it touches this copy */
    int fault_count, left_count; /* of those that are avoided or refused, and of the others */
    int overruns, is_refused, stream_gpu, gpu;
    int by_rows, linear_rows; /* one call a row; such a call is 1D */
    int on_host;              /* it is captured as a host function */
    int is_cut;               /* at the seams of virtual memory, although HIP would take it whole */
} memkind_copy_;

/* sum + count * step, or SIZE_MAX. */
static inline size_t memkind_advance_(size_t sum, size_t count, size_t step) {
    int overflows = __builtin_mul_overflow(count, step, &step) || __builtin_add_overflow(sum, step, &sum);
    return overflows ? SIZE_MAX : sum;
}

static inline uintptr_t memkind_end_(const memkind_copy_ *copy, const memkind_side_ *side) {
    uintptr_t last_slice = memkind_advance_(side->address, copy->depth - 1, side->slice);
    return memkind_advance_(memkind_advance_(last_slice, copy->height - 1, side->pitch), 1, copy->width);
}

static inline int memkind_is_empty_(const memkind_copy_ *copy) {
    return !copy->width || !copy->height || !copy->depth;
}

static inline int memkind_is_dense_(const memkind_copy_ *copy) {
    size_t bytes = copy->width * copy->height * copy->depth;
    return memkind_end_(copy, &copy->dst) - copy->dst.address == bytes &&
           memkind_end_(copy, &copy->src) - copy->src.address == bytes;
}

/* A pitch or a number of rows of 0 means tightly packed. */
static inline void memkind_place_(memkind_copy_ *copy, memkind_side_ *side, uintptr_t pointer,
                                  memkind_pos at, size_t pitch, size_t rows) {
    side->pointer = pointer;
    side->pitch = pitch ? pitch : copy->width;
    side->slice = memkind_advance_(0, side->pitch, pitch && rows ? rows : copy->height);
    side->address = memkind_advance_(memkind_advance_(pointer, at.z, side->slice), at.y, side->pitch);
    side->address = memkind_advance_(side->address, 1, at.x);
    copy->is_malformed |= !pointer || side->pitch < copy->width || (rows && rows < copy->height);
}

static inline void memkind_read_2d_(memkind_copy_ *copy, int axes, uintptr_t dst, size_t dst_pitch,
                                    uintptr_t src, size_t src_pitch, size_t width, size_t height) {
    const memkind_pos origin = {0, 0, 0};
    memset(copy, 0, sizeof *copy);
    copy->axes = axes, copy->width = width, copy->height = height, copy->depth = 1;
    memkind_place_(copy, &copy->dst, dst, origin, dst_pitch, 0);
    memkind_place_(copy, &copy->src, src, origin, src_pitch, 0);
    copy->dst.pitch = dst_pitch, copy->src.pitch = src_pitch;
    copy->is_malformed |= !dst_pitch || !src_pitch;
}

static inline void memkind_read_side_(memkind_copy_ *copy, memkind_side_ *side, const void *array,
                                      memkind_pos at, memkind_pitched_ptr given) {
    memkind_place_(copy, side, (uintptr_t)given.ptr, at, given.pitch, given.ysize);
    side->is_array = array != NULL;
    copy->is_malformed |= array || given.xsize > given.pitch || at.x > side->pitch - copy->width ||
                          (given.ysize && at.y > given.ysize - copy->height);
}

static inline void memkind_read_3d_(memkind_copy_ *copy, const memkind_memcpy3d_parms *parms) {
    memset(copy, 0, sizeof *copy);
    copy->axes = 3, copy->parms = parms;
    copy->width = parms->extent.width, copy->height = parms->extent.height, copy->depth = parms->extent.depth;
    memkind_read_side_(copy, &copy->dst, parms->dstArray, parms->dstPos, parms->dstPtr);
    memkind_read_side_(copy, &copy->src, parms->srcArray, parms->srcPos, parms->srcPtr);
}

/* Notes that a fault touches a copy and is avoided, if this release has it. Returns whether it does. */
static inline int memkind_note_(const memkind_runtime_ *hip, memkind_copy_ *copy, int quirk) {
    if (hip->has[quirk]) copy->faults[quirk] = MEMKIND_AVOIDED_, copy->fault_count++;
    return hip->has[quirk];
}

static inline void memkind_note_refusal_(const memkind_runtime_ *hip, memkind_copy_ *copy, int quirk) {
    if (memkind_note_(hip, copy, quirk)) copy->faults[quirk] = MEMKIND_REFUSED_, copy->is_refused = 1;
}

static inline void memkind_note_left_(const memkind_runtime_ *hip, memkind_copy_ *copy, int quirk) {
    if (hip->has[quirk]) copy->faults[quirk] = MEMKIND_LEFT_, copy->left_count++;
}

static inline int memkind_is_captured_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    int state = copy->is_node;
    if (copy->stream) memkind_quietly_(hip, hip->is_capturing(copy->stream, &state));
    return state != 0;
}

/* For a copy that a graph may crash on. Curing its other faults would only take away HIP's refusal. */
static inline void memkind_leave_to_hip_(const memkind_runtime_ *hip, memkind_copy_ *copy, int reason) {
    int quirk;
    for (quirk = 0; quirk < MEMKIND_QUIRK_COUNT_; quirk++)
        if (copy->faults[quirk] || quirk == reason) memkind_note_left_(hip, copy, quirk);
    copy->fault_count = 0, copy->is_malformed = 1;
}
