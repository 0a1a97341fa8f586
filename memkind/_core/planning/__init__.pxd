cimport cython
from libc.stdint cimport int64_t

from memkind._core.operands cimport Axis, Layout, Request
from memkind._core.runtimes cimport PINNED, Address, Box, Memory


cdef extern from "arguments.h" nogil:
    enum:
        KERNEL_LANES, KERNEL_BATCH, KERNEL_BATCH_BYTES, TILE_BYTES, TILE_WORD
        KERNEL_AXES, KERNEL_PARTS, STAND_IN_BIT, BLOCK_BITS, MOST_BLOCKS, LISTED_BLOCKS, CYCLE_BYTES

    ctypedef struct Divisor:
        unsigned magic, shift

    ctypedef struct KernelAxis:
        long long[2] jump
        Divisor inner_length

    ctypedef struct TileAxis:
        long long[2] stride
        unsigned length, place_step, tiles, last_start
        Divisor by_tiles

    ctypedef struct TileWalk:
        unsigned length, runs, along_runs
        Divisor by_length

    ctypedef struct KernelPart:
        long long[2] start
        unsigned items, first_axis, end_axis

    ctypedef struct KernelArguments:
        long long shifts
        KernelPart* parts
        TileAxis[2] tile
        TileWalk[2] walk
        KernelAxis* axes

    ctypedef struct ListArguments:
        unsigned groups, axis_count, nbytes, widest_word
        long long[1][2] starts
        unsigned* sizes
        KernelAxis* axes

    ctypedef struct FillArguments:
        unsigned long long[2] cycle
        long long start, low, high
        unsigned word, words, axis_count
        KernelAxis* axes

cdef enum:  # the first kernel of each family, whose items double from 1 byte; and how many there are
    ITEMS = 0
    TILES = 5
    TILES_IN_WORDS = 10
    LIST = 12
    FILL = 13
    KERNELS = 14

cdef enum Answer:  # to whether layouts share a byte
    NO, YES, UNDECIDED

cdef enum:
    MOST_BUFFERS = 4  # down through scratch and pinned memory, and up again
    MOST_STEPS = 8  # the five copies between those, and their waits

cdef enum Action:  # the first three go on a stream
    RUNTIME_COPY, QUEUED_CPU_COPY, KERNEL, HSA_COPY, CPU_COPY, WAIT

cdef struct Chunks:  # cuts along `axis` (-1 is the width), and at every step of the outer ones
    int axis
    int64_t step, per_axis, count

cdef struct Boxes:  # a layout as `count` runtime calls
    int64_t count, phases, width_parts, row_parts, slice_parts, most_width, most_height, most_depth
    bint always_pitched
    Axis rows, slices
    Layout rest

cdef struct Launch:
    int kernel, parts
    int64_t groups, word  # the latter is the size of each access
    KernelArguments arguments

cdef struct ListLaunch:
    int count
    ListArguments arguments

ctypedef int64_t Pair[2]  # a number for each side

cdef struct Table:  # where the blocks of a batch lie
    Pair* starts
    Pair steps  # from a block to one that can be copied with it in one call
    bint[2] must_look_up  # a side, even if its blocks are evenly spaced
    Pair first, stride  # of the addresses that the layout gives them
    bint is_cut  # some entries are several blocks, the last of which may overlap the one before it

cdef struct Entry:  # one copy of a batch
    Address[2] start
    int64_t width, number, group
    const Layout* form  # its axes

cdef struct Conditions:
    bint blocking, capturing, peers, kernels
    void* stream_runtime  # of the stream that orders the copy
    int stream_device
    int over_budget, refusals  # how often the executor could not have a pinned block, and why
    bint no_scratch
    int64_t blocks, runs  # of a table
    bint saves_nodes  # a kernel should take the place of any two runtime calls
    bint is_fill  # so no detour may cross the link

cdef struct Buffer:  # `slots` blocks of `nbytes` for the executor to provide, which chunks use in turn
    Memory memory  # first, so that a step can point to it
    int64_t nbytes
    int first_slot, slots
    int order  # a chunk lies in it from address 0, with no gaps, in this side's order

cdef struct Step:  # a copy of one chunk; or a WAIT for the GPU that last used the chunk's slot in `dst`
    Action action
    const Memory* dst
    const Memory* src
    const Memory* gpu  # memory of the GPU that runs it; null for that of the copy's stream
    int lag  # how many chunks it stays behind the first step, so that the two work at once
    int kind, lead  # a kernel follows the order of the side `lead`
    bint always_pitched, always_linear, bypasses_cache
    int64_t slow_odd_rows
    const char* cycle  # if not null, the kernel reads nothing, and fills with these bytes

