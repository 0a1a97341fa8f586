/* ---- Which faults touch a fill. It is read as a copy whose one side stands for both ---- */

/* `rows` is the distance between slices. HIP does not read it if the rows have no gaps. */
static inline void memkind_read_fill_(memkind_copy_ *fill, int axes, uintptr_t dst, size_t pitch, size_t rows,
                                      memkind_extent extent, unsigned item, uint32_t value) {
    const memkind_pos origin = {0, 0, 0};
    memset(fill, 0, sizeof *fill);
    fill->axes = axes, fill->width = extent.width, fill->height = extent.height, fill->depth = extent.depth;
    if (extent.depth == 1 || (pitch == extent.width && rows < extent.height)) rows = 0;
    memkind_place_(fill, &fill->dst, dst, origin, pitch, rows);
    fill->is_malformed |= !pitch || extent.width % item;
    fill->src = fill->dst, fill->item = item;
    fill->pattern = item == 1 ? (value & 0xFF) * 0x01010101 : item == 2 ? (value & 0xFFFF) * 0x10001 : value;
}

static inline uint32_t memkind_rotate_(uint32_t pattern, size_t bytes) {
    unsigned bits = (unsigned)(bytes % 4 * 8);
    return bits ? pattern >> bits | pattern << (32 - bits) : pattern;
}

/* The smallest item that gives the same bytes. */
static inline unsigned memkind_period_(uint32_t pattern) {
    return memkind_rotate_(pattern, 1) == pattern ? 1 : memkind_rotate_(pattern, 2) == pattern ? 2 : 4;
}

/* The fault, if HIP fills this memory with the CPU. It then knows nothing of rows, or of alignment. */
static inline int memkind_cpu_fill_fault_(const memkind_runtime_ *hip, const memkind_memory_ *memory) {
    int fault = memory->type == MEMKIND_MANAGED                ? MEMKIND_MANAGED_MEMSET_FILLS_ONE_ROW_
                : hip->has[MEMKIND_MEMSET_FILLS_ONE_ROW_AGAIN_] ? MEMKIND_MEMSET_FILLS_ONE_ROW_AGAIN_
                                                                : MEMKIND_MEMSET_FILLS_ONE_ROW_;
    return memory->type != MEMKIND_DEVICE && hip->has[fault] ? fault : (int)MEMKIND_NO_QUIRK_;
}

/* UNALIGNED_MEMSET_OVERRUNS: HIP fills up to the next 8-byte boundary, however few bytes it is given. */
static inline int memkind_is_too_short_(const memkind_runtime_ *hip, const memkind_side_ *dst, size_t bytes) {
    return hip->has[MEMKIND_UNALIGNED_MEMSET_OVERRUNS_] && bytes < (0 - dst->address) % 8 &&
           dst->memory.type == MEMKIND_DEVICE;
}

/* The size that HIP takes an allocation to have. */
static inline size_t memkind_block_bytes_(const memkind_memory_ *memory) {
    return memory->seam ? (size_t)MEMKIND_POOL_CHUNK_ : memory->size;
}

/* Those of a graph's memset nodes. Returns whether a node of several rows can be trusted. */
static inline int memkind_judge_captured_fill_(const memkind_runtime_ *hip, memkind_copy_ *fill) {
    if (fill->dst.memory.type == MEMKIND_PINNED)
        fill->on_host = memkind_note_(hip, fill, MEMKIND_PINNED_MEMSET_NODE_LOST_);
    if (fill->axes == 1) return 1;
    if (fill->is_node) memkind_note_(hip, fill, MEMKIND_MEMSET_NODE_WRONG_);
    else if (fill->axes == 2) memkind_note_(hip, fill, MEMKIND_CAPTURED_MEMSET_REFUSED_);
    else memkind_note_(hip, fill, MEMKIND_CAPTURED_MEMSET_LOST_);
    if (fill->depth > 1) memkind_note_(hip, fill, MEMKIND_CAPTURED_MEMSET_SLICES_WRONG_);
    if (!fill->is_node && memkind_period_(fill->pattern) > 1)
        memkind_note_(hip, fill, MEMKIND_CAPTURED_MEMSET_LOSES_ITEM_SIZE_);
    if (memkind_advance_(0, fill->dst.pitch, fill->height) > memkind_block_bytes_(&fill->dst.memory))
        memkind_note_(hip, fill, MEMKIND_MEMSET_NODE_MISCHECKED_);
    return !hip->has[MEMKIND_CAPTURED_MEMSET_REFUSED_];
}

