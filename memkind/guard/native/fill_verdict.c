/* Adds to the header's verdict what becomes of a fill in a graph. It changes nothing. */

enum { PITCH_ALIGNMENT = 256 }; /* of hipMallocPitch */

/* Whether HIP would let a node be updated to these rows, at some width. It does only within the width that
 * was given to hipMallocPitch, which no query reveals: MEMSET_UPDATE_REFUSED. */
static int takes_update(const memkind_runtime_ *hip, const memkind_copy_ *fill, size_t width) {
    const FillParms byte = {fill->dst.memory.base, 1, 1, 0, 0, 1};
    const FillParms rows = {
        byte.dst, 1, fill->height > 1 ? fill->height : fill->depth, fill->dst.pitch, 0, width};
    void *graph, *node;
    if (memkind_quietly_(hip, hip->create_graph(&graph, 0))) return 0;
    int status = hip->add_fill_node(&node, graph, NULL, 0, &byte) || hip->set_fill_node(node, &rows);
    memkind_quietly_(hip, status);
    hip->destroy_graph(graph);
    return !status;
}

static int ends_at_padding(const memkind_runtime_ *hip, const memkind_copy_ *fill) {
    const memkind_side_ *dst = &fill->dst;
    return dst->pitch % PITCH_ALIGNMENT == 0 && (dst->address - dst->memory.base) % dst->pitch == 0 &&
           !takes_update(hip, fill, fill->width + 1);
}

/* A node can take smaller items that give the same bytes, and one row in place of several that touch. */
static void review_fill_node(const memkind_runtime_ *hip, Reading *reading) {
    memkind_copy_ *node = &reading->copy, other = *node;
    memkind_judge_fill_(hip, node);
    if (!node->fault_count || node->is_refused) return;
    other.item = memkind_period_(other.pattern);
    if (node->faults[MEMKIND_MEMSET_NODE_WRONG_] && memkind_is_dense_(node))
        other.axes = 1, other.width = other.dst.pitch = node->width * node->height, other.height = 1;
    memkind_judge_fill_(hip, &other);
    /* In memory from hipMallocPitch, the excess may be padding. AMD's own tests add nodes where it is not. */
    if (other.faults[MEMKIND_WIDE_MEMSET_OVERRUNS_] && takes_update(hip, node, node->width)) {
        reading->is_doubtful = other.fault_count == 1;
        if (ends_at_padding(hip, node))
            node->faults[MEMKIND_WIDE_MEMSET_OVERRUNS_] = 0, other.item = node->item;
    }
    for (int quirk = 0; quirk < MEMKIND_QUIRK_COUNT_; quirk++) {
        if (node->faults[quirk] && other.faults[quirk]) memkind_note_left_(hip, node, quirk);
        else if (node->faults[quirk]) reading->remedies = RESTATE;
    }
    node->item = other.item, node->width = other.width, node->height = other.height;
}

static void review_fill(const memkind_runtime_ *hip, Reading *reading, int is_strict) {
    memkind_copy_ *fill = &reading->copy;
    int faults_of_form = fill->fault_count;
    if (fill->is_node) review_fill_node(hip, reading);
    else memkind_judge_fill_(hip, fill);
    if (!fill->is_node && fill->fault_count > faults_of_form) reading->remedies |= REMAKE;
    size_t rows = reading->remedies & REMAKE ? fill->height * fill->depth : fill->height;
    if (rows < 2 || fill->is_malformed || fill->overruns || !fill->dst.memory.size ||
        !hip->has[MEMKIND_MEMSET_UPDATE_REFUSED_] || !memkind_is_captured_(hip, fill) ||
        takes_update(hip, fill, fill->width))
        return;
    /* The cure gives a graph more nodes, and of other types, so it is made only if asked for or for free. */
    int can_copy_rows = fill->dst.memory.type == MEMKIND_DEVICE && fill->dst.memory.device == fill->gpu &&
                        !fill->left_count;
    int is_free = reading->remedies & REMAKE && (fill->by_rows || can_copy_rows);
    if (is_free || (is_strict && can_copy_rows && !fill->is_node))
        avoid(hip, reading, MEMKIND_MEMSET_UPDATE_REFUSED_, REMAKE), fill->by_rows = 1;
    else memkind_note_left_(hip, fill, MEMKIND_MEMSET_UPDATE_REFUSED_);
}