cdef struct Transfer:  # a layout, and the steps that are repeated for each of its chunks
    const Memory* dst
    const Memory* src
    const char* route
    const char* reason
    int step_count, buffer_count, lag
    bint overlapping, backwards, may_use_kernels, saves_nodes
    bint borrows  # it uses memory of memkind's, which a graph could not keep
    bint waits  # it must be done before the call goes on
    bint waits_first  # it would not wait for the streams' earlier work by itself
    Chunks chunks
    Step[MOST_STEPS] steps
    Buffer[MOST_BUFFERS] buffers
    Layout layout

cdef struct Plan:
    Memory dst, src
    Conditions conditions
    Py_ssize_t transfer_count
    Answer overlapping
    Buffer snapshot  # if it has a size, the first transfer fills it with the whole source
    Memory pairs  # a table of every two bytes, which the executor provides if a fill `wants_pairs`
    bint wants_pairs


@cython.final
cdef class Tuning:
    cdef public int64_t threads, staging_bytes
    cdef public bint kernels, peer_copies
    cdef public int64_t kernel_rows, kernel_bytes, most_launch_bytes, uploaded_table_bytes
    cdef public int64_t shared_launch_bytes, taken_over_bytes, taken_over_threads
    cdef public int64_t bytes_per_link_call, awaited_link_bytes, reordered_rows
    cdef public int64_t narrow_row_bytes, many_narrow_rows, sparse_pitch, few_rows
    cdef public int64_t scratch_rows, wide_row_bytes, many_odd_rows
    cdef public int64_t few_calls, bytes_per_call, most_captured_calls, most_rows
    cdef public int64_t chunks, least_chunk_bytes, most_chunk_bytes
    cdef public int64_t threaded_bytes, task_bytes, most_tasks, prefetch_bytes, streamed_host_bytes

    cdef int64_t block_bytes(self) noexcept


cdef inline bint is_on_stream(Action action) noexcept:
    return action <= KERNEL


cdef inline bint is_foreign(const Memory* memory) noexcept:
    return memory.from_hsa and not memory.is_lent


cdef inline bint is_in_parts(const Memory* memory) noexcept:
    """Whether it is pinned in several parts, each of which has a device address of its own."""
    return memory.type == PINNED and memory.seams != NULL


cdef inline bint is_stand_in(Address address) noexcept nogil:
    return address >> STAND_IN_BIT


cdef inline bint has_stand_ins(const Layout* layout) noexcept nogil:
    return is_stand_in(layout.start[0] | layout.start[1])


cdef Tuning tuning

cdef int make_plan(Plan* plan, Transfer* first, Request request) except -1
cdef int plan_transfer(Transfer* transfer, const Plan* plan, Request request, Py_ssize_t index) except -1
cdef object describe(const Plan* plan, Request request, bint waits)
cdef void step_layout(Layout* layout, const Transfer* transfer, const Step* step, int64_t chunk) noexcept
cdef bint halve(Layout* first, Layout* second, const Step* step) except -1
cdef void find_boxes(Boxes* boxes, const Layout* layout, const Step* step) noexcept
cdef void box_at(Box* box, const Boxes* boxes, int64_t index) noexcept
cdef void find_launch(Launch* launch, const Layout* layout, int lead) noexcept
cdef int64_t find_fill(FillArguments* fill, const Layout* layout, const char* cycle) noexcept
cdef void find_shared_launch(Launch* launch, Layout* layouts, const int* leads, int count) noexcept
cdef void start_list(ListLaunch* launch, const Layout* block) noexcept
cdef bint add_to_list(ListLaunch* launch, const Address* start, int64_t nbytes) noexcept
cdef void finish_list(ListLaunch* launch) noexcept
cdef bint can_share_launch(const Transfer* transfer, const Conditions* conditions) noexcept
cdef int64_t shared_word(const Transfer* transfer) noexcept
cdef void assign(Layout* target, const Layout* layout) noexcept nogil
cdef void narrow(Layout* layout, int axis, int64_t first, int64_t length) noexcept nogil
cdef void simplify(Layout* layout, int lead) noexcept nogil
cdef int select_field(Layout* layout, tuple run) except -1
cdef int refuse_shared_bytes(const Layout* layout, int64_t nbytes, Request request) except -1
cdef Answer share_a_byte(const Layout* one, int one_side, const Layout* other, int other_side) noexcept
cdef int refuse_collisions(const Entry* entries, int64_t count) except -1
cdef int64_t most_stacked(const Layout* block) noexcept
cdef int64_t stack_blocks(Layout* layout, Table* table, int64_t count) noexcept
cdef void write_shifts(Pair* shifts, const Table* table, int64_t first, int64_t count,
                       const Address* offsets) noexcept
cdef int64_t blocks_in(const Layout* layout, int64_t* lowest) noexcept
cdef bint next_blocks(Layout* part, const Layout* layout, int64_t most, int64_t* done) noexcept
cdef Axis pop_blocks(Layout* layout) noexcept
cdef Address real_start(const Layout* layout, const Axis* blocks, const Table* table, int side,
                        int64_t block) noexcept nogil
cdef bint next_run(Layout* run, const Layout* layout, const Table* table, int64_t* done) noexcept nogil