/* HIP fills on the stream's GPU. Only a 1D fill first gives that access to a peer's ordinary memory. */
static inline void memkind_place_fill_(const memkind_runtime_ *hip, memkind_copy_ *fill, int is_linear) {
    const memkind_side_ *dst = &fill->dst;
    int owner = dst->memory.device, is_grantable = 0;
    if (dst->memory.is_virtual) {
        if (memkind_access_(hip, fill->gpu, dst->pointer) & MEMKIND_WRITE_) return;
        owner = memkind_user_(hip, owner, dst->pointer);
        if (owner >= 0 && !(memkind_access_(hip, owner, dst->pointer) & MEMKIND_WRITE_))
            owner = MEMKIND_NO_GPU_;
    } else {
        if (owner == fill->gpu) return;
        is_grantable = memkind_are_peers_(hip, fill->gpu, owner) && !memkind_is_ipc_(hip, dst);
        if (is_grantable && (is_linear || memkind_grantee_(hip, fill->gpu, dst->pointer) == fill->gpu))
            return;
    }
    if (!memkind_is_captured_(hip, fill)) {
        if (owner < 0) memkind_note_refusal_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_);
        else if (memkind_note_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_)) fill->gpu = owner;
    } else if (is_grantable) {
        fill->by_rows |= memkind_note_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_);
    } else if (fill->fault_count && !fill->is_node) { /* curing those could turn a refusal into a crash */
        memkind_note_refusal_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_);
    } else { /* a graph may be launched on any GPU */
        memkind_note_left_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_);
    }
}

static inline void memkind_judge_fill_(const memkind_runtime_ *hip, memkind_copy_ *fill) {
    const memkind_side_ *dst = &fill->dst;
    const memkind_memory_ *memory = &dst->memory;
    size_t bytes = fill->width * fill->height * fill->depth, items = fill->width / fill->item;
    int is_one_run = dst->pitch == fill->width, has_rows = !is_one_run && fill->height * fill->depth > 1;
    int on_cpu = memkind_cpu_fill_fault_(hip, memory), is_captured;
    uintptr_t block_end = memory->seam ? memory->seam : memory->base + memory->size;
    if (memkind_is_empty_(fill)) {
        if (fill->axes < 3 && memkind_is_captured_(hip, fill))
            memkind_note_(hip, fill, MEMKIND_MEMSET_NODE_MISCHECKED_);
        return;
    }
    if (memkind_judge_unmapped_(hip, fill)) return;
    if ((fill->is_malformed || !memory->size) && fill->axes == 3 && memkind_is_captured_(hip, fill))
        memkind_note_refusal_(hip, fill, MEMKIND_CAPTURED_MEMSET_LOST_); /* HIP would not even check it */
    if (!memory->size || memory->hsa_type) return;
    if (dst->pitch < fill->width || (dst->pitch > INTPTR_MAX && has_rows))
        memkind_note_refusal_(hip, fill, MEMKIND_MEMSET_NARROW_PITCH_ACCEPTED_);
    if (fill->is_malformed || (fill->overruns = !memkind_is_in_bounds_(hip, fill, dst))) return;
    is_captured = (fill->axes > 1 || memory->type == MEMKIND_PINNED) && memkind_is_captured_(hip, fill);
    fill->is_cut = fill->axes > 1 || hip->version < 604; /* later, HIP lets a 1D fill cross chunks */
    fill->by_rows = on_cpu || memkind_period_(fill->pattern) > 1;
    if (is_captured && !memkind_judge_captured_fill_(hip, fill)) fill->by_rows = 1;
    if (is_one_run && !memkind_is_dense_(fill)) memkind_note_(hip, fill, MEMKIND_MEMSET_IGNORES_SLICE_PITCH_);
    if (on_cpu && has_rows && fill->height > 1) memkind_note_(hip, fill, on_cpu);
    if (fill->is_cut && memory->is_virtual && bytes > block_end - dst->address)
        memkind_note_(hip, fill, MEMKIND_MEMSET_CHUNK_BOUNDS_);
    if (!has_rows && memkind_is_too_short_(hip, dst, bytes))
        memkind_note_(hip, fill, MEMKIND_UNALIGNED_MEMSET_OVERRUNS_);
    if (fill->item > 1 && !on_cpu) {
        /* From 6.2, HIP is right about items that end by the next 16-byte boundary. */
        int is_brief = !has_rows && bytes <= (0 - dst->address) % 16 && hip->version >= 602;
        if ((dst->address | (has_rows ? dst->pitch : 0)) % fill->item && !is_brief)
            memkind_note_(hip, fill, MEMKIND_WIDE_MEMSET_UNALIGNED_);
        if (has_rows && items % 16) memkind_note_(hip, fill, MEMKIND_WIDE_MEMSET_OVERRUNS_);
    }
    /* A piece that is too short for HIP's 1D fill goes to its 2D kernel. */
    if (fill->fault_count && hip->has[MEMKIND_UNALIGNED_MEMSET_OVERRUNS_]) is_one_run = 0;
    if (memory->type == MEMKIND_DEVICE) memkind_place_fill_(hip, fill, is_one_run && memkind_is_dense_(fill));
}
