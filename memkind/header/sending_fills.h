/* ---- Making a fill ---- */

/* A few bytes that HIP's 1D kernel would overrun. Two slices in one place reach its 2D kernel, but a graph
 * has no such node, and so copies from memory that lasts. */
static inline int memkind_fill_short_(const memkind_runtime_ *hip, const memkind_copy_ *row, size_t count) {
    static unsigned char runs[256][8];
    const memkind_pitched_ptr place = {(void *)row->dst.address, 16, 0, 0};
    const memkind_extent extent = {count, 1, 2};
    int value = (int)(row->pattern & 0xFF);
    if (!memkind_is_captured_(hip, row)) return hip->fill3d_async(place, value, extent, row->stream);
    memset(runs[value], value, sizeof runs[value]);
    return hip->copy1d_async(row->dst.address, (uintptr_t)runs[value], count, MEMKIND_TO_DEVICE_,
                             row->stream);
}

/* One row, as runs of aligned items that stay within a block. Bytes that fit no item go singly. */
static inline int memkind_fill_row_(const memkind_runtime_ *hip, memkind_copy_ *row) {
    const memkind_side_ *dst = &row->dst;
    size_t item = memkind_period_(row->pattern);
    int status = 0;
    while (row->width && !status) {
        size_t room = memkind_room_(hip, row, dst), count = room && room < row->width ? room : row->width;
        int is_short = memkind_is_too_short_(hip, dst, count -= count % item), value = (int)row->pattern;
        if (dst->address % item || !count || (is_short && item > 1)) count = 1;
        if (memkind_is_too_short_(hip, dst, count)) status = memkind_fill_short_(hip, row, count);
        else if (count == 1 || item == 1)
            status = hip->fill8_async(dst->address, value & 0xFF, count, row->stream);
        else if (item == 2) status = hip->fill16_async(dst->address, value & 0xFFFF, count / 2, row->stream);
        else status = hip->fill32_async(dst->address, value, count / 4, row->stream);
        row->dst.address += count, row->width -= count, row->pattern = memkind_rotate_(row->pattern, count);
    }
    return status;
}

/* Gives a fill as few axes as its layout allows. */
static inline void memkind_merge_axes_(memkind_copy_ *fill) {
    memkind_side_ *dst = &fill->dst;
    int pass;
    for (pass = 0; pass < 2; pass++) {
        if (dst->pitch == fill->width) fill->width *= fill->height, fill->height = 1;
        if (fill->height == 1) dst->pitch = dst->slice;
        if (dst->slice == dst->pitch * fill->height) fill->height *= fill->depth, fill->depth = 1;
    }
    fill->src = *dst;
}

/* Halves a fill until HIP can be trusted with each piece. In a GPU's own memory, the second half is a copy of
 * the first, so that a fill which must go by rows does not take a call for each. */
static inline int memkind_send_fill_(const memkind_runtime_ *hip, memkind_copy_ piece) {
    const memkind_side_ *dst = &piece.dst;
    size_t room = memkind_room_(hip, &piece, dst), *length, step, rest;
    int status, fits, is_padded;
    memkind_merge_axes_(&piece);
    if (piece.height == 1) return memkind_fill_row_(hip, &piece);
    fits = memkind_fits_(&piece, dst, room);
    /* HIP wants room for the padding of a captured fill's last row: MEMSET_NODE_MISCHECKED. */
    is_padded = dst->pitch * piece.height <= memkind_block_bytes_(&dst->memory);
    if (fits && !piece.by_rows && piece.depth == 1 && (is_padded || !memkind_is_captured_(hip, &piece)))
        return hip->fill2d_async(dst->address, dst->pitch, (int)(piece.pattern & 0xFF), piece.width,
                                 piece.height, piece.stream);
    length = piece.depth > 1 ? &piece.depth : &piece.height, step = piece.depth > 1 ? dst->slice : dst->pitch;
    rest = *length / 2, *length -= rest;
    if ((status = memkind_send_fill_(hip, piece)) != 0) return status;
    piece.dst.address += *length * step, *length = rest;
    if (!fits || dst->memory.type != MEMKIND_DEVICE || dst->memory.device != piece.gpu)
        return memkind_send_fill_(hip, piece);
    piece.item = 0, piece.by_rows = 0, piece.kind = MEMKIND_ON_DEVICE_;
    return memkind_send_(hip, piece);
}

static inline int memkind_fill_(const memkind_runtime_ *hip, const memkind_copy_ *fill) {
    const memkind_side_ *dst = &fill->dst;
    const memkind_pitched_ptr place = {(void *)dst->address, dst->pitch, 0, dst->slice / dst->pitch};
    const memkind_extent extent = {fill->width, fill->height, fill->depth};
    if (fill->axes == 3 && !fill->fault_count)
        return hip->fill3d_async(place, (int)(fill->pattern & 0xFF), extent, fill->stream);
    return memkind_send_fill_(hip, *fill);
}
