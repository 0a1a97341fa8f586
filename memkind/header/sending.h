/* ---- Making the copy ---- */

/* The 3D form that every release takes: POSITION_MISCHECKED and VOLUME_MISCHECKED. */
static inline void memkind_restate_(const memkind_copy_ *copy, memkind_memcpy3d_parms *parms) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    const memkind_memcpy3d_parms restated = {
        NULL, {0, 0, 0}, {(void *)src->address, src->pitch, 0, src->slice / src->pitch},
        NULL, {0, 0, 0}, {(void *)dst->address, dst->pitch, 0, dst->slice / dst->pitch},
        {copy->width, copy->height, copy->depth}};
    *parms = restated;
}

static inline int memkind_call_hip_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int axes) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    int waits = copy->blocking && !copy->stream, kind = copy->kind;
    memkind_call3d_ call;
    if (axes == 1)
        return waits ? hip->copy1d(dst->address, src->address, copy->width, kind)
                     : hip->copy1d_async(dst->address, src->address, copy->width, kind, copy->stream);
    if (axes == 2)
        return waits ? hip->copy2d(dst->address, dst->pitch, src->address, src->pitch, copy->width,
                                   copy->height, kind)
                     : hip->copy2d_async(dst->address, dst->pitch, src->address, src->pitch, copy->width,
                                         copy->height, kind, copy->stream);
    if (copy->is_malformed || memkind_is_empty_(copy)) call.parms = *copy->parms;
    else memkind_restate_(copy, &call.parms);
    call.kind = kind;
    return waits ? hip->copy3d(&call) : hip->copy3d_async(&call, copy->stream);
}

/* The bytes from a piece's start to the end of a block that the whole copy does not lie in, or 0. That is a
 * chunk of virtual memory or of a pool, or a registration. HIP refuses a piece that leaves either. */
static inline size_t memkind_room_(const memkind_runtime_ *hip, const memkind_copy_ *piece,
                                   const memkind_side_ *side) {
    memkind_memory_ block;
    int has_seams = piece->faults[MEMKIND_PARTLY_REGISTERED_REFUSED_] ||
                    piece->faults[MEMKIND_VMM_CHUNK_BOUNDS_] ||
                    (side->memory.is_virtual && (side->memory.size > MEMKIND_POOL_CHUNK_ || piece->is_cut));
    int may_differ = side->memory.size ? has_seams : side->address != side->pointer;
    if (!may_differ || memkind_locate_(hip, side->address, &block) || !block.size) return 0;
    return (block.seam ? block.seam : block.base + block.size) - side->address;
}

static inline int memkind_send_(const memkind_runtime_ *hip, memkind_copy_ piece);
static inline int memkind_send_on_owner_(const memkind_runtime_ *hip, const memkind_copy_ *copy);
static inline int memkind_fill_(const memkind_runtime_ *hip, const memkind_copy_ *fill);

/* The rest of a copy may start in other chunks or registrations, for which HIP chooses another GPU. */
static inline int memkind_send_rest_(const memkind_runtime_ *hip, memkind_copy_ rest) {
    memkind_copy_ there = rest;
    if (hip->gpus < 2 || !memkind_needs_mapping_(hip, &rest)) return memkind_send_(hip, rest);
    rest.stream_gpu = there.stream_gpu = rest.gpu;
    memkind_locate_(hip, there.dst.pointer = rest.dst.address, &there.dst.memory);
    memkind_locate_(hip, there.src.pointer = rest.src.address, &there.src.memory);
    memkind_place_virtual_(hip, &there);
    if (there.is_refused) return memkind_refuse_(hip);
    rest.gpu = there.gpu, rest.by_rows = there.by_rows, rest.linear_rows = there.linear_rows;
    return rest.gpu == rest.stream_gpu ? memkind_send_(hip, rest) : memkind_send_on_owner_(hip, &rest);
}

/* Sends the first `count` steps of one of the piece's axes, and then the rest. */
static inline int memkind_send_in_two_(const memkind_runtime_ *hip, memkind_copy_ *piece, size_t *length,
                                       size_t count, size_t dst_step, size_t src_step) {
    size_t rest = *length - count;
    int status;
    *length = count;
    if ((status = memkind_send_(hip, *piece)) != 0) return status;
    piece->dst.address += count * dst_step, piece->src.address += count * src_step, *length = rest;
    return memkind_send_rest_(hip, *piece);
}

