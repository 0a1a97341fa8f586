/* Decides what becomes of one call, and acts on that. A call that no fault touches is left as it is. */
#include "faults.h"

enum { FORWARD = -1 };

/* What the guard may do beyond its corrections, or that it must do nothing. */
enum { WAITS = 1, DISTRUSTS = 2, STRICT = WAITS | DISTRUSTS, OBSERVES = 4 };

typedef struct {
    const memkind_runtime_ *hip;
    int mode;
    const Call *call;
    void (*tell)(const Call *, void *caller, const memkind_runtime_ *, const memkind_copy_ *); /* or null */
    void *caller;
} Review;

typedef struct {
    Reading reading;
    int wait; /* the fault for which the host is to wait, if any */
} Decision;

/* Wrong bytes that cannot be corrected are refused. If they are in doubt, only the strict guard does so. */
static void refuse_wrong_bytes(const Review *review, Reading *reading) {
    memkind_copy_ *copy = &reading->copy;
    int is_certain = copy->is_node && !reading->is_doubtful && !copy->dst.is_array && !copy->src.is_array;
    if (!is_certain && !(review->mode & DISTRUSTS)) return;
    for (int quirk = 0; quirk < MEMKIND_QUIRK_COUNT_; quirk++)
        if (copy->faults[quirk] == MEMKIND_LEFT_ && FAULTS[quirk].harm == WRONG_BYTES &&
            quirk != MEMKIND_VMM_COPIES_LOST_) /* which is harmless until a kernel uses the memory */
            memkind_note_refusal_(review->hip, copy, quirk);
}

static int can_remake(const memkind_copy_ *copy) {
    return !copy->is_node && (memkind_is_empty_(copy) || (!copy->is_malformed && !copy->is_one_call));
}

/* False if the call cannot be judged. */
static int decide(const Review *review, const Arguments *arguments, size_t entry, int is_one_call,
                  Structure *structure, Decision *decision) {
    const memkind_runtime_ *hip = review->hip;
    const Call *call = review->call;
    Reading *reading = &decision->reading;
    memkind_copy_ *copy = &reading->copy;
    decision->wait = MEMKIND_NO_QUIRK_;
    if (!read_call(hip, call, arguments, entry, structure, reading)) return 0;
    copy->blocking = call->flags & BLOCKING, copy->stream = arguments->stream;
    copy->is_one_call = is_one_call;
    if (call->flags & PER_THREAD && copy->stream <= MEMKIND_LEGACY_STREAM_) {
        if (copy->stream) memkind_note_(hip, copy, MEMKIND_LEGACY_STREAM_CRASHES_);
        copy->stream = MEMKIND_PER_THREAD_STREAM_;
    }
    if (memkind_survey_(hip, copy)) return copy->faults[MEMKIND_STREAMS_UNCHECKED_];
    copy->is_node = call->flags & NODE;
    if (copy->item) review_fill(hip, reading, review->mode & DISTRUSTS);
    else review_copy(hip, call, arguments, reading);
    if (reading->remedies & REMAKE && !can_remake(copy) && !copy->is_refused && !copy->overruns) {
        /* The header can pass on a malformed call only in one of its own forms. */
        if (copy->left_count || call->form >= PEER_3D) memkind_leave_to_hip_(hip, copy, MEMKIND_NO_QUIRK_);
        reading->remedies &= copy->fault_count ? ~REMAKE : 0;
    }
    if (copy->left_count) refuse_wrong_bytes(review, reading);
    int wait = copy->item ? MEMKIND_NO_QUIRK_ : lacks_wait(hip, call->form, reading);
    if (!hip->has[wait] || memkind_is_empty_(copy) || (copy->is_malformed && !copy->is_one_call) ||
        memkind_is_captured_(hip, copy))
        return 1;
    if (review->mode & WAITS && can_remake(copy)) avoid(hip, reading, decision->wait = wait, REMAKE);
    else memkind_note_left_(hip, copy, wait);
    return 1;
}

/* Orders the current GPU's null stream against those of a peer copy's GPUs, before or after the copy. */
static int join_gpus(const memkind_runtime_ *hip, const Reading *reading, int is_after) {
    int current = reading->copy.stream_gpu, gpus[] = {reading->src_gpu, reading->dst_gpu}, status = 0;
    for (int side = 0; side < 2 - (gpus[0] == gpus[1]) && !status; side++) {
        int leader = is_after ? current : gpus[side], follower = is_after ? gpus[side] : current;
        if (leader != follower) status = memkind_hand_over_(hip, leader, 0, follower, 0);
    }
    hip->set_device(current);
    return status;
}