/* One row is cut at the first seam, or halved if no pitch can be as long. The form of call is chosen after
 * the cut, since what lies beyond a seam may be other memory. */
static inline int memkind_send_row_(const memkind_runtime_ *hip, memkind_copy_ *row, size_t dst_room,
                                    size_t src_room) {
    size_t count = row->width;
    int is_on_host = !memkind_kind_between_(row->dst.memory.type, row->src.memory.type);
    row->by_rows = 0;
    if (dst_room && dst_room < count) count = dst_room;
    if (src_room && src_room < count) count = src_room;
    if (count < row->width) return memkind_send_in_two_(hip, row, &row->width, count, 1, 1);
    if (dst_room && src_room && row->linear_rows && is_on_host) { /* a pageable side may now be registered */
        if (memkind_is_captured_(hip, row)) row->linear_rows = row->kind = 0; /* CAPTURED_HOST_LINEAR too */
        else if (hip->has[MEMKIND_HOST_COPY_CRASHES_]) row->linear_rows = 0, row->kind = MEMKIND_TO_DEVICE_;
    }
    row->dst.pitch = row->src.pitch = row->linear_rows ? 0 : (count + 3) / 4 * 4;
    if (row->dst.pitch > MEMKIND_MOST_PITCH_)
        return memkind_send_in_two_(hip, row, &row->width, count / 2, 1, 1);
    return memkind_call_hip_(hip, row, row->linear_rows ? 1 : 2);
}

/* Whether one 2D or 3D call can be trusted with a side. */
static inline int memkind_fits_(const memkind_copy_ *piece, const memkind_side_ *side, size_t room) {
    if (room && room < memkind_end_(piece, side) - side->address) return 0;
    return side->pitch <= MEMKIND_MOST_PITCH_ && (piece->depth == 1 || side->slice <= MEMKIND_MOST_PITCH_);
}

/* Halves a copy, first its slices and then its rows, until HIP can be trusted with each piece. */
static inline int memkind_send_(const memkind_runtime_ *hip, memkind_copy_ piece) {
    const memkind_side_ *dst = &piece.dst, *src = &piece.src;
    size_t dst_room = memkind_room_(hip, &piece, dst), src_room = memkind_room_(hip, &piece, src);
    if (piece.by_rows && memkind_is_dense_(&piece))
        piece.width *= piece.height * piece.depth, piece.height = piece.depth = 1;
    if (piece.height == 1 && piece.depth == 1) return memkind_send_row_(hip, &piece, dst_room, src_room);
    if (!piece.by_rows && piece.height * piece.depth <= MEMKIND_MOST_ROWS_ &&
        memkind_fits_(&piece, dst, dst_room) && memkind_fits_(&piece, src, src_room))
        return memkind_call_hip_(hip, &piece, piece.depth > 1 ? 3 : 2);
    if (piece.depth > 1)
        return memkind_send_in_two_(hip, &piece, &piece.depth, piece.depth / 2, dst->slice, src->slice);
    return memkind_send_in_two_(hip, &piece, &piece.height, piece.height / 2, dst->pitch, src->pitch);
}

/* Makes one GPU's stream follow another's, and leaves the follower's GPU current. */
static inline int memkind_hand_over_(const memkind_runtime_ *hip, int from_gpu, uintptr_t from, int to_gpu,
                                     uintptr_t to) {
    void *event = NULL;
    int status = hip->set_device(from_gpu);
    if (!status) status = hip->create_event(&event, MEMKIND_UNTIMED_EVENT_);
    if (!status) status = hip->record_event(event, from);
    hip->set_device(to_gpu);
    if (!status) status = hip->wait_event(to, event, 0);
    if (event) hip->destroy_event(event);
    return status;
}

static inline int memkind_send_on_owner_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    memkind_copy_ moved = *copy;
    int current = 0, status, handed_back;
    hip->get_device(&current);
    moved.stream = 0;
    status = memkind_hand_over_(hip, copy->stream_gpu, copy->stream, copy->gpu, 0);
    if (!status) status = copy->item ? memkind_fill_(hip, &moved) : memkind_send_(hip, moved);
    handed_back = memkind_hand_over_(hip, copy->gpu, 0, copy->stream_gpu, copy->stream);
    hip->set_device(current);
    if (status == MEMKIND_INVALID_VALUE_) return memkind_refuse_(hip); /* the calls since have erased it */
    return status ? status : handed_back;
}