/* Has the header make or refuse the call. */
static int remake(const Review *review, Decision *decision) {
    const memkind_runtime_ *hip = review->hip;
    memkind_copy_ *copy = &decision->reading.copy;
    int joins = copy->faults[MEMKIND_PEER_COPY_UNORDERED_], status = 0;
    if (copy->overruns || copy->is_refused) return memkind_refuse_(hip);
    /* From that release on, hipMemcpyPeer never waits. */
    if (review->call->form == PEER && hip->has[MEMKIND_DEVICE_COPY_RETURNS_EARLY_]) copy->blocking = 0;
    if (joins) status = join_gpus(hip, &decision->reading, 0);
    if (decision->wait == MEMKIND_PAGEABLE_COPY_UNORDERED_) status = hip->synchronize(copy->stream);
    if (!status) status = memkind_perform_(hip, copy);
    if (!status && joins) status = join_gpus(hip, &decision->reading, 1);
    return !status && decision->wait ? hip->synchronize(copy->stream) : status;
}

static int needs_header(const Decision *decision) {
    const memkind_copy_ *copy = &decision->reading.copy;
    return decision->reading.remedies & REMAKE || copy->overruns || copy->is_refused;
}

static void tell(const Review *review, const memkind_copy_ *copy) {
    if (review->tell && (copy->fault_count || copy->left_count || copy->overruns))
        review->tell(review->call, review->caller, review->hip, copy);
}

typedef struct {
    memkind_copy_ faults; /* of all entries together */
    size_t judged;        /* the index of the first entry that is refused, or else the count */
    int is_one_call, needs_header;
} Batch;

/* A batch stays one call if it has attributes, a texture array, or an entry that HIP will refuse. */
static Batch decide_batch(const Review *review, const Arguments *arguments, int is_one_call) {
    Batch batch = {.is_one_call = is_one_call};
    Structure structure;
    Decision decision;
    memkind_copy_ *all = &batch.faults, *entry = &decision.reading.copy;
    for (; batch.judged < arguments->count; batch.judged++) {
        if (!decide(review, arguments, batch.judged, is_one_call, &structure, &decision)) {
            batch.is_one_call = 1;
            break;
        }
        if (!is_one_call && !entry->is_refused && (!can_remake(entry) || memkind_is_empty_(entry)))
            return decide_batch(review, arguments, 1);
        for (int quirk = 0; entry->fault_count + entry->left_count && quirk < MEMKIND_QUIRK_COUNT_; quirk++)
            if (entry->faults[quirk] > all->faults[quirk] || entry->faults[quirk] == MEMKIND_REFUSED_)
                all->faults[quirk] = entry->faults[quirk], all->fault_count++;
        /* An attribute may give a pointer another meaning. */
        all->overruns = entry->overruns && !arguments->attributes;
        all->is_refused = entry->is_refused, batch.needs_header |= needs_header(&decision);
        if (all->overruns || all->is_refused) break;
    }
    return batch;
}

/* A batch that a fault touches is made an entry at a time, as HIP itself makes it. */
static int review_batch(const Review *review, const Arguments *arguments, Structure *structure) {
    Batch batch = decide_batch(review, arguments, arguments->attributes || !arguments->failed);
    Decision decision;
    size_t entry, *failed = arguments->failed ? (size_t *)arguments->failed : &entry;
    int status = 0;
    tell(review, &batch.faults);
    if (review->mode & OBSERVES) return FORWARD;
    if (batch.faults.overruns || batch.faults.is_refused)
        return *failed = batch.judged, memkind_refuse_(review->hip);
    if (batch.is_one_call || !batch.needs_header) return FORWARD;
    for (entry = 0; entry < arguments->count && !status; entry += !status)
        status = decide(review, arguments, entry, 0, structure, &decision) ? remake(review, &decision)
                                                                          : memkind_refuse_(review->hip);
    *failed = status ? entry : SIZE_MAX;
    return status;
}

/* FORWARD if HIP is now to get the call, with `arguments` as they are left, which may point to `structure`.
 * Otherwise the call has been made or refused, and this is its status. */
int review_call(const Review *review, Arguments *arguments, Structure *structure) {
    Form form = review->call->form;
    Decision decision;
    if (form == BATCH || form == BATCH_3D) return review_batch(review, arguments, structure);
    if (!decide(review, arguments, 0, 0, structure, &decision)) return FORWARD;
    tell(review, &decision.reading.copy); /* first, since a fault that is left may end the process */
    if (review->mode & OBSERVES) return FORWARD;
    if (needs_header(&decision)) return remake(review, &decision);
    if (decision.reading.copy.fault_count)
        amend_call(review->hip, form, &decision.reading, arguments, structure);
    return FORWARD;
}
